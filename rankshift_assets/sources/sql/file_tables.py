"""Files as the tables of a query."""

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
from rankshift_assets.sources.cells.table import TableFile
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.opening import Origin, display_name, origin_in, translating_read_errors
from rankshift_assets.sources.files.typed import ParquetFolder
from rankshift_assets.sources.release import Release

MAX_ROWS = 2_000_000_000
TEXT = ColumnType(kind="text")
CLOCKS = r"\b(current_(date|time|timestamp)|localtime|localtimestamp|(age|ago)\s*\(|sample|tablesample)"


@functools.cache
def _unstable_functions() -> set[str]:
    with duckdb.connect() as connection:
        found = connection.execute("SELECT function_name FROM duckdb_functions() WHERE stability != 'CONSISTENT'")
        return {name for (name,) in found.fetchall()}


def is_repeatable(sql: str) -> bool:
    """Return whether a query surely reads no clock and draws no lots, so that the same files give the same rows."""
    called = re.findall(r"(\w+)\s*\(", sql.lower())
    return not re.search(CLOCKS, sql, re.I) and _unstable_functions().isdisjoint(called)


def mentions(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.I))


def _type_in(column: RawColumn) -> ColumnType | None:
    """Return the type that loses nothing of this part of a column, or None if it has no value."""
    known = drop_missing(column)
    if known.values.empty:
        return None
    if known.text.str.match(r"0\d+$").any() or numbers.count_bounds(known) or codes.why_dotted_codes(known):
        return TEXT
    try:
        kind = kinds.settle_input(known)
        kinds.read_input(known, kind)
    except InputError:
        return TEXT
    return TEXT if kind.kind == "text" or kind.has_zone else kind


def _common(found: list[ColumnType]) -> ColumnType:
    """Return the type of a column whose parts have these. Whole numbers fit beside others."""
    distinct = {each.model_dump_json(): each for each in found}
    kinds_left = [each for each in distinct.values() if not each.whole] or list(distinct.values())
    fits = len(kinds_left) == 1 and {each.kind for each in found} == {kinds_left[0].kind}
    return kinds_left[0] if fits else TEXT


def _typed(column: RawColumn, kind: ColumnType) -> pa.Array:
    if kind == TEXT:
        return pa.array(column.by_row(column.text), pa.large_string())
    return pa.array(kinds.read_input(drop_missing(column), kind))


def _convert(origin: Origin, format: FileFormat, target: Path) -> Path:
    """Write any table as Parquet. A column that is not plainly numbers or dates stays the text that it is."""
    file = TableFile(origin, dict.fromkeys(TableFile(origin, None, MAX_ROWS, format).wanted), MAX_ROWS, format)
    found: dict[str, list[ColumnType]] = {name: [] for name in file.wanted}
    for part in file.parts():
        for name, column in part.columns.items():
            found[name] += filter(None, [_type_in(column)])
    types = {name: _common(each) for name, each in found.items()}
    parts = (pa.table({name: _typed(part[name], kind) for name, kind in types.items()}) for part in file.parts())
    first = next(parts, None) or pa.table({name: pa.array([], pa.string()) for name in types})
    with pyarrow.parquet.ParquetWriter(target, first.schema) as writer:
        for rows in itertools.chain([first], parts):
            writer.write_table(rows.cast(first.schema))
    return target


def open_table(files: Release, name: str, format: FileFormat, scratch: Path) -> pyarrow.dataset.Dataset:
    """Open one of `files` for queries. Parquet is read where it lies, and any other kind of file through a copy."""
    origin = origin_in(files, name)
    with translating_read_errors(display_name(origin)):
        if isinstance(origin, ParquetFolder):
            return origin.dataset()
        is_parquet = origin.suffix.lower() == ".parquet"
        return pyarrow.dataset.dataset(origin if is_parquet else _convert(origin, format, scratch / f"{name}.table"))
