"""Finds a MEDS data set's metadata, and opens its shards (the Parquet files of events) as one DuckDB view."""

import json
from collections.abc import Container
from pathlib import Path

import duckdb
import pyarrow.parquet

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.files.opening import Origin, translating_read_errors
from rankshift_assets.sources.files.typed import ParquetFolder
from rankshift_assets.sources.release import Release

ABOUT = "metadata/dataset.json"
SUBJECT = ("subject_id", "patient_id")
"""The names that the column of subject ids may have. MEDS called it `patient_id` up to version 0.3.1."""


def is_meds(path: Path) -> bool:
    return (path / "data").is_dir() and (path / "metadata").is_dir()


def subject_column(columns: Container[str]) -> str:
    """Return the name of the column of subject ids among `columns`, or its standard name if there is none."""
    return next((name for name in SUBJECT if name in columns), SUBJECT[0])


def _metadata(release: Release) -> Json:
    """Return the content of the data set's metadata/dataset.json, or an empty dictionary if it has no such file."""
    if "about" not in release.files:
        return {}
    path = release.files["about"].path
    with translating_read_errors(str(path)):
        return dict(json.loads(path.read_bytes()))


def modifier_columns(release: Release) -> list[str]:
    """Return the columns, such as a unit, that the data set's metadata declares to be a part of each code."""
    listed = _metadata(release).get("code_modifier_columns")
    if isinstance(listed, list):
        return [str(name) for name in listed]
    return [str(listed)] if listed else []


def name_of(release: Release) -> str:
    """Return the data set's name and version from its metadata, as one short line, or "" if it gives neither."""
    metadata = _metadata(release)
    text = " ".join(str(metadata.get(key) or "") for key in ("dataset_name", "dataset_version"))
    return " ".join(text.split())[:80]


def _numeric_value(schema: dict[str, pyarrow.DataType]) -> str:
    """Return SQL for a shard's `numeric_value` as a double, which is null if the value is absent or not finite."""
    if "numeric_value" not in schema:
        return "NULL::DOUBLE"
    # Casting a 32-bit float through text keeps 7.4 as 7.4, where a direct cast would give 7.400000095.
    number = "numeric_value::VARCHAR" if schema["numeric_value"] == pyarrow.float32() else "numeric_value"
    return f"if(isfinite(numeric_value::DOUBLE), {number}::DOUBLE, NULL)"


def _shard_query(path: Path, modifiers: list[str]) -> str | None:
    """Check a shard's columns, and return the SELECT clause that reads it. Return None for a shard with no rows."""
    with translating_read_errors(str(path)):
        shard = pyarrow.parquet.ParquetFile(path)
    if not shard.metadata.num_rows:
        return None
    schema = {field.name: field.type for field in shard.schema_arrow}
    subject = subject_column(schema)
    lacking = [name for name in (subject, "time", "code", *modifiers) if name not in schema]
    if lacking:
        raise InputError(f"{path} has no column {' or '.join(map(repr, lacking))}. Is it a MEDS shard?")
    time_type = schema["time"]
    has_valid_times = pyarrow.types.is_timestamp(time_type) or time_type == pyarrow.null()
    if not (pyarrow.types.is_integer(schema[subject]) and has_valid_times):
        raise InputError(f"{path}: in MEDS, '{subject}' holds whole numbers and 'time' timestamps. Convert it again.")
    if getattr(time_type, "tz", None):
        raise InputError(f"{path}: 'time' has a time zone, which MEDS does not allow. Convert it again without one.")
    escaped_names = [name.replace('"', '""') for name in ("code", *modifiers)]
    code_parts = ", ".join(f"""nullif("{name}"::VARCHAR, '')""" for name in escaped_names)
    text_value = "text_value" if "text_value" in schema else "NULL"
    return (
        f"SELECT {subject}::BIGINT AS key, time::TIMESTAMP AS time, code::VARCHAR AS stem,"
        f" concat_ws('//', {code_parts}) AS code, {_numeric_value(schema)} AS value, {text_value}::VARCHAR AS word"
    )


def open_shards(connection: duckdb.DuckDBPyConnection, folder: Origin, modifiers: list[str]) -> None:
    """Create the view `shards` over all the data set's events.

    Its columns are `key` (the subject), `time`, `code` (with its modifiers), `stem` (the code alone), `value` (the
    number) and `word` (the text).
    """
    paths_by_query: dict[str, list[Path]] = {}
    assert isinstance(folder, ParquetFolder)
    for path in folder.files:
        if query := _shard_query(path, modifiers):
            paths_by_query.setdefault(query, []).append(path)
    if not paths_by_query:
        raise InputError(f"{folder.path} has no rows.")
    options = "union_by_name = true, hive_partitioning = false"
    parts = [
        f"{query} FROM read_parquet([{', '.join(map(file_literal, paths))}], {options})"
        for query, paths in paths_by_query.items()
    ]
    connection.execute(f"CREATE OR REPLACE TEMP VIEW shards AS {' UNION ALL '.join(parts)}")
