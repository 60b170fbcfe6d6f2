"""Worker processes on this machine, through loky. They talk to the run over pipes, and open no port."""

import gc
import os
import re
import signal
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from rankshift_assets.errors import RunFailed

IDLE_SECONDS = 120
"""A worker that has had no work for so long ends, and so frees its memory."""
SECONDS_BEFORE_THE_LAST_WORKER = 8
"""How long steps must have waited for a worker, in all, before the last of several allowed workers is started.

A worker takes about two CPU seconds to import its libraries. In a small study that is more than the worker would save,
since the run's own process keeps the last core busy with analyses and records.
"""
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # The first variable keeps a file in the current folder from being imported in place of a library. The second turns
    # off Python's stack dump on a crash, which rankshift reports in a sentence instead.
    "PYTHONSAFEPATH": "1",
    "PYTHONFAULTHANDLER": "",
}

# loky replaces a worker that has idled or whose memory has grown, which loses nothing.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")


def _start_worker(run_pid: int) -> None:
    """Set up a new worker process: it ignores Ctrl-C, which the run's process handles, and exits when that one dies."""

    def end_with_the_run() -> None:
        while os.getppid() == run_pid:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_run, daemon=True).start()
    # The imports make a million objects that last, and the collector would look at them again and again.
    gc.set_threshold(50_000, 100)


def _cause_of_death(error: BrokenProcessPool, name: str) -> str:
    """Say why the process that trained `name` ended. loky gives its exit code only in words, as {SIGSEGV(-11)}."""
    match = re.search(r"\{(\w+)\((-?\d+)\)\}", str(error))
    code = int(match[2]) if match else 0
    ending = match[1] if match and code < 0 else f"exit code {code}"
    if code == -signal.SIGALRM:
        return (
            f"{name} was stopped (SIGALRM), as one trial or fit took longer than"
            " compute.time_limit_minutes. Raise that, or narrow its search space."
        )
    if code == -signal.SIGKILL:
        return (
            f"{name} was killed (SIGKILL), most likely for lack of memory."
            " Lower compute.cores, so that fewer steps share the memory, or use a larger machine."
        )
    if code in (-signal.SIGTERM, -signal.SIGHUP, -signal.SIGXCPU):
        return f"{name} was stopped from outside ({ending}), as by a batch system's limit. Run again to go on."
    return f"{name} crashed ({ending}). Upgrade its library, narrow its search space, or take it out of 'algorithms'."


@dataclass(eq=False)
class _Process:
    executor: ProcessPoolExecutor
    user_code: str | None = None
    """The name of the user's algorithm that has run in this process, if any. Its code may have changed global state."""
    busy: bool = False


class LocalProcesses:
    """Up to `capacity` workers. Each has an executor of its own, since one worker's crash breaks its whole executor."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._processes: list[_Process] = []
        self._changed = threading.Condition()
        self._seconds_waited = 0.0
        self._closed = False

    def _discard(self, process: _Process) -> None:
        if process in self._processes:
            self._processes.remove(process)
            process.executor.shutdown(kill_workers=True)

    def _spawn(self) -> _Process:
        executor = ProcessPoolExecutor(
            max_workers=1, timeout=IDLE_SECONDS, initializer=_start_worker, initargs=(os.getpid(),), env=ENVIRONMENT
        )
        self._processes.append(process := _Process(executor))
        return process

    def start(self, count: int, warm_up: Callable[[], None]) -> None:
        """Start up to `count` workers ahead of their work, and have each call `warm_up`.

        The last of several allowed workers is not among them. It is started once steps have had to wait.
        """
        for _ in range(min(count, max(self.capacity - 1, 1))):
            self._spawn().executor.submit(warm_up)

    def _needs_the_last_worker(self) -> bool:
        """Return whether all workers are busy, and exactly one more may be started beside them."""
        return 0 < len(self._processes) == self.capacity - 1 and all(process.busy for process in self._processes)

    def _wait_for_an_idle_worker(self) -> None:
        """Wait for a worker in place of starting the last one, for as long as `SECONDS_BEFORE_THE_LAST_WORKER` last."""
        began = time.monotonic()
        seconds_left = SECONDS_BEFORE_THE_LAST_WORKER - self._seconds_waited
        self._changed.wait_for(lambda: not self._needs_the_last_worker(), seconds_left)
        self._seconds_waited += time.monotonic() - began

    def _take(self, user_code: str | None) -> _Process:
        """Return an idle worker process, starting one if need be, and mark it as busy.

        `user_code` names the user's algorithm that is to run, or is None for a built-in one. A process in which a
        user's algorithm has run is reused only for that same algorithm.
        """
        idle = [process for process in self._processes if not process.busy]
        with_same_code = [process for process in idle if process.user_code == user_code]
        untouched = [process for process in idle if process.user_code is None]
        if with_same_code or untouched:
            process = (with_same_code or untouched)[0]
        else:
            if len(self._processes) == self.capacity:
                self._discard(idle[0])
            process = self._spawn()
        process.busy = True
        process.user_code = user_code
        return process

    def run(self, call: Callable[[], None], *, name: str, is_user_code: bool) -> None:
        """Run `call` in a worker, and wait. At most `capacity` threads may be in here at once."""
        with self._changed:
            self._wait_for_an_idle_worker()
            if self._closed:
                raise RunFailed("The run has ended.")
            process = self._take(name if is_user_code else None)
        try:
            process.executor.submit(call).result()
        except Exception as error:
            # The worker is discarded after any error, because an error can leave a library such as CUDA unusable.
            with self._changed:
                self._discard(process)
            if isinstance(error, BrokenProcessPool):
                raise RunFailed(_cause_of_death(error, name)) from None
            raise
        finally:
            with self._changed:
                process.busy = False
                self._changed.notify_all()

    def close(self) -> None:
        """End all the workers, busy or not."""
        with self._changed:
            self._closed = True
            for process in list(self._processes):
                self._discard(process)
