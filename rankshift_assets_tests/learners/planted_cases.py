"""Cases with a planted signal, and quick fits of every learner to them."""

import functools
import importlib.util

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.learners.catalogue import BUILT_IN, OPTIONAL
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.training.preprocessing import Preprocessor
from rankshift_assets.training.tuning import propose

HOURS = 8
TRAIN = slice(0, 800)
VALIDATION = slice(800, 1000)
TEST = slice(1000, 1300)
LEARNERS = BUILT_IN | {name: learner for name, learner in OPTIONAL.items() if importlib.util.find_spec(name)}
every_algorithm = pytest.mark.parametrize("name", LEARNERS)


@functools.cache
def planted(where):
    """Cases whose outcome shows in one place only. All have holes, an empty column and a category new in testing."""
    rng = np.random.default_rng(0)
    outcome = (rng.random(TEST.stop) < 0.35).astype(int)
    table = pd.DataFrame(rng.normal(size=(len(outcome), 3)), columns=list("abc")).mask(
        rng.random((len(outcome), 3)) < 0.05
    )
    table = table.assign(empty=np.nan, ward=rng.choice(["x", "y", None], len(outcome)))
    table.loc[TEST.start : TEST.start + 5, "ward"] = "new"
    hourly = rng.normal(size=(len(outcome), HOURS, 3))
    missing = rng.random(hourly.shape) < [0, 0.4, 1]
    if where == "static":
        table["a"] += 2.5 * outcome
    elif where == "absence":
        table["b"] = np.where(rng.random(len(outcome)) < np.where(outcome, 0.9, 0.1), np.nan, 1)
    elif where == "level":
        hourly[:, :, 0] += 1.2 * outcome[:, None]
    elif where == "order":
        rising = np.sort(hourly[:, :, 0])
        hourly[:, :, 0] = np.where(outcome[:, None], rising, rising[:, ::-1])
    elif where == "mask":
        hourly[:, :, 1] = 1
        missing[:, :, 1] = rng.random((len(outcome), HOURS)) < np.where(outcome, 0.2, 0.7)[:, None]
    elif where == "last hour":
        hourly[:, -1, 0] += 2.5 * outcome
    hourly[missing] = np.nan
    inputs = Preprocessor.fit(table[TRAIN], hourly[TRAIN])(table, hourly)
    return [Labelled(inputs[rows], outcome[rows]) for rows in (TRAIN, VALIDATION, TEST)]


def fit(name, where="static", seed=0, device="cpu", cases=None, **changes):
    params = propose(LEARNERS[name].space(quick=True), [], "auprc")
    learner = LEARNERS[name]({key: ({"epochs": 8} | changes).get(key, value) for key, value in params.items()}, seed)
    learner.device = device
    learner.fit(*(cases or planted(where)[:2]))
    return learner
