"""Thresholds and subgroup faults for scores that are no probabilities."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.clinical.alerts import threshold_for
from rankshift_assets.analysis.clinical.points import observed_risks, thresholds_for_points
from rankshift_assets.analysis.clinical.subgroups import OBSERVED_RISK, subgroup_measures
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets_tests.analysis.clinical.risks import cases, true_risks


@pytest.mark.parametrize(
    ("points", "thresholds"),
    [([0, 1, 2, 3, 4], [1, 2, 3, 4]), (range(100), [80, 90, 95, 98]), (np.arange(-500, 500) / 100, [3, 4, 4.5, 4.8])],
)
def test_default_thresholds(points, thresholds):
    assert thresholds_for_points(pd.Series(points, dtype=float)) == thresholds


def test_a_threshold_for_an_aim_is_in_points():
    points = np.arange(1000) % 20 - 5.0
    rows = cases(points >= 5, points)
    assert threshold_for("sensitivity", 0.8, rows) == 7
    assert threshold_for("alerts_per_1000", 100, rows) == 13


def test_points_that_are_a_coin_in_one_group_have_a_fault_there_and_no_calibration():
    rows = true_risks(4000)
    is_coin = rows.index < 800
    points = (100 * rows["risk"]).round()
    rows["risk"] = points.mask(is_coin, points.to_numpy()[::-1])
    rows[OBSERVED_RISK] = observed_risks(rows)
    wards = rows[["case_id"]].assign(ward=np.where(is_coin, "coin", "sound"))
    results = subgroup_measures(rows, wards, MetricSettings(0.2, is_probability=False), 100, {"a": [20]})
    assert [(fault.level, fault.metric) for fault in results.subgroup_faults] == [("coin", "auroc")]
    assert set(results.subgroups[1].scores["a"]) == {"auroc", "auprc"}
