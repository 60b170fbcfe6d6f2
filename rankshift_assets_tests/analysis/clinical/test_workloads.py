"""Thresholds that are set for a number of alerts in 1,000 cases."""

import numpy as np
import pytest

from rankshift_assets.analysis.clinical.alerts import ConfusionTable
from rankshift_assets.analysis.clinical.workloads import rates_by_workload
from rankshift_assets_tests.analysis.clinical.risks import true_risks


def test_thresholds_are_set_on_the_validation_cases_and_measured_on_the_test_cases():
    validation = true_risks(5000, seed=1)
    test = true_risks(5000, mean=-1.5)
    rows = rates_by_workload(ConfusionTable(test), ConfusionTable(validation), [])
    assert [(row.target_per_1000, row.is_chosen_on_test_cases) for row in rows] == [
        (n, False) for n in (10, 30, 50, 100)
    ]
    for row in rows:
        assert 0.9 * row.target_per_1000 < 1000 * (validation["risk"] >= row.threshold).mean() <= row.target_per_1000
        assert row.alerts_per_1000.estimate == pytest.approx(1000 * (test["risk"] >= row.threshold).mean())
        assert row.alerts_per_1000.low > row.target_per_1000


@pytest.mark.parametrize("seed", range(10))
def test_no_two_thresholds_differ_by_a_few_patients(seed):
    test = true_risks(400, seed=seed)
    rows = rates_by_workload(ConfusionTable(test), None, [0.4])
    assert all(row.is_chosen_on_test_cases for row in rows)
    alerts = sorted((test["risk"] >= threshold).sum() for threshold in [0.4, *(row.threshold for row in rows)])
    assert len(alerts) > 1
    assert all(band == 0 or band >= 10 for band in np.diff([0, *alerts]))
