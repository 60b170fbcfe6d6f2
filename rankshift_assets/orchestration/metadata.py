"""A stored step as Dagster metadata. Users' text goes into tables and plain text, never into Markdown."""

import base64
import json
from pathlib import Path
from typing import Any

import dagster as dg
import pyarrow.parquet

from rankshift_assets.engine.lineage import SAID_ELSEWHERE, describe
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import Entry
from rankshift_assets.orchestration.names import Names
from rankshift_assets.pipeline.assets.base import Asset, Plot, lineage_facts, table_files
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.report.cells import Table

MOST_ROWS = 500
MOST_LINKS = 8


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}")
    return json.dumps(value) if isinstance(value, dict | list) else value


def _records(rows: list[Json]) -> dg.MetadataValue:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return dg.MetadataValue.table(
        [dg.TableRecord({name: _cell(row.get(name)) for name in columns}) for row in rows[:MOST_ROWS]],
        dg.TableSchema([dg.TableColumn(name) for name in columns]),
    )


def _image(plot: Plot, *, synthetic: bool) -> dg.MetadataValue:
    from rankshift_assets.report.style import render

    image = render(plot.draw, "png", synthetic=synthetic)["png"]
    return dg.MetadataValue.md(f"![{plot.name}](data:image/png;base64,{base64.b64encode(image).decode()})")


def _value(value: Any, *, synthetic: bool) -> Any:
    """None where there is nothing to show."""
    match value:
        case [] | Table(rows=[]):
            return None
        case Plot():
            return _image(value, synthetic=synthetic)
        case Table():
            return _records([dict(zip(value.header, row, strict=True)) for row in value.text])
        case [dict(), *_]:
            return _records(value)
        case list() | dict():
            return dg.MetadataValue.json(value) if value else None
    return value


def _schema(files: list[Path]) -> Json:
    """From the files' footers. No row is read."""
    columns = [dg.TableColumn(field.name, str(field.type)) for field in pyarrow.parquet.read_schema(files[0])]
    return {
        "dagster/column_schema": dg.TableSchema(columns),
        "dagster/row_count": sum(pyarrow.parquet.read_metadata(file).num_rows for file in files),
    }


def _origin(graph: Graph, step: Asset, entry: Entry) -> Json:
    linked = list(dict.fromkeys(each.asset for each in step.inputs.values() if each.asset != step.asset))[:MOST_LINKS]
    if step is not graph.data.release:
        linked.append(graph.data.release.asset)
    return {
        "release": graph.release.label,
        "synthetic": graph.release.synthetic,
        **{f"from {asset}": dg.MetadataValue.asset(Names(graph.study).asset(asset)) for asset in linked},
        "fingerprint": entry.fingerprint,
        "made_in_run": dg.MetadataValue.dagster_run(entry.run_id),
        "stored_at": dg.MetadataValue.path(entry.path),
        "versions": dg.MetadataValue.json(entry.manifest["versions"]),
    }


def metadata(project: Project, graph: Graph, steps: list[Asset]) -> Json:
    """`steps` are those of one asset, or of one of its partitions."""
    step, store = steps[-1], project.folder.store
    entry, shown = store.get(step), step.show(store, steps)
    shown["settings"] = {
        name: value for name, value in entry.manifest["settings"].items() if name not in SAID_ELSEWHERE
    }
    if step.traced:
        manifests = store.lineage([step])
        shown["lineage"] = describe(manifests[-1:], manifests, lineage_facts())
    found = {name: _value(value, synthetic=graph.release.synthetic) for name, value in shown.items()}
    if files := table_files(store, steps):
        found |= _schema(files)
    found |= _origin(graph, step, entry)
    if step is graph.report:
        found["report"] = dg.MetadataValue.path(project.folder.path / "current" / "report.html")
    return {name: value for name, value in found.items() if value is not None}
