"""The schedule that rebuilds a study when its source changes."""

import time
from typing import Any

import dagster as dg

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.names import Names
from rankshift_assets.orchestration.runs import active_runs, all_seeds
from rankshift_assets.pipeline.project import Project
from rankshift_assets.report.results import read_results
from rankshift_assets.sources.release import Release

RELEASE_TAG, ATTEMPT_TAG = "rankshift/release", "rankshift/rebuild"
MOST_ATTEMPTS = 3
QUIET_SECONDS = 5


def _still_being_written(release: Release) -> bool:
    """A plain CSV file shows no sign of being unfinished, except that it grows."""
    youngest = max(file.stamp[2] for file in release.files.values()) / 1e9
    time.sleep(min(max(youngest + QUIET_SECONDS - time.time(), 0), QUIET_SECONDS))
    try:
        release.require_unchanged()
    except InputError:
        return True
    return False


def tick(project: Project, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
    """Dagster's run keys hold within one tick only, so the history decides whether to launch."""
    study = project.study
    if active_runs(instance, study):
        return dg.SkipReason("A run of this study is queued or under way.")
    try:
        release = project.find_release()
    except InputError as error:
        return dg.SkipReason(f"Waiting for the source. {error}")
    current = project.folder.linked("current")
    if current and read_results(current).source.is_of(release):
        waiting = "".join(f" Waiting for a newer one. {reason}" for reason in release.passed_over)
        return dg.SkipReason(f"The results are up to date with release {release.label}.{waiting}")
    attempt = {ATTEMPT_TAG: f"{release.fingerprint}-{current.name if current else 'first'}"}
    statuses = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
    if (
        instance.get_runs_count(dg.RunsFilter(job_name=Names(study).job, tags=attempt, statuses=statuses))
        >= MOST_ATTEMPTS
    ):
        return dg.SkipReason(
            f"{MOST_ATTEMPTS} rebuilds for release {release.label} failed. Mend the cause and launch the study by hand."
        )
    if _still_being_written(release):
        return dg.SkipReason("Waiting for the source. Its files are still being written.")
    return dg.RunRequest(tags=all_seeds(study) | attempt | {RELEASE_TAG: release.label})


def release_schedule(project: Project, job: Any) -> dg.ScheduleDefinition:
    try:
        return dg.ScheduleDefinition(
            name=Names(project.study).schedule,
            description="Looks at the source, and launches the study if its results are of other files.",
            cron_schedule=project.study.schedule,
            job=job,
            execution_fn=lambda context: tick(project, context.instance),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise InputError(f"schedule: '{project.study.schedule}' is no cron line, such as '0 3 * * *'.") from None
