"""Converts numbers, text, tables and plots into Dagster's metadata values.

One long word, such as a path or a checksum, widens the UI's whole metadata panel and pushes the rest out of view. So
links are Markdown, and wide tables open in a dialog. A user's text goes into Markdown only after it is escaped.
"""

import base64
import json
import re
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Table

MOST_ROWS = 500
"""The most rows of a table that are shown."""
MOST_PROBLEMS = 50
"""The most problems of one check that are shown."""
PANEL_COLUMNS = 3
PANEL_CHARACTERS = 27
"""A table is shown in the metadata panel only if the longest words of its columns add up to no more than this."""
DIALOG_CHARACTERS = 1000
"""The length from which Dagster opens Markdown in a dialog. Shorter Markdown is shown in the metadata panel."""
NOT_ROUNDED = ("settings", "best_hyperparameters", "hyperparameters")
"""The labels of the metadata whose numbers keep all their digits, since a user may copy them to repeat a fit."""


@dataclass(frozen=True)
class Plot:
    """A figure for the UI. `draw` returns a Matplotlib figure, and `name` becomes the image's alternative text."""

    name: str
    draw: Callable[[], Any]


def problems_in_a_line(problems: list[str]) -> str:
    """Join the problems that checks found into one line. Those beyond `MOST_PROBLEMS` are only counted."""
    line = "; ".join(problems[:MOST_PROBLEMS]).replace(".; ", ". ")
    if len(problems) > MOST_PROBLEMS:
        line += f"; and {len(problems) - MOST_PROBLEMS:,} more"
    return line


def link(text: str, address: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"[{text}]({address})")


def in_a_dialog(markdown_lines: Iterable[str]) -> dg.MetadataValue:
    """Return Markdown that is padded with spaces to the length from which Dagster opens it in a dialog."""
    return dg.MetadataValue.md("\n".join([*markdown_lines, ""]).ljust(DIALOG_CHARACTERS))


def _rounded(value: Any) -> Any:
    """Return a JSON value with every float rounded to four significant digits, or to a whole number from 1,000 up."""
    if isinstance(value, dict):
        return {key: _rounded(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_rounded(member) for member in value]
    if isinstance(value, float):
        return round(value, 0) if abs(value) >= 1000 else float(f"{value:.4g}")
    return value


def _image(plot: Plot, *, synthetic: bool) -> dg.MetadataValue:
    from rankshift_assets.report.style import render

    png = render(plot.draw, "png", synthetic=synthetic)["png"]
    return dg.MetadataValue.md(f"![{plot.name}](data:image/png;base64,{base64.b64encode(png).decode()})")


def _cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else value


def _markdown_row(cells: Iterable[Any]) -> str:
    """Return a row of a Markdown table with all punctuation escaped, so that no user's text is taken for markup."""
    escaped = []
    for cell in cells:
        text = "" if cell is None else " ".join(str(cell).split())
        escaped.append(re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", text))
    return f"|{'|'.join(escaped)}|"


def _fits_the_panel(records: list[Json]) -> bool:
    """Return whether a table has few enough columns, and short enough words, for the UI's narrow metadata panel."""
    characters = 0
    for header in records[0]:
        words = [word for record in records for word in str(record[header]).split()]
        characters += max(map(len, [header, *words]))
    return len(records[0]) <= PANEL_COLUMNS and characters <= PANEL_CHARACTERS


def _table(rows: list[Json]) -> dg.MetadataValue:
    """Return a narrow table as Dagster's own table, and a wide one as Markdown that opens in a dialog."""
    headers = {name: name.replace("_", " ") for row in rows for name in row}
    records = [{header: _cell(row.get(name)) for name, header in headers.items()} for row in rows[:MOST_ROWS]]
    if _fits_the_panel(records):
        schema = dg.TableSchema([dg.TableColumn(header) for header in records[0]])
        return dg.MetadataValue.table(list(map(dg.TableRecord, records)), schema)
    header_row = _markdown_row(records[0])
    rule = "|-" * len(records[0]) + "|"
    return in_a_dialog([header_row, rule, *(_markdown_row(record.values()) for record in records)])


def _metadata_value(value: Any, *, synthetic: bool) -> Any:
    """Return a value in the form that Dagster shows best, or None if the value is empty."""
    match value:
        case dg.MetadataValue():
            return value
        case [] | Table(rows=[]):
            return None
        case Plot():
            return _image(value, synthetic=synthetic)
        case Table():
            return _table([dict(zip(value.header, row, strict=True)) for row in value.text])
        case [dict(), *_]:
            return _table(value)
        case list() | dict():
            return dg.MetadataValue.json(value) if value else None
    return value


def metadata_values(values: Json, *, synthetic: bool) -> Json:
    """Return labelled values as Dagster metadata, with numbers rounded and empty values left out.

    If `synthetic` is true, each plot says that its data are synthetic.
    """
    metadata = {}
    for label, value in values.items():
        converted = _metadata_value(value if label in NOT_ROUNDED else _rounded(value), synthetic=synthetic)
        if converted is not None:
            metadata[label] = converted
    return metadata
