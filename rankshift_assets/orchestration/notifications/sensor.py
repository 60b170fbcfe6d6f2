"""The sensor that sends a study's news, each once.

What was told, and the messages that no server has accepted yet, are kept in a file in the study's folder. Dagster's own
cursor would not do: it is saved only when a tick ends well, so a failed tick would repeat the messages before it.
"""

import datetime as dt
import itertools
import math
import os
import time
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from rankshift_assets.engine.results import Result
from rankshift_assets.engine.state_file import StateFile
from rankshift_assets.orchestration.failures import FailureSummary, as_dagster_failures, failures_of
from rankshift_assets.orchestration.feed import ACCEPTED, MOVING, failing_checks, last_recorded
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.notifications import messages
from rankshift_assets.orchestration.notifications.delivery import Recipient
from rankshift_assets.orchestration.notifications.messages import Message
from rankshift_assets.orchestration.runs import (
    ATTEMPT_TAG,
    active_runs,
    ended_at,
    is_from_command_line,
    is_of_study,
    is_the_schedules_own,
    last_success,
    standing_failure,
)
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.results import results_in
from rankshift_assets.report.overview import Overview

STARTED_IN_VARIABLE = "RANKSHIFT_STARTED_IN"
"""The environment variable in which the UI tells its sensors the folder in which it was started."""
INTERVAL_SECONDS = 60
SENDING_SECONDS = 20
"""The time after which a tick begins no further message, so that the tick ends within Dagster's limit."""
MOST_RESULTS = 7
"""The most sets of results that are told of after the sensor has been off."""
OLDEST_FAILURE = dt.timedelta(days=7)
"""The age beyond which a failed run is not told of after the sensor has been off."""


class Outbox(Result):
    """What messages have been written about, and the messages that are still to be sent, the oldest first."""

    results: str | None = None
    """The name of the latest folder of results that a message was written about."""
    failing_feed_check: str | None = None
    failed_runs: list[str] = []
    """The recent failed runs. All of the schedule's attempts on the same data share one entry."""
    unsent: list[Message] = []


def _last_told(outbox: Outbox, project: Project) -> Overview | None:
    """Return the latest results that a message was written about, if there are any."""
    folder = project.folder
    return results_in(folder.path / "results" / outbox.results, folder.store) if outbox.results else None


def _with_new_results(outbox: Outbox, project: Project) -> Outbox:
    """Queue a message for each set of results since the last one told, or for the current results if none was."""
    folder = project.folder
    before = _last_told(outbox, project)
    untold = itertools.takewhile(lambda path: path.name != outbox.results, folder.history())
    for path in reversed(list(itertools.islice(untold, MOST_RESULTS if before else 1))):
        if results := results_in(path, folder.store):
            report = Path(os.path.relpath(path / "report.html", os.environ.get(STARTED_IN_VARIABLE)))
            message = messages.about_results(project.study, report, results, before)
            outbox = outbox.model_copy(update={"results": path.name, "unsent": [*outbox.unsent, message]})
            before = results
    return outbox


def _with_feed_news(outbox: Outbox, project: Project, instance: dg.DagsterInstance) -> Outbox:
    """Queue a message if the feed has begun or ceased to fail. A refused feed is not also reported as stopped."""
    failing = failing_checks(project)
    check = None
    if ACCEPTED in failing:
        check = ACCEPTED
    elif MOVING in failing and project.study.days_until_stale:
        check = MOVING
    if check == outbox.failing_feed_check:
        return outbox
    if check is None and active_runs(instance, project.study):
        # New data have come, but the run on them may yet refuse them.
        return outbox
    if check is None:
        message = messages.about_mended_feed(project.study, _last_told(outbox, project))
    else:
        message = messages.about_feed(project.study, check)
    return outbox.model_copy(update={"failing_feed_check": check, "unsent": [*outbox.unsent, message]})


def _failure_key(run: dg.DagsterRun) -> str:
    """Return a name that the schedule's attempts on the same data share, and that any other run has to itself."""
    return run.run_id if run.parent_run_id else run.tags.get(ATTEMPT_TAG, run.run_id)


def _recent_failures(project: Project, instance: dg.DagsterInstance) -> dict[str, dg.RunRecord]:
    """Return the study's recent failed runs by `_failure_key`. Of several attempts, the last one is given."""
    recently = dt.datetime.now(dt.UTC) - OLDEST_FAILURE
    failed = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], updated_after=recently)
    records = [record for record in instance.get_run_records(failed) if is_of_study(record.dagster_run, project.study)]
    return {_failure_key(record.dagster_run): record for record in sorted(records, key=ended_at)}


