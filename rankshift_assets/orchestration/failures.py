"""Why a step or a run failed, in words."""

import errno
import sqlite3
from dataclasses import dataclass

import dagster as dg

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


def _of_step(event: dg.DagsterEvent) -> FailureSummary:
    stated, error = event.step_failure_data.user_failure_data, event.step_failure_data.error
    refused = bool(stated and REFUSED in stated.metadata and stated.metadata[REFUSED].value)
    cause = stated.description if stated else (error.cause or error).message.strip() if error else ""
    asset = "/".join((event.step_key or "").split("__")[1:])
    text = str(cause) if refused or cause == DISK_FULL else f"{asset} failed: {cause}"
    return FailureSummary(text, refused, interrupted=bool(error and "Interrupt" in (error.cls_name or "")))


def failures_of(instance: dg.DagsterInstance, run_id: str) -> list[FailureSummary]:
    """The failures of the run's steps, and then the run's own if it had an error outside any step."""
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    found = []
    for entry in instance.all_logs(run_id, of_type=kinds):
        event = entry.get_dagster_event()
        if event.is_step_failure:
            found.append(_of_step(event))
        elif error := getattr(event.event_specific_data, "error", None):
            text = f"The run failed: {(error.cause or error).message.strip()}"
            found.append(FailureSummary(text, interrupted="Interrupt" in (error.cls_name or "")))
    return list(dict.fromkeys(found))
