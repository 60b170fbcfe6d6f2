"""The alarm against its recursion and a planted change."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from rankshift_assets.analysis.validation.alarm import first_alarm, log_chart, still_stands, stream_of, watch
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets_tests.analysis.validation.streams import stream

MONITOR = MonitorConfig()


def alarm_of(cases):
    return first_alarm(cases["risk"].to_numpy(), cases["outcome"].to_numpy(), MONITOR)


@given(
    st.lists(st.tuples(st.floats(0.001, 0.999), st.booleans()), min_size=1, max_size=60), st.sampled_from([1.5, 0.5])
)
def test_the_chart_follows_its_recursion(cases, ratio):
    chart = 0
    expected = []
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
