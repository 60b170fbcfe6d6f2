"""Makes the data of a study and of its sensitivity analyses before anything is trained.

A predictor that does not exist, or that leaks the outcome, is found only when the features are made. Without this
pass the main study would train for hours before a run came to the sensitivity analysis that cannot run.
"""

from collections.abc import Iterable
from contextlib import suppress

from rankshift_assets.engine.store import CheckFailed, MissingInputs
from rankshift_assets.errors import InputError, naming_the_variant
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.pool import runs_in_a_worker
from rankshift_assets.pipeline.steps.base import StudyStep


def _data_steps(graph: Graph) -> list[StudyStep]:
    """Return the steps of one analysis that can be made without training anything, inputs first."""
    data_steps: dict[StudyStep, None] = {}
    for step in graph.own_steps:
        if not runs_in_a_worker(step) and all(upstream in data_steps for upstream in step.inputs.values()):
            data_steps[step] = None
    return list(data_steps)


def make_data_first(project: Project, graph: Graph, steps: Iterable[StudyStep], run_id: str) -> None:
    """Make those of a run's `steps` that need no training, or raise an `InputError` that names the faulty analysis.

    Nothing is done for a run that trains nothing or has no step of a sensitivity analysis. Its assets report their own
    faults.
    """
    wanted = set(steps)
    if not any(map(graph.variant_of, wanted)) or not any(map(runs_in_a_worker, wanted)):
        return
    for analysis in graph.analyses:
        with naming_the_variant(analysis.snapshot.variant):
            for step in _data_steps(analysis):
                if step not in wanted:
                    continue
                try:
                    # A step whose inputs the run has not selected is left to its asset, which names them.
                    with suppress(MissingInputs):
                        project.folder.store.make(step, run_id, project.connect)
                except CheckFailed as error:
                    raise InputError(f"A check failed: {error}") from None
