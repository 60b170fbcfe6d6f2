"""Sample sizes, against published values and a simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

from rankshift_assets.analysis import sample_size
from rankshift_assets.report.sample_size import too_few_cases


def test_the_sizes_are_those_of_pmsampsize_and_pmvalsampsize():
    assert sample_size.for_development(24, 0.174, 0.288) == [623, 662, 221]
    found = sample_size.for_validation(0.018, 0.8, sample_size.normal(-5, 2.5), ratio_width=1)
    assert found == pytest.approx([905, 4544, 4252], rel=0.01)


def test_r_squared_is_that_of_simulated_scores_with_this_auroc():
    rng = np.random.default_rng(0)
    outcome = rng.random(200_000) < 0.15
    score = rng.normal(1.2 * outcome)
    risk = expit(logit(0.15) + 1.2 * score - 0.72)
    expected = 1 - np.exp(2 * (log_loss(outcome, risk) - log_loss(outcome, np.full(len(risk), 0.15))))
    assert sample_size.cox_snell(0.15, roc_auc_score(outcome, score)) == pytest.approx(expected, rel=0.02)


def test_only_a_side_with_under_half_is_warned_of():
    cases = pd.DataFrame({"outcome": np.arange(9000) % 10 == 0, "weight": 1.0})
    features = pd.DataFrame({"x": np.arange(30.0), "same": 1.0, "ward": [*"ab" * 14, "c", "d"]})
    assert sample_size.parameters_of(features) == 2
    assert too_few_cases(sample_size.sample_size(20, cases, cases, 0.8)) == ""
    few = sample_size.sample_size(20, cases, cases[:900], 0.8)
    assert too_few_cases(few).startswith(
        f"There are 900 cases to test on, {900 / few.validation.needed:.0%} of the {few.validation.needed:,} advised"
    )
    assert "overfitted" in too_few_cases(sample_size.sample_size(2000, cases, cases, 0.8))
