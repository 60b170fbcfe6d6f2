"""Where a step runs."""

import multiprocessing
import os
import threading
from collections.abc import Sequence
from pathlib import Path

import dagster as dg
import pyarrow
from dagster_duckdb import DuckDBResource
from threadpoolctl import threadpool_limits

from rankshift_assets.engine.step import Step
from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.names import Names
from rankshift_assets.orchestration.reading import StudyTables, store_io_manager
from rankshift_assets.pipeline import cluster
from rankshift_assets.pipeline.machine import Allowance
from rankshift_assets.pipeline.project import Project

WHERE = "rankshift/where"
STEPS_WAITING_ON_A_CLUSTER = 24
# Steps are forked from one process that has imported these. Each would otherwise spend seconds on it.
PRELOAD_LAST = "rankshift_assets.orchestration.warm"
PRELOAD_FOR_MODELS = (
    *("sklearn.linear_model", "sklearn.ensemble", "sklearn.metrics"),
    *("rankshift_assets.report.page", "matplotlib.backends.backend_agg"),
)
PRELOAD_FOR_NETWORKS = ("torch", "torch._dynamo")


class Workers(dg.ConfigurableResource):
    """Trials and fits run in the step's own process or, given a scheduler's address, on a Dask cluster."""

    address: str | None = None

    def make(self, snapshot: Path, store: Store, steps: Sequence[Step], run_id: str) -> None:
        """Without a cluster it leaves the steps to its caller."""
        if self.address and (lacking := [step for step in steps if not store.find(step)]):
            cluster.make_on_cluster(self.address, snapshot, store, lacking, run_id)


def resources(project: Project) -> dict[str, object]:
    names, study, out = Names(project.study), project.study.model_dump_json(), str(project.folder.out)
    return {
        names.engine: DuckDBResource(database=":memory:", connection_config=project.engine),
        names.workers: Workers(address=project.study.compute.cluster),
        names.tables: StudyTables(database=":memory:", connection_config=project.engine, study=study, out=out),
        names.io_manager: store_io_manager(project),
    }


def executor(projects: list[Project], home: Sequence[str], *, models: bool = True) -> dg.ExecutorDefinition:
    """Limits are the executor's own and not a pool's, whose slots a killed run would keep for ever."""
    at_once = min(Allowance.of(project.study).steps_at_once for project in projects)
    remote = all(project.study.compute.cluster for project in projects)
    networks = not remote and any(each.learner.gpu for project in projects for each in project.blueprint.algorithms)
    preload = [*home, PRELOAD_LAST]
    if models:
        preload = [*PRELOAD_FOR_MODELS, *(PRELOAD_FOR_NETWORKS if networks else ()), *preload]
    return dg.multiprocess_executor.configured(
        {
            "max_concurrent": STEPS_WAITING_ON_A_CLUSTER if remote else at_once,
            # DuckDB takes all the cores, so its steps go one at a time.
            "tag_concurrency_limits": [
                {"key": WHERE, "value": "engine", "limit": 1},
                {"key": WHERE, "value": "here", "limit": at_once},
            ],
            "start_method": {"forkserver": {"preload_modules": preload}},
        }
    )


def confine_this_process() -> None:
    """Keep the libraries to one thread unless a step asks for more, and stop if the run's process is killed."""
    threadpool_limits(1)
    pyarrow.set_cpu_count(1)
    if parent := multiprocessing.parent_process():

        def follow() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=follow, daemon=True).start()
