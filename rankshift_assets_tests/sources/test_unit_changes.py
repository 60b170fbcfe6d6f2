"""A change of unit is found and refused, and a trend or chance is not."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.units import find_unit_change
from rankshift_assets_tests.sources.tables.daily_cases import CASES, COUNT, DAYS, IS_LATER, LONG, drawn, features


@pytest.mark.parametrize(
    ("values", "convert", "factor"),
    [
        (drawn(13, 0.13), lambda grams: 10 * grams, 10),
        (drawn(13, 0.13), lambda grams: 0.62 * grams, 0.62),
        (drawn(90, 0.4), lambda micromoles: micromoles / 88.4, 1 / 88.4),
        (drawn(75, 0.2), lambda kilograms: 2.2 * kilograms, 2.2),
        (drawn(37, 0.02), lambda celsius: 1.8 * celsius + 32, 2.66),
        (drawn(5, 1.0), lambda milligrams: 10 * milligrams, 10),
    ],
)
@pytest.mark.parametrize("changed", [IS_LATER, DAYS.between("2017-06-01", "2017-10-31")])
def test_a_change_of_unit_is_found_with_its_date_and_factor(values, convert, factor, changed):
    change = find_unit_change(values.mask(changed, convert(values)), DAYS)
    edges = {DAYS[changed].min(): factor, DAYS[changed].max(): 1 / factor}
    edge = min(edges, key=lambda day: abs(day - change.time))
    assert abs(change.time - edge).days <= 15
    assert change.after / change.before == pytest.approx(edges[edge], rel=0.5)


def test_chance_a_trend_and_an_interest_rate_are_no_change_of_unit():
    for seed in range(100):
        assert find_unit_change(drawn(5, [0.1, 0.5, 1.5, 3][seed % 4], seed), DAYS) is None
    assert find_unit_change(drawn(5, 0.1) * np.geomspace(1, 10, COUNT), DAYS) is None
    rate = np.where(IS_LATER, np.linspace(2.2, 0.7, COUNT), np.linspace(5.5, 4, COUNT))
    assert find_unit_change(pd.Series(rate).round(3), DAYS) is None
    sorted_within_years = drawn(5, 1.5).groupby(DAYS.dt.year).transform(np.sort)
    assert find_unit_change(sorted_within_years, DAYS.dt.year) is None


def test_a_predictor_in_two_units_is_refused_until_it_is_converted_or_vouched_for(tmp_path):
    grams = drawn(13, 0.13)
    cases = CASES.assign(hb=grams.mask(IS_LATER, 10 * grams))
    with pytest.raises(
        InputError, match=r"'hb' steps from a median of about 13 to about 130 around 2017-06-01.*'same_unit'"
    ):
        features(tmp_path, cases, predictors=["hb"])
    converted = features(tmp_path, cases, predictors=["hb"], derive={"hb": "if(year >= '2017-06-01', hb / 10, hb)"})
    np.testing.assert_allclose(converted["hb"], grams)
    np.testing.assert_allclose(features(tmp_path, cases, predictors=["hb"], same_unit=["hb"])["hb"], cases["hb"])


def test_a_change_to_fahrenheit_is_not_given_as_a_factor():
    celsius = drawn(36.9, 0.003)
    change = find_unit_change(celsius.mask(IS_LATER, 1.8 * celsius + 32), DAYS)
    assert change.in_words == "steps from a median of about 37 to about 98 around 2017-06-01"


def test_a_signal_in_two_units(tmp_path):
    value = drawn(1, 0.3) * np.where(IS_LATER, 88.4, 1)
    pd.DataFrame({"id": CASES["id"], "what": "creatinine", "hour": 1, "value": value}).to_csv(tmp_path / "long.csv")
    with pytest.raises(
        InputError, match=r"'creatinine' steps from a median of about \S+ to about \d+ around 2017-06-01"
    ):
        features(tmp_path, CASES, measurements=LONG)
    vouched = features(tmp_path, CASES, measurements=LONG, same_unit=["creatinine"])
    np.testing.assert_allclose(vouched["creatinine_max"], value)


@pytest.mark.parametrize("seed", range(5))
def test_the_medians_are_those_of_all_the_values_on_each_side(seed):
    crp = drawn(55, 0.8, seed) * np.where(IS_LATER, 0.1, 1)
    change = find_unit_change(crp, DAYS)
    medians = crp.groupby(DAYS.ge(change.time)).median()
    assert [change.before, change.after] == [float(f"{median:.2g}") for median in medians]
