"""The schedule that rebuilds a study when its source changes."""

import time
from dataclasses import replace
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import digest
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.names import RELEASE_TAG, DagsterNames
from rankshift_assets.orchestration.runs import active_runs, all_seeds, failures_of
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.results import damaged_files, results_in
from rankshift_assets.sources.checksums import ends_in_mid_row
from rankshift_assets.sources.release import UNLABELLED, Release, ReleaseRecord

ATTEMPT_TAG = "rankshift/rebuild"
MOST_ATTEMPTS = 3
MOST_CAUSES = 3
QUIET_SECONDS = 5
BY_HAND = "run the study once by hand"


def _require_whole(release: Release, published: ReleaseRecord | None) -> None:
    """Refuse a release that may still be arriving. A user who starts a run can vouch for it; a schedule cannot."""
    copied = [file for file in [*release.files.values(), *release.queried_files.values()] if not file.query]
    youngest = max((file.stamp[2] for file in copied), default=0) / 1e9
    time.sleep(min(max(youngest + QUIET_SECONDS - time.time(), 0), QUIET_SECONDS))
    if any(file.has_changed() for file in copied):
        raise InputError("Its files are still being written.")
    if cut := [file.path for file in copied if ends_in_mid_row(file.path)]:
        raise InputError(f"{cut[0]} ends in the middle of a row. Copy it again or, if it is whole, {BY_HAND}.")
    if release.label == UNLABELLED and not (published and published.release == UNLABELLED):
        raise InputError(
            f"The release has no label yet, which would say if it is synthetic. If none is to come, {BY_HAND}."
        )


def _failed_too_often(project: Project, instance: dg.DagsterInstance, attempt: dict[str, str]) -> str | None:
    """Return the causes of the last failure, if this attempt has failed `MOST_ATTEMPTS` times."""
    statuses = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
    runs = instance.get_runs(dg.RunsFilter(job_name=DagsterNames(project.study).job, tags=attempt, statuses=statuses))
    if len(runs) < MOST_ATTEMPTS:
        return None
    causes = [failure.text for failure in failures_of(instance, runs[0].run_id)[:MOST_CAUSES]]
    return " ".join(causes) or f"Run {runs[0].run_id} was cancelled or killed."


def _decide(project: Project, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
    release = project.find_release()
    current = project.folder.linked("current")
    results = results_in(current, project.folder.store) if current else None
    if current and results and results.source.is_of(release) and not damaged_files(current):
        state = f"of release {release.label}" if release.notes else f"up to date with release {release.label}"
        return dg.SkipReason("\n".join([f"The results are {state}.", *release.notes]))
    project.require_as_loaded()
    # Other files, another study or other results start the count anew.
    situation = [release.fingerprint, project.study.model_dump_json(), current.name if current else None]
    attempt = {ATTEMPT_TAG: digest([*situation, project.blueprint.report.identity])}
    if causes := _failed_too_often(project, instance, attempt):
        return dg.SkipReason(
            f"{MOST_ATTEMPTS} rebuilds for release {release.label} failed. {causes}\nFix the cause, and {BY_HAND}."
        )
    _require_whole(release, results.source if results else None)
    replace(project).preflight()  # The copy keeps the cohort that it reads, and the server does not.
    return dg.RunRequest(tags=all_seeds(project.study) | attempt | {RELEASE_TAG: release.label})


def tick(project: Project, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
    """Launch a run or say why not. The history decides, since Dagster's run keys hold within one tick only."""
    if active_runs(instance, project.study):
        return dg.SkipReason("A run of this study is queued or under way.")
    try:
        return _decide(project.queried(), instance)
    except InputError as error:
        return dg.SkipReason(f"Waiting. {error}")


def release_schedule(project: Project, job: Any) -> dg.ScheduleDefinition:
    try:
        return dg.ScheduleDefinition(
            name=DagsterNames(project.study).schedule,
            description="Looks at the source, and launches the study if its results are of other files or rows.",
            cron_schedule=project.study.schedule,
            job=job,
            execution_fn=lambda context: tick(project, context.instance),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise InputError(f"schedule: '{project.study.schedule}' is no cron line, such as '0 3 * * *'.") from None
