"""What it gains, and what it costs, that a search runs in rounds. The cases and the test functions are made up.

python -m benchmarks.cluster gain      # one search on a cluster, whose learner sleeps so that two cores can host it
python -m benchmarks.cluster local     # the same in 16 local processes, their start included
python -m benchmarks.cluster quality   # the best trial of 30: in rounds, one after another, and at random
"""

import argparse
import logging
import tempfile
import time
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from rankshift_assets import between
from rankshift_assets.config.loading import load_study
from rankshift_assets.pipeline.graph import graph_of_run, with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.cluster import DaskCluster
from rankshift_assets.pipeline.running.pool import StepPool
from rankshift_assets.pipeline.running.processes import LocalProcesses
from rankshift_assets.training.tuning import Trial, propose, rounds

TRIALS = 30
SLEEPER = """
import os
import time

from scipy.special import expit

from rankshift_assets import Learner, between


class Sleeper(Learner):
    @classmethod
    def space(cls, quick):
        return {"weight": between(-2.0, 2.0), "length": between(0.5, 1.5)}

    def fit(self, train, validation):
        with open(os.environ.get("FIT_LOG", os.devnull), "a") as log:
            log.write(".")
        time.sleep(self.params["seconds"] * self.params["length"])

    def predict(self, inputs):
        return expit(inputs.numeric[:, 0] + self.params["weight"] * inputs.numeric[:, 1])
"""


def sleepy_study(folder, seconds, trials=TRIALS, **keys):
    """Made-up cases, logistic regression, and a learner whose fits sleep for 0.5 to 1.5 times `seconds`."""
    rng = np.random.default_rng(0)
    count = 1500
    cases = pd.DataFrame({"a": rng.normal(size=count), "b": rng.normal(size=count), "year": rng.integers(1, 11, count)})
    cases["died"] = (rng.random(count) < expit(cases["a"] + 0.5 * cases["b"] - 1)).astype(int)
    cases.to_csv(folder / "cases.csv", index=False)
    (folder / "sleeper.py").write_text(SLEEPER)
    sleeper = {"name": "sleeper", "class": "sleeper.Sleeper", "reads": [], "space": {"seconds": seconds}}
    study = {
        "name": "made-up",
        "source": {"kind": "tables", "cases": "cases.csv", "outcome": "died", "time": "year", "predictors": ["a", "b"]},
        "eras": {"train": [1, 6], "validation": [7, 8], "test": [9, 10]},
        "algorithms": [*keys.pop("algorithms", ["logistic_regression"]), sleeper],
        "budget": {"preset": "quick", "trials": trials, "seeds": 2},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study | keys))
    return folder / "study.yaml"


def _search(folder, seconds, workers=None):
    """Its wall time, and its trials."""
    folder.mkdir()
    project = Project(load_study(sleepy_study(folder, seconds)), folder / "out")
    snapshot = project.snapshot_of_run("bench")
    store = project.folder.store
    steps = graph_of_run(snapshot).assets["tuning/sleeper/random"]
    for step in with_ancestors(steps):
        if not workers or step not in steps:
            store.make(step, "bench", duckdb.connect)
    started = time.perf_counter()
    if workers:
        run = {"store": store, "snapshot": snapshot, "run_id": "bench", "connect": duckdb.connect}
        with closing(StepPool(steps, workers=workers, on_failure=print, **run)) as pool:
            pool.make(steps)
    return time.perf_counter() - started, store.get(steps[-1]).result.trials


def _print_gain(workers, seconds=20):
    """Trials in turn take at least the sum of their sleeps, so the gain is at least the one that it prints."""
    with tempfile.TemporaryDirectory() as scratch:
        took, trials = _search(Path(scratch, "side by side"), seconds, workers)
        _, in_turn = _search(Path(scratch, "in turn"), 0)
    slept = [seconds * trial.params["length"] for trial in trials]
    least = sum(max(slept[number - 1] for number in numbers) for numbers in rounds(TRIALS))
    same = [(each.params["weight"], each.score) for each in trials] == [
        (each.params["weight"], each.score) for each in in_turn
    ]
    print(f"{TRIALS} trials side by side: {took:.0f} s")
    print(f"In turn they sleep for {sum(slept):.0f} s: {sum(slept) / took:.1f} times as long")
    print(f"The slowest of each round sleep for {least:.0f} s in all. The trials equal those in turn: {same}")


def local(workers=16):
    _print_gain(LocalProcesses(workers))


def gain(workers=10):
    from distributed import LocalCluster

    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        "silence_logs": logging.CRITICAL,
    }
    with LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=0, **loopback) as dask:
        with dask.get_client() as client:
            client.run(exec, "import rankshift_assets.pipeline.running.worker, sklearn.linear_model, sklearn.metrics")
        _print_gain(DaskCluster(dask.scheduler_address))


def _best_of_search(loss, dimensions, last_seen):
    space = {f"x{at}": between(0.0, 1.0) for at in range(dimensions)}
    trials = []
    for number in range(1, TRIALS + 1):
        params = propose(space, trials[: last_seen(number)], "brier", number)
        trials.append(Trial(trial=number, score=loss(np.array([*params.values()])), cpu_seconds=0, params=params))
    return min(trial.score for trial in trials)


def _bowl(dimensions, seed, noise):
    """Its lowest point and its steepness along each axis are drawn at random."""
    rng = np.random.default_rng(seed)
    centre = rng.uniform(0.1, 0.9, dimensions)
    steepness = rng.lognormal(0, 1, dimensions)
    return lambda x: float(steepness @ (x - centre) ** 2 / steepness.sum() + noise * np.sin(40 * x.sum()) ** 2)


def quality(bowls=40):
    last_seen = {
        "one after another": lambda number: number - 1,
        "in rounds": lambda number: next(each.start - 1 for each in rounds(TRIALS) if number in each),
    }
    for dimensions, noise in ((3, 0), (6, 0), (6, 0.01)):
        found = {
            name: np.log([_best_of_search(_bowl(dimensions, seed, noise), dimensions, seen) for seed in range(bowls)])
            for name, seen in last_seen.items()
        }
        drawn = np.random.default_rng(0).random((bowls, TRIALS, dimensions))
        found["at random"] = np.log([min(map(_bowl(dimensions, seed, noise), drawn[seed])) for seed in range(bowls)])
        print(f"{bowls} bowls of {dimensions} dimensions, with ripples of {noise}: geometric mean of the best loss")
        for name, logs in found.items():
            gap = logs - found["one after another"]
            low, high = np.exp(gap.mean() + np.array([-2, 2]) * gap.std(ddof=1) / np.sqrt(bowls))
            print(f"  {name}: {np.exp(logs.mean()):.4f}, {np.exp(gap.mean()):.2f} times ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["gain", "local", "quality"])
    {"gain": gain, "local": local, "quality": quality}[parser.parse_args().what]()
