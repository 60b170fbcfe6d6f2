"""A table's files as typed DuckDB views."""

import csv
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from rankshift_assets.engine.sql import file_literal, literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic.schema import OPTIONAL, TABLES
from rankshift_assets.sources.release import Release

Connection = duckdb.DuckDBPyConnection


def _first_rows(path: Path) -> tuple[list[str], bool]:
    """Return the names of the columns, and whether any row follows them."""
    try:
        if path.suffix == ".parquet":
            return pq.read_schema(path).names, pq.read_metadata(path).num_rows > 0
        opener: Any = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            rows = list(itertools.islice(filter(None, csv.reader(file)), 2))
    except (pa.ArrowException, UnicodeError, csv.Error, EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is not a table as PhysioNet ships it. Download it again.") from None
    return rows[0] if rows else [], len(rows) > 1


def header(path: Path) -> list[str]:
    return [name.strip().lower() for name in _first_rows(path)[0]]


def has_rows(path: Path) -> bool:
    return _first_rows(path)[1]


def paths_of(release: Release, table: str) -> list[Path]:
    """Return the table's file, or its shards."""
    return [file.path for name, file in release.files.items() if name == table or name.startswith(f"{table}/")]


def _parquet_reader(path: Path) -> str:
    """Return SQL that reads a Parquet file. Times that a copy tagged with a zone are read in it, not the machine's."""
    columns = []
    for field in pq.read_schema(path):
        name = '"' + field.name.replace('"', '""') + '"'
        zone = field.type.tz if pa.types.is_timestamp(field.type) else None
        columns.append(f"timezone({literal('UTC' if zone == '+00:00' else zone)}, {name}) AS {name}" if zone else name)
    return f"(SELECT {', '.join(columns)} FROM read_parquet({file_literal(path)}, hive_partitioning = false))"


def open_file(connection: Connection, path: Path, table: str) -> None:
    """Make a view of one of the table's files, named like the table, with the wanted columns picked by name."""
    if path.suffix == ".parquet":
        reader = _parquet_reader(path)
    else:
        # Nothing is left to be guessed from the first rows. Text is cast after the filter, so only for wanted rows.
        columns = ", ".join(f"{literal(name or f'_{at}')}: 'VARCHAR'" for at, name in enumerate(header(path)))
        reader = (
            f"read_csv({file_literal(path)}, columns = {{{columns}}}, header = true, auto_detect = false,"
            " delim = ',', quote = '\"', escape = '\"', hive_partitioning = false, buffer_size = 8000000)"
        )
    typed_view(connection, table, reader)


def typed_view(connection: Connection, table: str, reader: str) -> None:
    absent = OPTIONAL - {name.lower() for name in connection.sql(f"FROM {reader}").columns}
    read = {name: "NULL" if name in absent else f'"{name}"' for name in TABLES[table]}
    casts = ", ".join(f'CAST({read[name]} AS {kind}) AS "{name}"' for name, kind in TABLES[table].items())
    connection.execute(f"CREATE OR REPLACE VIEW {Path(table).name} AS SELECT {casts} FROM {reader}")


@contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    """Turn DuckDB's errors into an InputError that gives the line, and not the row, which is a patient's."""
    try:
        yield
    except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.NotImplementedException) as error:
        if line := re.search(r"on Line: (\d+)", str(error)):
            fault = f"line {line[1]} is not a well-formed row"
        elif isinstance(error, duckdb.ConversionException):
            fault = "a number or a time is not written as PhysioNet writes it"
        else:
            fault = "it cannot be read as a table"
        raise InputError(f"{path}: {fault}. Use the file as downloaded.") from None


def load_table(connection: Connection, release: Release, table: str) -> None:
    """Hold one of the small tables in memory."""
    name = Path(table).name
    for at, path in enumerate(paths_of(release, table)):
        with translating_errors(path):
            open_file(connection, path, table)
            connection.execute(f"INSERT INTO loaded FROM {name}" if at else f"CREATE TABLE loaded AS FROM {name}")
    connection.execute(f"DROP VIEW {name}; ALTER TABLE loaded RENAME TO {name}")


def query(name: str) -> str:
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
