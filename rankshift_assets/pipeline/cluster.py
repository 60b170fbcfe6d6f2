"""Trials, fits and placebos on the workers of a Dask scheduler.

Only names travel. A worker rebuilds the steps from the run's snapshot, and uses the store in the shared folder.
"""

import graphlib
import threading
import time
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from rankshift_assets.engine.step import Step
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.pipeline.graph import graph_of_run
from rankshift_assets.pipeline.machine import has_cuda
from rankshift_assets.pipeline.time_limit import time_limit

CONNECT_SECONDS = 15
SECONDS_BETWEEN_POLLS, SECONDS_BETWEEN_LOOKS, STALLED_SECONDS = 0.1, 10, 600
# Seeds and thread limits belong to the process, so two fits in one worker would disturb each other.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, Security
    except ImportError:
        raise InputError("compute.cluster needs Dask. Install rankshift with its 'cluster' extra.") from None
    if address.startswith("tls://") and not Security().tls_client_cert:  # type: ignore[attr-defined]
        raise InputError(
            "compute.cluster: a tls:// address needs a certificate. Set DASK_CONFIG to the file that names it."
        )
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"compute.cluster: no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client


def all_have_cuda(address: str) -> bool:
    with _client(address) as client:
        if not (answers := client.run(has_cuda)):
            raise InputError(f"compute.cluster: the scheduler at {address} has no workers. Start one and run again.")
        return all(answers.values())


def _make_on_worker(snapshot: Path, store: Path, asset: str, identity: str, run_id: str) -> None:
    if not snapshot.exists():
        raise InputError(f"compute.cluster: a worker cannot see {snapshot.parent}. All must share the --out folder.")
    with _ONE_AT_A_TIME:
        graph = graph_of_run(snapshot)
        step = next((step for step in graph.assets[asset] if step.identity == identity), None)
        if step is None:
            raise InputError("compute.cluster: a worker has other versions of rankshift or of a library.")
        with time_limit(graph.study.compute.time_limit_minutes):
            Store(store).make(step, run_id, duckdb.connect)


def _why_stalled(client: Any, keys: Set[str]) -> str | None:
    """Dask pauses a worker that is short of memory. It finishes its task, and may never start another."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    if not workers:
        return "has had no workers"
    stuck = {
        address
        for address, worker in workers.items()
        if worker["status"] == "paused" and not worker["metrics"]["task_counts"].get("executing")
    }
    holding = {address for address, held in client.processing().items() if keys & set(held)}
    if stuck == set(workers) or stuck & holding:
        return "has kept work waiting on a worker that is paused for lack of memory"
    return None


def _first_done(client: Any, futures: Collection[Any]) -> Any:
    """Waits for one of them to end, and raises its error if it has one."""
    from distributed import KilledWorker

    moving_at = looked_at = time.monotonic()
    while (done := next((future for future in futures if future.done()), None)) is None:
        time.sleep(SECONDS_BETWEEN_POLLS)
        if time.monotonic() - looked_at < SECONDS_BETWEEN_LOOKS:
            continue
        looked_at = time.monotonic()
        if not (why := _why_stalled(client, {future.key for future in futures})):
            moving_at = looked_at
        elif looked_at - moving_at > STALLED_SECONDS:
            raise RunFailed(
                f"compute.cluster: for {STALLED_SECONDS / 60:g} minutes the scheduler {why}."
                " Start workers with --memory-limit 0, and run again."
            )
    try:
        done.result()
    except KilledWorker:
        raise RunFailed(
            "Each worker that tried it died: it crashed, ran out of memory, or passed compute.time_limit_minutes."
            " The workers' logs say which."
        ) from None
    return done


def make_on_cluster(address: str, snapshot: Path, store: Store, steps: Sequence[Step], run_id: str) -> None:
    """Steps run side by side unless one needs another. Dask gives a lost worker's step to the next.

    A step is sent once its inputs are stored. If Dask knew what needs what, it would keep a search on the few workers
    that ran its last round, though any other can read that from the store.
    """
    wanted = set(steps)
    order = graphlib.TopologicalSorter({step: wanted.intersection(step.inputs.values()) for step in steps})
    order.prepare()
    with _client(address) as client:
        sent: dict[Any, Step] = {}
        while order.is_active():
            for step in order.get_ready():
                names = (snapshot, store.root, step.asset, step.identity, run_id)
                sent[client.submit(_make_on_worker, *names, key=f"{step.asset}-{step.identity}-{run_id}")] = step
            order.done(sent.pop(_first_done(client, sent)))
