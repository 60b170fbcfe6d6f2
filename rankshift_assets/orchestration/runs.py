"""The tags and partitions of a study's Dagster runs, and which of those runs have not ended."""

import dagster as dg

from rankshift_assets.config.study import Study
from rankshift_assets.orchestration.names import DagsterNames

ATTEMPT_TAG = "rankshift/rebuild"
"""The run tag that has the same value on all of the schedule's attempts to rebuild a study from the same files."""
PROCESS_TAG = "rankshift/process"
"""The run tag that holds the process id of the `rankshift run` command that started the run."""
FIRST_SEED_TAG = "dagster/asset_partition_range_start"
LAST_SEED_TAG = "dagster/asset_partition_range_end"
UNDER_WAY = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
"""The statuses of a run that has not ended and is not waiting in the queue."""
MOST_RUNS_SEARCHED = 200
"""The number of the latest runs, of all studies, among which a study's last run is looked for."""


def seed_partitions(study: Study) -> dg.StaticPartitionsDefinition:
    """Return the partitions of the study's model fits: one for each random seed, named "0", "1" and so on."""
    return dg.StaticPartitionsDefinition([str(seed) for seed in range(study.budget.seeds)])


def all_seeds(study: Study) -> dict[str, str]:
    """Return the tags that make one run cover every seed.

    The tags go on each run and not on the job, because on the job they would break the launch of a single seed.
    """
    return {FIRST_SEED_TAG: "0", LAST_SEED_TAG: str(study.budget.seeds - 1)}


def is_scheduled(run: dg.DagsterRun) -> bool:
    """Return whether a schedule launched the run, so that nobody is there to answer a refusal."""
    return "dagster/schedule_name" in run.tags or ATTEMPT_TAG in run.tags


def is_from_command_line(run: dg.DagsterRun) -> bool:
    """Return whether `rankshift run` started the run. A re-execution from the UI does not count."""
    return run.tags.get(PROCESS_TAG, "").isdecimal() and not run.parent_run_id


def is_the_schedules_own(run: dg.DagsterRun) -> bool:
    """Return whether a schedule launched this very run. A re-execution inherits the tags, but is a person's."""
    return is_scheduled(run) and not run.parent_run_id


def is_of_study(run: dg.DagsterRun, study: Study) -> bool:
    """Return whether the run is of the study's job, or of any of its assets."""
    names = DagsterNames(study)
    return run.job_name == names.job or any(key.path[0] == names.prefix for key in run.asset_selection or ())


def active_runs(instance: dg.DagsterInstance, study: Study, *, with_queued: bool = True) -> list[dg.DagsterRun]:
    """Return the unfinished runs of the study's job or of any of its assets."""
    statuses = [*UNDER_WAY, dg.DagsterRunStatus.QUEUED] if with_queued else UNDER_WAY
    return [run for run in instance.get_runs(dg.RunsFilter(statuses=statuses)) if is_of_study(run, study)]


def ended_at(record: dg.RunRecord) -> float:
    """Return the time at which a finished run ended, in seconds since 1970."""
    return record.end_time or record.update_timestamp.timestamp()


def last_success(instance: dg.DagsterInstance, study: Study) -> float:
    """Return when the latest successful run that reached the study's report ended, in seconds since 1970, or else 0."""
    report = DagsterNames(study).asset("report")
    succeeded = dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS])
    for record in instance.get_run_records(succeeded, limit=MOST_RUNS_SEARCHED):
        run = record.dagster_run
        if is_of_study(run, study) and (not run.asset_selection or report in run.asset_selection):
            return ended_at(record)
    return 0


def standing_failure(instance: dg.DagsterInstance, study: Study) -> dg.DagsterRun | None:
    """Return the study's latest run that failed, unless a later run of the study has succeeded."""
    ended = dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE])
    for run in instance.get_runs(ended, limit=MOST_RUNS_SEARCHED):
        if is_of_study(run, study):
            return run if run.is_failure else None
    return None
