"""Runs a study's job from the command line, with no daemon."""

import json
import os
from dataclasses import dataclass
from typing import Any

import dagster as dg

from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration import job
from rankshift_assets.orchestration.assets import REFUSED, data_version
from rankshift_assets.orchestration.names import SNAPSHOT_TAG, Names
from rankshift_assets.orchestration.runs import PROCESS_TAG, all_seeds
from rankshift_assets.orchestration.schedule import RELEASE_TAG
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.models import ModelStep
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project

# The UI lists a job's runs by this tag.
REPOSITORY = {".dagster/repository": "__repository__@rankshift_assets.definitions"}


@dataclass(frozen=True)
class Launcher:
    project: Project
    graph: Graph
    instance: dg.DagsterInstance

    def _is_recorded(self, asset: str, steps: list[Asset]) -> bool:
        key = Names(self.project.study).asset(asset)
        event = self.instance.get_latest_materialization_event(key)
        tags = event and event.asset_materialization and event.asset_materialization.tags
        if not tags or tags.get("dagster/data_version") != data_version(steps):
            return False
        seeds = {step.partition for step in steps} - {None}
        return not seeds or seeds <= self.instance.get_materialized_partitions(key)

    def outstanding(self, assets: dict[str, list[Asset]]) -> list[str]:
        """The assets that the store lacks, or of which Dagster last saw another version."""
        store = self.project.folder.store
        return [
            asset
            for asset, steps in assets.items()
            if not all(map(store.find, steps)) or not self._is_recorded(asset, steps)
        ]

    def run(self, assets: list[str], snapshot: str) -> str:
        """Returns the run's id."""
        study, models = self.project.study, any(isinstance(self.graph.assets[each][0], ModelStep) for each in assets)
        arguments: Any = (study.model_dump_json(), str(self.project.folder.out), models)
        os.environ[job.JOB_VARIABLE] = json.dumps(arguments)
        tags = {SNAPSHOT_TAG: snapshot, PROCESS_TAG: str(os.getpid()), RELEASE_TAG: self.graph.release.label}
        result = dg.execute_job(
            dg.build_reconstructable_job(job.__name__, job.study_job.__name__, reconstructable_args=arguments),
            self.instance,
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            tags=tags | all_seeds(study) | REPOSITORY,
            asset_selection=[Names(study).asset(asset) for asset in assets],
        )
        if not result.success:
            raise _failure(result)
        return result.run_id


def _failure(result: dg.JobExecutionResult) -> Exception:
    faults, refusals = [], []
    for event in result.get_step_failure_events():
        data, asset = event.step_failure_data, "/".join((event.step_key or "").split("__")[1:])
        stated, error = data.user_failure_data, data.error
        if error and "Interrupt" in (error.cls_name or ""):
            raise KeyboardInterrupt
        if stated and REFUSED in stated.metadata and stated.metadata[REFUSED].value:
            refusals.append(stated.description or "")
        else:
            cause = stated.description if stated else (error.cause or error).message.strip() if error else ""
            faults.append(f"{asset} failed: {cause}")
    if refusals and not faults:
        return InputError("\n".join(dict.fromkeys(refusals)))
    if not faults and result.dagster_run.status == dg.DagsterRunStatus.CANCELED:
        raise KeyboardInterrupt
    ending = f"No new result was published. Finished work is kept. `rankshift ui` shows run {result.run_id}."
    return RunFailed("\n".join([*refusals, *faults, ending]))
