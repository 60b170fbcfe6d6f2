"""How long an algorithm takes, from one fit on a sample."""

import contextlib
import time

import numpy as np
import pandas as pd

from rankshift_assets.designs.shuffled import Random
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.training import fitting, tuning

SAMPLE_ROWS = 2500
WARM_UP_ROWS = 100


def seconds_a_row(
    algorithm: Algorithm, features: pd.DataFrame, hourly: np.ndarray | None, cohort: pd.DataFrame, threads: int
) -> float:
    """For each training row, with the first trial's hyperparameters."""
    first, shuffled = tuning.propose(algorithm.space, [], "auprc"), cohort.sample(frac=1, random_state=0)
    # The first fit loads the libraries.
    for rows, brief in ((WARM_UP_ROWS, {"epochs": 1, "rounds": 1}), (SAMPLE_ROWS, {})):
        sample = cohort.loc[shuffled.index[:rows].union(shuffled.groupby("outcome").head(20).index)]
        data = fitting.prepare(features, hourly, Random().split(sample), cohort)
        params = {name: brief.get(name, value) for name, value in first.items()}
        started = time.perf_counter()
        with contextlib.suppress(Diverged), algorithm.running():
            fitting.fit(algorithm, params, 0, threads, data)
    return (time.perf_counter() - started) / len(data.train.outcome)
