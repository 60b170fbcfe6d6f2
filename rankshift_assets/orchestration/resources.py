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

from rankshift_assets import cluster
from rankshift_assets.machine import Allowance
from rankshift_assets.project import Project
from rankshift_assets.steps import Step
from rankshift_assets.store import Store
from rankshift_assets.study import Study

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

    def make(self, pin: Path, store: Store, steps: list[Step], run_id: str, engine: DuckDBResource) -> None:
        if self.address and (lacking := [step for step in steps if not store.find(step)]):
            cluster.make_on_cluster(self.address, pin, store, lacking, run_id)
        for step in steps:
            store.make(step, run_id, engine.get_connection)


def resource_keys(study: Study) -> tuple[str, str]:
    name = study.name.replace("-", "_")
    return f"duckdb_{name}", f"workers_{name}"


def resources(project: Project) -> dict[str, object]:
    engine = DuckDBResource(database=":memory:", connection_config=project.engine)
    return dict(
        zip(resource_keys(project.study), (engine, Workers(address=project.study.compute.cluster)), strict=True)
    )


def executor(projects: list[Project], home: Sequence[str], *, models: bool = True) -> dg.ExecutorDefinition:
    """Limits are the executor's own and not a pool's, whose slots a killed run would keep for ever."""
    at_once = min(Allowance.of(project.study).steps_at_once for project in projects)
    remote = all(project.study.compute.cluster for project in projects)
    networks = not remote and any(each.learner.gpu for project in projects for each in project.shape.contenders)
    preload = [*PRELOAD_FOR_MODELS * models, *PRELOAD_FOR_NETWORKS * (models and networks), *home, PRELOAD_LAST]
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
