"""Each spelling of a number gives the right value, and ranges and grades stay categories."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.sources.cells import kinds, numbers
from rankshift_assets_tests.sources.cells.columns import column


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
