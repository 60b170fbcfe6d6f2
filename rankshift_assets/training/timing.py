"""How long an algorithm takes, from one fit on a sample."""

import contextlib
import time

import numpy as np

from rankshift_assets.designs import split_cohort
from rankshift_assets.learners.catalogue import Contender
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.steps import Entry
from rankshift_assets.study import Study
from rankshift_assets.training import fitting, tuning

SAMPLE_ROWS = 2500
WARM_UP_ROWS = 100


def seconds_a_row(contender: Contender, features: Entry, cohort: Entry, study: Study) -> float:
    """For each training row, with the first trial's hyperparameters."""
    cases, table, tensor = cohort.frame("cohort"), features.frame("features"), features.path / "hourly.npy"
    hourly, params = (
        np.load(tensor, mmap_mode="r") if tensor.exists() else None,
        tuning.propose(contender.space, [], "auprc"),
    )
    # The first fit loads the libraries.
    for rows, brief in ((WARM_UP_ROWS, {"epochs": 1, "rounds": 1}), (SAMPLE_ROWS, {})):
        shuffled = cases.sample(frac=1, random_state=0)
        sample = cases.loc[shuffled.index[:rows].union(shuffled.groupby("outcome").head(20).index)]
        data = fitting.prepare(table, hourly, split_cohort(sample, "random"), cases)
        started = time.perf_counter()
        with contextlib.suppress(Diverged):
            fitting.fit(
                contender,
                {name: brief.get(name, value) for name, value in params.items()},
                0,
                study.budget.threads,
                data,
            )
    return (time.perf_counter() - started) / len(data.train.outcome)
