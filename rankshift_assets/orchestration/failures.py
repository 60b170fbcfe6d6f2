"""The errors that a user is meant to read, as Dagster shows them."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from rankshift_assets.engine.store import MissingInputs
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.orchestration.runs import DISK_FULL, REFUSED, is_disk_full


@contextmanager
def as_dagster_failures() -> Iterator[None]:
    """Raise such an error as a `Failure`, which the UI shows as its sentence. Any other error passes."""
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise dg.Failure(DISK_FULL) from None
        if isinstance(error, InputError | Diverged | MissingInputs):
            raise dg.Failure(str(error), {REFUSED: isinstance(error, InputError)}) from None
        if isinstance(error, RunFailed):
            # Its cause is the traceback of a worker, if it has one.
            raise dg.Failure(str(error)) from error.__cause__
        raise
