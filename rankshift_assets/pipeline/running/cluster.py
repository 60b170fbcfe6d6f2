"""The workers of a Dask scheduler. They use the store in the shared folder."""

import contextlib
import time
import uuid
from collections.abc import Callable
from typing import Any

from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.pipeline.running.machine import has_cuda

CONNECT_SECONDS = 15
POLL_SECONDS = 60
STALLED_SECONDS = 600


def _connect(address: str) -> Any:
    try:
        from distributed import Client, Security
    except ImportError:
        raise InputError("compute.cluster needs Dask. Install rankshift with its 'cluster' extra.") from None
    if address.startswith("tls://") and not Security().tls_client_cert:  # type: ignore[attr-defined]
        raise InputError(
            "compute.cluster: a tls:// address needs a certificate. Set DASK_CONFIG to the file that names it."
        )
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"compute.cluster: no Dask scheduler answers at {address}: {error}") from None


def all_have_cuda(address: str) -> bool:
    with _connect(address) as client:
        if not (answers := client.run(has_cuda)):
            raise InputError(f"compute.cluster: the scheduler at {address} has no workers. Start one and run again.")
        return all(answers.values())


class DaskCluster:
    """Runs calls on a scheduler's workers. Dask gives a lost worker's call to the next."""

    capacity = 500
    """How many calls the scheduler is given at once."""

    def __init__(self, address: str) -> None:
        self._client = _connect(address)

    def _why_stalled(self, key: str) -> str | None:
        """Return why the Dask task `key` cannot start, as words to follow "the scheduler", or None if it can start.

        Either there are no workers, or Dask has paused a worker that is short of memory, perhaps for good.
        """
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        if not workers:
            return "has had no workers"
        stuck = {
            address
            for address, worker in workers.items()
            if worker["status"] == "paused" and not worker["metrics"]["task_counts"].get("executing")
        }
        holding = {address for address, held in self._client.processing().items() if key in held}
        if stuck == set(workers) or stuck & holding:
            return "has kept work waiting on a worker that is paused for lack of memory"
        return None

    def run(self, call: Callable[[], None], *, name: str, is_user_code: bool) -> None:
        """Run `call` on a Dask worker, and wait until it has ended.

        `is_user_code` is ignored, since rankshift cannot restart a cluster's workers after they have run a user's code.
        """
        from distributed import KilledWorker

        future = self._client.submit(call, key=f"{name}-{uuid.uuid4()}")
        moving_at = time.monotonic()
        while not future.done():
            with contextlib.suppress(TimeoutError):
                future.exception(timeout=POLL_SECONDS)
            if future.done() or not (why := self._why_stalled(future.key)):
                moving_at = time.monotonic()
            elif time.monotonic() - moving_at > STALLED_SECONDS:
                raise RunFailed(
                    f"compute.cluster: for {STALLED_SECONDS / 60:g} minutes the scheduler {why}."
                    " Start workers with --memory-limit 0, and run again."
                )
        try:
            future.result()
        except KilledWorker:
            raise RunFailed(
                f"Each worker that tried {name} died: it crashed, ran out of memory, or passed"
                " compute.time_limit_minutes. The workers' logs say which."
            ) from None

    def close(self) -> None:
        """Withdraw the calls that have not begun."""
        self._client.close()
