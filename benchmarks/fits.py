"""Tunes and fits learners on one split, with the `paper` spaces, and prints their times and test AUROC."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.training.preprocessing import Preprocessor

TUNING_SEED = 1000


def read_split(folder, *, hourly):
    """Return the training, validation and test parts that `benchmarks.protocol.write_split` wrote."""
    cases = pd.read_parquet(folder / "cases.parquet")
    table = pd.read_parquet(folder / ("static.parquet" if hourly else "summary.parquet"))
    tensor = np.load(folder / "hourly.npz")["hourly"] if hourly else None
    rows = [(cases["split"] == split).to_numpy() for split in ("train", "validation", "test")]
    raw = [(table[each], tensor[each] if hourly else None) for each in rows]
    preprocessor = Preprocessor.fit(*raw[0])
    return [Labelled(preprocessor(*x), cases["outcome"].to_numpy()[each]) for x, each in zip(raw, rows, strict=True)]


def measure(name, folder, trials, seeds, device):
    """Tune one learner, and return each trial's seconds and each seed's test AUROC."""
    kind = BUILT_IN[name]
    (train, validation, test) = read_split(folder, hourly=kind.hourly)
    space = kind.space(False)

    def risks(params, seed, part):
        learner = kind(params, seed)
        learner.device = device
        with threadpool_limits(1):
            learner.fit(train, validation)
            return learner.predict(part.inputs)

    search = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    best = {key: dimension.first for key, dimension in space.items()}
    search.enqueue_trial(best)
    clock = time.process_time if device == "cpu" else time.perf_counter
    seconds = []
    for _ in range(trials):
        trial = search.ask({key: dimension.distribution for key, dimension in space.items()})
        started = clock()
        search.tell(trial, average_precision_score(validation.outcome, risks(trial.params, TUNING_SEED, validation)))
        seconds.append(round(clock() - started, 1))
        best = search.best_params
    auroc = [round(roc_auc_score(test.outcome, risks(best, seed, test)), 4) for seed in range(seeds)]
    return {"learner": name, "trial_seconds": seconds, "auroc": auroc}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("learners", nargs="+", choices=BUILT_IN)
    parser.add_argument("--trials", type=int, default=1, help="with 0, the first trial's values are taken untried")
    parser.add_argument("--seeds", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    asked = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for name in asked.learners:
        print(json.dumps(measure(name, asked.folder, asked.trials, asked.seeds, asked.device)), flush=True)


if __name__ == "__main__":
    main()
