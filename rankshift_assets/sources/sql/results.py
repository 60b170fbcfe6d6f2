"""Runs a query in DuckDB, with access to the given tables only, and writes its result as Parquet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.sql import file_literal, literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.sql.faults import NOT_ONE_QUERY, why_duckdb_failed, why_duckdb_refused
from rankshift_assets.sources.sql.queries import FileView, study_key

GROUP_CELLS = 5_000_000
GROUP_ROWS = 250_000
SANDBOX = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
"""DuckDB's settings for a user's query. With more than one thread, sums of floats would vary from run to run."""
KEPT_TYPES = ("boolean", "varchar", "decimal", "date", "timestamp", "null")
"""The beginnings of the names of the DuckDB types that are written to Parquet unchanged."""
Tables = Mapping[str, pyarrow.dataset.Dataset | FileView]


def no_rows(name: str) -> InputError:
    return InputError(f"{study_key(name)}: the query returns no rows.")


def require_distinct_names(columns: Sequence[str], name: str) -> None:
    counts = Counter(column.casefold() for column in columns)
    repeated = [f"'{column}'" for column, count in counts.items() if count > 1]
    if repeated:
        raise InputError(
            f"{study_key(name)}: several columns are called {', '.join(repeated[:10])}. Select one of each, rename"
            " the others with AS, or join with USING."
        )


def _time_zone(tables: Tables) -> str:
    """Return the one named time zone that the tables' timestamps have, or UTC if they have none or several."""
    zones: set[str | None] = set()
    for table in tables.values():
        if not isinstance(table, FileView):
            zones.update(arrow_type.tz for arrow_type in table.schema.types if pa.types.is_timestamp(arrow_type))
    named = [zone for zone in zones if zone and zone[0].isalpha()]
    return named[0] if len(named) == 1 else "UTC"


def _as_stored(position: int, sql_type: str) -> str:
    """Return SQL that converts the column at `position`, from 1, for Parquet, so that equal values get equal bytes.

    Negative zero becomes 0, NaN becomes NULL, an interval becomes microseconds, and an unusual type becomes text.
    """
    column = f"#{position}"
    if sql_type in ("float", "double"):
        return f"CASE WHEN {column} = 0 THEN 0 WHEN NOT isnan({column}) THEN {column} END"
    if sql_type == "interval":
        return f"(epoch({column}) * 1e6)::BIGINT"
    if sql_type.startswith(KEPT_TYPES) or sql_type.endswith(("int", "integer")):
        return column
    return f"{column}::VARCHAR"


def _write(result: duckdb.DuckDBPyRelation, target: Path, *, sort: bool) -> int:
    """Write a query's result to the Parquet file `target`, and return the number of rows."""
    sql_types = [sql_type.id for sql_type in result.types]
    columns = [f"{_as_stored(position, sql_type)} AS c{position}" for position, sql_type in enumerate(sql_types, 1)]
    stored = result.project(", ".join(columns))
    if sort:
        stored = stored.order("ALL")
    rows = stored.to_arrow_reader(min(GROUP_CELLS // len(columns), GROUP_ROWS))
    fields = []
    for name, sql_type, arrow_type in zip(result.columns, sql_types, rows.schema.types, strict=True):
        fields.append((name, pa.duration("us") if sql_type == "interval" else arrow_type))
    schema = pa.schema(fields)
    count = 0
    with pyarrow.parquet.ParquetWriter(target, schema) as writer:
        for batch in rows:
            writer.write_batch(batch.rename_columns(schema.names).cast(schema))
            count += len(batch)
    return count


def _run(
    connection: duckdb.DuckDBPyConnection, name: str, sql: str, target: Path, *, sort: bool, hint: str
) -> str | None:
    """Run a query and write its result to `target`. Return None on success, or else the reason for the failure.

    The reason is returned and not raised, because an exception would chain DuckDB's, which may quote a patient's value.
    """
    try:
        if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
            return f"{NOT_ONE_QUERY} A PIVOT must list its values with IN."
        result = connection.sql(sql)
        columns = result.columns
    except duckdb.Error as error:
        return why_duckdb_refused(error, hint)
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


def _open_tables(connection: duckdb.DuckDBPyConnection, tables: Tables) -> None:
    """Make the tables visible to queries, and keep the views' files readable once all other files are shut out."""
    paths: list[str] = []
    for name, table in tables.items():
        if isinstance(table, FileView):
            for file in table.files.values():
                # DuckDB checks both the pattern by which a file is named, and the path that the pattern matches.
                paths += [file_literal(file.path), literal(str(file.path))]
            for schema in ("main", *table.schemas):
                connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE VIEW {schema}.{name} AS {table.sql}")
        else:
            connection.register(name, table)
    if paths:
        connection.execute(f"SET allowed_paths = [{', '.join(paths)}]")


def write_result(
    name: str,
    sql: str,
    tables: Tables,
    target: Path,
    engine: Json,
    *,
    sort: bool,
    time_zone: str | None = None,
    hint: str = "",
) -> None:
    """Run the query `sql` on `tables`, and write its rows to the Parquet file `target`.

    With `sort`, the rows are sorted by all columns, so that the same rows always make the same file. `name` is the
    query's name in errors, `engine` holds DuckDB's memory limit and spill folder, and `time_zone` is the session's.
    `hint` is added to the error if the query asks for a table that it cannot see.
    """
    with duckdb.connect(config=engine | SANDBOX) as connection:
        _open_tables(connection, tables)
        connection.execute(
            f"SET TimeZone = {literal(time_zone or _time_zone(tables))}; SET python_enable_replacements = false;"
            " SET enable_external_access = false; SET lock_configuration = true"
        )
        if fault := _run(connection, name, sql, target, sort=sort, hint=hint):
            raise InputError(f"{study_key(name)}: {fault}")
