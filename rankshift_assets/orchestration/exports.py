"""The asset that stands for a study's exported model. It is in no job, since a person decides when to export."""

from pathlib import Path

import dagster as dg

from rankshift_assets.deployed.recipe import CARD, Recipe, read_recipe
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.store import MissingInputs
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.migrations import FORMAT
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.reports import report_address
from rankshift_assets.orchestration.runs import open_instance
from rankshift_assets.orchestration.staleness import CODE_VERSION, DATA_VERSION, AssetHistory
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project
from rankshift_assets.report.card.card import status

EXPORT = "export"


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
        key, shown = DagsterNames(project.study).asset(EXPORT), _metadata(project, graph, folder, recipe)
        instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=shown, tags=tags))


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
        from rankshift_assets.pipeline.publishing.exporting import export

        graph = graph_of_run(project.snapshot_of_run(context.run.run_id))
        folder = project.folder.path / "exports" / project.folder.results_of([graph.report]).name
        try:
            recipe = read_recipe(folder) if (folder / CARD).exists() else export(project, folder, graph=graph)
        except MissingInputs:
            raise dg.Failure("The study as it is now has no results. Materialise its job first.") from None
        except (InputError, RunFailed) as error:
            raise dg.Failure(str(error)) from None
        tags = AssetHistory(project, graph, context.instance).made_from(graph.report.asset)
        shown = _metadata(project, graph, folder, recipe)
        return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(recipe.id), tags=tags)

    return exported_model
