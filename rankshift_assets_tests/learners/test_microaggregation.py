import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from rankshift_assets.learners.microaggregation import pooled


def test_a_group_takes_the_mean_of_its_middle_half_whatever_its_outlier():
    column = np.r_[0:21, 1e9]
    np.testing.assert_allclose(pooled(column, np.arange(22)), [4.5] * 10 + [15.5] * 12)


def test_common_values_stay_though_the_same_patients_have_both():
    earlier_stays = np.tile([0.0, 1.0], 10)
    np.testing.assert_array_equal(pooled(earlier_stays, np.arange(10).repeat(2)), earlier_stays)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 300), st.integers(1, 80), st.integers(0, 2))
def test_every_value_left_is_that_of_ten_patients_and_the_order_holds(seed, rows, patients, decimals):
    rng = np.random.default_rng(seed)
    column, patient = np.sort(rng.lognormal(size=rows).round(decimals)), rng.integers(patients, size=rows)
    found = pooled(column, patient)
    assert np.isnan(found).tolist() == [len(set(patient)) < 10] * rows
    assert (pd.Series(patient).groupby(found).nunique() >= 10).all()
    assert not (np.diff(found) < 0).any()
