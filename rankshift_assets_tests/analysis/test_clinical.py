import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from statsmodels.nonparametric.smoothers_lowess import lowess

from rankshift_assets.analysis import description
from rankshift_assets.analysis.clinical import measures
from rankshift_assets.analysis.clinical.subgroups import subgroup_measures
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.report.sections.cohort import in_a_cell
from rankshift_assets_tests.analysis.planted import complete


def rows(claimed, count=6000):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1.5, 1.2, count)
    cases = {"case_id": range(count), "patient_id": range(count), "outcome": (rng.random(count) < expit(log_odds)) * 1}
    return complete(
        pd.DataFrame(cases | {"risk": expit(claimed(log_odds)), "algorithm": "a", "design": "temporal", "seed": 0})
    )


def measure(test):
    return measures.clinical_measures(test, Bootstrap(test, MetricSettings(0.2)).run(100))[0]


def covers(found, truth):
    return found.low < truth < found.high < found.low + 0.2


def test_true_risks_are_calibrated():
    found = measure(test := rows(lambda log_odds: log_odds))
    assert covers(found.slope, 1)
    assert covers(found.intercept, 0)
    assert covers(found.observed_over_expected, 1)
    assert found.log_loss == pytest.approx(log_loss(test["outcome"], test["risk"]))
    np.testing.assert_allclose(found.calibration_curve.risk, found.calibration_curve.observed, atol=0.05)


def test_the_band_is_as_wide_as_the_curve_varies_and_a_patient_counts_once():
    test, rng = rows(lambda log_odds: log_odds, 1500), np.random.default_rng(1)
    curve, points = measure(test).calibration_curve, np.array([0.1, 0.3, 0.5])
    again = [lowess(rng.random(1500) < test["risk"], test["risk"], frac=0.5, it=0, xvals=points) for _ in range(300)]
    width = np.interp(points, curve.risk, np.subtract(curve.high, curve.low))
    np.testing.assert_allclose(width, 2 * 1.96 * np.std(again, axis=0), rtol=0.15)
    twice = measure(pd.concat([test, test.assign(case_id=test["case_id"] + 1500)])).calibration_curve
    np.testing.assert_allclose(np.interp(points, twice.risk, np.subtract(twice.high, twice.low)), width, rtol=0.02)


def test_the_curve_is_lowess_and_a_weight_counts_as_a_patients_repeated_cases():
    test = rows(lambda log_odds: 1.5 * log_odds, 1500)
    curve = measure(test).calibration_curve
    np.testing.assert_allclose(curve.observed, lowess(test["outcome"], test["risk"], frac=0.5, it=0, xvals=curve.risk))
    weight = 1 + test["outcome"] * (test.index % 3)
    repeated = test.loc[test.index.repeat(weight)].reset_index(drop=True)
    weighted, expected = measure(test.assign(weight=weight * 1.0)), measure(repeated.assign(case_id=repeated.index))
    for name in ("slope", "intercept", "observed_over_expected", "brier"):
        assert dict(getattr(weighted, name)) == pytest.approx(dict(getattr(expected, name)), abs=1e-3)
    assert weighted.log_loss == pytest.approx(expected.log_loss)


def test_a_subgroup_with_enough_events_has_its_own_slope():
    test = rows(lambda log_odds: np.where(np.arange(6000) < 3000, 2, 1) * log_odds)
    groups = test[["case_id"]].assign(ward=np.repeat(["bold", "sound", "thin"], [3000, 2800, 200]))
    bold, sound, thin = (
        row.scores["a"] for row in subgroup_measures(test, groups, MetricSettings(0.2), 50, {}).subgroups
    )
    assert covers(bold["slope"], 0.5)
    assert sound["slope"].low < 1 < sound["slope"].high
    assert "slope" not in thin


def test_planted_miscalibration_is_found():
    assert covers(measure(rows(lambda log_odds: 2 * log_odds)).slope, 0.5)
    assert covers(measure(rows(lambda log_odds: log_odds + 1)).intercept, -1)


def test_constant_risks_have_no_slope():
    assert np.isnan(measure(rows(lambda log_odds: 0 * log_odds, 200)).slope.estimate)


def test_subgroups_are_scored_and_small_ones_masked():
    test = rows(lambda log_odds: log_odds, 1500)
    level = pd.Series(np.repeat(["large", "middle", "small", "a name"], [1000, 478, 20, 2]))
    groups = pd.DataFrame({"case_id": test["case_id"], "ward": level})
    found = {row.level: row for row in subgroup_measures(test, groups, MetricSettings(0.2), 100, {}).subgroups}
    assert list(found) == ["large", "middle", "small", "(other)"]
    assert [row.cases for row in found.values()] == [1000, 478, None, None]
    assert found["large"].scores["a"]["auroc"].estimate == pytest.approx(
        roc_auc_score(test["outcome"][:1000], test["risk"][:1000])
    )
    assert (found["small"].scores, found["small"].few_events, found["large"].few_events) == ({}, True, False)


def test_table_one_masks_a_small_count_and_the_count_that_would_give_it_away():
    era = pd.Series(np.repeat(["train", "validation", "test"], 100))
    ward = pd.Series(np.repeat(list("abcabcabc"), [50, 30, 20, 60, 35, 5, 50, 50, 0]))
    cohort = pd.DataFrame({"era": era, "outcome": (np.arange(300) % 100 < np.repeat([20, 95, 3], 100)) * 1})
    table = description.table_one(complete(cohort), {"ward": ward, "age": pd.Series(np.arange(300) % 100 + 1.0)})
    assert [[row.characteristic, *map(in_a_cell, (row.train, row.validation, row.test))] for row in table[1:]] == [
        ["Positives", "20 (20.0%)", "masked", "masked"],
        ["ward: a", "50 (50.0%)", "60 (60.0%)", "50 (50.0%)"],
        ["ward: b", "30 (30.0%)", "masked", "50 (50.0%)"],
        ["ward: c", "20 (20.0%)", "masked", "0 (0.0%)"],
        ["age", *["50.5 (25.8 to 75.2)"] * 3],
    ]


def test_no_difference_in_the_flow_chart_is_a_small_count():
    boxes = description.flow(pd.DataFrame({"step": list("abcdefg"), "cases": [1000, 998, 900, 900, 897, 800, 799]}))
    assert [("".join(box.rules), box.cases, box.removed) for box in boxes] == [
        ("ab", 998, 0),
        ("cde", 897, 101),
        ("fg", 799, 98),
    ]


def test_drift_finds_the_planted_predictor():
    era, rng = pd.Series(np.repeat(["train", "validation", "test"], 2000)), np.random.default_rng(0)
    features = pd.DataFrame({"steady": rng.normal(size=6000), "moved": rng.normal(size=6000) + 0.5 * (era == "test")})
    (first,) = description.most_drifted(features, era)
    assert (first.predictor, first.standardised_difference) == ("moved", pytest.approx(0.5, abs=0.08))
