"""The random forest, against scikit-learn's trees and forests."""

import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from rankshift_assets.learners.bins import BinnedMatrix, entropy
from rankshift_assets.learners.classic import RandomForest
from rankshift_assets.learners.forest.growing import Grower
from rankshift_assets.learners.forest.splits import FOREST_BINS, Splitter, gini
from rankshift_assets.learners.interface import Inputs, Labelled

PARAMS = {"n_estimators": 100, "min_samples_leaf": 5, "max_features": 0.3, "max_samples": 0.6}


def as_inputs(matrix):
    return Inputs(matrix.astype(np.float32), np.zeros((len(matrix), 0), int), ())


def fitted(matrix, outcome, weight=None, seed=0, threads=1, **changes):
    learner = RandomForest(PARAMS | changes, seed, threads)
    cases = Labelled(as_inputs(matrix), outcome, weight)
    learner.fit(cases, cases)
    return learner


def cases_with_few_values(count=1500):
    """Return predictors that neither binning nor the pooling of rare values changes, and their outcomes."""
    rng = np.random.default_rng(0)
    matrix = rng.integers(0, 20, (count, 6)).astype(np.float32) ** 2
    log_odds = (matrix[:, 0] - matrix[:, 1]) / 150 + (matrix[:, 2] > 100) - 1
    return matrix, (rng.random(count) < expit(log_odds)).astype(int)


@pytest.mark.parametrize(("impurity", "max_depth"), [(gini, None), (entropy, None), (gini, 3)])
def test_a_tree_on_all_columns_is_scikit_learns_tree(impurity, max_depth):
    matrix, outcome = cases_with_few_values()
    rng = np.random.default_rng(1)
    draws = rng.integers(1, 50, (3, len(matrix))) * (rng.random((3, len(matrix))) < 0.6)
    binned = BinnedMatrix.of(matrix, outcome, FOREST_BINS)
    forest = Grower(binned, outcome, Splitter(binned.bins, impurity, 6, 25), max_depth).trees(draws, rng)
    plain = [
        DecisionTreeClassifier(criterion=impurity.__name__, max_depth=max_depth, min_samples_leaf=25, random_state=0)
        for _ in draws
    ]
    for tree, weight in zip(plain, draws, strict=True):
        tree.fit(matrix, outcome, sample_weight=weight)
    new = rng.uniform(-10, 400, (2500, 6)).astype(np.float32)
    assert forest.sizes.tolist() == [tree.tree_.node_count for tree in plain]
    np.testing.assert_allclose(forest.risks(new), np.mean([tree.predict_proba(new)[:, 1] for tree in plain], axis=0))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"max_features": "sqrt", "max_samples": None, "min_samples_leaf": 0.02},
        {"max_features": 1, "max_samples": 300, "max_depth": 3},
        {"max_features": None, "min_samples_leaf": 1, "criterion": "gini"},
    ],
)
def test_the_forest_is_as_close_to_scikit_learns_as_two_seeds_of_that_are(changes):
    matrix, outcome = cases_with_few_values()
    weight = 1.0 + outcome[:800]
    learner = fitted(matrix[:800], outcome[:800], weight, **changes)
    plain = [
        RandomForestClassifier(**{"criterion": "log_loss"} | PARAMS | changes, random_state=seed) for seed in (0, 1)
    ]
    first, second = (
        forest.fit(matrix[:800], outcome[:800], weight).predict_proba(matrix[800:])[:, 1] for forest in plain
    )
    ours = learner.predict(as_inputs(matrix[800:]))
    assert np.abs(ours - first).mean() < 1.5 * np.abs(second - first).mean()
    assert learner.model.sizes.mean() == pytest.approx(np.mean([tree.tree_.node_count for tree in plain[0]]), rel=0.06)


def test_the_scores_on_real_measurements_are_scikit_learns():
    matrix, outcome = load_breast_cancer(return_X_y=True)
    ours = fitted(matrix[::2], outcome[::2]).predict(as_inputs(matrix[1::2]))
    plain = RandomForestClassifier(**PARAMS, criterion="log_loss", random_state=0).fit(matrix[::2], outcome[::2])
    for score in (roc_auc_score, brier_score_loss):
        expected = score(outcome[1::2], plain.predict_proba(matrix[1::2])[:, 1])
        assert score(outcome[1::2], ours) == pytest.approx(expected, abs=0.005)


def test_constant_columns_do_not_end_a_tree():
    outcome = np.tile([0, 1], 100)
    matrix = np.column_stack([np.zeros((200, 9)), outcome])
    np.testing.assert_array_equal(fitted(matrix, outcome, max_features=1).predict(as_inputs(matrix)), outcome)


def test_threads_do_not_change_the_forest():
    matrix, outcome = cases_with_few_values(400)
    alone, threaded = (fitted(matrix, outcome, threads=threads, n_estimators=160).model for threads in (1, 3))
    assert len(alone.sizes) == 160
    np.testing.assert_equal(vars(alone), vars(threaded))


def test_a_stored_scikit_learn_forest_opens_with_the_same_risks():
    matrix, outcome = cases_with_few_values(400)
    learner = RandomForest(PARAMS, seed=0)
    learner.model = RandomForestClassifier(10, random_state=0).fit(matrix, outcome)
    opened = pickle.loads(pickle.dumps(learner))
    np.testing.assert_allclose(opened.predict(as_inputs(matrix + 3)), learner.model.predict_proba(matrix + 3)[:, 1])
