import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import integrate
from scipy.stats import norm
from sklearn import metrics

from rankshift_assets.analysis.metrics.scores import CAUGHT, MetricSettings, Scorer, score
from rankshift_assets_tests.analysis.planted import complete

OUTCOME = np.array([1, 0, 1, 1, 0, 0, 1, 0, 0, 0])
RISK = np.array([0.9, 0.8, 0.8, 0.6, 0.6, 0.6, 0.4, 0.3, 0.3, 0.1])


def test_reference_values():
    weights = np.array([[1] * 10, [2, 0, 1, 1, 3, 0, 1, 1, 0, 1]], float).T
    found = Scorer(OUTCOME, RISK, MetricSettings(0.2))(weights)
    assert found["auprc"] == pytest.approx([0.6845238095238, 0.8392857142857], abs=1e-12)
    assert found["auroc"] == pytest.approx([0.7708333333333, 0.82], abs=1e-12)
    assert found["auprc_at_reference"] == pytest.approx([0.5086580086580, 0.7088235294118], abs=1e-12)


def test_values_worked_by_hand():
    found = score(pd.DataFrame({"outcome": OUTCOME, "risk": RISK, "weight": 1.0}), MetricSettings(0.2, [0.6]))
    assert found["net_benefit_0.6"] == pytest.approx(3 / 10 - 3 / 10 * 1.5)
    assert found["observed_over_expected"] == pytest.approx(4 / 5.4)
    assert found["auprc_over_prevalence"] == pytest.approx(found["auprc"] / 0.4)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 5), st.integers(0, 3)), min_size=2, max_size=40))
def test_the_kernel_equals_scikit_learn_with_ties_and_zero_weights(rows):
    outcome, level, weight = np.array(rows).T
    assume(weight[outcome == 0].any() and weight[outcome == 1].any())
    risk, prevalence = level / 5, np.average(outcome, weights=weight)
    found = Scorer(outcome, risk, MetricSettings(0.3))(weight[:, None].astype(float))
    as_if = weight * np.where(outcome, 0.3 / prevalence, 0.7 / (1 - prevalence))
    expected = {
        "auprc": metrics.average_precision_score(outcome, risk, sample_weight=weight),
        "auroc": metrics.roc_auc_score(outcome, risk, sample_weight=weight),
        "brier": metrics.brier_score_loss(outcome, risk, sample_weight=weight),
        "auprc_at_reference": metrics.average_precision_score(outcome, risk, sample_weight=as_if),
    }
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("auroc", "before", "after", "apparent_loss"),
    [(0.85, 0.490176, 0.535035, -0.1011), (0.88, 0.565461, 0.607458, -0.1153), (0.90, 0.621167, 0.660144, -0.1248)],
)
def test_only_auprc_at_the_reference_ignores_a_change_of_prevalence(auroc, before, after, apparent_loss):
    distance, found = np.sqrt(2) * norm.ppf(auroc), []
    # Evenly spaced scores, weighted by each class's density, stand for the whole population, to within their spacing.
    grid = np.linspace(-7, 9, 1_000_001)
    outcome = np.arange(len(grid)) % 2
    scorer = Scorer(outcome, grid, MetricSettings(0.112))
    for prevalence, exact in ((0.112, before), (0.136, after)):

        def precision(recall, share=prevalence):
            return share * recall / (share * recall + (1 - share) * norm.cdf(norm.ppf(recall) - distance))

        assert integrate.quad(precision, 0, 1)[0] == pytest.approx(exact, abs=1e-6)
        found.append(
            scorer(
                np.where(outcome, prevalence * norm.pdf(grid - distance), (1 - prevalence) * norm.pdf(grid))[:, None]
            )
        )
        assert found[-1]["auprc"][0] == pytest.approx(exact, abs=1e-5)
        assert found[-1]["auprc_at_reference"][0] == pytest.approx(before, abs=1e-5)
        assert found[-1]["auroc"][0] == pytest.approx(auroc, abs=1e-6)
    assert found[1]["auprc_over_prevalence"] / found[0]["auprc_over_prevalence"] - 1 == pytest.approx(
        apparent_loss, abs=1e-4
    )


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=4, max_size=30), st.floats(0.05, 0.95))
def test_the_positives_caught_are_those_among_the_riskiest(cases, rate):
    outcome, risk = np.array([*cases, (0, 1), (1, 1)], int).T
    left, caught = rate * len(risk), 0
    for level in sorted(set(risk), reverse=True):
        flagged = min(left, (risk == level).sum())
        left, caught = left - flagged, caught + flagged * outcome[risk == level].mean()
    assert score(complete(pd.DataFrame({"outcome": outcome, "risk": risk / 5})), MetricSettings(0.2, alert_rate=rate))[
        CAUGHT
    ] == pytest.approx(caught / len(risk))
