"""Runs a study's job, or cleans its folder, from the command line and with no daemon."""

import contextlib
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg

# The UI lists and re-executes a run by its origin, and no public way to start a run gives it one.
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from filelock import FileLock, Timeout

from rankshift_assets.engine.files import delete_files
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration import job
from rankshift_assets.orchestration.exports import recorded_exports
from rankshift_assets.orchestration.liveness import claiming, close_dead_runs, is_served
from rankshift_assets.orchestration.names import LOCATION, RELEASE_TAG, DagsterNames
from rankshift_assets.orchestration.runs import (
    DISK_FULL,
    PROCESS_TAG,
    active_runs,
    all_seeds,
    failures_of,
    is_disk_full,
    open_instance,
)
from rankshift_assets.orchestration.staleness import AssetHistory
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project, collecting_input_errors
from rankshift_assets.pipeline.publishing.garbage_collection import Usage, usage
from rankshift_assets.pipeline.steps.base import StudyStep


class Observer:
    """Receives a run's messages and progress. This base class ignores them."""

    def say(self, text: str) -> None:
        pass

    def progress(self, store: Store, steps: list[StudyStep]) -> AbstractContextManager[None]:
        """Return a context manager that is entered while `steps` are being made."""
        return contextlib.nullcontext()


@dataclass(frozen=True)
class Tally:
    trained: int
    reused: int


@dataclass(frozen=True)
class Finished:
    graph: Graph
    steps: list[StudyStep]
    published: Path
    fits: Tally
    split_fits: Tally
    subsample_fits: Tally
    placebos: Tally


@contextmanager
def _exclusive(project: Project, observer: Observer) -> Iterator[None]:
    """Lock the --out folder against other commands, waiting if need be. The lock ends with its process."""
    project.folder.create()
    lock = FileLock(project.folder.out / ".run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        observer.say(f"Waiting for another run in {project.folder.out} to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _job_arguments(project: Project) -> tuple[str, str]:
    return project.study.model_dump_json(), str(project.folder.out)


def _execute(history: AssetHistory, assets: list[str], run_id: str) -> None:
    """Materialise the assets in a run whose snapshot has been taken. Raise its failures, if it has any."""
    project = history.project
    instance = history.instance
    names = DagsterNames(history.project.study)
    arguments: Any = _job_arguments(project)
    pointer = dg.build_reconstructable_job(job.__name__, job.study_job.__name__, reconstructable_args=arguments)
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__")
    run = instance.create_run_for_job(
        pointer.get_definition(),
        run_id=run_id,
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        tags={PROCESS_TAG: str(os.getpid()), RELEASE_TAG: history.graph.release.label} | all_seeds(project.study),
        # A run of all is then re-executed on all that the study has by that time.
        asset_selection=None if set(assets) == set(project.blueprint.assets) else set(map(names.asset, assets)),
        remote_job_origin=RemoteJobOrigin(repository, names.job),
        job_code_origin=pointer.get_python_origin(),
    )
    ended = execute_run(pointer, run, instance).dagster_run
    if ended.is_success:
        return
    failures = failures_of(instance, run_id)
    texts = [failure.text for failure in failures]
    if ended.status == dg.DagsterRunStatus.CANCELED or any(failure.interrupted for failure in failures):
        raise KeyboardInterrupt
    if failures and all(failure.refused for failure in failures):
        raise InputError("\n".join(texts))
    if DISK_FULL in texts:
        raise RunFailed(DISK_FULL)
    kept = f"No new result was published. Finished work is kept. `rankshift ui` shows run {run_id}."
    raise RunFailed("\n".join([*texts, kept]))


def _run(project: Project, until: str | None, observer: Observer) -> Finished:
    store = project.folder.store
    run_id = str(uuid.uuid4())
    if until is None:
        project.preflight()
    with _exclusive(project, observer), open_instance(project.folder.out) as instance:
        close_dead_runs(instance, served=is_served(project.folder.out))
        observer.say("Checking the source's files.")
        graph = graph_of_run(project.snapshot_of_run(run_id, with_models=until is None))
        if graph.release.notes:
            observer.say("\n".join([f"Using release {graph.release.label}.", *graph.release.notes]))
        assets = graph.until(until)
        history = AssetHistory(project, graph, instance)
        steps = [step for each in assets.values() for step in each]
        # The blueprint also has the assets that this cohort gives nothing to do, which would show as never made.
        names = assets if until else project.blueprint.assets
        if stale := [asset for asset in names if history.is_stale(asset) or history.shows_a_failure(asset)]:
            with claiming(instance, run_id), observer.progress(store, [step for step in steps if not store.find(step)]):
                _execute(history, stale, run_id)
        if until:
            published = project.folder.publish("preview", steps)
        elif graph.report.asset in stale:
            published = project.folder.path / "current"  # The asset has published it.
        else:
            published = project.folder.publish("current", [graph.report])

        def tally(fits: Sequence[StudyStep]) -> Tally:
            made_in = [store.get(step).run_id for step in fits if step.asset in assets]
            trained = sum(each == run_id for each in made_in)
            return Tally(trained, len(made_in) - trained)

        return Finished(
            graph,
            steps,
            published,
            tally(graph.models.fits),
            tally(graph.models.split_fits),
            tally(graph.models.subsample_fits),
            tally(graph.models.placebos),
        )


def run_study(project: Project, until: str | None = None, observer: Observer | None = None) -> Finished:
    """Make what is missing, and publish `current` or, with `until`, `preview`."""
    job.study_job(*_job_arguments(project))  # It refuses an unknown algorithm or a faulty schedule at once.
    try:
        project = project.queried()
        with collecting_input_errors(project):
            return _run(project, until, observer or Observer())
    except Exception as error:
        if is_disk_full(error):
            raise RunFailed(DISK_FULL) from None
        raise


def clean(project: Project, keep_results: int, observer: Observer, *, delete: bool) -> Usage:
    """Return the study's use of disk space and, with `delete`, then free what is superseded."""
    if not project.folder.store.root.exists():
        raise InputError(f"Nothing is stored in {project.folder.path}.")
    with _exclusive(project, observer), open_instance(project.folder.out) as instance:
        served = is_served(project.folder.out)
        close_dead_runs(instance, served=served)
        # Without a UI, a queued run cannot begin.
        if delete and active_runs(instance, project.study, with_queued=served):
            raise InputError("A run of this study is queued or under way. Clean when it has ended.")
        found = usage(project, keep_results, recorded_exports(project, instance))
        if delete:
            project.folder.write_history()  # Edits to it can be told only while all its results are there.
            for folder, files in found.spare.files.items():
                delete_files(folder, files)
            project.folder.write_history(after_cleaning=True)
    return found
