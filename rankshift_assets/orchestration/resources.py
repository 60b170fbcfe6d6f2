"""The Dagster resource that a study's assets share within a run: the run's fixed inputs, and its worker processes."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace

import dagster as dg

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.failures import is_disk_full
from rankshift_assets.orchestration.history import AssetHistory, all_steps
from rankshift_assets.orchestration.instance import keeping_databases_open
from rankshift_assets.orchestration.liveness import claiming
from rankshift_assets.orchestration.names import RELEASE_TAG
from rankshift_assets.orchestration.runs import is_from_command_line, is_the_schedules_own
from rankshift_assets.orchestration.source import record_observation
from rankshift_assets.pipeline.graph import graph_of_run, with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.pruning import noting_as_scheduled
from rankshift_assets.pipeline.running.data_first import make_data_first
from rankshift_assets.pipeline.running.pool import StepPool, progress_log, workers_for
from rankshift_assets.pipeline.steps.base import StudyStep

IN_PROCESS_EXECUTORS = ("in_process", "execute_in_process_executor")
"""The names of the Dagster executors that run all of a run's ops in one process."""

log = logging.getLogger("rankshift_assets")


@dataclass(frozen=True)
class StudyRun:
    """The work that one Dagster run has to do for one study, and the pool of workers that does it."""

    dagster_run: dg.DagsterRun
    history: AssetHistory
    selected: dict[str, list[StudyStep]]
    """The steps of each asset that the run has selected, limited to the run's seeds."""
    unselected: dict[str, list[StudyStep]]
    """The missing or outdated steps that the run must also make because the selected assets need them, by asset name.
    An asset is removed from this dictionary when work on it begins."""
    unfinished: set[str]
    """The selected assets that the run has not recorded yet."""
    pool: StepPool


def _selected_steps(history: AssetHistory, context: dg.AssetExecutionContext) -> dict[str, list[StudyStep]]:
    """Return the steps of each of the study's assets that has an op in the run, limited to the run's seeds."""
    seeds = range(history.project.study.budget.seeds)
    if context.has_partition_key or context.has_partition_key_range:
        seeds = range(int(context.partition_key_range.start), int(context.partition_key_range.end) + 1)
    partitions = {None, *map(str, seeds)}
    # A run that is re-executed from a failure has all the ops of its job, but executes only some of them.
    ops = context.run.step_keys_to_execute or [node.name for node in context.job_def.nodes]
    selected = {}
    for asset in history.project.blueprint.assets | history.graph.assets:
        if history.names.op(asset) in ops:
            selected[asset] = [step for step in history.graph.assets.get(asset, []) if step.partition in partitions]
    return selected


def _check_splits_before_a_long_read(history: AssetHistory, assets_to_make: set[str]) -> None:
    """Raise an `InputError` if the cohort cannot be split, before the run spends time on the source's large files."""
    extract = history.graph.data.extract
    if extract and {extract.asset, "splits"} <= assets_to_make and not history.store.find(extract):
        replace(history.project, pinned=history.graph.release).preflight()


def _log_failure(asset: str, error: Exception) -> None:
    """Log a worker's failure at once, since hours may pass before Dagster reaches the op of the failed asset."""
    if not isinstance(error, InputError) and not is_disk_full(error):
        log.error("%s failed: %s", asset, error)


class StudyRuns:
    """Holds a `StudyRun` for each study that a Dagster run works on. `cleanup` closes them when the run ends."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._by_study: dict[str, StudyRun] = {}
        self._has_claimed_the_run = False

    def of(self, project: Project, asset: str, context: dg.AssetExecutionContext) -> StudyRun:
        """Return the study's `StudyRun` for the op of `asset`.

        The first call fixes the data release that the whole run reads, and starts the worker processes.
        """
        if project.study.name not in self._by_study:
            self._by_study[project.study.name] = self._start(project, asset, context)
        return self._by_study[project.study.name]

    def _claim(self, context: dg.AssetExecutionContext) -> None:
        """Take the file lock by which other processes can tell that this run is still alive.

        A run that `rankshift run` started is skipped, since the command holds the lock already.
        """
        if not self._has_claimed_the_run and not is_from_command_line(context.run):
            self._cleanup.enter_context(claiming(context.instance, context.run.run_id))
            self._has_claimed_the_run = True

    def _start(self, project: Project, asset: str, context: dg.AssetExecutionContext) -> StudyRun:
        run = context.run
        ops_share_this_process = context.job_def.executor_def.name in IN_PROCESS_EXECUTORS
        if ops_share_this_process:
            self._claim(context)

        with noting_as_scheduled(project, run.run_id) if is_the_schedules_own(run) else nullcontext():
            snapshot = project.snapshot_of_run(run.run_id)
        graph = graph_of_run(snapshot)
        record_observation(context.instance, project.study, graph.release)
        if run.tags.get(RELEASE_TAG, graph.release.label) != graph.release.label:
            context.instance.add_run_tags(run.run_id, {RELEASE_TAG: graph.release.label})

        history = AssetHistory(project, graph, context.instance)
        selected = _selected_steps(history, context)
        unselected = history.to_make_beside(all_steps(selected))
        # `rankshift run` has checked the splits before it started the run.
        if not is_from_command_line(run):
            _check_splits_before_a_long_read(history, {*selected, *unselected})

        steps = list(dict.fromkeys([*all_steps(selected), *all_steps(unselected)]))
        make_data_first(project, graph, steps, run.run_id)
        if not ops_share_this_process:
            # The workers end with this op's process, so they must not begin the work of other ops.
            needed = set(with_ancestors(selected[asset]))
            steps = [step for step in steps if step in needed]
        pool = StepPool(
            steps,
            workers=workers_for(project.study),
            store=history.store,
            snapshot=snapshot,
            run_id=run.run_id,
            connect=project.connect,
            on_failure=_log_failure,
            asset_of=graph.asset_of,
        )
        self._cleanup.enter_context(closing(pool))
        return StudyRun(run, history, selected, unselected, unfinished=set(selected), pool=pool)


class _RunLogHandler(logging.Handler):
    """Copies warnings, errors and time estimates to Dagster's log of the run, and to `rankshift run`'s terminal."""

    def __init__(self, context: dg.InitResourceContext) -> None:
        super().__init__()
        self.addFilter(lambda record: record.levelno >= logging.WARNING or record.name == progress_log.name)
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        if self._context.run and is_from_command_line(self._context.run):
            print(record.getMessage(), file=sys.stderr, flush=True)
        if self._context.log:
            self._context.log.log(record.levelno, record.getMessage())


# The config schema is empty, so that whoever launches a run cannot point the resource at other files or hosts.
@dg.resource(config_schema={}, description="Each study's snapshot and pool of workers, for as long as a run lasts.")
def study_runs(context: dg.InitResourceContext) -> Iterator[StudyRuns]:
    with ExitStack() as cleanup:
        handler = _RunLogHandler(context)
        log.addHandler(handler)
        cleanup.callback(log.removeHandler, handler)
        if context.instance and context.run:
            cleanup.enter_context(keeping_databases_open(context.instance, context.run.run_id))
        yield StudyRuns(cleanup)
