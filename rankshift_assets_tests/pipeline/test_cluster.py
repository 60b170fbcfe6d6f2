"""A real scheduler with worker processes, on loopback."""

import os
import signal
import subprocess

import pandas as pd
import pytest

from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline import cluster
from rankshift_assets_tests.cli.test_run import KEYS, predictions
from rankshift_assets_tests.helpers import COMMAND, Local, free_port, wait_for, write_study

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed", reason="the 'cluster' extra is not installed")


def test_predictions_equal_a_local_runs_though_a_worker_is_killed(tmp_path):
    log = tmp_path / "fits"
    log.touch()
    keys = KEYS | {"algorithms": [*KEYS["algorithms"], {"name": "mlp", "space": {"epochs": 2}}]}
    workers = {"n_workers": 2, "threads_per_worker": 1, "env": {"FIT_LOG": str(log)}}
    with distributed.LocalCluster(
        host="127.0.0.1", dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **workers
    ) as dask:
        pids = {worker.pid for worker in dask.workers.values()}
        study = write_study(tmp_path, **keys, compute={"cluster": dask.scheduler_address})
        with subprocess.Popen([COMMAND, "run", study, "--out", tmp_path / "remote"]) as run:
            busy = int(wait_for(lambda: log.read_text().split())[0])
            assert busy in pids
            os.kill(busy, signal.SIGKILL)
        assert run.returncode == 0
    # Only workers have FIT_LOG, so all four trials and four fits ran on them.
    assert len(log.read_text().split()) >= 8
    local = Local(write_study(tmp_path, **keys))
    pd.testing.assert_frame_equal(
        predictions(tmp_path / "remote"), local.make("predictions").frame("predictions"), check_exact=True
    )
    assert Store(tmp_path / "remote/small/store").find(local.graph.report)


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        Local(write_study(tmp_path, compute={"cluster": f"tcp://127.0.0.1:{free_port()}"}))
