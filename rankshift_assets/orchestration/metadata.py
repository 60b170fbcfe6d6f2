"""A stored step as Dagster metadata. Users' text goes into Markdown only when it is escaped.

One long word, such as an address or a path, widens the whole panel and cuts off all else. So links are Markdown, and
the path stands under a key that Dagster shows only on the wider page of events.
"""

import base64
import json
import re
import string
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dagster as dg
import pyarrow.parquet

from rankshift_assets.engine.results import Json, to_json
from rankshift_assets.engine.step import Entry
from rankshift_assets.orchestration.reports import report_address
from rankshift_assets.orchestration.staleness import AssetHistory, upstream
from rankshift_assets.orchestration.views import TRACED, Plot, StoredAsset, view
from rankshift_assets.pipeline.lineage import Ancestry, shown_settings
from rankshift_assets.pipeline.steps.base import StudyStep, table_files
from rankshift_assets.report.cells import Table
from rankshift_assets.schemas import TableSchema

MOST_ROWS = 500
MOST_PROBLEMS = 50
LONG_TABLE = 25
# In pixels, as Dagster draws a table in a window that is 1,280 wide.
PANEL_PIXELS = 280
COLUMN_PADDING = 17
HEADER_CHARACTER = 7.2
CELL_CHARACTER = 8.4
DIALOG_FROM_CHARACTERS = 1000
"""Dagster shows shorter Markdown in the panel itself."""


def in_a_line(problems: list[str]) -> str:
    more = [f"and {len(problems) - MOST_PROBLEMS:,} more"] if len(problems) > MOST_PROBLEMS else []
    return "; ".join([*problems[:MOST_PROBLEMS], *more])


def _image(plot: Plot, *, synthetic: bool) -> dg.MetadataValue:
    from rankshift_assets.report.style import render

    image = render(plot.draw, "png", synthetic=synthetic)["png"]
    return dg.MetadataValue.md(f"![{plot.name}](data:image/png;base64,{base64.b64encode(image).decode()})")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}")
    return json.dumps(value) if isinstance(value, dict | list) else value


def _least_pixels(header: str, cells: list[Any]) -> float:
    """Return the width of a column whose cells break at every space. A header does not break."""
    longest_word = max((len(word) for cell in cells for word in str(cell).split()), default=0)
    return COLUMN_PADDING + max(HEADER_CHARACTER * len(header), CELL_CHARACTER * longest_word)


