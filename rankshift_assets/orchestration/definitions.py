"""Assembles the Dagster definitions of a study: its assets, job, schedule, sensor and resources."""

import functools
import warnings
from pathlib import Path

import dagster as dg

from rankshift_assets.config.study import Study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.assets import study_assets
from rankshift_assets.orchestration.exports import export_asset
from rankshift_assets.orchestration.io_managers import reading_resources
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.notifications.sensor import notification_sensor
from rankshift_assets.orchestration.resources import study_runs
from rankshift_assets.orchestration.schedule import feed_checks, release_schedule
from rankshift_assets.orchestration.source import source_asset
from rankshift_assets.pipeline.project import Project

# Dagster's beta features that rankshift uses are covered by tests, and Dagster's version is pinned.
warnings.filterwarnings("ignore", category=dg.BetaWarning)

EXECUTOR = dg.in_process_executor.configured(lambda _: {}, name="in_process", config_schema={})
"""Runs all of a run's assets in one process, since starting a process takes longer than making most assets.

Models are still trained in parallel, in a pool of worker processes.
"""


def study_definitions(project: Project) -> dg.Definitions:
    """Return one study's assets, job, schedule and resources, and its sensor if the study has `notify`.

    Only the job names an executor, so the result can be merged with definitions that have an executor of their own.
    """
    assets = study_assets(project)
    job = dg.define_asset_job(
        DagsterNames(project.study).job,
        selection=assets,
        description="The whole study. To run it, choose **Materialize all**, and then **All** partitions (the seeds)."
        " Work that is already stored is reused. The answer appears on the asset `report`.",
        executor_def=EXECUTOR,
    )
    assets_outside_the_job = [source_asset(project)]
    if project.study.trains:
        assets_outside_the_job.append(export_asset(project))
    notify = project.study.notify
    return dg.Definitions(
        assets=[*assets, *assets_outside_the_job],
        asset_checks=[feed_checks(project)],
        jobs=[job],
        schedules=[release_schedule(project, job.name)],
        sensors=[notification_sensor(project, notify)] if notify else [],
        resources={"study_runs": study_runs, **reading_resources(project)},
    )


def _require_distinct_keys(studies: list[Study]) -> None:
    """Raise an `InputError` if two of the studies' names give the same prefix for asset keys."""
    prefixes = [DagsterNames(study).prefix for study in studies]
    clashing = [study.name for study in studies if prefixes.count(DagsterNames(study).prefix) > 1]
    if clashing:
        raise InputError(
            f"The studies {' and '.join(clashing)} would share their asset keys. Give each another 'name'."
        )


def definitions(projects: list[Project]) -> dg.Definitions:
    """Return rankshift's own code location: the definitions of all the studies, with the in-process executor."""
    _require_distinct_keys([project.study for project in projects])
    return dg.Definitions.merge(dg.Definitions(executor=EXECUTOR), *map(study_definitions, projects))


@functools.cache
def study_job(study_json: str, out: str) -> dg.JobDefinition:
    """Return the job of a study. The arguments are text, because Dagster stores them to rebuild the job later."""
    project = Project(Study.model_validate_json(study_json), Path(out))
    return definitions([project]).resolve_job_def(DagsterNames(project.study).job)
