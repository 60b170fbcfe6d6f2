import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankshift_assets.learners.bins import BinnedMatrix, cuts
from rankshift_assets.learners.interface import Inputs, Labelled
from rankshift_assets_tests.learners.planted_cases import fit


def floored(column, most_bins=32):
    return BinnedMatrix.of(column[:, None], np.zeros(len(column)), most_bins).floored()[:, 0]


def test_the_outer_bins_are_the_narrowest():
    # Four bins end at the shares (1 - cos(45, 90 and 135 degrees)) / 2, which are 0.146, 0.5 and 0.854.
    np.testing.assert_array_equal(floored(np.arange(100.0), 4), np.repeat([0, 14, 50, 85], [14, 36, 35, 15]))


def test_a_rarely_measured_value_keeps_its_bins_beside_the_imputed_one():
    measured = np.random.default_rng(0).normal(size=100)
    values = floored(np.concatenate([measured, np.zeros(10_000)]))
    assert not values[100:].any()
    assert len(set(values[:100])) >= 28
    np.testing.assert_array_equal(np.sign(values[:100]), np.sign(measured))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(-60, 60), min_size=1, max_size=300), st.integers(0, 300), st.sampled_from([4, 32]))
def test_bins_are_few_and_keep_the_order_and_hold_their_values(values, zeros, most_bins):
    column = np.sort(np.array(values + [0] * zeros, float))
    matrix = BinnedMatrix.of(column[:, None], column % 7 < 2, most_bins)
    bins = matrix.bins[0].astype(int)
    assert bins.max() < most_bins
    assert (np.diff(bins) >= 0).all()
    for number in set(bins):
        assert matrix.lowest[0, number] == column[bins == number].min()
        assert matrix.highest[0, number] == column[bins == number].max()


@pytest.mark.parametrize(("first", "last"), [(0, 29), (5970, 5999), (3010, 3039)])
def test_a_rare_range_of_high_risk_is_cut_out_exactly(first, last):
    column = np.arange(6000.0)
    outcome = (column % 20 == 5) | ((column >= first) & (column <= last))
    (found,) = cuts(column[:, None], outcome, 32)
    assert len(found) == 31
    assert {first - 0.5, last + 0.5} - {-0.5, 5999.5} <= set(found)


def test_predictors_unrelated_to_the_outcome_keep_their_quantiles():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(3000, 200))
    with_outcomes = cuts(matrix, rng.random(3000) < 0.1, 32)
    quantiles = cuts(matrix, np.zeros(3000), 32)
    assert sum(ours != plain for ours, plain in zip(with_outcomes, quantiles, strict=True)) <= 10


@pytest.mark.parametrize("name", ["random_forest", "xgboost", "lightgbm", "catboost"])
def test_tree_models_tell_a_rare_extreme_value_from_its_neighbours(name):
    rng = np.random.default_rng(0)
    lactate = rng.permutation(np.linspace(0, 1, 8000, dtype=np.float32))
    outcome = (rng.random(8000) < np.where(lactate > 0.993, 0.95, 0.03)).astype(int)

    def inputs(values):
        return Inputs(np.array(values, np.float32)[:, None], np.zeros((len(values), 0), int), ())

    cases = Labelled(inputs(lactate), outcome)
    learner = fit(name, cases=(cases, cases), rounds=300, patience=0, n_estimators=30, min_child_weight=0.5)
    high_but_harmless, extreme = learner.predict(inputs([0.99, 0.997]))
    assert high_but_harmless < 0.2
    assert extreme > 0.8
