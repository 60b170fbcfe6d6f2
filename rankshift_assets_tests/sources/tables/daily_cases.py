"""A table of 900 cases, one for each day, and random laboratory values for them."""

import numpy as np
import pandas as pd

from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

COUNT = 900
DAYS = pd.Series(pd.date_range("2016-01-01", periods=COUNT))
CASES = made_up_cases(COUNT).assign(year=DAYS)
IS_LATER = DAYS >= "2017-06-01"
LONG = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4}


def features(folder, cases, /, **source):
    return Local(write_study(folder, cases, source)).features()


def drawn(median, spread, seed=0):
    return pd.Series(np.random.default_rng(seed).lognormal(np.log(median), spread, COUNT)).round(2)
