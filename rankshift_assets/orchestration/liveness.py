"""Which unfinished runs are dead. One that is left open would hold up the queue, the schedule and `clean` for ever.

Only locks decide, since the operating system frees them with their process. A process id or a time of day would mean
something else on another host, or after the clock has been set.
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
RUN_LOCK = "lock"
CLAIMED = "claimed"
LAUNCH_SECONDS = 600
PROCESS_GONE = (
    "Its process is gone: it crashed, ran out of memory or was stopped, during the last step that began."
    " Finished work is kept, and the next run goes on."
)
STALLED = f"It neither began nor ended within {LAUNCH_SECONDS // 60} minutes. Launch it again; finished work is kept."


def _claim_folder(instance: dg.DagsterInstance, run_id: str) -> Path:
    return Path(instance.root_directory, "claims", run_id)


@contextmanager
def claiming(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Show other processes that this one executes the run. A claim whose lock is free was left by a dead process."""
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
    """Whether `rankshift ui` is running on this --out folder."""
    return _is_held(out / UI_LOCK)


def _is_claimed(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    return (_claim_folder(instance, run.run_id) / CLAIMED).exists()


def _is_dead(instance: dg.DagsterInstance, run: dg.DagsterRun, *, served: bool) -> bool:
    if _is_claimed(instance, run):
        if _is_held(_claim_folder(instance, run.run_id) / RUN_LOCK):
            return False
        # A run that has ended meanwhile withdrew its claim before it freed the lock.
        if _is_claimed(instance, run):
            return True
    # A command claims its run from first to last. Any other run lives no longer than the UI that launched it.
    return is_from_command_line(run) or not served


def _close(instance: dg.DagsterInstance, run_id: str, reason: str) -> None:
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished:
        instance.report_run_failed(run, reason)
    shutil.rmtree(_claim_folder(instance, run_id), ignore_errors=True)


def close_dead_runs(instance: dg.DagsterInstance, *, served: bool) -> None:
    """Mark as failed the runs whose process is gone. `served` says whether a UI's daemon may be launching runs."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY)):
        if _is_dead(instance, run, served=served):
            _close(instance, run.run_id, PROCESS_GONE)


class StalledRuns:
    """Closes the runs that a live UI has begun to launch or cancel, and that no process has taken up."""

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._first_seen: dict[str, float] = {}

    def close(self) -> None:
        statuses = [status for status in UNDER_WAY if status != dg.DagsterRunStatus.STARTED]
        runs = self._instance.get_runs(dg.RunsFilter(statuses=statuses))
        now = time.monotonic()
        self._first_seen = {
            run.run_id: self._first_seen.get(run.run_id, now) for run in runs if not _is_claimed(self._instance, run)
        }
        for run_id, first_seen in self._first_seen.items():
            if now - first_seen > LAUNCH_SECONDS:
                _close(self._instance, run_id, STALLED)
