"""Months without the rarer outcome are refused, unless chance explains them."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables.months import improbable_months
from rankshift_assets_tests.sources.tables.daily_cases import CASES, COUNT, DAYS, features


@pytest.mark.parametrize("months", [["2017-04", "2017-05", "2017-06"], ["2016-02", "2016-09", "2017-05", "2018-01"]])
@pytest.mark.parametrize("usual", [0, 1])
def test_months_without_the_rarer_outcome(tmp_path, months, usual):
    is_rare = (CASES["died"] == 1) & ~DAYS.dt.strftime("%Y-%m").isin(months)
    cases = CASES.assign(died=np.where(is_rare, 1 - usual, usual))
    with pytest.raises(InputError, match=rf"'year': none of the \d+ cases of {', '.join(months)} is .*swapped"):
        features(tmp_path, cases)
    assert len(features(tmp_path, cases, months_confirmed=months)) == COUNT


def test_chance_leaves_months_without_outcomes():
    rng = np.random.default_rng(0)
    for cases, risk in [(1, 0.3), (10, 0.02), (60, 0.01), (60, 0.06), (500, 0.002)] * 40:
        sizes = rng.poisson(cases, 120) + 1
        assert improbable_months(pd.DataFrame({"cases": sizes, "events": rng.binomial(sizes, risk)})) == []
