"""Runs a study's job from the command line, with no daemon."""

import os
from collections.abc import Callable
from typing import Any

import dagster as dg
from dagster._core.execution.api import execute_run_iterator
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration import job
from rankshift_assets.orchestration.failures import Failure, failures_of
from rankshift_assets.orchestration.names import LOCATION, RELEASE_TAG, Names
from rankshift_assets.orchestration.recorded import Recorded
from rankshift_assets.orchestration.runs import PROCESS_TAG, all_seeds
from rankshift_assets.pipeline.assets.models import ModelStep


def _origin(job_name: str) -> RemoteJobOrigin:
    """The UI lists and re-executes a run by this. `dagster.execute_job` gives a run none."""
    return RemoteJobOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__"), job_name)


def _error(instance: dg.DagsterInstance, run_id: str, ending: dg.DagsterEvent) -> BaseException:
    failures = failures_of(instance, run_id)
    texts = [failure.text for failure in failures]
    if failures and all(failure.refused for failure in failures):
        return InputError("\n".join(texts))
    if any(failure.interrupted for failure in failures) or ending.event_type == dg.DagsterEventType.RUN_CANCELED:
        return KeyboardInterrupt()
    kept = f"No new result was published. Finished work is kept. `rankshift ui` shows run {run_id}."
    return RunFailed("\n".join([*texts, kept]))


def launch(recorded: Recorded, assets: list[str], run_id: str, say: Callable[[str], None]) -> None:
    """The run's snapshot has been taken, under `run_id`. `say` hears of each failure when it happens."""
    project, graph, instance = recorded.project, recorded.graph, recorded.instance
    names = Names(project.study)
    models = any(isinstance(step, ModelStep) for asset in assets for step in graph.assets.get(asset, []))
    arguments: Any = (project.study.model_dump_json(), str(project.folder.out), models)
    pointer = dg.build_reconstructable_job(job.__name__, job.study_job.__name__, reconstructable_args=arguments)
    run = instance.create_run_for_job(
        pointer.get_definition(),
        run_id=run_id,
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        tags={PROCESS_TAG: str(os.getpid()), RELEASE_TAG: graph.release.label} | all_seeds(project.study),
        # A run of all is then re-executed on all that the study has by that time.
        asset_selection=None if set(assets) == set(project.blueprint.assets) else set(map(names.asset, assets)),
        remote_job_origin=_origin(names.job),
        job_code_origin=pointer.get_python_origin(),
    )
    for event in execute_run_iterator(pointer, run, instance):
        if event.is_step_failure and not ((failure := Failure.of(event)).refused or failure.interrupted):
            say(failure.text)
        if event.is_job_event:
            ending = event
    if not ending.is_job_success:
        raise _error(instance, run_id, ending)
