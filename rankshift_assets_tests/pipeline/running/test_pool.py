"""The order in which a run's steps are made, and the processes that make them."""

import functools
import os
import threading
from contextlib import closing

import duckdb
import psutil
import pytest

from rankshift_assets.engine.store import MissingInputs
from rankshift_assets.errors import RunFailed
from rankshift_assets.pipeline.graph import with_ancestors
from rankshift_assets.pipeline.running.pool import StepPool
from rankshift_assets.pipeline.running.processes import LocalProcesses
from rankshift_assets.pipeline.steps.training import TrainingStep
from rankshift_assets_tests.helpers import Local, alive, made_up_cases, write_study


class Threads:
    """Stands in for the workers, and notes the asset of each call. `before` may hold a call up, or fail it."""

    def __init__(self, capacity, before=lambda asset: None):
        self.capacity, self.before, self.assets = capacity, before, []

    def run(self, call, *, name, is_user_code):
        self.assets.append(asset := call.args[2])
        self.before(asset)
        call()

    def close(self):
        pass


@pytest.fixture
def local(tmp_path, monkeypatch):
    # Under pytest-xdist too, no timer may end this process.
    monkeypatch.setattr("multiprocessing.parent_process", lambda: None)
    made = Local(write_study(tmp_path, made_up_cases(500), budget={"preset": "quick", "trials": 2, "seeds": 1}))
    made.make("summary_features"), made.make("splits")
    return made


def pool_of(local, workers, on_failure=print):
    steps = [step for step in with_ancestors(local.graph.models.fits) if not local.store.find(step)]
    run = {"store": local.store, "snapshot": local.project.snapshot_of_run("run"), "run_id": "run"}
    return closing(StepPool(steps, workers=workers, **run, connect=duckdb.connect, on_failure=on_failure))


def test_all_searches_and_the_trials_of_a_round_go_side_by_side(local):
    all_eight_trials = threading.Barrier(8, timeout=120)
    workers = Threads(8, lambda _: len(workers.assets) > 8 or all_eight_trials.wait())
    with pool_of(local, workers) as pool:
        pool.make(local.graph.assets["fit/lightgbm/random"])
        pool.make(local.graph.models.fits)
    assert len(set(workers.assets[:8])) == 4
    assert all(map(local.store.find, local.graph.models.fits))


def test_first_trials_and_then_the_costliest_start_first_whatever_is_waited_for(local):
    with pool_of(local, workers := Threads(1)) as pool:
        pool.make(local.graph.assets["fit/logistic_regression/temporal"])
    stages = list(dict.fromkeys(asset.rpartition("/")[0] for asset in workers.assets))
    assert stages == ["tuning/lightgbm", "tuning/logistic_regression", "fit/lightgbm", "fit/logistic_regression"]


def test_the_time_left_is_logged_while_steps_wait(local, monkeypatch, caplog):
    monkeypatch.setattr("rankshift_assets.pipeline.running.pool.SECONDS_BETWEEN_ESTIMATES", 0)
    with pool_of(local, workers := Threads(1)) as pool:
        pool.make(local.graph.models.fits)
    said = [message for message in caplog.messages if message.endswith("of training left.")]
    trained = [step for step in with_ancestors(local.graph.models.fits) if isinstance(step, TrainingStep)]
    assert len(said) == len(trained) - 1 < len(workers.assets)


def test_the_time_left_after_a_resume_rests_on_the_assets_that_are_complete(local, monkeypatch):
    local.make("tuning/lightgbm/random")
    stored = [step for step in local.graph.steps if isinstance(step, TrainingStep) and local.store.find(step)]
    estimates = []

    def time_left(finished, waiting, elapsed):
        estimates.append((list(finished), list(waiting)))
        return 0

    monkeypatch.setattr("rankshift_assets.pipeline.running.pool.SECONDS_BETWEEN_ESTIMATES", 0)
    monkeypatch.setattr("rankshift_assets.pipeline.running.pool.time_left", time_left)
    with pool_of(local, Threads(1)) as pool:
        pool.make(local.graph.models.fits)
    finished, waiting = estimates[0]
    assert {done.step for done in finished if not done.is_of_this_run} == set(stored) != set()
    assert sum(done.is_of_this_run for done in finished) == 1
    assert len(waiting) == len(estimates) - 1


def test_a_failure_stops_its_own_asset_and_what_needs_it(local):
    broken, heard = "tuning/lightgbm/random", []

    def fail(asset):
        if asset == broken:
            raise RunFailed("out of luck")

    with pool_of(local, workers := Threads(1, fail), lambda asset, _: heard.append(asset)) as pool:
        pool.make(local.graph.assets["fit/lightgbm/temporal"])
        assert heard == [broken]
        with pytest.raises(RunFailed, match="out of luck"):
            pool.make(local.graph.assets[broken])
        with pytest.raises(MissingInputs, match=broken):
            pool.make(local.graph.assets["fit/lightgbm/random"])
    assert (workers.assets.count(broken), heard) == (1, [broken])


def test_a_step_that_two_analyses_share_goes_to_one_worker(local, tmp_path):
    budget = {"preset": "quick", "trials": 2, "seeds": 1}
    variants = {"wide_margin": {"analysis": {"margin": 0.1}}}
    both = Local(write_study(tmp_path, budget=budget, sensitivity_analyses=variants))
    fits = [fit for analysis in both.graph.analyses for fit in analysis.models.fits]
    steps = [step for step in with_ancestors(fits) if not both.store.find(step)]
    workers = Threads(8)
    run = {"store": both.store, "snapshot": both.project.snapshot_of_run("run"), "run_id": "run"}
    pool = StepPool(
        steps, workers=workers, **run, connect=duckdb.connect, on_failure=print, asset_of=both.graph.asset_of
    )
    with closing(pool):
        pool.make(fits)
    assert all(map(both.store.find, fits))
    assert len(workers.assets) == len(steps) / 2


@pytest.mark.slow
def test_a_process_that_ran_a_users_class_runs_no_other_algorithm(tmp_path):
    def pid(name, *, is_user_code):
        note = f"import os, pathlib; pathlib.Path({str(tmp_path / 'pid')!r}).write_text(str(os.getpid()))"
        workers.run(functools.partial(exec, note), name=name, is_user_code=is_user_code)
        return int((tmp_path / "pid").read_text())

    with closing(LocalProcesses(1)) as workers:
        built_in = pid("lightgbm", is_user_code=False)
        assert pid("xgboost", is_user_code=False) == built_in != os.getpid()
        mine = pid("mine", is_user_code=True)
        assert pid("mine", is_user_code=True) == mine
        yours = pid("yours", is_user_code=True)
        last = psutil.Process(pid("lightgbm", is_user_code=False))
        assert len({mine, yours, last.pid}) == 3
        assert last.net_connections("inet") == []
    assert alive([last]) == []
