import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.training.preprocessing import Preprocessor

RNG = np.random.default_rng(0)


def tenfold(table):
    return pd.concat([table] * 10, ignore_index=True)


def scaled(trained_on, given=None):
    table = pd.DataFrame({"x": np.array(trained_on, float)})
    return Preprocessor.fit(tenfold(table))(table if given is None else pd.DataFrame({"x": given})).numeric.ravel()


def test_scaling_withstands_outliers():
    found = scaled([*np.linspace(7.2, 7.6, 101), 735, np.nan])
    assert 2 < np.ptp(found[:101]) < 3
    assert (found[100] < found[101] < 4.2, found[102]) == (True, 0)


def test_ordinary_values_are_scaled_by_the_quartiles_and_bent():
    z = np.array([-2, -1, 0, 1, 2]) * 1.349 / 2
    np.testing.assert_allclose(scaled([1, 2, 3, 4, 5]), z / np.sqrt(1 + z**2 / 16), rtol=1e-6)


@given(st.lists(st.tuples(st.integers(-300, 1200), st.sampled_from([1, -1])), min_size=2, max_size=40, unique=True))
def test_values_over_many_powers_of_ten_stay_different_and_in_order(tail):
    values = np.unique([1, 2, 3, *(sign * 10 ** (power / 100) for power, sign in tail)])
    assert (np.diff(scaled([*[1, 2, 3] * 50, *values], values)) > 0).all()


def test_so_do_values_that_one_patient_each_has():
    table = pd.DataFrame({"x": np.sort(RNG.lognormal(0, 3, 300))})
    assert (np.diff(Preprocessor.fit(table)(table).numeric.ravel()) > 0).all()


def test_rare_and_new_categories_share_a_code_if_together_they_are_common():
    table = pd.DataFrame({"ward": ["a"] * 30 + ["b"] * 10 + list("cdefghijkl")})
    fitted = Preprocessor.fit(table)
    assert list(fitted.categories["ward"]) == ["(rare)", "a", "b"]
    assert fitted(pd.DataFrame({"ward": ["a", "b", "c", "new"]})).codes.ravel().tolist() == [2, 3, 1, 1]


def test_one_patient_with_many_cases_is_still_one():
    patient = np.r_[[0] * 20, 1:41]
    own = np.where(patient == 0, 77.0, np.nan)
    table = pd.DataFrame({"ward": np.where(patient == 0, "own", "a"), "lab": own, "dose": np.nan_to_num(own)})
    fitted = Preprocessor.fit(table, np.tile(own[:, None, None], (1, 24, 1)), patient=patient)
    assert (list(fitted.categories["ward"]), fitted.numbers_in_use, list(fitted.seen_signals)) == (
        ["a"],
        set(),
        [False],
    )
    assert [*fitted.scaler.centre, *fitted.hourly_scaler.centre] == [0, 0, 0]


def test_so_do_far_values_that_training_did_not_have():
    assert (np.diff(scaled([1, 2, 3], [1e3, 1e5, 1.01e5, 1e9, 2e9])) > 0).all()


def test_a_flag_of_one_or_blank_has_two_values_unless_indicators_are_off():
    table = pd.DataFrame({"flag": [1, np.nan, 1, np.nan, np.nan]})
    assert Preprocessor.fit(tenfold(table))(table).matrix().tolist() == [[0, 0], [0, 1], [0, 0], [0, 1], [0, 1]]
    assert Preprocessor.fit(tenfold(table), indicators=False)(table).matrix().tolist() == [[0]] * 5


def test_an_indicator_is_added_only_where_it_says_something_new():
    ordered, value = np.arange(1000) % 3 > 0, RNG.normal(size=1000)
    lab, pulse = np.where(ordered, value, np.nan), np.where(np.arange(1000) % 7 > 0, value, np.nan)
    lab[1] = np.nan  # Ordered, but with no number.
    columns = {"age": value, "lab_min": lab, "lab_ordered": 1.0 * ordered, "pulse_min": pulse, "pulse_max": pulse + 1}
    table = pd.DataFrame(columns | {"never": np.nan})
    inputs = Preprocessor.fit(table)(table)
    assert (inputs.missing_of, inputs.missing[:, 0].tolist()) == ((3,), np.isnan(pulse).tolist())
    assert Preprocessor.fit(table.drop(columns="lab_ordered")).indicators == (1, 2)


def test_what_training_never_had_changes_no_input():
    table = pd.DataFrame({"new": np.nan, "blank": pd.Series([None] * 4, dtype="str"), "ward": ["a", "b", "b", None]})
    hourly = np.stack([RNG.normal(size=(4, 3)), np.full((4, 3), np.nan)], 2)
    preprocessor = Preprocessor.fit(tenfold(table), np.tile(hourly, (10, 1, 1)))
    later = preprocessor(table.assign(new=5.0, blank="x", ward=["a", "c", "d", None]), np.nan_to_num(hourly, nan=7))
    np.testing.assert_equal(vars(later), vars(preprocessor(table, hourly)))
    assert later.mask[..., 0].all()
