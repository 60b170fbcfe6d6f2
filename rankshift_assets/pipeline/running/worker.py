"""What runs in a worker process, on this machine or on a cluster.

A worker is sent only paths and names. It rebuilds the step from the run's snapshot, and writes it to the store itself.
"""

import multiprocessing
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from rankshift_assets.engine.store import MissingInputs, Store
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.pipeline.graph import graph_of_run
from rankshift_assets.pipeline.running.machine import limit_to_one_thread
from rankshift_assets.pipeline.steps.recommended import RefittingStep

REFITS_ALLOWED = 20
"""A step that refits the recommended algorithm several times gets this multiple of one fit's time limit."""
# Seeds and thread limits belong to the process, so two fits in one Dask worker would disturb each other.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def _time_limit(minutes: float) -> Iterator[None]:
    """Have the operating system kill this process if the block takes longer than `minutes`.

    Python cannot interrupt a loop inside a compiled library. The limit applies only in a child process, such as a
    worker of the pool or of Dask, so that the user's own process is never killed.
    """
    if multiprocessing.parent_process() is None:
        yield
        return
    signal.setitimer(signal.ITIMER_REAL, minutes * 60)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def warm_up(snapshot: Path) -> None:
    """Load the libraries and build the run's graph of steps in a new worker, so that its first task starts at once."""
    graph_of_run(snapshot)


def make_step(snapshot: Path, store: Path, asset: str, identity: str, run_id: str) -> None:
    """Compute one step in a worker process, and write its result to the store in the folder `store`.

    The step is found by `asset` and `identity` in the study that the file `snapshot` describes. An unexpected error is
    raised as `RunFailed` with its text, since the main process may be unable to import the error's class.
    """
    if not snapshot.exists():
        raise InputError(f"compute.cluster: a worker cannot see {snapshot.parent}. All must share the --out folder.")
    try:
        with _ONE_AT_A_TIME:
            graph = graph_of_run(snapshot)
            step = next((step for step in graph.assets[asset] if step.identity == identity), None)
            if step is None:
                raise InputError("A worker has other versions of rankshift or of a library than the run has.")
            fits = REFITS_ALLOWED if isinstance(step, RefittingStep) else 1
            limit_to_one_thread()
            with _time_limit(fits * graph.study.compute.time_limit_minutes):
                Store(store).make(step, run_id, duckdb.connect)
    except (InputError, RunFailed, Diverged, MissingInputs, OSError):
        raise
    except (Exception, SystemExit) as error:
        raise RunFailed(f"{type(error).__name__}: {error}") from error
