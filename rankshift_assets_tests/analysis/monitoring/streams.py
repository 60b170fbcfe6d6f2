"""Simulated cases for the tests of monitoring."""

import numpy as np
import pandas as pd
from scipy.special import expit

FIRST_DAY = pd.Timestamp("2020-01-01")
CASES_A_DAY = 20


def cases_of(*stretches, seed=0):
    """Return twenty cases a day, with a prevalence near 10%, in stretches of (count, odds) or (count, odds, slope).

    In each stretch the true odds are `odds` times the model's. A `slope` under 1 lowers the AUROC from 0.82: to 0.65
    at 0.4. The prevalence then stays about the same.
    """
    rng = np.random.default_rng(seed)
    risks = []
    outcomes = []
    for count, odds, *rest in stretches:
        slope = rest[0] if rest else 1
        severity = rng.normal(0, 1.42, count)
        true_log_odds = -2.2 - 0.69 * slope**2 + slope * severity + np.log(odds)
        risks.append(expit(-2.89 + severity))
        outcomes.append(rng.random(count) < expit(true_log_odds))
    cases = pd.DataFrame({"risk": np.concatenate(risks), "outcome": np.concatenate(outcomes).astype(int)})
    time = FIRST_DAY + pd.to_timedelta(cases.index // CASES_A_DAY, "D")
    return cases.assign(case_id=cases.index, patient_id=cases.index, time=time, weight=1.0)


def case_number(day):
    """Return the number of the first case of a day that is given as YYYY-MM-DD."""
    return (pd.Timestamp(day) - FIRST_DAY).days * CASES_A_DAY
