"""Results on the terminal."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import rich.box
import rich.console
import rich.table

from rankshift_assets.engine.results import Json, Result, to_json
from rankshift_assets.metrics import label
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.contents import after_the_answer
from rankshift_assets.report.results import StudyResults, read_results
from rankshift_assets.report.sections import rankings, verdict
from rankshift_assets.report.sentences import RESULTS, SYNTHETIC, first_few, ties
from rankshift_assets.report.validation.results import ValidationAnswer, ValidationResults
from rankshift_assets.report.validation.sections import sections_of
from rankshift_assets.schemas import RANDOM, TEMPORAL
from rankshift_assets.sources.release import ReleaseRecord

WIDTH_OF_A_PIPE = 120
MOST_PROBLEMS = 3
MOST_PERIODS = 24


def console(*, stderr: bool = False) -> rich.console.Console:
    """Users' text is never read as markup."""
    made = rich.console.Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = WIDTH_OF_A_PIPE
    return made


def show(table: Table) -> None:
    if table.rows:
        shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column in table.header:
            shown.add_column(column, overflow="fold")
        for row in table.text:
            shown.add_row(*row)
        console().print(f"\n{table.title}", style="bold")
        console().print(shown)


def show_records(title: str, rows: Sequence[Result | Json]) -> None:
    def cell(value: object) -> object:
        return Number(value, ".4g") if isinstance(value, float) else value

    named = [{name.replace("_", " ").capitalize(): cell(value) for name, value in to_json(row).items()} for row in rows]
    show(Table(title, named))


def show_warnings(findings: list[list[str]]) -> None:
    for text in dict.fromkeys(first_few(problems, MOST_PROBLEMS) for problems in findings if problems):
        print(f"Warning: {text}")


def show_heading(name: str, source: ReleaseRecord) -> None:
    print(f"\n{name}, release {source.release}")
    if source.synthetic:
        print(SYNTHETIC)


def _side_by_side(results: StudyResults) -> Table:
    """Both rankings, narrow enough for any terminal."""
    heading = "Temporal design" if results.target == TEMPORAL else "Held-out sites"
    rows = [
        {
            "Random design": f"{random.rank:g}. {results.names.heading(random.algorithm)}",
            "Score (SD)": f"{random.mean:.3f} ({Number(random.sd)})",
            heading: f"{temporal.rank:g}. {results.names.heading(temporal.algorithm)}",
            "Score (SD) ": f"{temporal.mean:.3f} ({Number(temporal.sd)})",
        }
        for random, temporal in zip(results.ranked(RANDOM), results.ranked(results.target), strict=True)
    ]
    return Table(f"Test {label(results.metric)}: mean and SD over seeds", rows)


def _show_answer(answer: Answer | ValidationAnswer) -> None:
    console().print(f"\n{answer.headline}", style="bold")
    for warning in answer.warnings:
        console().print(f"Warning: {warning.text}")
    for part in answer.parts:
        console().print(f"\n{part.title}", style="bold")
        console().print(" ".join(part.sentences))
    console().print(f"\n{answer.terms}", style="dim")


def show_validation(published: Path) -> None:
    results = ValidationResults.model_validate_json((published / "results.json").read_bytes())
    show_heading(results.study.name, results.source)
    _show_answer(results.answer)
    for name, found in results.validation.items():
        for section in sections_of(name, found, is_alone=True)[:2]:
            for table in section.tables.values():
                show(replace(table, title=f"{name}: {table.title}", rows=table.rows[-MOST_PERIODS:]))
    if results.cohort:
        show_warnings([warning.problems for warning in results.cohort.warnings])
    print(f"\nAnswer: {results.answer.headline}")
    print(f"Report: {published / 'report.html'}")


def show_results(published: Path) -> None:
    results = read_results(published)
    show_heading(results.study.name, results.source)
    _show_answer(results.answer)
    for section in after_the_answer(results):
        console().print(f"\n{section.title}", style="bold")
        console().print(section.answer)
    for build in (verdict.algorithms, _side_by_side, rankings.reference_scores):
        show(build(results))
    if any(row.published for row in results.findings):
        show(rankings.findings_table(results))
    print("\n".join([*ties(results.verdict), ""]))
    if left_out := results.study.left_out:
        print(f"The sequence models ({', '.join(left_out)}) were left out, as the source has no measurements.")
    if results.cohort:
        show_warnings([warning.problems for warning in results.cohort.warnings])
    print(f"Answer: {results.answer.headline}")
    result = results.verdict.result
    print(f"Cost of picking on a random split: {RESULTS[result]} ({result}). That judges the split, and not the model.")
    print(f"Report: {published / 'report.html'}")
