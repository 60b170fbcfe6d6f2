"""The time limit of a trial or fit."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager

OUT_OF_TIME = signal.SIGALRM


@contextmanager
def time_limit(minutes: float) -> Iterator[None]:
    """Past the limit the system ends the process, since nothing in Python can stop a library's own loop.

    So it holds only in a process that was started for the work: a step's, or a Dask worker under its nanny.
    """
    if multiprocessing.parent_process() is None:
        yield
        return
    signal.setitimer(signal.ITIMER_REAL, minutes * 60)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
