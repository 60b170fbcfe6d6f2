"""Calibration against planted truths and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from statsmodels.nonparametric.smoothers_lowess import lowess

from rankshift_assets.analysis.clinical import measures
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets_tests.analysis.clinical.risks import claimed_risks, covers


def measure(test):
    return measures.clinical_measures(test, Bootstrap(test, MetricSettings(0.2)).run(100))[0]


def test_true_risks_are_calibrated():
    found = measure(test := claimed_risks(lambda log_odds: log_odds))
    assert covers(found.slope, 1)
    assert covers(found.intercept, 0)
    assert covers(found.observed_over_expected, 1)
    assert found.log_loss == pytest.approx(log_loss(test["outcome"], test["risk"]))
    np.testing.assert_allclose(found.calibration_curve.risk, found.calibration_curve.observed, atol=0.05)


def test_the_band_is_as_wide_as_the_curve_varies_and_a_patient_counts_once():
    test = claimed_risks(lambda log_odds: log_odds, 1500)
    rng = np.random.default_rng(1)
    curve = measure(test).calibration_curve
    points = np.array([0.1, 0.3, 0.5])
    again = [lowess(rng.random(1500) < test["risk"], test["risk"], frac=0.5, it=0, xvals=points) for _ in range(300)]
    width = np.interp(points, curve.risk, np.subtract(curve.high, curve.low))
    np.testing.assert_allclose(width, 2 * 1.96 * np.std(again, axis=0), rtol=0.15)
    twice = measure(pd.concat([test, test.assign(case_id=test["case_id"] + 1500)])).calibration_curve
    np.testing.assert_allclose(np.interp(points, twice.risk, np.subtract(twice.high, twice.low)), width, rtol=0.02)


def test_the_curve_is_lowess_and_a_weight_counts_as_a_patients_repeated_cases():
    test = claimed_risks(lambda log_odds: 1.5 * log_odds, 1500)
    curve = measure(test).calibration_curve
    np.testing.assert_allclose(curve.observed, lowess(test["outcome"], test["risk"], frac=0.5, it=0, xvals=curve.risk))
    weight = 1 + test["outcome"] * (test.index % 3)
    repeated = test.loc[test.index.repeat(weight)].reset_index(drop=True)
    weighted = measure(test.assign(weight=weight * 1.0))
    expected = measure(repeated.assign(case_id=repeated.index))
    for name in ("slope", "intercept", "observed_over_expected", "brier"):
        assert dict(getattr(weighted, name)) == pytest.approx(dict(getattr(expected, name)), abs=1e-3)
    assert weighted.log_loss == pytest.approx(expected.log_loss)


def test_planted_miscalibration_is_found():
    assert covers(measure(claimed_risks(lambda log_odds: 2 * log_odds)).slope, 0.5)
    assert covers(measure(claimed_risks(lambda log_odds: log_odds + 1)).intercept, -1)


def test_constant_risks_have_no_slope():
    assert np.isnan(measure(claimed_risks(lambda log_odds: 0 * log_odds, 200)).slope.estimate)