def _needs_a_message(run: dg.DagsterRun, failures: list[FailureSummary]) -> bool:
    """Return whether a failed run is news: no person stopped it with Ctrl-C, and it is not told as a refused feed."""
    if is_from_command_line(run):
        return not any(failure.interrupted for failure in failures)
    is_refused = bool(failures) and all(failure.refused for failure in failures)
    return not (is_the_schedules_own(run) and is_refused)


def _with_failed_runs(
    outbox: Outbox, project: Project, instance: dg.DagsterInstance, *, until: float = math.inf
) -> Outbox:
    """Queue a message for each newly failed run that needs one, the oldest first.

    Runs that ended after the time `until`, in seconds since 1970, are left for a later call.
    """
    recent_failures = _recent_failures(project, instance)
    told = [key for key in outbox.failed_runs if key in recent_failures]
    unsent = list(outbox.unsent)
    for key, record in sorted(recent_failures.items(), key=lambda entry: ended_at(entry[1])):
        if key in told or ended_at(record) > until:
            continue
        told.append(key)
        run = record.dagster_run
        failures = failures_of(instance, run.run_id)
        if _needs_a_message(run, failures):
            unsent.append(messages.about_failed_run(project.study, run.run_id, failures, ended_at(record)))
    return outbox.model_copy(update={"failed_runs": told, "unsent": unsent})


def _without_superseded_failures(outbox: Outbox, project: Project, instance: dg.DagsterInstance) -> Outbox:
    """Take from the queue each message about a failed run after which a run of the study has succeeded."""
    if not any(message.failed_at for message in outbox.unsent):
        return outbox
    succeeded_at = last_success(instance, project.study)
    unsent = [message for message in outbox.unsent if not message.failed_at or message.failed_at > succeeded_at]
    return outbox.model_copy(update={"unsent": unsent})


def _with_all_news(outbox: Outbox, project: Project, instance: dg.DagsterInstance) -> Outbox:
    """Queue a message for each piece of news, in the order of the events.

    New results come first, since publishing them supersedes every earlier failure. A feed that works again is told of
    before any failure that still stands, so that the last message is no all-clear.
    """
    outbox = _with_new_results(outbox, project)
    if failing_checks(project):
        outbox = _with_failed_runs(outbox, project, instance, until=last_recorded(project))
    outbox = _with_feed_news(outbox, project, instance)
    outbox = _with_failed_runs(outbox, project, instance)
    return _without_superseded_failures(outbox, project, instance)


def _first_outbox(project: Project, instance: dg.DagsterInstance) -> Outbox:
    """Return the outbox of a study whose sensor has never run. Past failures count as told, unless one still stands."""
    past_failures = _recent_failures(project, instance)
    if run := standing_failure(instance, project.study):
        past_failures.pop(_failure_key(run), None)
    return Outbox(failed_runs=list(past_failures))


def _send(outbox: Outbox, outbox_file: StateFile[Outbox], variable: str) -> dg.SkipReason:
    """Send the queued messages in order, and strike each from the file as soon as the server has accepted it."""
    recipient = Recipient(variable)
    deadline = time.monotonic() + SENDING_SECONDS
    titles = []
    while outbox.unsent and time.monotonic() < deadline:
        message, *later = outbox.unsent
        if not recipient.send(message):
            raise dg.Failure(
                f"The server named in {variable} refused a message or did not answer. Messages waiting:"
                f" {len(outbox.unsent)}. They are tried again every minute."
            )
        outbox = outbox.model_copy(update={"unsent": later})
        outbox_file.write(outbox)
        titles.append(message.title)
    return dg.SkipReason("\n".join(["Sent:", *titles]) if titles else "There is nothing new to tell.")


def tell(project: Project, instance: dg.DagsterInstance, variable: str) -> dg.SkipReason:
    """Queue a message for each piece of the study's news, and send the queue to the URL in the variable.

    Raise an error if the URL is unusable or the server fails. The messages then stay in the queue.
    """
    project.folder.create()
    outbox_file = StateFile(project.folder.automation / "notifications.json", Outbox)
    try:
        lock = FileLock(project.folder.automation / "notifications.lock", timeout=0).acquire()
    except Timeout:
        return dg.SkipReason("An earlier tick is still sending.")
    with lock:
        stored = outbox_file.read()
        outbox = _with_all_news(stored or _first_outbox(project, instance), project, instance)
        if outbox != stored:
            outbox_file.write(outbox)
        return _send(outbox, outbox_file, variable)


def notification_sensor(project: Project, variable: str) -> dg.SensorDefinition:
    """Return the sensor that sends the study's news to the Apprise URL in the variable. It is on by default."""

    @dg.sensor(
        name=DagsterNames(project.study).sensor,
        description=f"Sends new results, and failures of a model, the feed or a run, to the URL in `{variable}`.",
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def notify(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        with as_dagster_failures():
            return tell(project, context.instance, variable)

    return notify
