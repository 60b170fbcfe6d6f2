import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rankshift_assets.learners.bins import BinnedMatrix


def floored(column, most_bins=32):
    return BinnedMatrix.of(column[:, None], most_bins).floored()[:, 0]


def test_even_values_fall_into_equal_bins():
    np.testing.assert_array_equal(floored(np.arange(64.0)), np.repeat(np.arange(0, 64, 2), 2))


def test_a_rarely_measured_value_keeps_its_bins_beside_the_imputed_one():
    measured = np.random.default_rng(0).normal(size=100)
    values = floored(np.concatenate([measured, np.zeros(10_000)]))
    assert not values[100:].any()
    assert len(set(values[:100])) == 31
    np.testing.assert_array_equal(np.sign(values[:100]), np.sign(measured))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(-60, 60), min_size=1, max_size=300), st.integers(0, 300), st.sampled_from([4, 32]))
def test_bins_are_few_and_keep_the_order_and_hold_their_values(values, zeros, most_bins):
    column = np.sort(np.array(values + [0] * zeros, float))
    matrix = BinnedMatrix.of(column[:, None], most_bins)
    bins = matrix.bins[0].astype(int)
    assert bins.max() < most_bins
    assert (np.diff(bins) >= 0).all()
    for number in set(bins):
        assert matrix.lowest[0, number] == column[bins == number].min()
        assert matrix.highest[0, number] == column[bins == number].max()
