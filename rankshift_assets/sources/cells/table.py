"""Reads chosen columns of a table's file, either whole or a million rows at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from rankshift_assets.errors import MOST_LISTED, ErrorCollector, InputError, nearest
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.shortcuts import Shortcut, Values
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.opening import Origin, display_name, open_sheet, translating_read_errors
from rankshift_assets.sources.files.sheet import Batch, Sheet

PART_ROWS = 1_000_000
MAX_CELLS = 500_000_000
Wanted = Mapping[str, Sequence[str] | None]
"""The names of the columns to read, each with the further cell values that mean missing, such as ["999"].

None in place of the list turns off the usual words for missing too, so that even "NA" is kept as text.
"""


@dataclass(frozen=True)
class RawTable:
    """The unparsed columns of a table, by the names under which they were requested."""

    place: str
    rows: pd.Index
    columns: dict[str, RawColumn]
    lacking: dict[str, str]
    """An error message for each requested column that could not be read or derived, by the column's name.

    `table[name]` raises an InputError with this message.
    """
    header: Sequence[str] = ()
    """The names of all the file's columns, requested or not."""
    parsed: dict[str, Values] = field(default_factory=dict)
    """Each row's value in the columns that a shortcut has parsed, by name. These are not among `columns`."""

    def __getitem__(self, name: str) -> RawColumn:
        if name not in self.columns:
            raise InputError(self.lacking[name])
        return self.columns[name]

    def note_lacking(self, errors: ErrorCollector) -> None:
        """Add the error of each unavailable column to `errors`."""
        errors.read_all(self.lacking, self.__getitem__)

    def take(self, positions: np.ndarray) -> "RawTable":
        taken = {name: column.take(positions) for name, column in self.columns.items()}
        parsed = {name: values[positions] for name, values in self.parsed.items()}
        return replace(self, rows=self.rows[positions], columns=taken, parsed=parsed)


def _joined(parts: list[pa.Array | pa.ChunkedArray]) -> pa.ChunkedArray:
    """Return the parts of a column as one array, of the type of the first part that is not all null."""
    arrow_type = next((part.type for part in parts if not pa.types.is_null(part.type)), pa.null())
    chunks: list[pa.Array] = []
    for part in parts:
        typed = part if part.type == arrow_type else part.cast(arrow_type)
        chunks += typed.chunks if isinstance(typed, pa.ChunkedArray) else [typed]
    return pa.chunked_array(chunks, arrow_type)


class TableFile:
    """An open table of any supported file format, from which the wanted columns are read as `RawTable`s."""

    def __init__(
        self,
        origin: Origin,
        wanted: Wanted | None,
        max_rows: int,
        format: FileFormat | None = None,
        dashes: Mapping[str, bool] | None = None,
        time_zone: str | None = None,
        shortcuts: Mapping[str, Shortcut] | None = None,
    ) -> None:
        """Open the file and find the `wanted` columns, which by default are all that have a unique name.

        `dashes` says, by normalised column name, whether a cell that holds only "-" was a real value in training, and
        not a missing one. `shortcuts` are tried on the columns that they are named for.
        """
        self._shortcuts = shortcuts or {}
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
        self._require_row_limit(self.sheet.rows or 0)

    def _find_columns(self) -> None:
        header = self.sheet.header
        by_key = dict[str, list[int]]()
        for position, cell in enumerate(header):
            by_key.setdefault(column_key(cell), []).append(position)
        for name in self.wanted:
            same_key = by_key.get(column_key(name), [])
            positions = [position for position in same_key if header[position] == name] or same_key
            if len(positions) == 1:
                self.positions[name] = positions[0]
            elif positions:
                self.lacking[name] = f"{self.place}: {len(positions)} columns are called '{name}'; rename all but one."
            else:
                # A suggestion is slow to find, and a list of faults shows only its first few.
                wants_suggestion = self.sheet.has_names and len(self.lacking) < MOST_LISTED
                hint = nearest(name, filter(None, header)) if wants_suggestion else ""
                self.lacking[name] = f"{self.place}: no column '{name}' in the header. {hint}".strip()

    def _require_row_limit(self, rows: int) -> None:
        if rows > self.max_rows:
            count = f"{rows:,} rows" if self.sheet.rows else "too many rows"
            raise InputError(f"{self.place} has {count}, past the limit of {self.max_rows:,}. Use a part of it.")

    def _join_batches(self, batches: list[Batch]) -> RawTable:
        rows = pd.Index(np.concatenate([row_numbers for row_numbers, _ in batches]))
        batch_positions = self._batch_positions()
        marks = self.format.decimal or self.sheet.marks
        columns = {}
        parsed = {}
        for name, position in self.positions.items():
            joined = _joined([arrays[batch_positions[position]] for _, arrays in batches])
            labels = self.sheet.labels.get(position, {})
            values = self._shortcuts[name](joined, marks) if name in self._shortcuts and not labels else None
            if values is not None:
                parsed[name] = values
                continue
            column = replace(
                RawColumn.of(self.place, name, joined, rows),
                labels=labels,
                marks=marks,
                declared_mark=self.format.decimal,
                date_format=self.format.of_dates(name),
                time_zone=self._time_zone,
            )
            also_missing = self.wanted[name]
            dash = self._dashes.get(column_key(name))
            columns[name] = column if also_missing is None else drop_missing(column, also_missing, dash)
        return RawTable(self.place, rows, columns, self.lacking, self.sheet.header, parsed)

    def _batch_positions(self) -> dict[int, int]:
        """Map each wanted column's position in the file to its position in a batch, which holds only wanted columns."""
        return {position: in_batch for in_batch, position in enumerate(sorted(set(self.positions.values())))}

    def parts(self, rows_per_part: float | None = None) -> Iterator[RawTable]:
        """Yield the table in parts of about `rows_per_part` rows, by default `PART_ROWS`.

        An empty table yields none.
        """
        batches: list[Batch] = []
        rows_in_part = rows_read = 0
        with translating_read_errors(self.place):
            for batch in self.sheet.batches(list(self._batch_positions())):
                batches.append(batch)
                row_numbers, _ = batch
                rows_in_part += len(row_numbers)
                rows_read += len(row_numbers)
                self._require_row_limit(rows_read)
                if rows_in_part * len(self.positions) > MAX_CELLS:
                    raise InputError(f"{self.place}: past the limit of {MAX_CELLS:,} cells. Use fewer columns.")
                if rows_in_part >= (rows_per_part or PART_ROWS):
                    yield self._join_batches(batches)
                    batches = []
                    rows_in_part = 0
            if rows_in_part:
                yield self._join_batches(batches)

    def whole(self) -> RawTable:
        """Return all the rows as one table. Raise an InputError if there are none."""
        for table in self.parts(math.inf):
            return table
        raise InputError(f"{self.place} has no rows below its header.")
