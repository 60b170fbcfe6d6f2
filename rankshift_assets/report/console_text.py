"""The answer, headings, tables and warnings in the plain form in which a terminal or a notebook shows them."""

import textwrap
from collections.abc import Sequence

from rankshift_assets.engine.results import Json, Result, to_json
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.sentences import first_few, synthetic_notice
from rankshift_assets.sources.release import ReleaseRecord

WIDTH = 100
"""The most characters in a line of the answer, where the answer is wrapped."""
MOST_PROBLEMS = 3
"""The most problems that one warning lists. The warning only counts the rest."""


def heading_of(name: str, source: ReleaseRecord) -> str:
    """Return a study's name and the release of its data, with a second line if the results rest on synthetic data."""
    heading = f"Study {name}, on the data release '{source.release}'"
    return f"{heading}\n{synthetic_notice(source)}" if source.synthetic else heading


def _aligned(table: Table) -> str:
    """Return a table's header and rows as indented lines of text, with the columns lined up."""
    rows = [table.header, *table.text]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join(f"  {line}".rstrip() for line in lines)


def answer_as_text(answer: Answer, width: int | None = None) -> str:
    """Return a report's first screen, without its figure, as plain text. Without a `width`, no sentence is wrapped."""

    def wrapped(paragraphs: list[str]) -> str:
        paragraphs = [paragraph for paragraph in paragraphs if paragraph]
        if width:
            paragraphs = [textwrap.fill(paragraph, width, break_on_hyphens=False) for paragraph in paragraphs]
        return "\n".join(paragraphs)

    table = answer.table
    note = wrapped([f"{table.title}. {table.note}" if table.rows else table.note])
    blocks = [
        wrapped([answer.title, " ".join([*answer.notices, answer.dateline]).strip()]),
        wrapped([answer.headline, answer.certainty]),
        wrapped(answer.replies),
        f"{note}\n{_aligned(table)}" if table.rows else note,
        wrapped([f"Warning: {text}" for text in answer.main_warnings]),
    ]
    return "\n\n".join(block for block in blocks if block)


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
