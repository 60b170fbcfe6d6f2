"""Streams the results of queries from a database to Parquet files."""

import contextlib
import itertools
import queue
import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import sqlalchemy as sa

from rankshift_assets.errors import InputError
from rankshift_assets.sources.sql.connection import engine_for, read_only
from rankshift_assets.sources.sql.faults import NOT_ONE_QUERY, NOT_READ_ONLY, why_database_failed, why_no_connection
from rankshift_assets.sources.sql.queries import Database, study_key
from rankshift_assets.sources.sql.results import no_rows, require_distinct_names
from rankshift_assets.sources.sql.statements import has_second_statement, with_strict_names, would_write
from rankshift_assets.sources.sql.values import as_column, common_type

BATCH_CELLS = 400_000
CONNECT_SECONDS = 30
CANCEL_SECONDS = 2


class Batch(NamedTuple):
    """Some rows of a query's result, with the name of the query."""

    query: str
    rows: pa.Table


class _Fetch:
    """Runs queries in a separate thread, because a driver that waits on a silent server cannot be interrupted."""

    def __init__(self, engine: sa.Engine, database: Database, sql: dict[str, str]) -> None:
        self._engine = engine
        self._database = database
        self._sql = sql
        # The queue holds batches, then an error message or None for the end. It never holds an exception, because
        # Dagster would log its causes, which may quote a password or a patient's value.
        self._results: queue.Queue[Batch | str | None] = queue.Queue(maxsize=2)
        self._connected = threading.Event()
        self._abandoned = threading.Event()
        self._current_query: str | None = None
        self._driver: Any = None

    def _cannot_connect(self, cause: str) -> str:
        return f"source.database: no connection to the database in {self._database.variable}: {cause}."

    def _run_query(self, connection: sa.Connection, name: str) -> None:
        self._current_query = name
        self._connected.set()
        if self._engine.dialect.name == "sqlite":
            connection.exec_driver_sql(f"EXPLAIN {with_strict_names(self._sql[name])}").close()
        with connection.exec_driver_sql(self._sql[name]) as result:
            columns = list(result.keys())
            is_empty = True
            require_distinct_names(columns, name)
            for rows in result.partitions(max(BATCH_CELLS // len(columns), 100)):
                if self._abandoned.is_set():
                    return
                arrays = [as_column(values) for values in zip(*rows, strict=True)]
                self._results.put(Batch(name, pa.table(arrays, columns)))
                is_empty = False
        if is_empty:
            raise no_rows(name)

    def _run_queries(self) -> None:
        try:
            with read_only(self._engine, self._database.time_zone) as connection:
                self._driver = connection.connection.driver_connection
                for name in self._sql:
                    if not self._abandoned.is_set():
                        self._run_query(connection, name)
            self._results.put(None)
        except InputError as error:
            self._results.put(str(error))
        except Exception as error:
            if self._current_query:
                self._results.put(f"{study_key(self._current_query)}: {why_database_failed(error)}")
            else:
                self._results.put(self._cannot_connect(why_no_connection(error)))
        finally:
            self._connected.set()

    def _abandon(self) -> None:
        """Let the thread end, and ask the server to stop working on the query."""
        self._abandoned.set()
        while not self._results.empty():
            self._results.get()
        with contextlib.suppress(Exception):
            if self._engine.dialect.name == "postgresql":
                self._driver.cancel_safe(timeout=CANCEL_SECONDS)
            elif self._engine.dialect.name == "sqlite":
                self._driver.interrupt()

    def _next(self) -> Batch | str | None:
        """Wait for the next batch. Return an error message if the query failed or timed out, and None at the end."""
        minutes = self._database.timeout_minutes
        try:
            return self._results.get(timeout=60 * minutes)
        except queue.Empty:
            return (
                f"{study_key(self._current_query or '')}: the database sent no rows for {minutes:g} minutes. Nothing"
                " was kept. If the query needs longer, raise source.timeout_minutes."
            )

    def batches(self) -> Generator[Batch, None, None]:
        """Yield every batch of every query, or raise an InputError."""
        threading.Thread(target=self._run_queries, name="rankshift-query", daemon=True).start()
        try:
            if not self._connected.wait(CONNECT_SECONDS):
                raise InputError(self._cannot_connect(f"it did not answer in {CONNECT_SECONDS:g} seconds"))
            while (result := self._next()) is not None:
                if isinstance(result, str):
                    raise InputError(result)
                yield result
        except BaseException:
            self._abandon()
            raise


def _stage(batches: Iterator[Batch], folder: Path) -> pyarrow.dataset.Dataset:
    """Write one query's batches to `folder`, starting a new file whenever their types change, and open them as one."""
    folder.mkdir()
    schemas: dict[str, pa.Schema] = {}
    for schema, same_schema in itertools.groupby(batches, lambda batch: batch.rows.schema):
        file = str(folder / f"{len(schemas)}.parquet")
        schemas[file] = schema
        with pyarrow.parquet.ParquetWriter(file, schema, write_statistics=False) as writer:
            for batch in same_schema:
                writer.write_table(batch.rows)
    types_by_file = [schema.types for schema in schemas.values()]
    column_types = [common_type(types) for types in zip(*types_by_file, strict=True)]
    return pyarrow.dataset.dataset(list(schemas), pa.schema(zip(schema.names, column_types, strict=True)))


def _require_reading_only(name: str, sql: str) -> None:
    """Refuse a query that would write, before it is sent: some databases commit each statement by themselves."""
    if has_second_statement(sql):
        raise InputError(f"{study_key(name)}: {NOT_ONE_QUERY}")
    if would_write(sql):
        raise InputError(f"{study_key(name)}: {NOT_READ_ONLY}")


def fetch(database: Database, sql: dict[str, str], folder: Path, scratch: Path) -> dict[str, pyarrow.dataset.Dataset]:
    """Run the queries, and return each whole result as a dataset of files under `scratch`, by the query's name.

    `folder` is the study file's folder, against which the path of a SQLite file is resolved.
    """
    for name, query in sql.items():
        _require_reading_only(name, query)
    engine = engine_for(database.variable, folder)
    with contextlib.closing(_Fetch(engine, database, sql).batches()) as batches:
        by_query = itertools.groupby(batches, lambda batch: batch.query)
        return {name: _stage(query_batches, scratch / name) for name, query_batches in by_query}
