"""Predictions of one model whose true risks are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.analysis.clinical.subgroups import subgroup_measures
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets_tests.analysis.planted import complete

RATES = ("alerts_per_1000", "sensitivity", "specificity", "ppv", "npv")


def cases(outcome, risk, **columns):
    ids = np.arange(len(risk))
    rows = pd.DataFrame({"case_id": ids, "patient_id": ids, "outcome": np.asarray(outcome, int), "risk": risk})
    return complete(rows.assign(algorithm="a", design="temporal", seed=0)).assign(**columns)


def true_risks(count=2000, mean=-2.0, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(mean, 1.2, count))
    return cases(rng.random(count) < risk, risk)


def in_groups(rows, thresholds=(), **columns):
    return subgroup_measures(rows, rows[["case_id"]].assign(**columns), MetricSettings(0.2), 100, {"a": thresholds})


def claimed_risks(claimed, count=6000):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1.5, 1.2, count)
    cases = {"case_id": range(count), "patient_id": range(count), "outcome": (rng.random(count) < expit(log_odds)) * 1}
    return complete(
        pd.DataFrame(cases | {"risk": expit(claimed(log_odds)), "algorithm": "a", "design": "temporal", "seed": 0})
    )


def covers(found, truth):
    return found.low < truth < found.high < found.low + 0.2
