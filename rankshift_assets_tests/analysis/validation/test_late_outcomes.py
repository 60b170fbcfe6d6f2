"""Late outcomes against right streams and level steps. The benchmark has the full error rates."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.late_outcomes import share_refused, stream
from rankshift_assets.analysis.validation.late_outcomes import suspect_late_outcomes


@pytest.mark.parametrize(
    ("truth", "low", "high"),
    [
        ("Right", 0, 0),
        ("Step: the odds halve for the last six months", 0, 0.05),
        ("Step: the odds fall to a quarter for the last two months", 0, 0.1),
        ("Late: every event is recorded after 30 days", 1, 1),
        ("Late: events are recorded after 0 to 180 days", 0.9, 1),
    ],
)
def test_late_outcomes_are_told_from_a_level_step(truth, low, high):
    assert low <= share_refused(truth, months=12, streams=20, seed=2) <= high


@pytest.mark.parametrize("is_probability", [True, False])
def test_the_shortfall_is_dated_whatever_the_level_of_the_scores(is_probability):
    cases = stream(np.random.default_rng(0), 24, wait=lambda rng, count: np.full(count, 45))
    late = suspect_late_outcomes(cases.assign(risk=cases["risk"] / 3), is_probability=is_probability)
    assert late.length == pytest.approx(45, abs=5)
    assert abs(pd.Timestamp(late.since) - pd.Timestamp("2024-11-17")).days <= 5


def test_an_older_change_hides_no_late_outcomes():
    cases = stream(np.random.default_rng(0), 60, odds=0.4, step_days=900, wait=lambda rng, count: np.full(count, 60))
    assert suspect_late_outcomes(cases, is_probability=True).length == pytest.approx(60, abs=10)


def test_a_table_without_any_event_is_suspected_once_enough_are_expected():
    cases = stream(np.random.default_rng(0), 1).assign(outcome=0)
    assert suspect_late_outcomes(cases, is_probability=True)
    assert suspect_late_outcomes(cases[:30], is_probability=True) is None


def test_a_stated_delay_is_doubted_only_if_it_is_too_short():
    cases = stream(np.random.default_rng(0), 24, wait=lambda rng, count: np.full(count, 90))

    def after_waiting(days):
        is_due = cases["time"] <= cases["time"].max() - pd.Timedelta(days=days)
        return suspect_late_outcomes(cases[is_due], is_probability=True, stated_delay=days)

    late = after_waiting(30)
    assert late.length == pytest.approx(60, abs=5)
    assert "The stated delay of 30 days seems too short" in late.refusal
    assert after_waiting(90) is None
