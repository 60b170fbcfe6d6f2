"""The functions that print tables, warnings and a study's results in the terminal."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import rich.box
import rich.console
import rich.table

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json, Result
from rankshift_assets.metrics import label
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.console_text import heading_of, records_table, warning_lines
from rankshift_assets.report.contents import terminal_sections
from rankshift_assets.report.results import Comparison, StudySummary, read_results
from rankshift_assets.report.sections import rankings, sensitivity, verdict
from rankshift_assets.report.sections.published import auprc_table
from rankshift_assets.report.sentences import RESULTS, ties
from rankshift_assets.report.validation.sections import over_time, overall
from rankshift_assets.schemas import RANDOM, TEMPORAL
from rankshift_assets.sources.release import ReleaseRecord

WIDTH_OF_A_PIPE = 120
"""The length of a line, in characters, when the output goes to a file or a pipe and not to a terminal."""
MOST_PERIODS = 24
"""The most rows of a table by period that are printed. The latest periods are kept."""


def console(*, stderr: bool = False) -> rich.console.Console:
    """Return a Rich console that prints text as it is, so that brackets in a user's names are not read as markup."""
    terminal = rich.console.Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal:
        terminal.width = WIDTH_OF_A_PIPE
    return terminal


def show(table: Table) -> None:
    """Print a table under its title. A table without rows prints nothing."""
    if not table.rows:
        return
    rich_table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in table.header:
        rich_table.add_column(column, overflow="fold")
    for row in table.text:
        rich_table.add_row(*row)
    console().print(f"\n{table.title}", style="bold")
    console().print(rich_table)


def show_records(title: str, records: Sequence[Result | Json]) -> None:
    """Print a table with a row for each record and a column for each field. Floats get four significant digits."""
    show(records_table(title, records))


def show_warnings(problems_by_check: list[list[str]]) -> None:
    """Print one warning for each check of the data that found problems. Identical warnings are printed once."""
    for line in warning_lines(problems_by_check):
        print(line)


def show_heading(name: str, source: ReleaseRecord) -> None:
    """Print a study's name and the release of its data, and say so if the data are synthetic."""
    print(f"\n{heading_of(name, source)}")


def _show_paragraph(title: str, text: str) -> None:
    console().print(f"\n{title}", style="bold")
    console().print(text)


def _show_answer(answer: Answer) -> None:
    console().print(f"\n{answer.headline}", style="bold")
    for warning in answer.warnings:
        console().print(f"Warning: {warning.text}")
    for part in answer.parts:
        _show_paragraph(part.title, " ".join(part.sentences))
    console().print(f"\n{answer.terms}", style="dim")


def _side_by_side(comparison: Comparison) -> Table:
    """Return the algorithms' rankings under the two compared designs as one table, narrow enough for any terminal."""
    ranking = comparison.ranking
    names = comparison.names
    heading = "Temporal design" if ranking.target == TEMPORAL else "Held-out sites"
    rows = [
        {
            "Random design": f"{random.rank:g}. {names.heading(random.algorithm)}",
            "Score (SD)": f"{random.mean:.3f} ({Number(random.sd)})",
            heading: f"{target.rank:g}. {names.heading(target.algorithm)}",
            "Score (SD) ": f"{target.mean:.3f} ({Number(target.sd)})",
        }
        for random, target in zip(ranking.ranked(RANDOM), ranking.ranked(ranking.target), strict=True)
    ]
    if comparison.scores_mean_risk:
        return Table(f"Test {label(ranking.metric)} of the seeds' mean risk, and SD over seeds", rows)
    return Table(f"Test {label(ranking.metric)}: mean and SD over seeds", rows)


def _show_comparison(comparison: Comparison, study: StudySummary) -> None:
    for section in terminal_sections(comparison, study):
        _show_paragraph(section.title, section.answer)
    show(verdict.algorithms(comparison.selection))
    show(_side_by_side(comparison))
    show(rankings.reference_scores(comparison.ranking))
    if comparison.published_study:
        show(auprc_table(comparison, comparison.published_study))
        show(rankings.findings_table(comparison))
    if comparison.main_analysis and comparison.sensitivity_analyses:
        show(sensitivity.side_by_side(comparison.main_analysis, comparison.sensitivity_analyses))
    for tie in ties(comparison.verdict):
        print(tie)
    print()
    if study.left_out:
        print(f"The sequence models ({', '.join(study.left_out)}) were left out, as the source has no measurements.")


def _show_existing_models(validations: dict[str, ModelValidation]) -> None:
    for name, validation in validations.items():
        tables = overall(name, validation).tables | over_time(name, validation).tables
        for table in tables.values():
            show(replace(table, title=f"{name}: {table.title}", rows=table.rows[-MOST_PERIODS:]))


def show_results(published: Path) -> None:
    """Print the answer, the main tables and the warnings of the results in the folder `published`."""
    results = read_results(published)
    comparison = results.comparison
    show_heading(results.study.name, results.source)
    _show_answer(results.answer)
    if comparison:
        _show_comparison(comparison, results.study)
    else:
        _show_existing_models(results.validation or {})
        print()
    if results.cohort:
        show_warnings([warning.problems for warning in results.cohort.warnings])
    if comparison and comparison.sensitivity_analyses:
        show_warnings([[sentence] for sentence in sensitivity.data_warnings(comparison.sensitivity_analyses)])
    print(f"Answer: {results.answer.headline}")
    if comparison:
        result = comparison.verdict.result
        cost = f"{RESULTS[result]} ({result})"
        print(f"Cost of picking on a random split: {cost}. That judges the split, and not the model.")
        if section := sensitivity.of_comparison(comparison):
            print(section.answer)
    print(f"Report: {published / 'report.html'}")
