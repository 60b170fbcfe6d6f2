"""Opens the CSV or Parquet files of MIMIC-IV's tables as DuckDB views with fixed column types."""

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
    """Return the names of a file's columns, and whether the file has any row of data."""
    try:
        if path.suffix == ".parquet":
            return pq.read_schema(path).names, pq.read_metadata(path).num_rows > 0
        opener: Any = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            filled_rows = (row for row in csv.reader(file) if row)
            rows = list(itertools.islice(filled_rows, 2))
    except (pa.ArrowException, UnicodeError, csv.Error, EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is not a table as PhysioNet ships it. Download it again.") from None
    names = rows[0] if rows else []
    return names, len(rows) > 1


def header(path: Path) -> list[str]:
    """Return the names of a file's columns, in lower case."""
    names, _ = _first_rows(path)
    return [name.strip().lower() for name in names]


def has_rows(path: Path) -> bool:
    _, has_data = _first_rows(path)
    return has_data


def paths_of(release: Release, table: str) -> list[Path]:
    """Return the paths of a table such as `icu/chartevents`: one file, or several if the table is split into shards."""
    return [file.path for name, file in release.files.items() if name == table or name.startswith(f"{table}/")]


def _parquet_reader(path: Path) -> str:
    """Return SQL that reads a Parquet file. A time with a time zone is read as the clock time in that zone."""
    columns = []
    for field in pq.read_schema(path):
        name = '"' + field.name.replace('"', '""') + '"'
        zone = field.type.tz if pa.types.is_timestamp(field.type) else None
        if zone == "+00:00":
            zone = "UTC"
        columns.append(f"timezone({literal(zone)}, {name}) AS {name}" if zone else name)
    return f"(SELECT {', '.join(columns)} FROM read_parquet({file_literal(path)}, hive_partitioning = false))"


def file_reader(path: Path) -> str:
    """Return SQL that reads one file of a table, for use after FROM. All the columns of a CSV file are text."""
    if path.suffix == ".parquet":
        return _parquet_reader(path)
    # Read every column as text, so that DuckDB guesses no types, and casts only the rows that pass a filter.
    names = [name or f"_{index}" for index, name in enumerate(header(path))]
    columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
    return (
        f"read_csv({file_literal(path)}, columns = {{{columns}}}, header = true, auto_detect = false,"
        " delim = ',', quote = '\"', escape = '\"', hive_partitioning = false, buffer_size = 8000000)"
    )


def open_file(connection: Connection, path: Path, table: str) -> None:
    """Create a DuckDB view of one file of a table, under the table's name, with only the columns that are used."""
    typed_view(connection, table, file_reader(path))


def typed_view(connection: Connection, table: str, reader: str) -> None:
    """Create the table's DuckDB view over the SQL source `reader`, with each used column cast to its type.

    An optional column that the source lacks is filled with nulls.
    """
    absent = OPTIONAL - {name.lower() for name in connection.sql(f"FROM {reader}").columns}
    read = {name: "NULL" if name in absent else f'"{name}"' for name in TABLES[table]}
    casts = ", ".join(f'CAST({read[name]} AS {kind}) AS "{name}"' for name, kind in TABLES[table].items())
    connection.execute(f"CREATE OR REPLACE VIEW {Path(table).name} AS SELECT {casts} FROM {reader}")


@contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    """Turn DuckDB's errors in reading `path` into an `InputError`, which quotes no patient's row."""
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
    """Load all the files of a small table, such as `hosp/patients`, into a DuckDB table such as `patients`."""
    name = Path(table).name
    for index, path in enumerate(paths_of(release, table)):
        with translating_errors(path):
            open_file(connection, path, table)
            if index == 0:
                connection.execute(f"CREATE TABLE loaded AS FROM {name}")
            else:
                connection.execute(f"INSERT INTO loaded FROM {name}")
    connection.execute(f"DROP VIEW {name}; ALTER TABLE loaded RENAME TO {name}")


def query(name: str) -> str:
    """Return the text of the named file in this package's `sql` folder."""
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
