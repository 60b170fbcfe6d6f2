"""The asset that stands for a study's exported model. It is in no job, since a person decides when to export."""

from pathlib import Path

import dagster as dg

from rankshift_assets.deployed.recipe import CARD, Recipe
from rankshift_assets.engine.files import SET_ASIDE, atomic_write, remove_dead_drafts, set_aside
from rankshift_assets.engine.records import LINEAGE, ModelLineage, read_record
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.migrations import FORMAT
from rankshift_assets.orchestration.failures import as_dagster_failures
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.reports import report_address
from rankshift_assets.orchestration.runs import open_instance
from rankshift_assets.orchestration.staleness import CODE_VERSION, DATA_VERSION, AssetHistory
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.report.card.card import status

EXPORT = "export"
EVENTS_AT_ONCE = 100


def _metadata(project: Project, graph: Graph, folder: Path, recipe: Recipe) -> Json:
    report = report_address(project.folder.results_of([graph.report]))
    return {
        "folder": dg.MetadataValue.path(str(folder.resolve())),
        "results": recipe.origin.results,
        "report": dg.MetadataValue.md(f"[Open the report of those results]({report})"),
        "release": recipe.origin.release,
        "algorithm": recipe.algorithm,
        "model": recipe.id,
        "status": " ".join([*status(recipe), *recipe.warnings]),
    }


def record_export(project: Project, graph: Graph, folder: Path, recipe: Recipe) -> None:
    """Record an export that was made outside a run, with the version of the report that it came from."""
    with open_instance(project.folder.out) as instance:
        # Without a code version Dagster would ignore the input's, and go by the time alone.
        tags = {DATA_VERSION: recipe.id, CODE_VERSION: str(recipe.format)}
        tags |= AssetHistory(project, graph, instance).made_from(graph.report.asset)
        key = DagsterNames(project.study).asset(EXPORT)
        shown = _metadata(project, graph, folder, recipe)
        instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=shown, tags=tags))


def recorded_exports(project: Project, instance: dg.DagsterInstance) -> dict[str, Path]:
    """Return the folder of the latest export from each of the study's results, by the name of those results."""
    key = DagsterNames(project.study).asset(EXPORT)
    exports: dict[str, Path] = {}
    cursor = None
    while True:
        page = instance.fetch_materializations(key, limit=EVENTS_AT_ONCE, cursor=cursor)
        for record in page.records:
            shown = record.asset_materialization.metadata if record.asset_materialization else {}
            # An event that a user reported in the UI has no metadata.
            if {"results", "folder"} <= shown.keys():
                exports.setdefault(str(shown["results"].value), Path(str(shown["folder"].value)))
        if not page.has_more:
            return exports
        cursor = page.cursor


def _recipe_if_whole(folder: Path) -> Recipe | None:
    """Return the recipe of the model in `folder`, unless a file is missing or the model fails its own checks."""
    from rankshift_assets.deployed.model import load_model

    if not ((folder / CARD).is_file() and read_record(folder / LINEAGE, ModelLineage)):
        return None
    try:
        return load_model(folder).recipe
    except InputError:
        return None


def _export_anew(project: Project, graph: Graph, folder: Path, context: dg.AssetExecutionContext) -> Recipe:
    """Write the model. What lies in its place may hold the user's files, and is set aside once the new one is whole."""
    from rankshift_assets.pipeline.publishing.exporting import export

    remove_dead_drafts(folder.parent)
    with atomic_write(folder) as draft:
        recipe = export(project, draft, graph=graph)
        if folder.exists():
            set_aside([folder], project.folder.path)
            context.log.warning(f"{folder} was not whole, and is written again. The old one is under {SET_ASIDE}/.")
    return recipe


def export_asset(project: Project) -> dg.AssetsDefinition:
    names = DagsterNames(project.study)

    @dg.asset(
        key=names.asset(EXPORT),
        deps=[names.asset(project.blueprint.report.asset)],
        group_name=f"{names.prefix}_deployment",
        kinds={"onnx"},
        code_version=str(FORMAT),
        description="The latest exported model. It is unsynced once there are newer results. Materialising it exports"
        " the recommended algorithm to the study's `exports` folder, and changes no model that is in use.",
    )
    def exported_model(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        from rankshift_assets.pipeline.publishing.exporting import published_graph

        with as_dagster_failures():
            project.require_as_loaded()
            graph = published_graph(project)
            folder = project.folder.path / "exports" / project.folder.results_of([graph.report]).name
            recipe = _recipe_if_whole(folder) or _export_anew(project, graph, folder, context)
        tags = AssetHistory(project, graph, context.instance).made_from(graph.report.asset)
        shown = _metadata(project, graph, folder, recipe)
        return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(recipe.id), tags=tags)

    return exported_model
