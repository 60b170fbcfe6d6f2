"""The functions that print tables, warnings and a study's results in the terminal."""

import re
from collections.abc import Sequence
from pathlib import Path

import rich.box
import rich.console
import rich.table
import rich.text

from rankshift_assets.engine.results import Json, Result
from rankshift_assets.report.cells import Table
from rankshift_assets.report.console_text import WIDTH, answer_as_text, heading_of, records_table, warning_lines
from rankshift_assets.report.results import read_results
from rankshift_assets.report.sections import sensitivity
from rankshift_assets.report.sections.published import auprc_table
from rankshift_assets.sources.release import ReleaseRecord

WIDTH_OF_A_PIPE = 120
"""The length of a line, in characters, when the output goes to a file or a pipe and not to a terminal."""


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


def show_results(published: Path) -> None:
    """Print the first screen of the results in the folder `published`, and the path of their report.

    What the first screen lacks comes before it: the findings of the checks of the data and, for a replication, the
    scores beside the published ones.
    """
    results = read_results(published)
    comparison = results.comparison
    if comparison and comparison.published_study and not comparison.published_study.departures:
        show(auprc_table(comparison, comparison.published_study))
    problems_by_check = []
    for warning in results.cohort.warnings if results.cohort else []:
        problems_by_check.append([problem for problem in warning.problems if not results.answer.warns_of(problem)])
    if comparison and comparison.sensitivity_analyses:
        problems_by_check += [[sentence] for sentence in sensitivity.data_warnings(comparison.sensitivity_analyses)]
    if any(problems_by_check):
        print()
        show_warnings(problems_by_check)
    terminal = console()
    text = rich.text.Text(answer_as_text(results.answer, min(terminal.width, WIDTH) if terminal.is_terminal else None))
    text.highlight_regex(r"\s+".join(map(re.escape, results.answer.headline.split())), "bold")
    print()
    terminal.print(text, soft_wrap=True)
    print(f"\nReport: {published / 'report.html'}")
