"""The alarm against its recursion and a planted change, and the rules for pending outcomes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from rankshift_assets.analysis.metrics import bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.validation.alarm import first_alarm, log_chart, still_stands, stream_of, watch
from rankshift_assets.analysis.validation.calendar import periods_by
from rankshift_assets.analysis.validation.existing import as_predictions
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.errors import InputError
from rankshift_assets.sources.eras import Eras, are_later
from rankshift_assets.sources.pending import PendingRule, still_arriving

MONITOR = MonitorConfig()


def stream(count, before=1.0, after=None, seed=0):
    """Twenty cases a day. The true odds are `before` times the model's, and from case 2,000 on `after` times."""
    rng, at = np.random.default_rng(seed), np.arange(count)
    log_odds = rng.normal(-2.55, 1, count)
    outcome = rng.random(count) < expit(log_odds + np.log(np.where(at < 2000, before, after or before)))
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(at // 20, "D")
    columns = {"case_id": at, "patient_id": at, "time": time, "risk": expit(log_odds), "outcome": outcome.astype(int)}
    return pd.DataFrame(columns).assign(weight=1.0)


def alarm_of(cases):
    return first_alarm(cases["risk"].to_numpy(), cases["outcome"].to_numpy(), MONITOR)


@given(
    st.lists(st.tuples(st.floats(0.001, 0.999), st.booleans()), min_size=1, max_size=60), st.sampled_from([1.5, 0.5])
)
def test_the_chart_follows_its_recursion(cases, ratio):
    chart, expected = 0, []
    for risk, outcome in cases:
        null = expit(logit(risk) + np.log(1.25))
        expected.append(chart := (chart + 1) * ratio**outcome / (1 - null + ratio * null))
    np.testing.assert_allclose(np.exp(log_chart(*np.array(cases).T, ratio, 1.25)), expected, rtol=1e-9)


@pytest.mark.parametrize("odds", [1, 1.25, 1 / 1.25])
def test_a_model_within_the_tolerance_seldom_alarms(odds):
    assert np.mean([alarm_of(stream(10_000, odds, seed=seed)) is not None for seed in range(150)]) <= 0.05


@pytest.mark.parametrize(("odds", "too_low"), [(2, True), (0.4, False)])
def test_a_change_is_found_after_it_and_in_its_direction(odds, too_low):
    found = np.array([alarm_of(stream(10_000, 1, odds, seed)) for seed in range(40)])
    assert found[:, 0].min() > 2000
    assert np.median(found[:, 0]) < 3000
    assert (found[:, 1] == too_low).all()


def test_neither_more_rows_nor_their_order_move_an_alarm():
    cases = stream(8000, 1, 2)
    raised = watch(stream_of(cases), MONITOR)
    shuffled = cases[cases["time"] <= raised.alarm.time].sample(frac=1, random_state=0)
    assert watch(stream_of(shuffled), MONITOR) == raised
    assert still_stands(raised, pd.concat([cases, stream(3000, 0.1, seed=1)]), MONITOR)
    assert not still_stands(raised, stream(8000, seed=2), MONITOR)
    assert not still_stands(raised, cases, MonitorConfig(tolerance=2))


def test_censored_cases_stop_the_alarm_unless_they_are_the_latest():
    cases = stream(4000)
    assert stream_of(cases.assign(weight=np.where(cases.index % 10, 1.1, 0))) == "censored"
    assert len(stream_of(cases.assign(weight=np.where((cases.index < 3000) | cases["outcome"], 1, 0)))) == 3000


@pytest.mark.parametrize("delay", [None, 30])
def test_deaths_that_are_known_sooner_do_not_raise_the_prevalence(delay):
    ratios = []
    for seed in range(30):
        cases, rng = stream(2000, seed=seed), np.random.default_rng(seed)
        wait = np.where(cases["outcome"], 0, rng.integers(5, 31, len(cases)))
        recorded = (cases["time"] + pd.to_timedelta(wait, "D") <= cases["time"].max()) & (rng.random(len(cases)) > 0.01)
        kept = ~PendingRule(delay).too_recent(cases, recorded)
        outcome = cases["outcome"]
        ratios.append(
            [outcome[recorded & kept].mean() / outcome[kept].mean(), outcome[recorded].mean() / outcome.mean()]
        )
        assert kept.mean() > 0.4
    with_the_rule, without = np.mean(ratios, axis=0)
    assert (with_the_rule, without > 1.15) == (pytest.approx(1, abs=0.01), True)


def test_outcomes_that_are_lost_at_a_steady_rate_make_no_case_pending():
    rng, time = np.random.default_rng(0), pd.Series(np.arange(3000) // 10)
    assert np.mean([still_arriving(time, pd.Series(rng.random(3000) < 0.03)).any() for _ in range(100)]) <= 0.05
    assert still_arriving(time, time >= 290).to_list() == (time >= 290).to_list()


def test_a_horizon_must_have_passed():
    time = pd.Series(np.arange(100.0))
    died = time % 7 == 0
    follow_up = (100 - time).clip(upper=30).mask(died, 1)
    cases = pd.DataFrame(
        {"time": time, "outcome": died * 1, "follow_up": follow_up, "censored": ~died & (follow_up < 30)}
    )
    assert time[PendingRule(None).too_recent(cases, time.notna())].min() == 70


def test_periods():
    days = pd.Series(pd.date_range("2020-01-01", "2021-12-31"))
    assert periods_by(days, "week", 0).iloc[0] == "week of 2019-12-30"
    assert list(periods_by(days, None, 450).cat.categories[[0, -1]]) == ["2020 Q1", "2021 Q4"]
    assert list(periods_by(pd.Series([2007.5, 1999]), "year", 0)) == ["2007", "1999"]
    assert list(periods_by(pd.Series(np.arange(100.0)), None, 100).unique()) == ["0 to under 50", "50 to under 100"]
    with pytest.raises(InputError, match="cannot be told by month"):
        periods_by(pd.Series([1999.0]), "month", 0)


def test_what_is_later_than_a_model():
    eras, days = (
        Eras(train=(2010, 2015), test=(2016, 2019)),
        pd.to_datetime(pd.Series(["2019-12-31 23:00", "2020-01-01 00:00"])),
    )
    for time, bound in (
        (days, 2019.0),
        (days, "2019-12"),
        (pd.Series([2019.9, 2020]), 2019.0),
        (pd.Series([2019, 2020]), "2019-03"),
    ):
        assert are_later(time, bound, eras).to_list() == [False, True]
    with pytest.raises(InputError, match="another kind"):
        are_later(pd.Series([43_000.0]), 2019.0, eras)


def test_a_large_cohorts_sample_gives_the_whole_bootstraps_interval(monkeypatch):
    rows = as_predictions(stream(12_000), "model")
    whole = bootstrap.Bootstrap(rows, MetricSettings(0.1)).run(600)["external"]
    monkeypatch.setattr(bootstrap, "PATIENTS_DRAWN", 3000)
    monkeypatch.setattr(bootstrap, "EVENTS_DRAWN", 300)
    sampled = bootstrap.Bootstrap(rows, MetricSettings(0.1)).run(600)["external"]
    for metric in ("auroc", "brier", "observed_over_expected"):
        assert sampled[metric].value == whole[metric].value
        assert sampled[metric].draws.std() == pytest.approx(whole[metric].draws.std(), rel=0.15)
        assert not np.allclose(sampled[metric].draws, whole[metric].draws)
