"""A dead run is closed, so that it blocks nothing, and a live one never is."""

import os
import subprocess
import sys
import time

import dagster as dg
import psutil
import pytest
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from filelock import FileLock

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import liveness
from rankshift_assets.orchestration.cleaning import clean
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.liveness import UI_LOCK, StalledRuns, claiming, close_dead_runs
from rankshift_assets.orchestration.running import Observer
from rankshift_assets.orchestration.runs import PROCESS_TAG, UNDER_WAY
from rankshift_assets.orchestration.ui import keeper
from rankshift_assets_tests.helpers import Local, alive, wait_for, write_study

STATUS = dg.DagsterRunStatus
ORIGIN = RemoteJobOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("here"), "repository"), "small_study")
CLAIM_AND_WAIT = """
import sys, types
from rankshift_assets.orchestration.liveness import claiming
with claiming(types.SimpleNamespace(root_directory=sys.argv[1]), sys.argv[2]):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as opened:
        yield opened


def record(instance, status, tags=None):
    return instance.add_run(dg.DagsterRun("small_study", tags=tags, status=status, remote_job_origin=ORIGIN)).run_id


def is_closed(instance, run_id):
    return instance.get_run_by_id(run_id).is_finished


@pytest.mark.slow
def test_a_run_is_closed_once_its_process_is_killed(instance):
    run_id = record(instance, STATUS.STARTED)
    command = [sys.executable, "-c", CLAIM_AND_WAIT, instance.root_directory, run_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        close_dead_runs(instance, served=False)
        assert not is_closed(instance, run_id)
        process.kill()
    close_dead_runs(instance, served=True)
    assert is_closed(instance, run_id)


def test_neither_the_clock_nor_a_process_id_decides(instance, monkeypatch):
    of_another_host = record(instance, STATUS.STARTED, {PROCESS_TAG: "99999999"})
    before_the_step = record(instance, STATUS.STARTED, {PROCESS_TAG: str(os.getpid())})
    with_a_reused_id = record(instance, STATUS.STARTED, {PROCESS_TAG: str(os.getpid())})
    launching = record(instance, STATUS.STARTING)
    stalled_runs = StalledRuns(instance)
    stalled_runs.close()
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    monkeypatch.setattr(psutil.Process, "create_time", lambda _: tomorrow)
    with claiming(instance, of_another_host), claiming(instance, before_the_step):
        close_dead_runs(instance, served=True)
        stalled_runs.close()
    assert [run.run_id for run in instance.get_runs() if run.is_finished] == [with_a_reused_id]
    assert not is_closed(instance, launching)


def test_a_run_of_the_ui_claims_itself(tmp_path, instance, monkeypatch):
    def make(*arguments):
        close_dead_runs(instance, served=False)
        return original(*arguments)

    project = Local(write_study(tmp_path)).project
    original = project.folder.store.make
    monkeypatch.setattr(project.folder.store, "make", make)
    defs = definitions([project])
    dg.materialize(defs.assets, selection=["small/release"], resources=defs.resources, instance=instance)
    (run,) = instance.get_runs()
    assert run.is_success
    assert not instance.all_logs(run.run_id, of_type=dg.DagsterEventType.RUN_FAILURE)


def test_a_launch_or_a_cancellation_that_no_process_takes_up_is_closed(instance, monkeypatch):
    runs = {status: record(instance, status) for status in UNDER_WAY}
    claimed = record(instance, STATUS.CANCELING)
    stalled_runs = StalledRuns(instance)
    with claiming(instance, claimed):
        stalled_runs.close()
        assert not any(run.is_finished for run in instance.get_runs())
        monkeypatch.setattr(liveness, "LAUNCH_SECONDS", -1)
        stalled_runs.close()
    # A job of the user's own makes no claim, and may take any time.
    assert {run.run_id for run in instance.get_runs() if not run.is_finished} == {claimed, runs[STATUS.STARTED]}


def test_what_a_killed_ui_left_does_not_block_clean(tmp_path):
    local = Local(write_study(tmp_path))
    local.make("cohort")
    with open_instance(local.project.out) as instance:
        runs = [record(instance, status) for status in UNDER_WAY]
        queued = record(instance, STATUS.QUEUED)
        with FileLock(local.project.out / UI_LOCK), pytest.raises(InputError, match="queued or under way"):
            clean(local.project, 0, Observer(), delete=True)
        assert not any(run.is_finished for run in instance.get_runs())
        clean(local.project, 0, Observer(), delete=True)
        assert all(is_closed(instance, run_id) for run_id in runs)
        assert not is_closed(instance, queued)


def test_a_process_that_ignores_the_request_to_end_is_killed(monkeypatch):
    monkeypatch.setattr(keeper, "SECONDS_TO_END", 0)
    command = ["sh", "-c", "trap '' TERM; sleep 600 & echo; wait"]
    with psutil.Popen(command, stdout=subprocess.PIPE, process_group=0) as shell:
        shell.stdout.readline()
        family = [shell, *shell.children()]
        keeper.end_group(shell.pid)
        assert shell.stdout.read() == b""
    assert len(family) == 2
    wait_for(lambda: not alive(family))
