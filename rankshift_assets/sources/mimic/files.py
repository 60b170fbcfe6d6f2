"""One table's file as a typed DuckDB view."""

import csv
import gzip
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


def header(path: Path) -> list[str]:
    try:
        if path.suffix == ".parquet":
            names = pq.read_schema(path).names
        else:
            opener: Any = gzip.open if path.suffix == ".gz" else open
            with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
                names = next(csv.reader(file), [])
    except (pa.ArrowException, UnicodeError, csv.Error, EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is not a table as PhysioNet ships it. Download it again.") from None
    return [name.strip().lower() for name in names]


def open_table(connection: Connection, release: Release, table: str) -> None:
    """Make a view named like the table, with the wanted columns picked by name."""
    path = release.files[table].path
    if path.suffix == ".parquet":
        reader = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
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
def blaming(path: Path) -> Iterator[None]:
    """DuckDB's message quotes the faulty row, which is a patient's. Pass on only where it is."""
    try:
        yield
    except (duckdb.ConversionException, duckdb.InvalidInputException) as error:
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
    open_table(connection, release, table)
    with blaming(release.files[table].path):
        connection.execute(f"CREATE TABLE loaded AS FROM {name}; DROP VIEW {name}; ALTER TABLE loaded RENAME TO {name}")


def query(name: str) -> str:
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
