"""The asset that stands for a study's exported model. It is in no job, because a person decides when to export."""

from pathlib import Path

import dagster as dg

from rankshift_assets.deployed.recipe import CARD, Recipe
from rankshift_assets.engine.files import SET_ASIDE, atomic_write, remove_dead_drafts, set_aside
from rankshift_assets.engine.records import LINEAGE, ModelLineage, read_record
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.migrations import FORMAT
from rankshift_assets.orchestration.failures import as_dagster_failures
from rankshift_assets.orchestration.history import CODE_VERSION, DATA_VERSION, AssetHistory, materializations
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.views.catalog import code_reference
from rankshift_assets.orchestration.views.metadata import report_link
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.report.card.status import status

EXPORT = "export"
"""The name of the asset that stands for the exported model."""


def _metadata(history: AssetHistory, model_folder: Path, recipe: Recipe) -> Json:
    results = history.project.folder.results_of([history.graph.report])
    return {
        "folder": dg.MetadataValue.path(str(model_folder.resolve())),
        "results": recipe.origin.results,
        "report": report_link(history, results, "Open the report of those results"),
        "release": recipe.origin.release,
        "algorithm": recipe.algorithm,
        "model": recipe.id,
        "status": " ".join([*status(recipe), *recipe.warnings]),
    }


def record_export(project: Project, graph: Graph, model_folder: Path, recipe: Recipe) -> None:
    """Record in Dagster a model that was exported outside any run, together with the results that it came from."""
    with open_instance(project.folder.out) as instance:
        history = AssetHistory(project, graph, instance)
        # Without a code version, Dagster would ignore the input's data version and judge staleness by time alone.
        tags = {DATA_VERSION: recipe.id, CODE_VERSION: str(recipe.format)}
        tags |= history.made_from(graph.report.asset)
        metadata = _metadata(history, model_folder, recipe)
        event = dg.AssetMaterialization(history.names.asset(EXPORT), metadata=metadata, tags=tags)
        instance.report_runless_asset_event(event)


def recorded_exports(project: Project, instance: dg.DagsterInstance) -> dict[str, Path]:
    """Return the folder of the latest model that was exported from each set of results, by the name of the results."""
    exports: dict[str, Path] = {}
    for record in materializations(instance, DagsterNames(project.study).asset(EXPORT), page_size=100):
        metadata = record.asset_materialization.metadata if record.asset_materialization else {}
        # A materialisation that a user reported by hand in the UI has no metadata.
        if {"results", "folder"} <= metadata.keys():
            exports.setdefault(str(metadata["results"].value), Path(str(metadata["folder"].value)))
    return exports


def _recipe_if_intact(model_folder: Path) -> Recipe | None:
    """Return the description of an exported model, or None if a file is missing or the model fails its own checks."""
    from rankshift_assets.deployed.model import load_model

    if not (model_folder / CARD).is_file() or not read_record(model_folder / LINEAGE, ModelLineage):
        return None
    try:
        return load_model(model_folder).recipe
    except InputError:
        return None


def _write_model(project: Project, graph: Graph, model_folder: Path, context: dg.AssetExecutionContext) -> Recipe:
    """Export the recommended model. An existing folder may hold the user's files, so it is moved aside, not deleted."""
    from rankshift_assets.pipeline.publishing.exporting import export

    remove_dead_drafts(model_folder.parent)
    with atomic_write(model_folder) as draft:
        recipe = export(project, draft, graph=graph)
        if model_folder.exists():
            set_aside([model_folder], project.folder.path)
            context.log.warning(
                f"{model_folder} was not whole, and is written again. The old one is under {SET_ASIDE}/."
            )
    return recipe


def _materialize_export(project: Project, context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Export the model that the published results recommend, unless an intact export of it is already there."""
    from rankshift_assets.pipeline.publishing.exporting import published_graph

    project.require_as_loaded()
    graph = published_graph(project)
    model_folder = project.folder.path / "exports" / project.folder.results_of([graph.report]).name
    recipe = _recipe_if_intact(model_folder) or _write_model(project, graph, model_folder, context)
    history = AssetHistory(project, graph, context.instance)
    return dg.MaterializeResult(
        metadata=_metadata(history, model_folder, recipe),
        data_version=dg.DataVersion(recipe.id),
        tags=history.made_from(graph.report.asset),
    )


def export_asset(project: Project) -> dg.AssetsDefinition:
    """Return the asset whose materialisation exports the study's recommended model."""
    names = DagsterNames(project.study)

    @dg.asset(
        key=names.asset(EXPORT),
        deps=[names.asset(project.blueprint.report.asset)],
        group_name=names.group("deployment"),
        kinds={"onnx"},
        metadata=code_reference(_materialize_export),
        code_version=str(FORMAT),
        description="The latest exported model. It is unsynced once there are newer results. Materialising it exports"
        " the recommended algorithm to the study's `exports` folder, and changes no model that is in use.",
    )
    def exported_model(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with as_dagster_failures():
            return _materialize_export(project, context)

    return exported_model