def _markdown_row(cells: Iterable[Any]) -> str:
    """Return a table's row in which every punctuation mark is escaped, so that users' text stays text."""
    texts = ("" if cell is None else " ".join(str(cell).split()) for cell in cells)
    return "|".join(["", *(re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", text) for text in texts), ""])


def _table(rows: list[Json]) -> dg.MetadataValue:
    """Return a table that fits the panel as it is, and a wider one as Markdown, which opens in a dialog."""
    headers = {name: name.replace("_", " ") for row in rows for name in row}
    records = [{header: _cell(row.get(name)) for name, header in headers.items()} for row in rows[:MOST_ROWS]]
    if sum(_least_pixels(header, [row[header] for row in records]) for header in records[0]) <= PANEL_PIXELS:
        schema = dg.TableSchema([dg.TableColumn(header) for header in records[0]])
        return dg.MetadataValue.table(list(map(dg.TableRecord, records)), schema)
    lines = [_markdown_row(records[0]), "|-" * len(records[0]) + "|", *(_markdown_row(row.values()) for row in records)]
    return dg.MetadataValue.md("\n".join([*lines, ""]).ljust(DIALOG_FROM_CHARACTERS))


def _entries(label: str, value: Any, *, synthetic: bool) -> Json:
    match value:
        case dg.MetadataValue():
            return {label: value}
        case None | [] | Table(rows=[]):
            return {}
        case Plot():
            return {label: _image(value, synthetic=synthetic)}
        case Table():
            return {label: _table([dict(zip(value.header, row, strict=True)) for row in value.text])}
        case [dict(), *_]:
            return {label: _table(value)}
        case list() | dict():
            return {label: dg.MetadataValue.json(value)} if value else {}
    return {label: value}


def _schema(files: list[Path], declared: TableSchema) -> Json:
    """Return the columns and the count of rows, from the files' footers. No row is read."""
    about = {column.name: column.description for column in declared.columns}
    fields = pyarrow.parquet.read_schema(files[0])
    columns = [dg.TableColumn(field.name, str(field.type), about.get(field.name)) for field in fields]
    return {
        "dagster/column_schema": dg.MetadataValue.table_schema(dg.TableSchema(columns)),
        "dagster/row_count": sum(pyarrow.parquet.read_metadata(file).num_rows for file in files),
    }


def _link(text: str, address: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"[{text}]({address})")


def _links_to_inputs(history: AssetHistory, steps: list[StudyStep]) -> Json:
    """Return links to the events that this one was made from, whatever has been made since. The fits share one list."""
    graph = history.graph
    inputs = [] if graph.data.release in steps else [graph.data.release.asset, *upstream(steps)]
    if steps[-1].asset in TRACED:
        inputs += [fit.asset for fit in graph.models.scored_fits]
    stages: dict[str, dict[str, str]] = {}
    for asset in dict.fromkeys(inputs):
        if address := history.address(asset):
            stages.setdefault(asset.partition("/")[0], {})[asset] = address
    links = {}
    for stage, addresses in stages.items():
        if len(addresses) == 1:
            links[f"from {stage}"] = _link("as it was then", *addresses.values())
        else:
            listed = (f"- [`{asset}`]({address})" for asset, address in addresses.items())
            links[f"from {stage}s"] = dg.MetadataValue.md("\n".join([*listed, ""]).ljust(DIALOG_FROM_CHARACTERS))
    return links


def _origin(history: AssetHistory, steps: list[StudyStep], entry: Entry) -> Json:
    release = history.graph.data.release
    return {
        "release": release.release.label,
        "synthetic": release.release.synthetic,
        "passed_over": " ".join(release.release.notes) or None if release in steps else None,
        **_links_to_inputs(history, steps),
        "fingerprint": entry.fingerprint,
        "made_in_run": dg.MetadataValue.dagster_run(entry.run_id),
        "versions": ", ".join(f"{name} {version}" for name, version in entry.manifest.versions.items()),
    }


def _is_long_table(value: Any) -> bool:
    return isinstance(value, dg.TableMetadataValue) and len(value.records) > LONG_TABLE


def metadata(history: AssetHistory, steps: list[StudyStep]) -> Json:
    """Return the metadata of a materialisation. `steps` are those of one asset, or of one of its partitions."""
    folder = history.project.folder
    graph = history.graph
    step = steps[-1]
    store = folder.store
    entry = folder.store.get(step)
    shown: Json = {}
    path = entry.path
    if step is graph.report:
        path = folder.results_of(steps) / "report.html"
        shown["report"] = _link("Open the report", report_address(path.parent))
    if problems := [problem for each in steps for found in store.get(each).problems.values() for problem in found]:
        shown["warning"] = in_a_line(problems)
    shown |= view(step, StoredAsset(steps, store, graph))
    if step is graph.report:
        shown["history"] = folder.history_table()
    if step.asset in TRACED:
        manifests = store.lineage([step])
        shown["lineage"] = to_json(Ancestry.of(manifests[-1:], manifests).by_stage())
    shown["settings"] = shown_settings(entry.manifest)
    if files := table_files(store, steps):
        shown |= _schema(files, step.schema)
    found: Json = {}
    shown["dagster/uri"] = str(path)
    for label, value in (shown | _origin(history, steps, entry)).items():
        found |= _entries(label, value, synthetic=graph.release.synthetic)
    return dict(sorted(found.items(), key=lambda item: _is_long_table(item[1])))
