"""A study's one job, and the definitions of the studies that a server has loaded."""

import base64
import functools
import json
import os
import warnings
import zlib
from pathlib import Path
from typing import Any

import dagster as dg

from rankshift_assets.config.loading import load_study
from rankshift_assets.config.study import Study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.assets import study_assets
from rankshift_assets.orchestration.exports import export_asset
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.resources import readers, study_runs
from rankshift_assets.orchestration.schedule import release_schedule
from rankshift_assets.pipeline.project import Project

# The beta features in use are covered by tests, and Dagster's version is pinned.
warnings.filterwarnings("ignore", category=dg.BetaWarning)

# A process for each asset would take longer to start than most assets take. The training goes on in a pool.
EXECUTOR = dg.in_process_executor.configured(lambda _: {}, name="in_process", config_schema={})


def definitions(projects: list[Project]) -> dg.Definitions:
    """Return the assets, job, schedule and resources of each study."""
    names = [DagsterNames(project.study).job for project in projects]
    if twice := [project.study.name for project in projects if names.count(DagsterNames(project.study).job) > 1]:
        raise InputError(f"The studies {' and '.join(twice)} would share their asset keys. Give each another 'name'.")
    parts: list[Any] = [dg.Definitions(executor=EXECUTOR, resources={"study_runs": study_runs})]
    for project in projects:
        assets = study_assets(project)
        job = dg.define_asset_job(
            DagsterNames(project.study).job,
            list(assets),
            description="The whole study. Work that is already stored is reused.",
        )
        schedules = [release_schedule(project, job)]
        assets += [export_asset(project)] if project.study.trains else []
        parts.append(dg.Definitions(assets=assets, jobs=[job], schedules=schedules, resources=readers(project)))
    return dg.Definitions.merge(*parts)


@functools.cache
def study_job(study: str, out: str) -> dg.JobDefinition:
    """Return the job of a study that is given as JSON, which is how Dagster can point to it."""
    project = Project(Study.model_validate_json(study), Path(out))
    return definitions([project]).resolve_job_def(DagsterNames(project.study).job)


LOADED_VARIABLE = "RANKSHIFT_LOADED"


def _inherited(files: list[str]) -> list[str] | None:
    if packed := os.environ.get(LOADED_VARIABLE):
        loader, loaded_files, studies = json.loads(zlib.decompress(base64.b64decode(packed)))
        if loader != os.getpid() and loaded_files == files:
            return studies
    return None


def loaded_projects(paths: list[Path], out: Path) -> list[Project]:
    """Load the study files. A run's process inherits them as its server loaded them, whatever was edited since."""
    files = [str(path.absolute()) for path in paths]
    if (studies := _inherited(files)) is None:
        studies = [load_study(path).model_dump_json() for path in paths]
        record = json.dumps([os.getpid(), files, studies])
        # A variable holds 128 KB at most, and a study may name thousands of predictors.
        os.environ[LOADED_VARIABLE] = base64.b64encode(zlib.compress(record.encode())).decode()
    loaded = map(Study.model_validate_json, studies)
    return [Project(study, out, Path(file)) for study, file in zip(loaded, files, strict=True)]
