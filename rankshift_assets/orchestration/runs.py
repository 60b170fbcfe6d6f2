"""The Dagster home, the runs in it, and why they failed."""

import errno
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
from filelock import FileLock

from rankshift_assets.config.study import Study
from rankshift_assets.engine.files import atomic_write
from rankshift_assets.orchestration.names import DagsterNames

PROCESS_TAG = "rankshift/process"
FIRST_SEED_TAG = "dagster/asset_partition_range_start"
LAST_SEED_TAG = "dagster/asset_partition_range_end"
_STATUS = dg.DagsterRunStatus
UNDER_WAY = [_STATUS.NOT_STARTED, _STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING]


def seed_partitions(study: Study) -> dg.StaticPartitionsDefinition:
    return dg.StaticPartitionsDefinition([str(seed) for seed in range(study.budget.seeds)])


def all_seeds(study: Study) -> dict[str, str]:
    """Return the tags of a run of every partition. On the job they would break the launch of one seed."""
    return {FIRST_SEED_TAG: "0", LAST_SEED_TAG: str(study.budget.seeds - 1)}


def is_from_command_line(run: dg.DagsterRun) -> bool:
    """Whether `rankshift run` started it. A run that re-executes such a run inherits its tags."""
    return run.tags.get(PROCESS_TAG, "").isdecimal() and not run.parent_run_id


def home(out: Path) -> Path:
    return out / ".dagster"


def open_instance(out: Path) -> dg.DagsterInstance:
    """Open the Dagster instance under `out`. Its settings are written once, and are then the user's to change."""
    settings = home(out) / "dagster.yaml"
    with FileLock(home(out) / "setup.lock"):
        if not settings.exists():
            with atomic_write(settings) as draft:
                shutil.copyfile(Path(__file__).with_name(settings.name), draft)
        return dg.DagsterInstance.from_config(str(home(out)))


@contextmanager
def keeping_databases_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Hold an idle connection to each SQLite file that a run's events go to.

    Dagster connects anew for every event, and SQLite writes back and deletes its log whenever the last connection ends.
    """
    with ExitStack() as stack:
        for name in ("index.db", f"{run_id}.db"):
            for file in Path(instance.root_directory).glob(f"history/runs/{name}"):
                stack.enter_context(closing(sqlite3.connect(file, timeout=30))).execute(
                    "PRAGMA user_version"
                ).fetchall()
        yield


def active_runs(instance: dg.DagsterInstance, study: Study, *, with_queued: bool = True) -> list[dg.DagsterRun]:
    statuses = [*UNDER_WAY, _STATUS.QUEUED] if with_queued else UNDER_WAY
    names = DagsterNames(study)
    return [
        run
        for run in instance.get_runs(dg.RunsFilter(statuses=statuses))
        if run.job_name == names.job or any(key.path[0] == names.prefix for key in run.asset_selection or ())
    ]


def why_not_reexecutable(
    instance: dg.DagsterInstance,
    run: dg.DagsterRun,
    loaded: Mapping[dg.AssetKey, dg.PartitionsDefinition | None],
    *,
    all_steps: bool,
) -> str | None:
    """Return a refusal if re-executing `run` would ask for an asset or a seed that the `loaded` definitions lack."""
    planned = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
    assets = {key for entry in planned if (key := entry.get_dagster_event().asset_key)}
    # All steps of a whole job are those that the job has today.
    gone = set() if all_steps and not run.asset_selection else assets - loaded.keys()
    missing = sorted(key.to_user_string() for key in gone)
    last = run.tags.get(LAST_SEED_TAG) or run.tags.get("dagster/partition")
    studies = {key.path[0] for key in assets}
    seeds = [
        each
        for key, each in loaded.items()
        if key.path[0] in studies and isinstance(each, dg.StaticPartitionsDefinition)
    ]
    if last and seeds and not any(last in each.get_partition_keys() for each in seeds):
        missing.insert(0, f"seed {last}")
    if not missing:
        return None
    return (
        f"This run has {missing[0]}, which the study as it is loaded does not."
        " To run today's study, open its job and choose Materialize all. Stored work is reused."
    )


REFUSED = "input_refused"
DISK_FULL = "The disk is full. Free some space and run again; finished work is kept."


def is_disk_full(error: BaseException | None) -> bool:
    """Whether the error, or one that led to it, is a file's, SQLite's or DuckDB's for lack of space."""
    if error is None:
        return False
    return (
        (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT))
        or getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
        or "No space left on device" in str(error)
        or is_disk_full(error.__cause__ or error.__context__)
    )


@dataclass(frozen=True)
class FailureSummary:
    text: str
    refused: bool = False
    interrupted: bool = False


def _step_failure(event: dg.DagsterEvent) -> FailureSummary:
    stated = event.step_failure_data.user_failure_data
    error = event.step_failure_data.error
    refused = bool(stated and REFUSED in stated.metadata and stated.metadata[REFUSED].value)
    cause = stated.description if stated else (error.cause or error).message.strip() if error else ""
    asset = "/".join((event.step_key or "").split("__")[1:])
    text = str(cause) if refused or cause == DISK_FULL else f"{asset} failed: {cause}"
    return FailureSummary(text, refused, interrupted=bool(error and "Interrupt" in (error.cls_name or "")))


def failures_of(instance: dg.DagsterInstance, run_id: str) -> list[FailureSummary]:
    """Return the failures of the run's steps, and then the run's own if it had an error outside any step."""
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    found = []
    for entry in instance.all_logs(run_id, of_type=kinds):
        event = entry.get_dagster_event()
        if event.is_step_failure:
            found.append(_step_failure(event))
        elif (data := event.job_failure_data) and (error := data.error) and not data.first_step_failure_event:
            text = f"The run failed: {(error.cause or error).message.strip()}"
            found.append(FailureSummary(text, interrupted="Interrupt" in (error.cls_name or "")))
    return list(dict.fromkeys(found))
