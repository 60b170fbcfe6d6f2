"""Results on the terminal."""

import json
from pathlib import Path

import rich.box
import rich.console
import rich.table

from rankshift_assets.evaluation.metrics import label
from rankshift_assets.report import tables
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.findings import ranked
from rankshift_assets.report.methods import SYNTHETIC
from rankshift_assets.report.sentences import HEADLINES, ties
from rankshift_assets.steps import Json

WIDTH_OF_A_PIPE = 120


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


def show_records(title: str, rows: list[Json]) -> None:
    def cell(value: object) -> object:
        return Number(value, ".4g") if isinstance(value, float) else value

    named = [{name.replace("_", " ").capitalize(): cell(value) for name, value in row.items()} for row in rows]
    show(Table(title, named))


def show_warnings(findings: list[list[str]]) -> None:
    for problems in filter(None, findings):
        print(f"Warning: {'; '.join(problems[:3])}{f'; and {len(problems) - 3} more' * (len(problems) > 3)}")


def _side_by_side(results: Json) -> Table:
    """Both rankings, narrow enough for any terminal."""
    rows = [
        {
            "Random design": f"{random['rank']:g}. {random['algorithm']}",
            "Score (SD)": f"{random['mean']:.3f} ({Number(random['sd'])})",
            "Temporal design": f"{temporal['rank']:g}. {temporal['algorithm']}",
            "Score (SD) ": f"{temporal['mean']:.3f} ({Number(temporal['sd'])})",
        }
        for random, temporal in zip(ranked(results, "random"), ranked(results, "temporal"), strict=True)
    ]
    return Table(f"Test {label(results['metric'])}: mean and SD over seeds", rows)


def show_results(published: Path) -> None:
    results = json.loads((published / "results.json").read_text())
    print(f"\n{results['study']['name']}, release {results['source']['release']}")
    if results["source"]["synthetic"]:
        print(SYNTHETIC)
    for build in (_side_by_side, tables.reference_scores, tables.findings):
        show(build(results))
    console().print(
        f"\nVerdict: {results['verdict']['result']}. {HEADLINES[results['verdict']['result']]}.", style="bold"
    )
    print("\n".join([*results["sentences"], *ties(results["verdict"]), ""]))
    if left_out := results["study"].get("left_out"):
        print(f"The sequence models ({', '.join(left_out)}) were left out, as the source has no measurements.")
    show_warnings([warning["problems"] for warning in results.get("cohort", {}).get("warnings", [])])
    print(f"Report: {published / 'report.html'}")
