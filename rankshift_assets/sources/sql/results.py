"""Runs a query in DuckDB, on given tables and nothing else, and writes its result as Parquet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.sql import literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.sql.faults import NOT_ONE_QUERY, why_duckdb_failed, why_duckdb_refused
from rankshift_assets.sources.sql.queries import study_key

GROUP_CELLS = 5_000_000
GROUP_ROWS = 250_000
# With more threads, a sum of floats would differ in its last digits from run to run.
SANDBOX = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
KEPT_TYPES = ("boolean", "varchar", "decimal", "date", "timestamp", "null")
Tables = Mapping[str, pyarrow.dataset.Dataset]


def no_rows(name: str) -> InputError:
    return InputError(f"{study_key(name)}: the query returns no rows.")


def require_distinct_names(columns: Sequence[str], name: str) -> None:
    counts = Counter(column.casefold() for column in columns)
    if twice := [f"'{column}'" for column, count in counts.items() if count > 1]:
        raise InputError(
            f"{study_key(name)}: several columns are called {', '.join(twice[:10])}. Select one of each, rename the"
            " others with AS, or join with USING."
        )


def _time_zone(tables: Tables) -> str:
    """Return the zone that the tables' times share, or else UTC. The machine's own plays no part."""
    zones = {kind.tz for table in tables.values() for kind in table.schema.types if pa.types.is_timestamp(kind)}
    named = [zone for zone in zones if zone and zone[0].isalpha()]
    return named[0] if len(named) == 1 else "UTC"


def _as_stored(position: int, kind: str) -> str:
    """Return an expression that gives a column a type that Parquet has, in which equal values have equal bytes."""
    column = f"#{position}"
    if kind in ("float", "double"):
        return f"CASE WHEN {column} = 0 THEN 0 WHEN NOT isnan({column}) THEN {column} END"
    if kind == "interval":
        return f"(epoch({column}) * 1e6)::BIGINT"
    return column if kind.startswith(KEPT_TYPES) or kind.endswith(("int", "integer")) else f"{column}::VARCHAR"


def _write(result: duckdb.DuckDBPyRelation, target: Path, *, sort: bool) -> int:
    kinds = [kind.id for kind in result.types]
    stored = ", ".join(f"{_as_stored(at, kind)} AS c{at}" for at, kind in enumerate(kinds, 1))
    projected = result.project(stored)
    rows = (projected.order("ALL") if sort else projected).to_arrow_reader(min(GROUP_CELLS // len(kinds), GROUP_ROWS))
    types = (
        pa.duration("us") if kind == "interval" else own for kind, own in zip(kinds, rows.schema.types, strict=True)
    )
    schema = pa.schema(zip(result.columns, types, strict=True))
    count = 0
    with pyarrow.parquet.ParquetWriter(target, schema) as writer:
        for batch in rows:
            writer.write_batch(batch.rename_columns(schema.names).cast(schema))
            count += len(batch)
    return count


def _run(
    connection: duckdb.DuckDBPyConnection, name: str, sql: str, tables: Tables, target: Path, *, sort: bool
) -> str | None:
    """Write the result, or return why that failed. An error raised here would carry DuckDB's, which quotes values."""
    try:
        if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
            return f"{NOT_ONE_QUERY} A PIVOT must list its values with IN."
        result = connection.sql(sql)
        columns = result.columns
    except duckdb.Error as error:
        return why_duckdb_refused(error)
    require_distinct_names(columns, name)
    try:
        count = _write(result, target, sort=sort)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if "No space left on device" in str(error):
            raise
        return why_duckdb_failed(error)
    if not count:
        raise no_rows(name)
    return None


def write_result(
    name: str, sql: str, tables: Tables, target: Path, engine: Json, *, sort: bool, time_zone: str | None = None
) -> None:
    """Write a query's rows. With `sort` they are sorted by all columns, so that the same rows make the same file.

    `engine` holds DuckDB's memory limit and the folder that it spills to. `time_zone` says where midnight is.
    """
    with duckdb.connect(config=engine | SANDBOX) as connection:
        for table, rows in tables.items():
            connection.register(table, rows)
        connection.execute(
            f"SET TimeZone = {literal(time_zone or _time_zone(tables))}; SET python_enable_replacements = false;"
            " SET enable_external_access = false; SET lock_configuration = true"
        )
        if fault := _run(connection, name, sql, tables, target, sort=sort):
            raise InputError(f"{study_key(name)}: {fault}")
