"""Shapley values against those of the shap package."""

import numpy as np
import pytest

from rankshift_assets.deployed.shapley import MOST_EXACT, ORDERS, shapley_values


def games(n_players):
    """Return the payoffs of three games in which all the players interact."""
    weights = np.random.default_rng(0).normal(size=(n_players, 3))
    return lambda coalitions: np.tanh(coalitions @ weights) + (coalitions @ weights) ** 3


@pytest.mark.slow
def test_the_values_are_those_of_shap():
    import shap

    few = MOST_EXACT
    exact = shap.ExactExplainer(games(few), np.zeros((1, few)))(np.ones((1, few)), silent=True)
    np.testing.assert_allclose(shapley_values(games(few), few), exact.values[0], atol=1e-12)

    many = MOST_EXACT + 8
    sampler = shap.PermutationExplainer(games(many), np.zeros((1, many)), seed=0)
    sampled = sampler(np.ones((1, many)), max_evals=ORDERS * (2 * many + 1), silent=True)
    np.testing.assert_allclose(shapley_values(games(many), many), sampled.values[0], atol=1e-12)


@pytest.mark.parametrize("n_players", [1, 2, MOST_EXACT, MOST_EXACT + 1, 60])
def test_the_values_add_up_and_do_not_depend_on_other_games(n_players):
    payoffs = games(n_players)
    values = shapley_values(payoffs, n_players)
    np.testing.assert_allclose(values.sum(axis=0), payoffs(np.ones(n_players)))
    alone = shapley_values(lambda coalitions: payoffs(coalitions)[:, :1], n_players)
    np.testing.assert_array_equal(alone, values[:, :1])
