"""Opens a study's files as the tables of a DuckDB query."""

import functools
import itertools
import re
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import codes, kinds, numbers
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.opening import Origin, display_name, origin_in, translating_read_errors
from rankshift_assets.sources.files.typed import ParquetFolder
from rankshift_assets.sources.release import Release

MAX_ROWS = 2_000_000_000
TEXT = ColumnType(kind="text")
CLOCK_OR_SAMPLE = r"\b(current_(date|time|timestamp)|localtime|localtimestamp|(age|ago)\s*\(|sample|tablesample)"
"""Matches SQL that reads the current time or samples rows, and so may give another result at each run."""


@functools.cache
def _unstable_functions() -> set[str]:
    """Return the names of DuckDB's functions whose result can change between runs, such as `random` and `now`."""
    with duckdb.connect() as connection:
        result = connection.execute("SELECT function_name FROM duckdb_functions() WHERE stability != 'CONSISTENT'")
        return {name for (name,) in result.fetchall()}


def is_repeatable(sql: str) -> bool:
    """Return whether a query surely gives the same rows from the same files: it uses no clock and nothing random."""
    called = re.findall(r"(\w+)\s*\(", sql.lower())
    return not re.search(CLOCK_OR_SAMPLE, sql, re.I) and _unstable_functions().isdisjoint(called)


def mentions(sql: str, name: str) -> bool:
    """Return whether `name` occurs in the query as a whole word, in any letter case."""
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.I))


def _lossless_type(column: RawColumn) -> ColumnType | None:
    """Return the type in which a column's values can be parsed without losing anything, or None if all are missing."""
    known = drop_missing(column)
    if known.values.empty:
        return None
    has_leading_zeros = known.text.str.match(r"0\d+$").any()
    if has_leading_zeros or numbers.count_bounds(known) or codes.why_dotted_codes(known):
        return TEXT
    try:
        column_type = kinds.settle_input(known)
        kinds.read_input(known, column_type)
    except InputError:
        return TEXT
    return TEXT if column_type.kind == "text" or column_type.has_zone else column_type


def _common_type(part_types: list[ColumnType]) -> ColumnType:
    """Return the type that a column's parts agree on, or else text. Whole numbers agree with decimal numbers."""
    distinct = list({part_type.model_dump_json(): part_type for part_type in part_types}.values())
    not_whole = [part_type for part_type in distinct if not part_type.whole]
    candidates = not_whole or distinct
    is_one_kind = len({part_type.kind for part_type in part_types}) == 1
    return candidates[0] if is_one_kind and len(candidates) == 1 else TEXT


def _parse(column: RawColumn, column_type: ColumnType) -> pa.Array:
    if column_type == TEXT:
        return pa.array(column.by_row(column.text), pa.large_string())
    return pa.array(kinds.read_input(drop_missing(column), column_type))


def _convert(origin: Origin, format: FileFormat, target: Path) -> Path:
    """Write a table of any format to the Parquet file `target`. Columns not plainly numbers or dates stay text."""
    names = TableFile(origin, None, MAX_ROWS, format).wanted
    # With None for each column's codes, words such as NA are kept as they are written.
    file = TableFile(origin, dict.fromkeys(names), MAX_ROWS, format)
    part_types: dict[str, list[ColumnType]] = {name: [] for name in file.wanted}
    for part in file.parts():
        for name, column in part.columns.items():
            if part_type := _lossless_type(column):
                part_types[name].append(part_type)
    types = {name: _common_type(part_types[name]) for name in part_types}

    def parse_part(part: RawTable) -> pa.Table:
        return pa.table({name: _parse(part[name], column_type) for name, column_type in types.items()})

    parts = map(parse_part, file.parts())
    first = next(parts, None) or pa.table({name: pa.array([], pa.string()) for name in types})
    with pyarrow.parquet.ParquetWriter(target, first.schema) as writer:
        for rows in itertools.chain([first], parts):
            writer.write_table(rows.cast(first.schema))
    return target


def open_table(files: Release, name: str, format: FileFormat, scratch: Path) -> pyarrow.dataset.Dataset:
    """Open the table `name` of `files` for queries. Any file but Parquet is first converted to a copy in `scratch`."""
    origin = origin_in(files, name)
    with translating_read_errors(display_name(origin)):
        if isinstance(origin, ParquetFolder):
            return origin.dataset()
        is_parquet = origin.suffix.lower() == ".parquet"
        return pyarrow.dataset.dataset(origin if is_parquet else _convert(origin, format, scratch / f"{name}.table"))
