"""Runs a study's Dagster job from the command line, in the command's own process and without a daemon."""

import contextlib
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import dagster as dg

# The UI can list and re-execute only a run that names its code location, and no public function starts such a run.
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from filelock import FileLock, Timeout

from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration import definitions
from rankshift_assets.orchestration.failures import DISK_FULL, failures_of, is_disk_full
from rankshift_assets.orchestration.history import AssetHistory, all_steps
from rankshift_assets.orchestration.instance import keeping_databases_open, open_instance
from rankshift_assets.orchestration.liveness import claiming, close_dead_runs, is_served
from rankshift_assets.orchestration.names import LOCATION, RELEASE_TAG
from rankshift_assets.orchestration.runs import PROCESS_TAG, all_seeds
from rankshift_assets.orchestration.source import record_observation
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project, collecting_input_errors
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.existing import refuse_late_outcomes


class Observer:
    """Receives a run's messages and progress. This base class ignores both."""

    def say(self, text: str) -> None:
        """Receive a message for the user."""

    def progress(self, store: Store, steps_by_asset: dict[str, list[StudyStep]]) -> AbstractContextManager[None]:
        """Return a context manager that stays entered while the steps are being made."""
        return contextlib.nullcontext()


@dataclass(frozen=True)
class Tally:
    """The numbers of models that a run trained, and that it reused from earlier runs."""

    trained: int
    reused: int


@dataclass(frozen=True)
class Finished:
    """The outcome of a successful run: its steps, the folder that it published, and its counts of fitted models."""

    graph: Graph
    steps: list[StudyStep]
    published: Path
    fits: Tally
    split_fits: Tally
    """The fits on further random splits."""
    subsample_fits: Tally
    """The fits on parts of the training data, for the learning curves."""
    placebos: Tally
    """The fits with the cases' eras shuffled, for the permutation test."""
    fits_by_variant: dict[str, Tally]
    """The numbers of models that were trained and reused for each sensitivity analysis, by its name. They are also
    counted in `fits`."""


@contextmanager
def locking_results(project: Project, observer: Observer) -> Iterator[None]:
    """Lock the folder of all results against other `run` and `clean` commands, waiting for any that is under way."""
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


def _raise_failures(instance: dg.DagsterInstance, run: dg.DagsterRun) -> NoReturn:
    """Raise the error that tells the user why a run did not succeed."""
    failures = failures_of(instance, run.run_id)
    messages = [failure.text for failure in failures]
    if run.status == dg.DagsterRunStatus.CANCELED or any(failure.interrupted for failure in failures):
        raise KeyboardInterrupt
    if failures and all(failure.refused for failure in failures):
        raise InputError("\n".join(messages))
    if DISK_FULL in messages:
        raise RunFailed(DISK_FULL)
    messages.append(f"No new result was published. Finished work is kept. `rankshift ui` shows run {run.run_id}.")
    raise RunFailed("\n".join(messages))


def _execute(history: AssetHistory, assets: list[str], run_id: str) -> None:
    """Materialise the assets in a new Dagster run with this id, and raise an error if the run fails."""
    project = history.project
    instance = history.instance
    arguments: Any = _job_arguments(project)
    job = dg.build_reconstructable_job(
        definitions.__name__, definitions.study_job.__name__, reconstructable_args=arguments
    )
    # A run of the whole job names no assets, so that re-executing it covers any assets that the study has gained.
    is_whole_job = set(assets) == set(project.blueprint.assets)
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__")
    run = instance.create_run_for_job(
        job.get_definition(),
        run_id=run_id,
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        tags={PROCESS_TAG: str(os.getpid()), RELEASE_TAG: history.graph.release.label} | all_seeds(project.study),
        asset_selection=None if is_whole_job else set(map(history.names.asset, assets)),
        remote_job_origin=RemoteJobOrigin(repository, history.names.job),
        job_code_origin=job.get_python_origin(),
    )
    ended_run = execute_run(job, run, instance).dagster_run
    if not ended_run.is_success:
        _raise_failures(instance, ended_run)


def _run(project: Project, until: str | None, observer: Observer) -> Finished:
    store = project.folder.store
    run_id = str(uuid.uuid4())
    if until is None:
        project.preflight_of_run(run_id)
    with (
        locking_results(project, observer),
        open_instance(project.folder.out) as instance,
        keeping_databases_open(instance),
    ):
        close_dead_runs(instance, served=is_served(project.folder.out))
        observer.say("Checking the source's files.")
        graph = graph_of_run(project.snapshot_of_run(run_id, with_models=until is None))
        record_observation(instance, project.study, graph.release)
        if graph.release.notes:
            observer.say("\n".join([f"Using release {graph.release.label}.", *graph.release.notes]))

        if graph.validation and not until:
            # A scheduled run may have published these very results, and then no asset would run and refuse them.
            refuse_late_outcomes(graph.validation.models, store)
        steps_by_asset = graph.until(until)
        steps = all_steps(steps_by_asset)
        history = AssetHistory(project, graph, instance)
        # A whole run also records the assets that have no steps for this cohort, or Dagster shows them as never made.
        assets = steps_by_asset if until else project.blueprint.assets
        stale = history.stale_or_failed(list(assets))
        if stale:
            unstored: dict[str, list[StudyStep]] = {}
            for step in steps:
                if not store.find(step):
                    unstored.setdefault(graph.asset_of(step), []).append(step)
            with (
                claiming(instance, run_id),
                keeping_databases_open(instance, run_id),
                observer.progress(store, unstored),
            ):
                _execute(history, stale, run_id)

        if until:
            published = project.folder.publish("preview", steps)
        elif graph.report.asset in stale:
            # Materialising the report has published the results.
            published = project.folder.path / "current"
        else:
            published = project.folder.publish("current", [graph.report])

        counted: set[str] = set()

        def tally(fits: Sequence[StudyStep]) -> Tally:
            """Count the fits. A fit that several analyses share counts as trained for the first of them alone."""
            entries = [store.get(fit) for fit in fits if graph.asset_of(fit) in steps_by_asset]
            trained = {entry.fingerprint for entry in entries if entry.run_id == run_id} - counted
            counted.update(trained)
            return Tally(trained=len(trained), reused=len(entries) - len(trained))

        models = [analysis.models for analysis in graph.analyses]
        fits = [tally(model_steps.fits) for model_steps in models]
        return Finished(
            graph=graph,
            steps=steps,
            published=published,
            fits=Tally(sum(count.trained for count in fits), sum(count.reused for count in fits)),
            split_fits=tally([fit for model_steps in models for fit in model_steps.split_fits]),
            subsample_fits=tally([fit for model_steps in models for fit in model_steps.subsample_fits]),
            placebos=tally([fit for model_steps in models for fit in model_steps.placebos]),
            fits_by_variant=dict(zip(graph.variants, fits[1:], strict=True)),
        )


def run_study(project: Project, until: str | None = None, observer: Observer | None = None) -> Finished:
    """Make the study's missing and outdated assets, and publish the results in the folder `current`.

    With `until` ("cohort" or "features"), stop after that asset and publish in the folder `preview`.
    """
    # Building the job refuses an unknown algorithm or a faulty schedule before any data are read.
    definitions.study_job(*_job_arguments(project))
    try:
        project = project.queried()
        with collecting_input_errors(project):
            return _run(project, until, observer or Observer())
    except Exception as error:
        if is_disk_full(error):
            raise RunFailed(DISK_FULL) from None
        raise
