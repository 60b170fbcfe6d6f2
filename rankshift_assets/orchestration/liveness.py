"""Finds Dagster runs whose process has died, and marks them as failed, so that they do not block other runs for ever.

A live run holds a file lock, called its claim, which the operating system frees when the process dies. Process ids and
times of day are not used, because they mislead on another host or after the clock has been set.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from rankshift_assets.orchestration.runs import UNDER_WAY, is_from_command_line

UI_LOCK = ".ui.lock"
"""The file in the folder of results that `rankshift ui` keeps locked while it runs."""
RUN_LOCK = "lock"
CLAIMED = "claimed"
"""The name of a marker file that exists while a process executes a run. If it is found with no process holding the
run's lock, the process has died."""
LAUNCH_SECONDS = 600
"""How long a run may be starting or cancelling, with no process at work on it, before it is marked as failed."""
PROCESS_GONE = (
    "Its process is gone: it crashed, ran out of memory or was stopped, during the last step that began."
    " Finished work is kept, and the next run goes on."
)
STALLED = f"It neither began nor ended within {LAUNCH_SECONDS // 60} minutes. Launch it again; finished work is kept."


def _claim_folder(instance: dg.DagsterInstance, run_id: str) -> Path:
    return Path(instance.root_directory, "claims", run_id)


@contextmanager
def claiming(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Hold the run's file lock and marker file, which show other processes that this process is executing the run."""
    folder = _claim_folder(instance, run_id)
    try:
        with FileLock(folder / RUN_LOCK):
            (folder / CLAIMED).touch()
            try:
                yield
            finally:
                (folder / CLAIMED).unlink(missing_ok=True)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def is_served(out: Path) -> bool:
    """Return whether `rankshift ui` is running on this folder of results."""
    return _is_held(out / UI_LOCK)


def _is_claimed(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    return (_claim_folder(instance, run.run_id) / CLAIMED).exists()


def _is_dead(instance: dg.DagsterInstance, run: dg.DagsterRun, *, served: bool) -> bool:
    """Return whether no process is left to finish the run. `served` says whether `rankshift ui` is running."""
    if _is_claimed(instance, run):
        if _is_held(_claim_folder(instance, run.run_id) / RUN_LOCK):
            return False
        # Look again, in case the run has just ended normally: it would have deleted its marker before unlocking.
        if _is_claimed(instance, run):
            return True
    # `rankshift run` claims its run from start to end. Any other run lives no longer than the UI that launched it.
    return is_from_command_line(run) or not served


def _mark_failed(instance: dg.DagsterInstance, run_id: str, reason: str) -> None:
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished:
        instance.report_run_failed(run, reason)
    shutil.rmtree(_claim_folder(instance, run_id), ignore_errors=True)


def close_dead_runs(instance: dg.DagsterInstance, *, served: bool) -> None:
    """Mark as failed the runs whose process is gone. `served` says whether a UI's daemon may be launching runs."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY)):
        if _is_dead(instance, run, served=served):
            _mark_failed(instance, run.run_id, PROCESS_GONE)


class StalledRuns:
    """Watches for runs that stay in a starting or cancelling state without any process working on them."""

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._first_seen: dict[str, float] = {}

    def close(self) -> None:
        """Mark as failed each such run that an earlier call first saw more than `LAUNCH_SECONDS` ago."""
        statuses = [status for status in UNDER_WAY if status != dg.DagsterRunStatus.STARTED]
        runs = self._instance.get_runs(dg.RunsFilter(statuses=statuses))
        now = time.monotonic()
        unclaimed = [run.run_id for run in runs if not _is_claimed(self._instance, run)]
        self._first_seen = {run_id: self._first_seen.get(run_id, now) for run_id in unclaimed}
        for run_id, first_seen in self._first_seen.items():
            if now - first_seen > LAUNCH_SECONDS:
                _mark_failed(self._instance, run_id, STALLED)
