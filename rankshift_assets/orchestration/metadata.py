"""A stored step as Dagster metadata. Users' text goes into tables and plain text, never into Markdown."""

import base64
import json
from collections.abc import Callable
from typing import Any

import dagster as dg

from rankshift_assets.graph import Graph, stage
from rankshift_assets.lineage import describe
from rankshift_assets.report import tables
from rankshift_assets.report.sentences import verdict_sentences
from rankshift_assets.steps import Entry, Json, Step
from rankshift_assets.store import Store

MOST_ROWS = 500
MOST_LINKS = 8


def asset_key(study: str, asset: str) -> dg.AssetKey:
    return dg.AssetKey([study.replace("-", "_"), *asset.split("/")])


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


def _tables(results: Json, *builders: Callable[[Json], tables.Table]) -> Json:
    built = {build.__name__: build(results) for build in builders}
    return {
        name: _records([dict(zip(table.header, row, strict=True)) for row in table.text])
        for name, table in built.items()
        if table.rows
    }


def _plot(name: str, summary: Json, synthetic: bool) -> dg.MetadataValue:
    from rankshift_assets.report import figures, style

    image = style.render(getattr(figures, name), summary, "png", synthetic=synthetic)["png"]
    return dg.MetadataValue.md(f"![{name}](data:image/png;base64,{base64.b64encode(image).decode()})")


def _as_it_is(summary: Json) -> Json:
    return {
        name: _records(value)
        if isinstance(value, list) and value and isinstance(value[0], dict)
        else dg.MetadataValue.json(value)
        if isinstance(value, list | dict)
        else value
        for name, value in summary.items()
        if value not in (None, [])
    }


def _findings(graph: Graph, store: Store, steps: list[Step]) -> Json:
    step, synthetic = steps[-1], graph.pin.release.synthetic
    summary = store.get(step).summary
    match stage(step.asset):
        case "splits" | "placebo_splits":
            return {"sizes": _records([size for each in steps for size in store.get(each).summary["sizes"]])}
        case "tuning":
            return {"tuning_curve": _plot("tuning_curve", summary, synthetic)} | _as_it_is(summary)
        case "placebo":
            return {"placebos": _records([store.get(each).summary for each in steps if each in graph.placebos])}
        case "ranking":
            return (
                _tables(summary, tables.ranking, tables.scores, tables.reference_scores)
                | {"plot": _plot("slope_chart", summary, synthetic)}
                | _as_it_is({"tau_b": summary["agreement"][summary["metric"]]["tau_b"]})
                | {"fits": _records(store.get(graph.predictions).summary["fits"])}
            )
        case "prevalence_adjustment":
            figures = {"reference_prevalence": summary["reference_prevalence"], **summary["change"]}
            return _as_it_is(figures) | _tables(summary, tables.changes)
        case "verdict":
            found = summary["verdict"]
            words = {"result": found["result"], "in_words": " ".join(verdict_sentences(found))}
            return words | _tables(
                summary | {"metric": found["metric"]}, tables.verdicts, tables.standings, tables.time_effect
            )
        case "clinical_measures":
            return _tables(summary, tables.calibration)
    return _as_it_is(summary)


def _origin(graph: Graph, step: Step, entry: Entry) -> Json:
    upstream = list(dict.fromkeys(each.asset for each in step.inputs.values() if each.asset != step.asset))
    linked = [*upstream[:MOST_LINKS], *(["release"] if step.asset != "release" else [])]
    return {
        "release": graph.pin.release.label,
        "synthetic": graph.pin.release.synthetic,
        **{f"from {asset}": dg.MetadataValue.asset(asset_key(graph.study.name, asset)) for asset in linked},
        "fingerprint": step.fingerprint,
        "made_in_run": dg.MetadataValue.dagster_run(entry.manifest["run_id"]),
        "stored_at": dg.MetadataValue.path(entry.path),
        "versions": dg.MetadataValue.json(entry.manifest["versions"]),
    }


def metadata(graph: Graph, store: Store, steps: list[Step]) -> Json:
    """`steps` are those of one asset, or the one of a seed."""
    step = steps[-1]
    found = _findings(graph, store, steps) | _origin(graph, step, store.get(step))
    if step.settings and step.asset not in ("release", "report", "release_comparison"):
        found["settings"] = dg.MetadataValue.json(store.get(step).manifest["settings"])
    if step.asset in ("ranking", "report"):
        found["lineage"] = dg.MetadataValue.json(describe([store.get(step).manifest], store.manifest))
    return found
