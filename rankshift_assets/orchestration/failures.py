"""Turns errors that a user should read into Dagster failures, and reads those failures back from a run's log."""

import errno
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from rankshift_assets.engine.store import MissingInputs
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.learners.interface import Diverged

REFUSED = "input_refused"
"""The key in a failure's metadata that says whether the user's input was at fault."""
DISK_FULL = "The disk is full. Free some space and run again; finished work is kept."


def is_disk_full(error: BaseException | None) -> bool:
    """Return whether the error, or any error that led to it, comes from a lack of disk space."""
    if error is None:
        return False
    return (
        (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT))
        or getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
        or "No space left on device" in str(error)
        or is_disk_full(error.__cause__ or error.__context__)
    )


@contextmanager
def as_dagster_failures() -> Iterator[None]:
    """Re-raise an error that is written for users as a `dg.Failure`, whose message the UI shows prominently.

    Any other error is raised unchanged.
    """
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise dg.Failure(DISK_FULL) from None
        if isinstance(error, InputError | Diverged | MissingInputs):
            raise dg.Failure(str(error), {REFUSED: isinstance(error, InputError)}) from None
        if isinstance(error, RunFailed):
            # The cause, if there is one, holds the traceback from the worker process.
            raise dg.Failure(str(error)) from error.__cause__
        raise


def is_refusal(metadata: Mapping[str, dg.MetadataValue]) -> bool:
    """Return whether the metadata of a Dagster failure say that the user's input was at fault."""
    return REFUSED in metadata and bool(metadata[REFUSED].value)


@dataclass(frozen=True)
class FailureSummary:
    """One failure of a Dagster run, as a message for the user."""

    text: str
    refused: bool = False
    """Whether the user's input was at fault."""
    interrupted: bool = False
    """Whether the run was stopped from outside, as by Ctrl-C."""
    asset: str | None = None
    """The name of the asset that failed, or None if the error arose outside any asset."""


def _message(logged_error: Any) -> str:
    """Return the message of an error from Dagster's log, without the error that Dagster wraps around it."""
    if logged_error is None:
        return ""
    return (logged_error.cause or logged_error).message.strip()


def _is_interruption(logged_error: Any) -> bool:
    return logged_error is not None and "Interrupt" in (logged_error.cls_name or "")


def _step_failure(event: dg.DagsterEvent) -> FailureSummary:
    failure = event.step_failure_data.user_failure_data
    error = event.step_failure_data.error
    refused = failure is not None and is_refusal(failure.metadata)
    text = str(failure.description) if failure else _message(error)
    asset = "/".join((event.step_key or "").split("__")[1:])
    if not refused and text != DISK_FULL:
        text = f"{asset} failed: {text}"
    return FailureSummary(text, refused, _is_interruption(error), asset)


def failures_of(instance: dg.DagsterInstance, run_id: str) -> list[FailureSummary]:
    """Return the distinct failures of a run: those of its assets, and any error that arose outside an asset."""
    event_types = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    failures = []
    for entry in instance.all_logs(run_id, of_type=event_types):
        event = entry.get_dagster_event()
        if event.is_step_failure:
            failures.append(_step_failure(event))
            continue
        run_failure = event.job_failure_data
        if run_failure and run_failure.error and not run_failure.first_step_failure_event:
            text = f"The run failed: {_message(run_failure.error)}"
            failures.append(FailureSummary(text, interrupted=_is_interruption(run_failure.error)))
    first_with_each_text: dict[str, FailureSummary] = {}
    for failure in failures:
        first_with_each_text.setdefault(failure.text, failure)
    return list(first_with_each_text.values())
