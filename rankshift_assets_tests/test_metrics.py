"""Every row of the table of metrics agrees with the scorer and with the tuning."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.metrics.intervals import MetricIntervals
from rankshift_assets.analysis.metrics.scores import MetricSettings, score, scorer_of
from rankshift_assets.metrics import STUDY_METRICS, metric_named, sign
from rankshift_assets.training import tuning

each_study_metric = pytest.mark.parametrize("metric", STUDY_METRICS.values(), ids=STUDY_METRICS)


@pytest.fixture(scope="module")
def cases():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 4, 2000)
    outcome = (rng.random(2000) < risk).astype(int)
    return pd.DataFrame({"outcome": outcome, "risk": risk, "weight": rng.uniform(0.5, 2, 2000)})


def scored(cases, metric):
    return score(cases, MetricSettings(0.2))[metric.name]


def test_every_score_has_a_row_and_lies_within_its_limits(cases):
    for name, value in score(cases, MetricSettings(0.2, [0.1], alert_rate=0.2)).items():
        low, high = metric_named(name).limits
        assert low <= value <= high


@each_study_metric
def test_trials_are_scored_as_the_analysis_scores(cases, metric):
    assert metric.objective(cases["outcome"], cases["risk"], cases["weight"]) == pytest.approx(scored(cases, metric))


@each_study_metric
def test_the_chance_level_is_the_score_of_the_prevalence_and_true_risks_beat_it(cases, metric):
    prevalence = np.average(cases["outcome"], weights=cases["weight"])
    chance = metric.chance_level(prevalence)
    assert scored(cases.assign(risk=prevalence), metric) == pytest.approx(chance)
    assert sign(metric.name) * (scored(cases, metric) - chance) > 0


@each_study_metric
def test_tuning_takes_the_true_risks_over_shuffled_ones(cases, metric):
    shuffled = cases["risk"].sample(frac=1, random_state=0)
    trials = [
        tuning.Trial(trial=number, score=metric.objective(cases["outcome"], risk, None), cpu_seconds=0, params={})
        for number, risk in enumerate([shuffled, cases["risk"]])
    ]
    assert tuning.best(trials, metric.name).trial == 1


@each_study_metric
def test_what_recalibration_and_prevalence_move_is_declared(cases, metric):
    unmoved = pytest.approx(scored(cases, metric))
    halved_risks = cases.assign(risk=cases["risk"] / 2)
    doubled_positives = cases.assign(weight=cases["weight"] * (1 + cases["outcome"]))
    assert (scored(halved_risks, metric) == unmoved) == metric.measures_ranking
    assert (scored(doubled_positives, metric) != unmoved) == metric.moves_with_prevalence
    gap_metric = metric_named(metric.gap_metric)
    assert scored(doubled_positives, gap_metric) == pytest.approx(scored(cases, gap_metric))


def test_a_stored_result_keeps_every_study_metric():
    intervals = {name: Interval(estimate=number, low=0, high=9) for number, name in enumerate(STUDY_METRICS)}
    stored = MetricIntervals.of(intervals | {"slope": intervals["auroc"]}).model_dump()
    assert MetricIntervals.model_validate(stored).by_metric == intervals


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_log_loss_is_scikit_learns(cases, is_weighted):
    if not is_weighted:
        cases = cases.assign(weight=1.0)
    expected = log_loss(cases["outcome"], cases["risk"], sample_weight=cases["weight"])
    assert scored(cases, STUDY_METRICS["log_loss"]) == pytest.approx(expected, abs=1e-12)


def test_the_log_loss_of_a_bootstrap_resample_is_scikit_learns(cases):
    times_drawn = np.random.default_rng(0).poisson(1, len(cases)).astype(float)
    resampled = scorer_of(cases, MetricSettings(0.2))(times_drawn[:, None])
    expected = log_loss(cases["outcome"], cases["risk"], sample_weight=cases["weight"] * times_drawn)
    assert resampled["log_loss"] == pytest.approx([expected], abs=1e-12)


def test_a_certain_and_wrong_risk_has_a_finite_log_loss():
    cases = pd.DataFrame({"outcome": [1, 0], "risk": [0.0, 0.0], "weight": 1.0})
    assert scored(cases, STUDY_METRICS["log_loss"]) == pytest.approx(np.log(1e6) / 2)


def test_tuning_takes_the_lowest_log_loss():
    trials = [tuning.Trial(trial=1, score=loss, cpu_seconds=0, params={}) for loss in (0.4, 0.3, 0.5)]
    assert tuning.best(trials, "log_loss").score == 0.3
    assert np.argmax(tuning.chances_of_winning(trials, "log_loss", events=100)) == 1
