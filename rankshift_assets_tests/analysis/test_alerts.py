"""Alerts by threshold, and the faults of subgroups."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.special import expit
from sklearn.metrics import confusion_matrix, roc_curve
from statsmodels.stats.proportion import proportion_confint

from rankshift_assets.analysis.clinical import alerts, measures
from rankshift_assets.analysis.clinical.alerts import ConfusionTable
from rankshift_assets.analysis.clinical.subgroups import subgroup_measures
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.api import load_results
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.comparison import compare_into
from rankshift_assets.report.clinical_sentences import subgroup_fault_text
from rankshift_assets_tests.analysis.planted import complete

RATES = ("alerts_per_1000", "sensitivity", "specificity", "ppv", "npv")


def cases(outcome, risk, **columns):
    ids = np.arange(len(risk))
    rows = pd.DataFrame({"case_id": ids, "patient_id": ids, "outcome": np.asarray(outcome, int), "risk": risk})
    return complete(rows.assign(algorithm="a", design="temporal", seed=0)).assign(**columns)


def true_risks(count=2000, mean=-2.0, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(mean, 1.2, count))
    return cases(rng.random(count) < risk, risk)


def in_groups(rows, thresholds=(), **columns):
    return subgroup_measures(rows, rows[["case_id"]].assign(**columns), MetricSettings(0.2), 100, {"a": thresholds})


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
    outcome, weight = np.repeat([1, 0, 0] * 2, counts), np.repeat([1.0, 2, 0] * 2, counts)
    found = ConfusionTable(cases(outcome, np.repeat([0.6, 0.1], 60), weight=weight)).rates(0.5)
    assert [getattr(found, name).estimate for name in RATES] == pytest.approx([500, 1 / 2, 6 / 10, 1 / 5, 6 / 7])


def test_no_figure_rests_on_a_few_patients():
    rows = true_risks(600)
    table, risks = ConfusionTable(rows), np.sort(rows["risk"])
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


def test_a_small_cell_masks_its_group_and_the_one_that_would_give_it_away():
    cells = {"few missed": [40, 60, 3, 100], "shield": [20, 60, 15, 100], "open": [50, 60, 30, 100]}
    counts = np.ravel(list(cells.values()))
    rows = cases(np.repeat([1, 0] * 6, counts), np.repeat([0.4, 0.4, 0.1, 0.1] * 3, counts))
    ward = np.repeat(list(cells), [sum(each) for each in cells.values()])
    found = {row.level: row for row in in_groups(rows, [0.2], ward=ward).alerts_by_subgroup}
    assert found["open"].sensitivity.estimate == 50 / 80
    assert found["few missed"].alerts_per_1000.estimate == pytest.approx(100_000 / 203)
    assert np.isnan([getattr(found[level], name).low for level in ("few missed", "shield") for name in RATES[1:]]).all()


@pytest.mark.parametrize(
    ("prevalence", "expected"),
    [(0.08, [0.05, 0.1, 0.2, 0.3]), (0.14, [0.05, 0.1, 0.2, 0.3]), (0.005, [0.002, 0.005, 0.01, 0.02])],
)
def test_default_thresholds_follow_the_prevalence(prevalence, expected):
    assert alerts.default_thresholds(prevalence) == expected


@pytest.mark.parametrize(("aim", "target", "factor"), [("sensitivity", 0.8, 0.5), ("alerts_per_1000", 100, 2)])
def test_a_threshold_is_chosen_on_validation_data_and_judged_later(aim, target, factor):
    validation, config = true_risks(), AlertConfig(**{aim: target})
    (same,) = alerts.choose_alerts(config, validation, validation)
    alert = validation["risk"] >= same.threshold
    reached = alert[validation["outcome"] == 1].mean() if aim == "sensitivity" else 1000 * alert.mean()
    assert (same.result, reached) == ("met", pytest.approx(target, rel=0.02))
    (shifted,) = alerts.choose_alerts(config, validation, validation.assign(risk=validation["risk"] * factor))
    assert (shifted.threshold, shifted.result) == (same.threshold, "clearly_missed")
    with pytest.raises(InputError, match="validation rows"):
        alerts.choose_alerts(config, validation[:0], validation)


@pytest.mark.parametrize("keys", [{}, {"threshold": 0.1, "sensitivity": 0.8}])
def test_an_alert_has_one_aim(keys):
    with pytest.raises(ValidationError, match="exactly one"):
        AlertConfig(**keys)


def test_planted_faults_are_found_and_a_group_that_is_alike_in_its_risks_is_not_one():
    rng, ward = np.random.default_rng(0), np.repeat(["alike", "blind", "sound", "under"], 1500)
    risk = expit(rng.normal(-2, np.where(ward == "alike", 0.1, 1)))
    truth = np.select([ward == "blind", ward == "under"], [risk.mean(), 1.8 * risk], risk)
    found = in_groups(cases(rng.random(len(risk)) < truth, risk), ward=ward)
    assert found.subgroups[0].scores["a"]["auroc"].high < 0.6
    faults = [(fault.level, fault.metric) for fault in found.subgroup_faults]
    assert faults == [("blind", "auroc"), ("under", "observed_over_expected")]
    text = subgroup_fault_text(measures.Clinical(**dict(found), clinical=[]), "a", "A")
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


def test_a_useful_model_of_a_rare_outcome_has_a_net_benefit_and_its_alert_is_judged(tmp_path):
    parts = []
    for at, (design, split) in enumerate((d, s) for d in ("random", "temporal") for s in ("validation", "test")):
        rows = true_risks(12_000, -6, at).assign(design=design, split=split)
        rows[["case_id", "patient_id"]] += at * len(rows)
        parts += [rows, rows.assign(algorithm="b", risk=rows["risk"].round(2))]
    folder = compare_into(pd.concat(parts), tmp_path, "rare", resamples=100, alert={"alerts_per_1000": 50})
    found = load_results(folder).summary
    assert found["thresholds"] == [0.002, 0.005, 0.01, 0.02]
    assert "no_net_benefit" not in [warning["kind"] for warning in found["answer"]["warnings"]]
    assert list(found["alerts"][0]) == ["algorithm", "threshold", *RATES]
    assert found["chosen_alerts"][0]["threshold"] in [row["threshold"] for row in found["alerts"]]
    page = (folder / "report.html").read_text()
    assert "of them are false" in page
    assert "to raise at most 50 alerts in 1,000 cases" in page
