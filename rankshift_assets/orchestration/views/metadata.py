"""Assembles the metadata of a materialisation: the asset's result first, and then where the result came from."""

from pathlib import Path

import dagster as dg

from rankshift_assets.engine.results import Json, to_json
from rankshift_assets.orchestration.history import AssetHistory, upstream
from rankshift_assets.orchestration.instance import is_rankshifts_instance
from rankshift_assets.orchestration.ui.reports import report_address
from rankshift_assets.orchestration.views.columns import stored_columns
from rankshift_assets.orchestration.views.steps import StoredAsset, report_view, view
from rankshift_assets.orchestration.views.values import in_a_dialog, link, metadata_values, problems_in_a_line
from rankshift_assets.pipeline.lineage import Ancestry, shown_settings
from rankshift_assets.pipeline.steps.base import StudyStep, table_files
from rankshift_assets.pipeline.steps.source import ReleaseStep

TRACED = ("ranking", "report")
"""The assets whose pages show their whole lineage, back to the source's files."""
HISTORY_ROWS = 20
"""The number of the latest results that the report's page lists. Every run stores this table anew."""
LONG_TABLE_ROWS = 25
"""A table with more rows than this goes to the end of an asset's metadata, so that it hides nothing else."""


def report_link(history: AssetHistory, results: Path, text: str) -> dg.MetadataValue:
    """Return a link to the report in a folder of published results, or its path if the UI cannot serve reports.

    Only `rankshift ui` serves reports. The web server of a team's own Dagster project does not.
    """
    if is_rankshifts_instance(history.instance, history.project.folder.out):
        return link(text, report_address(results))
    return dg.MetadataValue.path(str(results / "report.html"))


def _links_to_inputs(history: AssetHistory, steps: list[StudyStep]) -> Json:
    """Return links to the very materialisations that an asset was made from, even after newer ones are recorded.

    Inputs of one kind, such as all the fits, share one list of links.
    """
    graph = history.graph
    analysis = graph.analysis_of(steps[-1])
    if isinstance(steps[-1], ReleaseStep):
        return {}
    inputs = [graph.asset_of(analysis.data.release), *upstream(graph, steps)]
    if steps[-1].asset in TRACED:
        inputs += map(graph.asset_of, analysis.models.scored_fits)
    addresses_by_stage: dict[str, dict[str, str]] = {}
    for asset in dict.fromkeys(inputs):
        if address := history.event_address(asset):
            stage = graph.assets[asset][-1].stage
            addresses_by_stage.setdefault(stage, {})[asset] = address
    links = {}
    for stage, addresses in addresses_by_stage.items():
        if len(addresses) == 1:
            (address,) = addresses.values()
            links[f"from {stage}"] = link("as it was then", address)
        else:
            links[f"from {stage}s"] = in_a_dialog(f"- [`{asset}`]({address})" for asset, address in addresses.items())
    return links


def _origin(history: AssetHistory, steps: list[StudyStep]) -> Json:
    """Return the metadata that names the data release, inputs, run and library versions behind an asset."""
    analysis = history.graph.analysis_of(steps[-1])
    release = analysis.release
    entry = history.store.get(steps[-1])
    origin: Json = {"release": release.label, "synthetic": release.synthetic}
    if analysis.data.release in steps and release.notes:
        origin["passed_over"] = " ".join(release.notes)
    origin |= _links_to_inputs(history, steps)
    origin["fingerprint"] = entry.fingerprint
    origin["made_in_run"] = dg.MetadataValue.dagster_run(entry.run_id)
    origin["versions"] = ", ".join(f"{name} {version}" for name, version in entry.manifest.versions.items())
    return origin


def _problems(history: AssetHistory, steps: list[StudyStep]) -> list[str]:
    """Return all the problems that the checks of the steps found."""
    problems = []
    for step in steps:
        for of_one_check in history.store.get(step).problems.values():
            problems += of_one_check
    return problems


def _is_long_table(value: object) -> bool:
    return isinstance(value, dg.TableMetadataValue) and len(value.records) > LONG_TABLE_ROWS


def metadata(history: AssetHistory, steps: list[StudyStep]) -> Json:
    """Return the metadata of a materialisation. `steps` are the stored steps of one asset, or of one of its seeds."""
    folder = history.project.folder
    store = history.store
    step = steps[-1]
    entry = store.get(step)
    analysis = history.graph.analysis_of(step)
    is_report = step is analysis.report
    path = folder.results_of(steps) / "report.html" if is_report else entry.path

    values: Json = {}
    if is_report:
        values["report"] = report_link(history, path.parent, "Open the report")
    if problems := _problems(history, steps):
        values["warning"] = problems_in_a_line(problems)
    asset = StoredAsset(steps, store, analysis)
    if is_report:
        values |= report_view(asset)
    else:
        values |= view(step, asset)
    if step is history.graph.report:
        values["history"] = folder.history_table(latest=HISTORY_ROWS)
    if step.asset in TRACED:
        manifests = store.lineage([step])
        values["lineage"] = to_json(Ancestry.of(manifests[-1:], manifests).by_stage())
    values["settings"] = shown_settings(entry.manifest)
    if files := table_files(store, steps):
        values |= stored_columns(step, files)
    # Dagster shows this key only on the wide page of events, where a long path does no harm.
    values["dagster/uri"] = str(path)
    values |= _origin(history, steps)

    entries = metadata_values(values, synthetic=analysis.release.synthetic)
    return dict(sorted(entries.items(), key=lambda label_and_value: _is_long_table(label_and_value[1])))
