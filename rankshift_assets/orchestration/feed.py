"""The state of a study's feed: whether the schedule can use the source's data, and whether new data still arrive.

The state is shown as two checks on the asset `source`, and kept in a file for the UI's first page and the sensor.
"""

import datetime as dt
import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from rankshift_assets.config.study import Study
from rankshift_assets.engine.results import Result
from rankshift_assets.engine.state_file import StateFile
from rankshift_assets.orchestration.checks import CheckOutcome
from rankshift_assets.orchestration.failures import is_refusal
from rankshift_assets.orchestration.history import DATA_VERSION, tags_of
from rankshift_assets.orchestration.names import SOURCE, DagsterNames
from rankshift_assets.orchestration.runs import is_the_schedules_own
from rankshift_assets.pipeline.project import Project
from rankshift_assets.sources.release import Release

ACCEPTED = "feed_is_accepted"
"""The name of the check that fails while the schedule cannot rebuild the study from the source's newest data."""
MOVING = "feed_is_moving"
"""The name of the check that fails once the source has not changed for the study's `stale_after_days`."""
MOST_OBSERVATIONS = 100
"""The most observations of the source that are searched for its last change."""

FeedProblems = dict[str, list[str]]
"""The problems that each of the feed's checks found, by the check's name. A check that could not tell has no entry."""


class FeedState(Result):
    day: str
    """The day, in UTC, on which the checks were last recorded in Dagster."""
    problems: FeedProblems


def _now() -> float:
    return time.time()


def _state_file(project: Project) -> StateFile[FeedState]:
    return StateFile(project.folder.automation / "feed.json", FeedState)


def failing_checks(project: Project) -> list[str]:
    """Return the names of the feed's checks that failed when they were last made."""
    state = _state_file(project).read()
    return [name for name, problems in state.problems.items() if problems] if state else []


def last_recorded(project: Project) -> float:
    """Return when the feed's checks were last recorded, in seconds since 1970. They must have been recorded once."""
    return _state_file(project).path.stat().st_mtime


def acceptance_of(release: Release) -> FeedProblems:
    """Return the finding of the check `ACCEPTED` for a study whose results are of this data release."""
    return {ACCEPTED: [f"A newer release is not ready. {reason}" for reason in release.passed_over]}


def movement(instance: dg.DagsterInstance, study: Study) -> FeedProblems:
    """Return the finding of the check `MOVING`. There is none until the source has changed or its time has run out."""
    days = study.days_until_stale
    observations = instance.fetch_observations(DagsterNames(study).asset(SOURCE), limit=MOST_OBSERVATIONS).records
    if days is None or not observations:
        return {}
    versions = [tags_of(observation).get(DATA_VERSION) for observation in observations]
    unchanged_since = observations[0].timestamp
    for observation, version in zip(observations, versions, strict=True):
        if version != versions[0]:
            break
        unchanged_since = observation.timestamp
    if _now() - unchanged_since >= dt.timedelta(days=days).total_seconds():
        day = dt.datetime.fromtimestamp(unchanged_since, dt.UTC).date()
        return {MOVING: [f"The source has not changed since {day}, and 'stale_after_days' is {days:g}."]}
    return {MOVING: []} if len(set(versions)) > 1 else {}


def outcomes_of(problems: FeedProblems) -> list[CheckOutcome]:
    return [CheckOutcome(name, of_one_check) for name, of_one_check in problems.items()]


def record_feed(instance: dg.DagsterInstance, project: Project, problems: FeedProblems) -> None:
    """Record what the feed's checks found. Findings that have not changed are recorded in Dagster once a day."""
    state_file = _state_file(project)
    earlier = state_file.read()
    earlier_problems = earlier.problems if earlier else {}
    if project.study.days_until_stale is None:
        earlier_problems = {name: earlier_problems[name] for name in earlier_problems if name != MOVING}
    state = FeedState(
        day=dt.datetime.fromtimestamp(_now(), dt.UTC).date().isoformat(), problems=earlier_problems | problems
    )
    if state == earlier:
        return
    source = DagsterNames(project.study).asset(SOURCE)
    for outcome in outcomes_of(problems):
        instance.report_runless_asset_event(outcome.as_evaluation(source))
    state_file.write(state)


@contextmanager
def recording_refusal(instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun) -> Iterator[None]:
    """Fail the check `ACCEPTED` if the block refuses the input of a scheduled run, and let the failure go on."""
    try:
        yield
    except dg.Failure as failure:
        if is_the_schedules_own(run) and is_refusal(failure.metadata):
            record_feed(instance, project, {ACCEPTED: [str(failure.description)]})
        raise


def record_published(instance: dg.DagsterInstance, project: Project, release: Release) -> None:
    """Bring the feed's checks up to date after a run has published results, if the schedule has ever made them."""
    if _state_file(project).path.exists():
        record_feed(instance, project, acceptance_of(release) | movement(instance, project.study))
