"""Each spelling of a date or a period gives the right time, or is refused."""

import datetime as dt

import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.times import times_and_eras
from rankshift_assets_tests.sources.cells.columns import column

YEARS = Eras(train=(2007, 2008), validation=(2009, 2010), test=(2011, 2020))
MONTHS = Eras(train=("2007-01", "2008-12"), validation=("2009-01", "2010-12"), test=("2011-01", "2020-12"))
DATES = {
    "2019-12-31": [
        "31dec2019",
        "31-DEC-19",
        "31DEC19",
        "12/31/19",
        "31.12.19",
        "20191231",
        20191231,
        dt.date(2019, 12, 31),
    ],
    "2019-12-31 13:05": [
        *("31DEC2019:13:05:00", "31dec2019 13:05:00", "31-DEC-19 01.05.00.000000 PM", "2019-12-31-13.05.00.000000"),
        *("Dec 31 2019  1:05PM", "201912311305", "12/31/19 1:05 PM", "2019-12-31 14:05:00.0000000 +01:00"),
        *("2019-12-31 21:05:00+08", "2019-12-31T13:05:00Z", "2019-12-31 13:05:00 UTC"),
        *(
            "2019-12-31 08:05 GMT-0500",
            "2019-12-31 15:05 UTC+2",
            "2019-12-31 18:35 (UTC+05:30)",
            "2019-12-31 8:05 -5:00",
        ),
        *(
            "Tue Dec 31 2019 14:05:00 GMT+0100 (Central European Standard Time)",
            "31 Dec 2019 8:05 AM gmt\N{MINUS SIGN}5",
        ),
    ],
    "2019-07-01": [
        "2019m7",
        "2019M07",
        "2019q3",
        "2019-Q3",
        "Q3 2019",
        "2019h2",
        "07/2019",
        "Jul-19",
        "2019-07",
        201907,
        "2019-W27",
    ],
    "2019-01-08": ["2019w2"],
}


@pytest.mark.parametrize(("expected", "cell"), [(day, cell) for day, cells in DATES.items() for cell in cells])
@pytest.mark.parametrize("eras", [YEARS, MONTHS])
def test_dates_and_periods(expected, cell, eras):
    time, era = times_and_eras(column([cell, None]), eras, None)
    assert (time.iloc[0], era.iloc[0], time.isna().iloc[1]) == (pd.Timestamp(expected), "test", True)


def test_the_eras_settle_the_century_and_where_the_year_stands():
    eras = Eras(train=(1997, 1998), validation=(1999, 1999), test=(2000, 2001))
    assert times_and_eras(column(["13/5/99", "1/6/00"]), eras, None)[0].dt.year.to_list() == [1999, 2000]
    year_first = times_and_eras(column(["19-06-25", "18-01-30", "17-03-02"]), YEARS, None)[0]
    assert year_first.dt.year.to_list() == [2019, 2018, 2017]


@pytest.mark.parametrize(
    "cells",
    [["2007-08", "2009-10", "2011-12"], ["2007/08", "2009/10", "2011/12"], ["2007 - 2008", "2009-2010", "2011-2012"]],
)
def test_spans_of_years_are_not_months(cells):
    assert times_and_eras(column(cells), YEARS, None)[0].to_list() == [2007, 2009, 2011]
    with pytest.raises(InputError, match="spans of years"):
        times_and_eras(column(cells), MONTHS, None)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2019-01-01 10:00+01:00", "2019-01-01 10:00"], "time zone"),
        (["2019-01-01 10:00Z", "2019-01-02"], "time zone"),
        (["2019-13-01"], "not a date"),
        (["2019-01-01 10:00 GMT-0500 EST"], "not a date"),
        (["31 Dec", "2019-01-01"], "not a date"),
        (["10/11/12", "11/10/12"], "day_first"),
        ([1_560_000_000], "count of seconds"),
    ],
)
def test_times_that_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        times_and_eras(column(cells), YEARS, None)
