"""Exports a study's model, and records the export so that `clean` keeps the results that the model came from."""

from pathlib import Path

from rankshift_assets.deployed.recipe import CARD, CODE
from rankshift_assets.errors import InputError
from rankshift_assets.learners.user_data import missing_from_export
from rankshift_assets.operations.written_model import WrittenModel
from rankshift_assets.orchestration.exports import record_export
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing import exporting
from rankshift_assets.report.card.status import status


def export_model(
    project: Project, to: Path, algorithm: str | None, *, tested: bool, results: Path | None = None
) -> WrittenModel:
    """Write one of the study's models to the folder `to`, record the export, and return a description of it.

    `results` is the folder of results that the caller expects the model to come from. If the study's data have changed
    since those results were made, an `InputError` is raised.
    """
    exporting.require_empty(to)
    graph = exporting.published_graph(project)
    if results and results != project.folder.results_of([graph.report]).resolve():
        raise InputError(
            "The study's data have changed since these results were made. Export the results of a new run."
        )
    recipe = exporting.export(project, to, algorithm, tested=tested, graph=graph)
    record_export(project, graph, to, recipe)
    warnings = recipe.warnings
    not_recommended = recipe.tested.not_recommended if recipe.tested else None
    if not_recommended and not_recommended not in warnings:
        warnings.append(not_recommended)
    for file in recipe.files:
        if file.own_class:
            warnings += missing_from_export(file.own_class.data, (to / file.path).parent / CODE)
    summary = f"Wrote {recipe.algorithm}. {' '.join(status(recipe))} Read {to / CARD}."
    return WrittenModel(to.absolute(), recipe.algorithm, summary, warnings)
