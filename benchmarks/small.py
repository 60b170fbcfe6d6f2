"""A study so small that all its time is overhead."""

import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from benchmarks import measuring

CASES = 3200
PREDICTORS = 30
REPEATS = 3


def write_study(folder):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(CASES, PREDICTORS))
    risk = expit(values[:, :8].sum(1) / 2 + values[:, 0] * values[:, 1] / 2 - 2)
    values[rng.random(values.shape) < 0.05] = np.nan
    cases = pd.DataFrame(values.round(3)).add_prefix("x_")
    predictors = list(cases)
    cases = cases.assign(id=range(CASES), year=rng.integers(2011, 2021, CASES), died=rng.binomial(1, risk))
    cases.to_csv(folder / "small.csv", index=False)
    columns = {"id": "id", "outcome": "died", "time": "year", "predictors": predictors}
    keys = {
        "name": "small",
        "source": {"kind": "tables", "cases": "small.csv"} | columns,
        "eras": {"train": [2011, 2016], "validation": [2017, 2018], "test": [2019, 2020]},
        "algorithms": ["logistic_regression", "lightgbm"],
        "budget": {"preset": "quick", "trials": 2, "seeds": 2},
    }
    (folder / "small.yaml").write_text(yaml.safe_dump(keys))
    return folder / "small.yaml"


def small_study(folder):
    study = write_study(folder)
    out = folder / "small"
    commands = {
        "a plain Optuna script": [sys.executable, Path(__file__).with_name("plain_script.py"), folder / "small.csv"],
        "rankshift run": [measuring.RANKSHIFT, "run", study, "--out", out],
    }
    measuring.compile_package()
    seconds = {name: [] for name in commands}
    for _ in range(REPEATS):
        for name, words in commands.items():
            shutil.rmtree(out, ignore_errors=True)
            seconds[name].append(measuring.cpu_seconds(*words))
    plain = statistics.median(seconds["a plain Optuna script"])
    for name, readings in seconds.items():
        middle = statistics.median(readings)
        print(f"{name}: {middle:.1f} CPU s ({min(readings):.1f} to {max(readings):.1f}), {middle / plain:.1f} times")
