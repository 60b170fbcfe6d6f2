"""Alert rates by threshold, and the choice of a threshold."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_curve
from statsmodels.stats.proportion import proportion_confint

from rankshift_assets.analysis.clinical import alerts, measures
from rankshift_assets.analysis.clinical.alerts import ConfusionTable
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.errors import InputError
from rankshift_assets_tests.analysis.clinical.risks import RATES, cases, true_risks


def test_the_rates_are_those_of_the_confusion_matrix_with_wilsons_intervals():
    rows = true_risks()
    tn, fp, fn, tp = confusion_matrix(rows["outcome"], rows["risk"] >= 0.1).ravel()
    found = ConfusionTable(rows).rates(0.1)
    for name, (part, rest) in zip(RATES, [(tp + fp, tn + fn), (tp, fn), (tn, fp), (tp, fp), (tn, fn)], strict=True):
        expected = np.array([part / (part + rest), *proportion_confint(part, part + rest, method="wilson")])
        scale = 1000 if name == "alerts_per_1000" else 1
        assert [value for _, value in getattr(found, name)] == pytest.approx(scale * expected, rel=1e-4)
    everyone = ConfusionTable(rows).rates(0).sensitivity
    assert everyone.low == pytest.approx(proportion_confint(tp + fn, tp + fn, method="wilson")[0], rel=1e-5)


def test_a_patient_counts_once_and_seeds_that_differ_widen_the_interval():
    rows = true_risks()
    once = ConfusionTable(rows).rates(0.1).sensitivity
    assert dict(ConfusionTable(pd.concat([rows, rows])).rates(0.1).sensitivity) == pytest.approx(dict(once))
    seeds = pd.concat([rows.assign(seed=seed, risk=rows["risk"] * by) for seed, by in enumerate((0.7, 1, 1.3))])
    noisy = ConfusionTable(seeds).rates(0.1).sensitivity
    assert noisy.high - noisy.low > 2 * (once.high - once.low)


def test_censored_cases_add_to_the_workload_and_the_others_stand_in_for_their_outcomes():
    # With an alert: 10 positives of weight 1, 20 negatives of weight 2, 30 censored. Without: 10, 30 and 20.
    counts = [10, 20, 30, 10, 30, 20]
    outcome = np.repeat([1, 0, 0] * 2, counts)
    weight = np.repeat([1.0, 2, 0] * 2, counts)
    rates = ConfusionTable(cases(outcome, np.repeat([0.6, 0.1], 60), weight=weight)).rates(0.5)
    table = np.array([[10.0, 40], [10, 60]])
    for _ in range(100):
        table *= 60 / table.sum(1, keepdims=True)
        table *= [20, 100] / table.sum(0)
    tp, tn = table.diagonal()
    assert [getattr(rates, name).estimate for name in RATES] == pytest.approx(
        [500, tp / 20, tn / 100, tp / 60, tn / 60]
    )


def test_a_few_censored_alerts_are_masked_and_many_give_only_the_workload():
    for n_censored, expected in ((4, np.nan), (50, 200)):
        rows = true_risks(200).assign(risk=0.1)
        censored = cases(np.zeros(n_censored), np.full(n_censored, 0.9), weight=0.0)
        rates = ConfusionTable(pd.concat([rows, censored])).rates(0.5)
        assert rates.alerts_per_1000.estimate == pytest.approx(expected, nan_ok=True)
        assert np.isnan(rates.sensitivity.estimate)


def test_no_figure_rests_on_a_few_patients():
    rows = true_risks(600)
    table = ConfusionTable(rows)
    risks = np.sort(rows["risk"])
    for threshold in (risks[-9], risks[9]):
        assert np.isnan([getattr(table.rates(threshold), name).estimate for name in RATES]).all()
    assert table.rates(risks[-10]).alerts_per_1000.estimate == pytest.approx(1000 / 60)
    curve = table.curve()
    assert np.diff([0, *curve.sensitivity, 1]).min() * rows["outcome"].sum() > 9.5
    false_rate, true_rate, _ = roc_curve(rows["outcome"], rows["risk"], drop_intermediate=False)
    for sensitivity, specificity in zip(curve.sensitivity, curve.specificity, strict=True):
        assert np.hypot(true_rate - sensitivity, false_rate - (1 - specificity)).min() < 1e-3
    (measured,) = measures.clinical_measures(rows, Bootstrap(rows, MetricSettings(0.2)).run(50))
    bands = np.diff([0, *np.searchsorted(risks, measured.decision_curve.threshold), len(risks)])
    assert bands[bands > 0].min() >= 10


@pytest.mark.parametrize(
    ("prevalence", "expected"),
    [(0.08, [0.05, 0.1, 0.2, 0.3]), (0.14, [0.05, 0.1, 0.2, 0.3]), (0.005, [0.002, 0.005, 0.01, 0.02])],
)
def test_default_thresholds_follow_the_prevalence(prevalence, expected):
    assert alerts.default_thresholds(prevalence) == expected


@pytest.mark.parametrize(("aim", "target", "factor"), [("sensitivity", 0.8, 0.5), ("alerts_per_1000", 100, 2)])
def test_a_threshold_is_chosen_on_validation_data_and_judged_later(aim, target, factor):
    validation = true_risks()
    config = AlertConfig(**{aim: target})
    (chosen,) = alerts.choose_alerts(config, validation, ["a"])
    same = alerts.judge_alert(chosen, ConfusionTable(validation))
    alert = validation["risk"] >= same.threshold
    reached = alert[validation["outcome"] == 1].mean() if aim == "sensitivity" else 1000 * alert.mean()
    assert (same.result, reached) == ("met", pytest.approx(target, rel=0.02))
    shifted = alerts.judge_alert(chosen, ConfusionTable(validation.assign(risk=validation["risk"] * factor)))
    assert (shifted.threshold, shifted.result) == (same.threshold, "clearly_missed")
    with pytest.raises(InputError, match="validation rows"):
        alerts.choose_alerts(config, validation[:0], ["a"])
