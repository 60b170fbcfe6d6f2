"""The process that a run's workers are forked from. This module imports little, so that it can be started first."""

import atexit
import contextlib
import multiprocessing
import multiprocessing.forkserver
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from rankshift_assets.pipeline.project import Project

FOR_MODELS = (
    *("sklearn.linear_model", "sklearn.ensemble", "sklearn.metrics"),
    *("rankshift_assets.report.page", "matplotlib.backends.backend_agg"),
)
FOR_NETWORKS = ("torch", "torch._dynamo")
WARM = "rankshift_assets.orchestration.warm"
TRAINS_VARIABLE = "RANKSHIFT_TRAINS"
"""The file of a study whose models are about to be trained."""


def all_remote(projects: list["Project"]) -> bool:
    return all(project.study.compute.cluster for project in projects)


def needed_by_models(projects: list["Project"]) -> list[str]:
    """Each worker would otherwise spend seconds on these, and hold a copy of its own."""
    networks = any(each.learner.gpu for project in projects for each in project.blueprint.algorithms)
    return [*FOR_MODELS, *(FOR_NETWORKS if networks and not all_remote(projects) else ())]


def start(modules: Sequence[str] = ()) -> None:
    """It returns at once, and does nothing if that process is there already."""
    multiprocessing.set_forkserver_preload([*modules, WARM])
    multiprocessing.forkserver.ensure_running()


def _stop(processes: set[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()


def start_ahead(study: Path, *, trains: bool) -> None:
    """Its imports then go on beside the command's own. A command that needs no worker does not wait for them."""
    if trains:
        os.environ[TRAINS_VARIABLE] = str(study)
    before = set(psutil.Process().children())
    start()
    os.environ.pop(TRAINS_VARIABLE, None)
    atexit.register(_stop, set(psutil.Process().children()) - before)
