"""The resources: the state of a run with its pool of workers, and the ways in which a user's assets read a study's.

Their config schemas are empty, so that a run's config can redirect none of them.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import dagster as dg
import duckdb

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.failures import as_dagster_failures
from rankshift_assets.orchestration.liveness import claiming
from rankshift_assets.orchestration.names import RELEASE_TAG, DagsterNames
from rankshift_assets.orchestration.runs import is_disk_full, is_from_command_line, keeping_databases_open
from rankshift_assets.orchestration.staleness import AssetHistory
from rankshift_assets.orchestration.views import StoredAsset, value_of
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.pool import StepPool, progress_log, workers_for
from rankshift_assets.pipeline.steps.base import StudyStep, table_files

log = logging.getLogger("rankshift_assets")


@dataclass(frozen=True)
class StudyRun:
    """One study's part in a Dagster run."""

    history: AssetHistory
    selected: dict[str, list[StudyStep]]
    """The steps of each selected asset, for the run's seeds."""
    unselected: dict[str, list[StudyStep]]
    """The stale steps between them and the data that they lack, which are made too. An asset leaves once it begins."""
    unfinished: set[str]
    """The selected assets that the run has not recorded yet."""
    pool: StepPool


def _selected_steps(project: Project, graph: Graph, context: dg.AssetExecutionContext) -> dict[str, list[StudyStep]]:
    seeds = range(project.study.budget.seeds)
    if context.has_partition_key or context.has_partition_key_range:
        seeds = range(int(context.partition_key_range.start), int(context.partition_key_range.end) + 1)
    partitions = {None, *map(str, seeds)}
    # A run that is re-executed from a failure has all of its job's ops, and executes some.
    ops = context.run.step_keys_to_execute or [node.name for node in context.job_def.nodes]
    return {
        asset: [step for step in graph.assets.get(asset, []) if step.partition in partitions]
        for asset in project.blueprint.assets | graph.assets
        if DagsterNames(project.study).op(asset) in ops
    }


def _log_failure(asset: str, error: Exception) -> None:
    """Name a failure when it happens, since it may be hours until Dagster comes to its asset."""
    if not isinstance(error, InputError) and not is_disk_full(error):
        log.error("%s failed: %s", asset, error)


class StudyRuns:
    """The studies that a run works on. A study's first asset takes its snapshot and starts its pool."""

    def __init__(self, pools: ExitStack) -> None:
        self._pools = pools
        self._open: dict[str, StudyRun] = {}

    def _start(self, project: Project, context: dg.AssetExecutionContext) -> StudyRun:
        run = context.run
        store = project.folder.store
        snapshot = project.snapshot_of_run(run.run_id)
        graph = graph_of_run(snapshot)
        if run.tags.get(RELEASE_TAG, graph.release.label) != graph.release.label:
            context.instance.add_run_tags(run.run_id, {RELEASE_TAG: graph.release.label})
        history = AssetHistory(project, graph, context.instance)
        selected = _selected_steps(project, graph, context)
        wanted = [step for steps in selected.values() for step in steps]
        unselected = history.to_make_beside(wanted)
        # The scan takes long, so a run that goes on to the splits first looks whether they can be made.
        assets = selected | unselected
        extract = graph.data.extract
        will_scan = extract and extract.asset in assets and not store.find(extract)
        if will_scan and "splits" in assets and not is_from_command_line(run):
            replace(project, pinned=graph.release).preflight()
        pool = StepPool(
            dict.fromkeys([*wanted, *(step for steps in unselected.values() for step in steps)]),
            workers=workers_for(project.study),
            store=store,
            snapshot=snapshot,
            run_id=run.run_id,
            connect=project.connect,
            on_failure=_log_failure,
        )
        return StudyRun(history, selected, unselected, set(selected), self._pools.enter_context(closing(pool)))

    def of(self, project: Project, context: dg.AssetExecutionContext) -> StudyRun:
        if project.study.name not in self._open:
            self._open[project.study.name] = self._start(project, context)
        return self._open[project.study.name]


class _RunLogHandler(logging.Handler):
    """Passes warnings, errors and the time left on to the run's log and, for a command's run, to the terminal."""

    def __init__(self, context: dg.InitResourceContext) -> None:
        super().__init__()
        self.addFilter(lambda record: record.levelno >= logging.WARNING or record.name == progress_log.name)
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        if self._context.run and is_from_command_line(self._context.run):
            print(record.getMessage(), file=sys.stderr, flush=True)
        if self._context.log:
            self._context.log.log(record.levelno, record.getMessage())


@dg.resource(config_schema={}, description="Each study's snapshot and pool of workers, for as long as a run lasts.")
def study_runs(context: dg.InitResourceContext) -> Iterator[StudyRuns]:
    with ExitStack() as stack:
        log.addHandler(handler := _RunLogHandler(context))
        stack.callback(log.removeHandler, handler)
        if context.instance and context.run:
            if not is_from_command_line(context.run):
                stack.enter_context(claiming(context.instance, context.run.run_id))
            stack.enter_context(keeping_databases_open(context.instance, context.run.run_id))
        yield StudyRuns(stack)


def _graph(project: Project, run: dg.DagsterRun | None) -> Graph:
    """Return the graph of the run's snapshot or, outside a run, of the study as it stands."""
    with as_dagster_failures():
        if run is None:
            return Graph(project.as_last_queried().snapshot())
        return graph_of_run(project.snapshot_to_read(run.run_id))


class StoreIOManager(dg.IOManager):
    def __init__(self, project: Project, run: dg.DagsterRun | None) -> None:
        self.project = project
        self.run = run

    def handle_output(self, context: dg.OutputContext, obj: None) -> None:
        """Do nothing, since the store has written the asset by now."""

    def load_input(self, context: dg.InputContext) -> Any:
        asset = "/".join(context.asset_key.path[1:])
        graph = _graph(self.project, self.run)
        if not (steps := graph.assets.get(asset)):
            raise dg.Failure(f"The study as it stands makes no '{asset}'.")
        if context.has_asset_partitions:
            steps = [step for step in steps if step.partition in context.asset_partition_keys]
        with as_dagster_failures():
            return value_of(StoredAsset(steps, self.project.folder.store, graph))


@dataclass(frozen=True)
class StudyTables:
    """Stands in for a `DuckDBResource`, whose database a run's config could change."""

    project: Project
    run: dg.DagsterRun | None

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Open DuckDB in memory, with a view of each table that is stored and up to date, named by its asset."""
        store = self.project.folder.store
        with self.project.connect() as connection:
            for asset, steps in _graph(self.project, self.run).assets.items():
                if "/" not in asset and steps[-1].table and all(map(store.find, steps)):
                    files = ", ".join(map(file_literal, table_files(store, steps)))
                    connection.execute(
                        f"CREATE VIEW {asset} AS FROM read_parquet([{files}], hive_partitioning = false)"
                    )
            yield connection


def readers(project: Project) -> dict[str, dg.ResourceDefinition]:
    """Return the resources through which a user's assets read this study's."""

    @dg.io_manager(config_schema={}, description="Reads the study's assets from its store.")
    def store(context: dg.InitResourceContext) -> StoreIOManager:
        return StoreIOManager(project, context.run)

    @dg.resource(config_schema={}, description="The study's tables, as views in DuckDB.")
    def tables(context: dg.InitResourceContext) -> StudyTables:
        return StudyTables(project, context.run)

    names = DagsterNames(project.study)
    return {names.io_manager: store, names.tables: tables}
