import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.validation.calendar import periods_by, span_of
from rankshift_assets.errors import InputError


def test_periods():
    days = pd.Series(pd.date_range("2020-01-01", "2021-12-31"))
    assert periods_by(days, "week", 0).iloc[0] == "week of 2019-12-30"
    assert list(periods_by(days, None, 450).cat.categories[[0, -1]]) == ["2020 Q1", "2021 Q4"]
    assert list(periods_by(pd.Series([2007.5, 1999]), "year", 0)) == ["2007", "1999"]
    assert list(periods_by(pd.Series(np.arange(100.0)), None, 100).unique()) == ["0 to under 50", "50 to under 100"]
    with pytest.raises(InputError, match="cannot be told by month"):
        periods_by(pd.Series([1999.0]), "month", 0)


@pytest.mark.parametrize("by", ["week", "month", "quarter", "year"])
def test_a_periods_name_gives_back_its_span(by):
    days = pd.Series(pd.date_range("2018-01-01", "2021-12-31"))
    periods = periods_by(days, by, 0)
    second = periods.cat.categories[1]
    within = days[periods == second]
    expected = (f"{within.min():%Y-%m-%d}", f"{within.max() + pd.Timedelta(days=1):%Y-%m-%d}")
    assert span_of(second, are_dates=True) == expected


def test_the_spans_of_numbers():
    assert span_of("-50 to under 0", are_dates=False) == (-50, 0)
    assert span_of("2007", are_dates=False) == (2006.5, 2007.5)


@pytest.mark.parametrize(("events", "periods"), [(77, 4), (40, 1), (700, 11)])
def test_one_year_is_divided_if_its_parts_can_be_scored(events, periods):
    days = pd.Series(pd.date_range("2024-01-01", "2024-11-30"))
    assert periods_by(days, None, events).nunique() == periods
