"""A study's one job, and the definitions of several studies side by side."""

import functools
import warnings
from pathlib import Path
from typing import Any

import dagster as dg

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.assets import study_assets
from rankshift_assets.orchestration.executor import executor
from rankshift_assets.orchestration.names import Names
from rankshift_assets.orchestration.resources import resources
from rankshift_assets.orchestration.schedule import release_schedule
from rankshift_assets.pipeline.project import Project
from rankshift_assets.study.keys import Study

# The beta features in use are covered by tests, and Dagster's version is held to one minor release.
warnings.filterwarnings("ignore", category=dg.BetaWarning)


def definitions(projects: list[Project], *home: str, models: bool = True) -> dg.Definitions:
    """`home` is the module that holds the result, if one does. `models` says whether a run will train any."""
    names = [Names(project.study).job for project in projects]
    if twice := [project.study.name for project in projects if names.count(Names(project.study).job) > 1]:
        raise InputError(f"The studies {' and '.join(twice)} would share their asset keys. Give each another 'name'.")
    parts: list[Any] = [dg.Definitions(executor=executor(projects, home))]
    for project in projects:
        assets = study_assets(project)
        job = dg.define_asset_job(
            Names(project.study).job,
            assets,
            description="The whole study. Work that is already stored is reused.",
            executor_def=executor([project], home, models=models),
        )
        schedules = [release_schedule(project, job)]
        parts.append(dg.Definitions(assets=assets, jobs=[job], schedules=schedules, resources=resources(project)))
    return dg.Definitions.merge(*parts)


@functools.cache
def study_job(study: str, out: str, models: bool) -> dg.JobDefinition:
    """The job, from plain values, so that each worker can build it again."""
    project = Project(Study.model_validate_json(study), Path(out))
    return definitions([project], models=models).resolve_job_def(Names(project.study).job)
