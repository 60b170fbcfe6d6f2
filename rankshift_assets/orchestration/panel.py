"""Tables that fit the panel of an asset's metadata, which cuts a wide one off."""

import json
import math
import re
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import Json

MOST_ROWS = 500
# In characters, in a window of 1,500 pixels.
PANEL_WIDTH, COLUMN_GAP, NARROWEST_TEXT = 52, 2, 12
HEADER_SCALE = 12 / 14

Columns = dict[str, list[Any]]


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}")
    return json.dumps(value) if isinstance(value, dict | list) else value


def _width(columns: Columns) -> int:
    """The least that will do. Cells break at spaces and hyphens. Headers do not, and are in smaller type."""
    total = 0
    for name, cells in columns.items():
        texts = [str(cell) for cell in cells if cell is not None]
        words = [word for text in texts for word in re.split(r"\s|(?<=\w-)", text)]
        total += COLUMN_GAP + max(
            [math.ceil(HEADER_SCALE * len(name)), *map(len, words), *(min(len(text), NARROWEST_TEXT) for text in texts)]
        )
    return total


def _row_names(columns: Columns) -> tuple[int, Columns]:
    """One column, joined from as many of the first as it takes to tell the rows apart, and how many those are."""
    names = list(columns)

    def joined(count: int) -> list[str]:
        return [" ".join(map(str, row)) for row in zip(*(columns[name] for name in names[:count]), strict=True)]

    count = next((count for count in (1, 2, 3) if len(set(joined(count))) == len(joined(count))), 1)
    return count, {", ".join(names[:count]): joined(count)}


def _pieces(columns: Columns) -> list[Columns]:
    if _width(columns) <= PANEL_WIDTH:
        return [columns]
    count, naming = _row_names(columns)
    pieces = [dict(naming)]
    for name, cells in list(columns.items())[count:]:
        if len(pieces[-1]) > 1 and _width(pieces[-1] | {name: cells}) > PANEL_WIDTH:
            pieces.append(dict(naming))
        pieces[-1][name] = cells
    return pieces


def _table(columns: Columns) -> dg.MetadataValue:
    rows = zip(*columns.values(), strict=True)
    return dg.MetadataValue.table(
        [dg.TableRecord(dict(zip(columns, row, strict=True))) for row in rows],
        dg.TableSchema([dg.TableColumn(name) for name in columns]),
    )


def tables(label: str, rows: list[Json]) -> dict[str, dg.MetadataValue]:
    """A wide table comes in numbered pieces, each with the rows' names."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name.replace("_", " "): [_cell(row.get(name)) for row in rows[:MOST_ROWS]] for name in names}
    pieces = enumerate(map(_table, _pieces(columns)), 1)
    return {f"{label} ({number})" if number > 1 else label: table for number, table in pieces}
