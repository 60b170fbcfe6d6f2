"""The solver of penalised logistic regression, against scikit-learn and against the conditions for an optimum."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from rankshift_assets.learners import classic
from rankshift_assets.learners.elastic_net import fit_elastic_net
from rankshift_assets.learners.interface import Inputs, Labelled


def drawn_cases(kind):
    """Return a matrix, outcomes and weights that have the named difficulty."""
    rng = np.random.default_rng(0)
    shape = {"wide": (40, 90), "very wide": (150, 3000)}.get(kind, (200, 8))
    matrix = rng.normal(size=shape).astype(np.float32)
    outcome = (rng.random(len(matrix)) < expit(matrix[:, 0] - matrix[:, 1] - 1)).astype(int)
    if kind == "collinear":
        matrix[:, 2] = matrix[:, 0]
        matrix[:, 3] = matrix[:, 4] > 0
        matrix[:, 4] = 1 - matrix[:, 3]
        matrix[:, 5] = 0
        matrix[:, 6] = 1
    if kind == "separated":
        outcome = (matrix[:, 0] > 0.5).astype(int)
    if kind == "outlier":
        matrix[0, 0] = 10_000
    return matrix, outcome, rng.uniform(0.2, 3, len(matrix))


@pytest.mark.parametrize("l1_ratio", [0.0, 0.4, 1.0])
@pytest.mark.parametrize("kind", ["plain", "collinear", "separated", "wide"])
def test_the_risks_are_those_of_a_tightly_converged_scikit_learn_fit(kind, l1_ratio):
    matrix, outcome, weight = drawn_cases(kind)
    cases = Labelled(Inputs(matrix, np.zeros((len(matrix), 0), int), ()), outcome, weight)
    learner = classic.LogisticRegression({"C": 0.5, "l1_ratio": l1_ratio}, seed=0)
    learner.fit(cases, cases)
    plain = LogisticRegression(C=0.5, l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=50_000, random_state=0)
    plain.fit(matrix.astype(float), outcome, sample_weight=weight)
    np.testing.assert_allclose(learner.predict(cases.inputs), plain.predict_proba(matrix)[:, 1], atol=1e-6)


@pytest.mark.parametrize("penalty", [1e-6, 0.01, 1, 10_000])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.4, 1.0])
@pytest.mark.parametrize("kind", ["collinear", "separated", "outlier", "wide", "very wide"])
def test_no_coefficient_can_lower_the_objective(kind, l1_ratio, penalty):
    matrix, outcome, weight = drawn_cases(kind)
    l1 = penalty * l1_ratio
    l2 = penalty - l1
    model = fit_elastic_net(matrix, outcome, weight, l1, l2)
    (coefficients,) = model.coef_
    residual = weight * (expit(matrix @ coefficients + model.intercept_) - outcome)
    gradient = residual @ matrix + l2 * coefficients
    violation = np.where(coefficients == 0, np.abs(gradient) - l1, np.abs(gradient + l1 * np.sign(coefficients)))
    column_scale = np.maximum(matrix.std(axis=0), 1)
    tolerance = 1e-4 * min(penalty, 1)
    assert abs(residual.sum()) < tolerance
    assert (violation / column_scale).max() < tolerance


@pytest.mark.parametrize("penalty", [1e-12, 1e-42])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.4, 1.0])
@pytest.mark.parametrize("kind", ["separated", "wide"])
def test_separable_cases_are_fitted_with_next_to_no_penalty(kind, l1_ratio, penalty):
    matrix, outcome, weight = drawn_cases(kind)
    model = fit_elastic_net(matrix, outcome, weight, penalty * l1_ratio, penalty * (1 - l1_ratio))
    np.testing.assert_allclose(expit(matrix @ model.coef_[0] + model.intercept_), outcome, atol=1e-5)


def test_cases_with_one_outcome_are_refused():
    matrix, outcome, weight = drawn_cases("plain")
    with pytest.raises(ValueError, match="each of the two outcomes"):
        fit_elastic_net(matrix, 0 * outcome, weight, 1, 1)
