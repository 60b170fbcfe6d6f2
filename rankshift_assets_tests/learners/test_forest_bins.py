import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rankshift_assets.learners.classic import FOREST_BINS, binned


def test_even_values_fall_into_equal_bins():
    np.testing.assert_array_equal(binned(np.arange(64.0)), np.repeat(np.arange(0.5, 64, 2), 2))


def test_a_rarely_measured_value_keeps_its_bins_beside_the_imputed_one():
    measured = np.random.default_rng(0).normal(size=100)
    found = binned(np.concatenate([measured, np.zeros(10_000)]))
    assert not found[100:].any()
    assert len(set(found[:100])) >= FOREST_BINS
    np.testing.assert_array_equal(np.sign(found[:100]), np.sign(measured))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(-60, 60), min_size=1, max_size=300), st.integers(0, 300))
def test_bins_keep_the_order_and_the_mean(values, zeros):
    column = np.sort(np.array(values + [0] * zeros, float))
    assert (np.diff(binned(column)) >= 0).all()
    np.testing.assert_allclose(binned(column).mean(), column.mean(), atol=1e-9)
