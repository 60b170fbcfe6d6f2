"""Planted cohorts as `shift` and `updating` take them, with logistic regression as the recommended algorithm."""

import numpy as np
import pandas as pd

from benchmarks.shifts import PREDICTORS, planted
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.training.refitting import Predictors, SingleRefitter


def cohort_and_features(kind, cases=10_000, **how):
    drawn = planted(np.random.default_rng(0), kind, cases, **how)
    era = np.select([drawn["year"] < 7, drawn["year"] < 9], ["train", "validation"], "test")
    columns = {"outcome": drawn["y"], "time": drawn["year"], "era": era}
    return pd.DataFrame({"case_id": drawn.index, "patient_id": drawn.index, **columns}), drawn[PREDICTORS]


def refitter(features, learner=BUILT_IN["logistic_regression"], hourly=None):
    return SingleRefitter(Algorithm("model", learner, {}), {"C": 1.0, "l1_ratio": 0.0}, Predictors(features, hourly))
