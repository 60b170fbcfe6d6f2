"""A validation whose caller keeps no files. Its steps are made in the caller's process, and no Dagster job is run."""

import uuid
from pathlib import Path

from threadpoolctl import threadpool_limits

from rankshift_assets.engine.store import CheckFailed
from rankshift_assets.errors import RunFailed
from rankshift_assets.pipeline.graph import Graph, with_ancestors
from rankshift_assets.pipeline.project import Project, collecting_input_errors
from rankshift_assets.pipeline.steps.existing import refuse_late_outcomes
from rankshift_assets.pipeline.steps.report import ResultsOnlyStep


def validate_unrecorded(project: Project) -> Path:
    """Make the results of a study that only validates existing models, and return the folder that holds them.

    The folder has the results.json and the tables that `rankshift run` would publish, but no report and no figures.
    """
    store = project.folder.store
    run_id = str(uuid.uuid4())
    # A run computes on one thread too, and the last digits of a matrix product can depend on the number of threads.
    with collecting_input_errors(project), threadpool_limits(1):
        graph = Graph(project.snapshot())
        assert graph.validation
        results = ResultsOnlyStep.in_place_of(graph.report)
        for step in with_ancestors([results]):
            if step is graph.validation:
                refuse_late_outcomes(graph.validation.models, store)
            try:
                store.make(step, run_id, project.connect)
            except CheckFailed as error:
                raise RunFailed(f"{step.asset} failed: A check failed: {error}") from None
    return project.folder.publish("current", [results])
