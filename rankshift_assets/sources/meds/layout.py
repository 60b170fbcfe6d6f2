"""Where a MEDS data set keeps its files, and its shards as one view."""

import json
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
"""The second is its name up to MEDS 0.3.1."""


def is_meds(path: Path) -> bool:
    return (path / "data").is_dir() and (path / "metadata").is_dir()


def _about(path: Path) -> Json:
    with translating_read_errors(str(path)):
        return dict(json.loads(path.read_bytes()))


def modifier_columns(release: Release) -> list[str]:
    """Return the columns, such as a unit, that the data set says are a part of the code."""
    listed = _about(release.files["about"].path).get("code_modifier_columns") if "about" in release.files else None
    return [str(name) for name in (listed if isinstance(listed, list) else filter(None, [listed]))]


def name_of(release: Release) -> str:
    """Return the data set's own name and version, if it gives them."""
    if "about" not in release.files:
        return ""
    about = _about(release.files["about"].path)
    return " ".join(" ".join(str(about.get(key) or "") for key in ("dataset_name", "dataset_version")).split())[:80]


def _shard_query(path: Path, modifiers: list[str]) -> str | None:
    """Return the SELECT clause that reads a shard, or None for one with no rows, whose columns may be anything."""
    with translating_read_errors(str(path)):
        stored = pyarrow.parquet.ParquetFile(path)
    schema = {field.name: field.type for field in stored.schema_arrow}
    if not stored.metadata.num_rows:
        return None
    subject = next((name for name in SUBJECT if name in schema), SUBJECT[0])
    if lacking := [name for name in (subject, "time", "code", *modifiers) if name not in schema]:
        raise InputError(f"{path} has no column {' or '.join(map(repr, lacking))}. Is it a MEDS shard?")
    time = schema["time"]
    if not pyarrow.types.is_integer(schema[subject]) or not (
        pyarrow.types.is_timestamp(time) or time == pyarrow.null()
    ):
        raise InputError(f"{path}: in MEDS, '{subject}' holds whole numbers and 'time' timestamps. Convert it again.")
    if getattr(time, "tz", None):
        raise InputError(f"{path}: 'time' has a time zone, which MEDS does not allow. Convert it again without one.")
    # By way of its shortest spelling, a 32-bit 7.4 stays 7.4.
    number = "numeric_value::VARCHAR" if schema.get("numeric_value") == pyarrow.float32() else "numeric_value"
    quoted = (name.replace('"', '""') for name in ("code", *modifiers))
    parts = ", ".join(f"""nullif("{name}"::VARCHAR, '')""" for name in quoted)
    return (
        f"SELECT {subject}::BIGINT AS key, time::TIMESTAMP AS time, code::VARCHAR AS stem,"
        f" concat_ws('//', {parts}) AS code,"
        + (
            f" if(isfinite(numeric_value::DOUBLE), {number}::DOUBLE, NULL)"
            if "numeric_value" in schema
            else " NULL::DOUBLE"
        )
        + f" AS value, {'text_value' if 'text_value' in schema else 'NULL'}::VARCHAR AS word"
    )


def open_shards(connection: duckdb.DuckDBPyConnection, folder: Origin, modifiers: list[str]) -> None:
    """Make the view `shards`, with `key`, `time`, `code`, `value`, `word`, and `stem`: the code less its modifiers."""
    alike = dict[str, list[Path]]()
    assert isinstance(folder, ParquetFolder)
    for path in folder.files:
        if query := _shard_query(path, modifiers):
            alike.setdefault(query, []).append(path)
    if not alike:
        raise InputError(f"{folder.path} has no rows.")
    options = "union_by_name = true, hive_partitioning = false"
    parts = [
        f"{query} FROM read_parquet([{', '.join(map(file_literal, paths))}], {options})"
        for query, paths in alike.items()
    ]
    connection.execute(f"CREATE OR REPLACE TEMP VIEW shards AS {' UNION ALL '.join(parts)}")
