"""Each spelling of a value gives the right one, or a refusal."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import identifiers, kinds, numbers, words
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.checks import sentinel_codes
from rankshift_assets.sources.eras import Eras, times_and_eras

YEARS = Eras(train=(2007, 2008), validation=(2009, 2010), test=(2011, 2020))
MONTHS = Eras(train=("2007-01", "2008-12"), validation=("2009-01", "2010-12"), test=("2011-01", "2020-12"))


def column(cells, kind=None, missing=()):
    return words.drop_missing(
        RawColumn.of("cases.csv", "x", pa.array(cells, kind), pd.RangeIndex(2, len(cells) + 2)), missing
    )


def predictor(cells):
    return kinds.read(column(cells), kinds.settle(column(cells)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.010", "1.025"], [1.01, 1.025]),
        (["120", "98.333"], [120, 98.333]),
        (["1 234,5", " 7 ", "-", "\N{MINUS SIGN}2"], [1234.5, 7, np.nan, -2]),
        (["<0.01", "< 0.01", "<=0.01", "0.4", "≥50"], [0.01, 0.01, 0.01, 0.4, 50]),
        (["70", "> 89", "90+"], [70, 89, 90]),
        ([Decimal("0.000000"), Decimal("1.500000"), None], [0, 1.5, np.nan]),
        ([dt.timedelta(seconds=18_000), None], [5, np.nan]),
        (np.array([7.4, np.nan], np.float32), [7.4, np.nan]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_equal(predictor(cells).to_numpy(), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["<18", "18-64", ">=65"],
        ["<65", ">=65"],
        ["0", "1", "1", "2-3", ">3"],
        ["0", "1", "2", ">2"],
        ["1", "1+", "2"],
        ["-", "+", "++"],
        ["-", "1+", "2+"],
        ["2a", "2b", "3a"],
    ],
)
def test_bands_and_grades_stay_categories(cells):
    assert predictor(cells).to_list() == cells


def test_a_dash_is_the_negative_outcome_beside_a_plus():
    assert kinds.outcomes(column(["+", "-", "-"]), "+").to_list() == [1, 0, 0]


@pytest.mark.parametrize("cells", [["-1", "3"], ["-1.0", "3.0"], ["-1,0", "3,0"], [-1.0, 3.0], [-1, 3], ["unk", "3"]])
def test_listed_codes_are_missing_in_any_spelling(cells):
    np.testing.assert_equal(numbers.numbers(column(cells, missing=["-1", "UNK"])).to_numpy(), [np.nan, 3])


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=20),
    st.sampled_from(["{:,.2f}", "{:.2f}", "{:e}"]),
    st.booleans(),
)
def test_any_number_comes_back(values, spelling, european):
    spelt = [spelling.format(value) for value in values]
    cells = [text.translate(str.maketrans(",.", ".,")) if european else text for text in spelt]
    assert numbers.numbers(column(cells)).to_list() == [float(text.replace(",", "")) for text in spelt]


def test_lengths_of_time_as_text():
    cells = ["5:30", "26:00:36", "1 day 02:00:00", "2 days", "-0:30", "-1 days +23:00:00"]
    assert numbers.hours(column(cells)).to_list() == [5.5, 26.01, 26, 48, -0.5, -1]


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


@pytest.mark.parametrize(
    "cells",
    [
        ["7", "100000"],
        ["7.0", "100000"],
        ["7", "1e+05"],
        ["7", "100,000"],
        ["7,00", "100000,00"],
        [7.0, 1e5],
        [Decimal("7.00"), Decimal("100000.00")],
    ],
)
def test_one_identifier_in_any_spelling(cells):
    assert identifiers.identifiers(column(cells)).to_list() == [7, 100_000]


def test_long_identifiers_keep_their_digits_or_are_refused():
    assert identifiers.validated_id_text(column([2**63 - 1])).to_list() == [str(2**63 - 1)]
    for lossy in (["1.23457E+11"], [float(2**60)]):
        with pytest.raises(InputError, match="lost digits"):
            identifiers.identifiers(column(lossy))


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        (np.linspace(7, 7.6, 50), [-1], ["-1"]),
        (range(100), [-1], ["-1"]),
        (range(98), [998, 999], ["998", "999"]),
        (range(-20, 20), [-1], []),
        (range(18, 100), [99], []),
        (range(60, 1200), [999], []),
    ],
)
def test_spikes_that_look_like_codes(usual, odd, expected):
    assert sentinel_codes(pd.Series([*usual, *odd * 20], dtype=float).value_counts()) == expected
