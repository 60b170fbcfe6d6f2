"""Scores, alerts and faults in subgroups."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.subgroups import subgroup_measures
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.report.clinical_sentences import subgroup_fault_text
from rankshift_assets_tests.analysis.clinical.risks import RATES, cases, claimed_risks, covers, in_groups, true_risks


def test_a_subgroup_with_enough_events_has_its_own_slope():
    test = claimed_risks(lambda log_odds: np.where(np.arange(6000) < 3000, 2, 1) * log_odds)
    groups = test[["case_id"]].assign(ward=np.repeat(["bold", "sound", "thin"], [3000, 2800, 200]))
    bold, sound, thin = (
        row.scores["a"] for row in subgroup_measures(test, groups, MetricSettings(0.2), 50, {}).subgroups
    )
    assert covers(bold["slope"], 0.5)
    assert sound["slope"].low < 1 < sound["slope"].high
    assert "slope" not in thin


def test_subgroups_are_scored_and_small_ones_masked():
    test = claimed_risks(lambda log_odds: log_odds, 1500)
    level = pd.Series(np.repeat(["large", "middle", "small", "a name"], [1000, 478, 20, 2]))
    groups = pd.DataFrame({"case_id": test["case_id"], "ward": level})
    found = {row.level: row for row in subgroup_measures(test, groups, MetricSettings(0.2), 100, {}).subgroups}
    assert list(found) == ["large", "middle", "small", "(other)"]
    assert [row.cases for row in found.values()] == [1000, 478, None, None]
    assert found["large"].scores["a"]["auroc"].estimate == pytest.approx(
        roc_auc_score(test["outcome"][:1000], test["risk"][:1000])
    )
    assert (found["small"].scores, found["small"].few_events, found["large"].few_events) == ({}, True, False)


def test_a_small_cell_masks_its_group_and_the_one_that_would_give_it_away():
    cells = {"few missed": [40, 60, 3, 100], "shield": [20, 60, 15, 100], "open": [50, 60, 30, 100]}
    counts = np.ravel(list(cells.values()))
    rows = cases(np.repeat([1, 0] * 6, counts), np.repeat([0.4, 0.4, 0.1, 0.1] * 3, counts))
    ward = np.repeat(list(cells), [sum(each) for each in cells.values()])
    found = {row.level: row for row in in_groups(rows, [0.2], ward=ward).alerts_by_subgroup}
    assert found["open"].sensitivity.estimate == 50 / 80
    assert found["few missed"].alerts_per_1000.estimate == pytest.approx(100_000 / 203)
    assert np.isnan([getattr(found[level], name).low for level in ("few missed", "shield") for name in RATES[1:]]).all()


def test_planted_faults_are_found_and_a_group_that_is_alike_in_its_risks_is_not_one():
    rng = np.random.default_rng(0)
    ward = np.repeat(["alike", "blind", "sound", "under"], 1500)
    risk = expit(rng.normal(-2, np.where(ward == "alike", 0.1, 1)))
    truth = np.select([ward == "blind", ward == "under"], [risk.mean(), 1.8 * risk], risk)
    found = in_groups(cases(rng.random(len(risk)) < truth, risk), ward=ward)
    assert found.subgroups[0].scores["a"]["auroc"].high < 0.6
    faults = [(fault.level, fault.metric) for fault in found.subgroup_faults]
    assert faults == [("blind", "auroc"), ("under", "observed_over_expected")]
    text = subgroup_fault_text(Clinical(**dict(found), clinical=[]), "a", "A")
    assert "poorly in 'ward: blind'" in text
    assert "too low in 'ward: under'" in text


def test_true_risks_seldom_show_a_fault_in_any_of_many_groups():
    """By its 95% intervals alone, one of the ten groups would be off in about four studies of ten."""
    accused = naive = 0
    for seed in range(80):
        rows = true_risks(800, -1.6, seed)
        found = in_groups(rows, ward=rows.index % 6, band=pd.qcut(rows["risk"], 4, labels=False))
        ratios = [group.scores["a"]["observed_over_expected"] for group in found.subgroups if group.scores]
        accused += bool(found.subgroup_faults)
        naive += any(not ratio.low < 1 < ratio.high for ratio in ratios)
    assert accused <= 0.025 * 80 < naive / 10
