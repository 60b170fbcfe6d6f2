"""Balanced class weights, alone and together with the weights for censoring."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.boosters import LightGBM
from rankshift_assets.learners.catalogue import OwnClassifier
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.training import fitting
from rankshift_assets.training.tuning import propose
from rankshift_assets_tests.learners.planted_cases import planted

EARLY_STOPPING = Algorithm("lightgbm", LightGBM, {}, class_weights=True)
WITHOUT_WEIGHTS = Algorithm("neighbours", OwnClassifier, {}, classifier=KNeighborsClassifier, class_weights=True)


def test_each_class_gets_half_of_the_weight_and_censoring_still_counts_within_it():
    cases = Labelled(planted("static")[0].inputs[:4], np.array([0, 0, 0, 1]), np.array([1.0, 2, 3, 2]))
    weighted = cases.with_class_weights(cases.balancing_weights())
    np.testing.assert_allclose(weighted.weight, [2 / 3, 4 / 3, 2, 4])
    np.testing.assert_allclose(weighted.censoring_weight, cases.weight)


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [(EARLY_STOPPING, propose(LightGBM.space(quick=True), [], "auprc")), (WITHOUT_WEIGHTS, {"n_neighbors": 50})],
)
def test_where_nothing_predicts_the_outcome_the_risks_lie_near_a_half(algorithm, params):
    train, validation, test = planted("nowhere")
    fitted = fitting.fit(algorithm, params, 0, 1, fitting.Prepared(None, train, validation))
    assert train.outcome.mean() < 0.35
    assert train.weight is None
    assert fitted.risks(test.inputs).mean() == pytest.approx(0.5, abs=0.04)
