"""A stream of cases whose true risks are known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def stream(count, before=1.0, after=None, seed=0):
    """Twenty cases a day. The true odds are `before` times the model's, and from case 2,000 on `after` times."""
    rng = np.random.default_rng(seed)
    at = np.arange(count)
    log_odds = rng.normal(-2.55, 1, count)
    outcome = rng.random(count) < expit(log_odds + np.log(np.where(at < 2000, before, after or before)))
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(at // 20, "D")
    columns = {"case_id": at, "patient_id": at, "time": time, "risk": expit(log_odds), "outcome": outcome.astype(int)}
    return pd.DataFrame(columns).assign(weight=1.0)
