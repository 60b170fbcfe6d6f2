"""Sample sizes, pooled sites, differences between subgroups and Table 1 by outcome, against published values."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

from rankshift_assets.analysis import description, sample_size
from rankshift_assets.analysis.clinical.disparities import SubgroupAlertRates, subgroup_differences
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.heterogeneity import pooled_score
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
    assert too_few_cases(sample_size.sample_size(20, cases, cases[:900], 0.8)).startswith(
        "There are 900 cases to test on"
    )
    assert "overfitted" in too_few_cases(sample_size.sample_size(2000, cases, cases, 0.8))


def test_a_difference_has_the_interval_of_newcombes_example():
    """56 of 70 against 48 of 80, by his tenth method."""
    wilson = {
        "a": Interval(estimate=0.8, low=0.6918, high=0.8770),
        "b": Interval(estimate=0.6, low=0.4905, high=0.7004),
    }
    shared = {"algorithm": "x", "threshold": 0.1, "subgroup": "ward"}
    rates = [SubgroupAlertRates(**shared, level=level, sensitivity=share) for level, share in wilson.items()]
    sizes = {("ward", "a"): 70, ("ward", "b"): 80, ("ward", "masked"): 900}
    (found,) = subgroup_differences([*rates, SubgroupAlertRates(**shared, level="masked")], sizes)
    assert (found.level, found.reference) == ("a", "b")
    assert list(dict(found.sensitivity).values()) == pytest.approx([0.2, 0.0524, 0.3339], abs=2e-4)


def test_pooling_finds_a_planted_mean_and_covers_a_new_site():
    rng, covered, new, shares = np.random.default_rng(0), [], [], []
    for _ in range(200):
        seen = rng.normal(-0.2, 0.3, 12) + rng.normal(0, 0.15, 12)
        scores = [Interval(estimate=np.exp(x), low=np.exp(x - 0.294), high=np.exp(x + 0.294)) for x in seen]
        found = pooled_score(scores, "observed_over_expected")
        covered.append(found.pooled.low < np.exp(-0.2) < found.pooled.high)
        new.append(found.at_a_new_site[0] < np.exp(rng.normal(-0.2, 0.3)) < found.at_a_new_site[1])
        shares.append(found.i_squared)
    assert min(np.mean(covered), np.mean(new)) > 0.9
    assert np.median(shares) == pytest.approx(0.8, abs=0.05)
    assert pooled_score(scores[:2], "observed_over_expected") is None
    assert pooled_score(scores[:1] * 3, "observed_over_expected").i_squared == 0


def test_the_table_by_outcome_gives_no_count_that_the_table_by_era_masks():
    at = np.arange(600)
    cohort = pd.DataFrame({"era": np.where(at < 400, "train", "test"), "outcome": at % 2, "weight": 1.0})
    ward = pd.Series(np.select([(at < 50) | (at > 596), at % 8 < 2, at % 8 < 5], ["rare", "b", "c"], "d"))
    rows = {row.characteristic: row for row in description.table_one_by_outcome(cohort, {"ward": ward})}
    assert [name for name, row in rows.items() if row.positive.kind == "masked"] == ["ward: b", "ward: rare"]
    assert rows["ward: c"].positive.count == ((ward == "c") & (at % 2 == 1)).sum()
