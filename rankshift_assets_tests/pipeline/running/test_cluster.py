"""A real scheduler with worker processes, on loopback."""

import logging
import os
import shutil
import signal
import subprocess
from contextlib import closing

import duckdb
import pandas as pd
import pytest
import yaml

from benchmarks.hosts import recipe
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.pipeline.running import cluster
from rankshift_assets.pipeline.running.pool import StepPool
from rankshift_assets_tests.cli.watched_study import KEYS, predictions
from rankshift_assets_tests.helpers import COMMAND, Local, free_port, wait_for, write_study

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed", reason="the 'cluster' extra is not installed")


def make_on_cluster(address, local, steps):
    run = {"store": local.store, "snapshot": local.project.snapshot_of_run("run"), "run_id": "run"}
    workers = cluster.DaskCluster(address)
    with closing(StepPool(steps, workers=workers, **run, connect=duckdb.connect, on_failure=print)) as pool:
        pool.make(steps)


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
    # Only workers have FIT_LOG, so all four trials and six fits ran on them.
    assert len(log.read_text().split()) >= 10
    local = Local(write_study(tmp_path, **keys))
    pd.testing.assert_frame_equal(
        predictions(tmp_path / "remote"), local.make("predictions").frame("predictions"), check_exact=True
    )
    assert Store(tmp_path / "remote/small/store").find(local.graph.report)


def test_a_worker_that_stays_paused_is_not_waited_for_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "STALLED_SECONDS", 0.5)
    local = Local(write_study(tmp_path))
    local.make("splits")
    # This process alone is past the limit, so the worker pauses at once.
    worker = {
        "n_workers": 1,
        "processes": False,
        "protocol": "tcp",
        "memory_limit": "10MB",
        "silence_logs": logging.CRITICAL,
    }
    with distributed.LocalCluster(
        host="127.0.0.1", dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **worker
    ) as dask:
        wait_for(lambda: not dask.scheduler.running)
        steps = local.graph.assets["tuning/lightgbm/random"][:1]
        local.make("summary_features")
        with pytest.raises(RunFailed, match="paused for lack of memory"):
            make_on_cluster(dask.scheduler_address, local, steps)


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        Local(write_study(tmp_path, compute={"cluster": f"tcp://127.0.0.1:{free_port()}"}))


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_with_the_manuals_certificate_a_search_equals_a_local_one_and_others_are_refused(tmp_path, monkeypatch):
    from dask import config

    def certificate(name):
        (tmp_path / name).mkdir()
        subprocess.run(["sh", "-ec", recipe()[0]], cwd=tmp_path / name, check=True, capture_output=True)
        return config.set(config.merge(config.config, yaml.safe_load((tmp_path / name / "dask.yaml").read_text())))

    def trials(local):
        return [(each.params, each.score) for each in local.make(search, "local").result.trials]

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    study, search = write_study(tmp_path, budget={"preset": "quick", "trials": 11}), "tuning/logistic_regression/random"
    remote, local = Local(study, tmp_path / "remote"), Local(study, tmp_path / "local")
    remote.make("splits")
    remote.make("summary_features")
    steps = remote.graph.assets[search]
    workers = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "memory_limit": 0, "protocol": "tls"}
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with certificate("ours"), distributed.LocalCluster(**workers, **loopback, silence_logs=logging.CRITICAL) as dask:
        address = dask.scheduler_address
        make_on_cluster(address, remote, steps)
        with certificate("theirs"), pytest.raises(InputError, match="TLS certificate does not match"):
            cluster.all_have_cuda(address)
    with pytest.raises(InputError, match="Set DASK_CONFIG"):
        cluster.all_have_cuda(address)
    assert {remote.store.get(step).run_id for step in steps} == {"run"}
    assert trials(remote) == trials(local)
