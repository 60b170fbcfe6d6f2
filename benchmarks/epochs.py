"""Prints the CPU seconds of an epoch of each sequence model, at each width of its `paper` space, as JSON.

The cases are synthetic. The script uses only the learners' interface, so it also runs on another checkout's code.
"""

import json
import sys
import time

import numpy as np

from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.interface import Inputs, Labelled

TRAINING_CASES = 5000
VALIDATION_CASES = 1000
STATIC_PREDICTORS = 4
MEASURED_SHARE = 0.2
EPOCHS = 4
WIDTHS = {"lstm": (32, 64, 128), "gru_d": (32, 64, 128), "tft": (16, 32)}


def synthetic_cases(n_cases, hours, signals):
    """Return random cases. Values are rounded to a fiftieth of their standard deviation, so that some repeat."""
    rng = np.random.default_rng(n_cases)
    mask = rng.random((n_cases, hours, signals)) < MEASURED_SHARE
    values = (np.round(50 * rng.normal(size=mask.shape)) / 50 * mask).astype(np.float32)
    numeric = rng.normal(size=(n_cases, STATIC_PREDICTORS)).astype(np.float32)
    outcome = (rng.random(n_cases) < 0.14).astype(int)
    return Labelled(Inputs(numeric, np.zeros((n_cases, 0), int), (), values, mask), outcome)


def epoch_seconds(name, width, train, validation):
    """Return the CPU seconds of an epoch, validation included, with the first trial's other hyperparameters."""
    learner = BUILT_IN[name]
    params = {key: dimension.first for key, dimension in learner.space(False).items()} | {"d_hidden": width}
    # A first fit builds the tensors and the kernels that all later fits of a study share.
    learner(params | {"epochs": 1}, 0).fit(train, validation)
    started = time.process_time()
    learner(params | {"epochs": EPOCHS}, 0).fit(train, validation)
    return (time.process_time() - started) / EPOCHS


def main():
    name, hours, signals = sys.argv[1:]
    train = synthetic_cases(TRAINING_CASES, int(hours), int(signals))
    validation = synthetic_cases(VALIDATION_CASES, int(hours), int(signals))
    print(json.dumps({width: epoch_seconds(name, width, train, validation) for width in WIDTHS[name]}))


if __name__ == "__main__":
    main()
