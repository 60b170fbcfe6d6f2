import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.validation.calendar import periods_by
from rankshift_assets.errors import InputError


def test_periods():
    days = pd.Series(pd.date_range("2020-01-01", "2021-12-31"))
    assert periods_by(days, "week", 0).iloc[0] == "week of 2019-12-30"
    assert list(periods_by(days, None, 450).cat.categories[[0, -1]]) == ["2020 Q1", "2021 Q4"]
    assert list(periods_by(pd.Series([2007.5, 1999]), "year", 0)) == ["2007", "1999"]
    assert list(periods_by(pd.Series(np.arange(100.0)), None, 100).unique()) == ["0 to under 50", "50 to under 100"]
    with pytest.raises(InputError, match="cannot be told by month"):
        periods_by(pd.Series([1999.0]), "month", 0)
