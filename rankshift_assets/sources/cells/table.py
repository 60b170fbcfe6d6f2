"""The wanted columns of a file: whole, or a million rows at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from rankshift_assets.errors import MOST_LISTED, InputError, nearest
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.opening import Origin, display_name, open_sheet, translating_read_errors
from rankshift_assets.sources.files.sheet import Batch, Sheet

PART_ROWS = 1_000_000
MAX_CELLS = 500_000_000
Wanted = Mapping[str, Sequence[str] | None]
"""Each column's further spellings of missing. With None, no word is taken for missing."""


@dataclass(frozen=True)
class RawTable:
    """A table's raw columns, by their requested names. `lacking` holds the error for each one that the file lacks."""

    place: str
    rows: pd.Index
    columns: dict[str, RawColumn]
    lacking: dict[str, str]

    def __getitem__(self, name: str) -> RawColumn:
        if name not in self.columns:
            raise InputError(self.lacking[name])
        return self.columns[name]

    def take(self, positions: np.ndarray) -> "RawTable":
        taken = {name: column.take(positions) for name, column in self.columns.items()}
        return replace(self, rows=self.rows[positions], columns=taken)


class TableFile:
    def __init__(
        self,
        origin: Origin,
        wanted: Wanted | None,
        max_rows: int,
        format: FileFormat | None = None,
        dashes: Mapping[str, bool] | None = None,
        time_zone: str | None = None,
    ) -> None:
        """Open the file and find the `wanted` columns. By default those are all that have a unique name.

        `dashes` is that of a `Schema`.
        """
        self._dashes = dashes or {}
        self._time_zone = time_zone
        self.place = display_name(origin)
        self.max_rows = max_rows
        self.format = format or FileFormat()
        with translating_read_errors(self.place):
            self.sheet: Sheet = open_sheet(origin, list(wanted or ()), self.format)
        header = self.sheet.header
        self.wanted: Wanted = wanted or {name: () for name in header if name and header.count(name) == 1}
        self.positions: dict[str, int] = {}
        self.lacking: dict[str, str] = {}
        self._find_columns()
        if not self.positions or not (wanted or self.sheet.has_names):
            errors = list(self.lacking.values()) if self.sheet.has_names else []
            no_header = f"{self.place} has no row of column names near its top. Add one above the data."
            raise InputError("\n".join(errors or [no_header]))
        self._within_limits(self.sheet.rows or 0)

    def _find_columns(self) -> None:
        header = self.sheet.header
        by_key = dict[str, list[int]]()
        for at, cell in enumerate(header):
            by_key.setdefault(column_key(cell), []).append(at)
        for name in self.wanted:
            alike = by_key.get(column_key(name), [])
            places = [at for at in alike if header[at] == name] or alike
            if len(places) == 1:
                self.positions[name] = places[0]
            elif places:
                self.lacking[name] = f"{self.place}: {len(places)} columns are called '{name}'; rename all but one."
            else:
                # A suggestion is slow to find, and a list of faults shows only its first few.
                is_named = self.sheet.has_names and len(self.lacking) < MOST_LISTED
                hint = nearest(name, filter(None, header)) if is_named else ""
                self.lacking[name] = f"{self.place}: no column '{name}' in the header. {hint}".strip()

    def _within_limits(self, rows: int) -> None:
        if rows > self.max_rows:
            count = f"{rows:,} rows" if self.sheet.rows else "too many rows"
            raise InputError(f"{self.place} has {count}, past the limit of {self.max_rows:,}. Use a part of it.")

    def _table(self, batches: list[Batch]) -> RawTable:
        rows = pd.Index(np.concatenate([numbers for numbers, _ in batches]))
        distinct = self._distinct()
        columns = {}
        for name, position in self.positions.items():
            cells = [pa.chunked_array(arrays[distinct[position]]) for _, arrays in batches]
            kind = next((part.type for part in cells if not pa.types.is_null(part.type)), pa.null())
            joined = pa.chunked_array([chunk.cast(kind) for part in cells for chunk in part.chunks], kind)
            column = replace(
                RawColumn.of(self.place, name, joined, rows),
                labels=self.sheet.labels.get(position, {}),
                marks=self.format.decimal or self.sheet.marks,
                declared_mark=self.format.decimal,
                date_format=self.format.of_dates(name),
                time_zone=self._time_zone,
            )
            also_missing = self.wanted[name]
            dash = self._dashes.get(column_key(name))
            columns[name] = column if also_missing is None else drop_missing(column, also_missing, dash)
        return RawTable(self.place, rows, columns, self.lacking)

    def _distinct(self) -> dict[int, int]:
        """Map each position in the file to its position among the columns that are read."""
        return {position: at for at, position in enumerate(sorted(set(self.positions.values())))}

    def parts(self, rows_each: float | None = None) -> Iterator[RawTable]:
        """Yield the table in parts, of `PART_ROWS` by default; or nothing, if it has no rows."""
        held: list[Batch] = []
        waiting = seen = 0
        with translating_read_errors(self.place):
            for batch in self.sheet.batches(list(self._distinct())):
                held.append(batch)
                waiting = waiting + len(batch[0])
                seen = seen + len(batch[0])
                self._within_limits(seen)
                if waiting * len(self.positions) > MAX_CELLS:
                    raise InputError(f"{self.place}: past the limit of {MAX_CELLS:,} cells. Use fewer columns.")
                if waiting >= (rows_each or PART_ROWS):
                    yield self._table(held)
                    held = []
                    waiting = 0
            if waiting:
                yield self._table(held)

    def whole(self) -> RawTable:
        for table in self.parts(math.inf):
            return table
        raise InputError(f"{self.place} has no rows below its header.")
