"""Trials, fits and placebos on the workers of a Dask scheduler.

Only names travel. A worker rebuilds the steps from the run's snapshot, and uses the store in the shared folder.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from rankshift_assets.engine.step import Step
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.graph import graph_of_run
from rankshift_assets.pipeline.machine import has_cuda

CONNECT_SECONDS = 15
# Seeds and thread limits belong to the process, so two fits in one worker would disturb each other.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("compute.cluster needs Dask. Install rankshift with its 'cluster' extra.") from None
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


def _make_on_worker(snapshot: Path, store: Path, asset: str, identity: str, run_id: str, *_earlier: None) -> None:
    if not snapshot.exists():
        raise InputError(f"compute.cluster: a worker cannot see {snapshot.parent}. All must share the --out folder.")
    with _ONE_AT_A_TIME:
        step = next((step for step in graph_of_run(snapshot).assets[asset] if step.identity == identity), None)
        if step is None:
            raise InputError("compute.cluster: a worker has other versions of rankshift or of a library.")
        Store(store).make(step, run_id, duckdb.connect)


def make_on_cluster(address: str, snapshot: Path, store: Store, steps: Sequence[Step], run_id: str) -> None:
    """Steps run side by side unless one needs another. Dask gives a lost worker's step to the next."""
    with _client(address) as client:
        futures: dict[Step, Any] = {}
        for step in steps:
            earlier = [futures[upstream] for upstream in step.inputs.values() if upstream in futures]
            names = (snapshot, store.root, step.asset, step.identity, run_id)
            futures[step] = client.submit(
                _make_on_worker, *names, *earlier, key=f"{step.asset}-{step.identity}-{run_id}"
            )
        client.gather(list(futures.values()))
