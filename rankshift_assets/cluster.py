"""Trials, fits and placebos on the workers of a Dask scheduler.

Only names travel. A worker rebuilds the steps from the run's pin, and reads and writes the store in the shared folder.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from rankshift_assets.errors import InputError
from rankshift_assets.graph import pinned_graph
from rankshift_assets.machine import has_cuda
from rankshift_assets.steps import Step
from rankshift_assets.store import Store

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


def _make_on_worker(pin: Path, store: Path, asset: str, fingerprint: str, run_id: str, *_earlier: None) -> None:
    if not pin.exists():
        raise InputError(f"compute.cluster: a worker cannot see {pin.parent}. --out must be a folder that all share.")
    with _ONE_AT_A_TIME:
        step = next((step for step in pinned_graph(pin).assets[asset] if step.fingerprint == fingerprint), None)
        if step is None:
            raise InputError("compute.cluster: a worker has other versions of Python, rankshift or a model library.")
        Store(store).make(step, run_id, duckdb.connect)


def make_on_cluster(address: str, pin: Path, store: Store, steps: list[Step], run_id: str) -> None:
    """Steps run side by side unless one needs another. Dask gives a lost worker's step to the next."""
    with _client(address) as client:
        futures: dict[Step, Any] = {}
        for step in steps:
            earlier = [futures[upstream] for upstream in step.inputs.values() if upstream in futures]
            names = (pin, store.root, step.asset, step.fingerprint, run_id)
            futures[step] = client.submit(
                _make_on_worker, *names, *earlier, key=f"{step.asset}-{step.fingerprint}-{run_id}"
            )
        client.gather(list(futures.values()))
