"""The charts against their recursion, and against the bound on their false alarms."""

import numpy as np
import pytest
from scipy.special import expit, logit

from rankshift_assets.analysis.monitoring.blocks import block_edges, time_edges
from rankshift_assets.analysis.monitoring.calibration_charts import (
    calibration_episodes,
    log_chart,
    log_likelihood_ratios,
)
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets_tests.analysis.monitoring.streams import cases_of


@pytest.mark.parametrize("odds_ratio", [1.5, 0.5])
def test_the_chart_follows_its_recursion(odds_ratio):
    stream = Stream.of(cases_of((200, 2)))
    chart = 0
    expected = []
    for risk, outcome in zip(stream.score, stream.outcome, strict=True):
        null = expit(logit(risk) + np.log(1.25))
        chart = (chart + 1) * odds_ratio**outcome / (1 - null + odds_ratio * null)
        expected.append(chart)
    evidence = np.append(0, np.cumsum(log_likelihood_ratios(stream, odds_ratio, 1.25)))
    np.testing.assert_allclose(np.exp(log_chart(evidence, np.ones(200))), expected, rtol=1e-9)


@pytest.mark.parametrize("odds", [1.25, 1 / 1.25])
def test_a_model_at_the_edge_of_the_tolerance_seldom_alarms(odds):
    alarms = []
    for seed in range(150):
        stream = Stream.of(cases_of((10_000, odds), seed=seed))
        times = time_edges(stream.time)
        findings = calibration_episodes(stream, times, block_edges(stream.outcome, times), MonitorConfig())
        alarms.append(bool(findings.episodes))
    assert np.mean(alarms) <= 0.05
