"""Headings, tables and warnings in the plain form in which a terminal or a notebook shows them."""

from collections.abc import Sequence

from rankshift_assets.engine.results import Json, Result, to_json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.sentences import first_few, synthetic_notice
from rankshift_assets.sources.release import ReleaseRecord

MOST_PROBLEMS = 3
"""The most problems that one warning lists. The warning only counts the rest."""


def heading_of(name: str, source: ReleaseRecord) -> str:
    """Return a study's name and the release of its data, with a second line if the results rest on synthetic data."""
    heading = f"{name}, release {source.release}"
    return f"{heading}\n{synthetic_notice(source)}" if source.synthetic else heading


def records_table(title: str, records: Sequence[Result | Json]) -> Table:
    """Return a table with a row for each record and a column for each field. Floats get four significant digits."""
    rows = []
    for record in records:
        row = {}
        for name, value in to_json(record).items():
            row[name.replace("_", " ").capitalize()] = Number(value, ".4g") if isinstance(value, float) else value
        rows.append(row)
    return Table(title, rows)


def warning_lines(problems_by_check: list[list[str]]) -> list[str]:
    """Return one warning for each check of the data that found problems. Identical warnings are given once."""
    warnings = [first_few(problems, MOST_PROBLEMS) for problems in problems_by_check if problems]
    return [f"Warning: {warning}" for warning in dict.fromkeys(warnings)]
