"""Cases whose outcomes may still arrive."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.sources.pending import PendingRule, still_arriving
from rankshift_assets_tests.analysis.validation.streams import stream


@pytest.mark.parametrize("delay", [None, 30])
def test_deaths_that_are_known_sooner_do_not_raise_the_prevalence(delay):
    ratios = []
    for seed in range(30):
        cases = stream(2000, seed=seed)
        rng = np.random.default_rng(seed)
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
    rng = np.random.default_rng(0)
    time = pd.Series(np.arange(3000) // 10)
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


def test_a_few_long_encounters_without_an_outcome_make_no_score_pending():
    log = pd.DataFrame({"time": np.arange(20_000.0), "encounter_id": np.arange(20_000) // 40})
    is_lost = log["encounter_id"].isin([100, 350, 420, 480])
    assert not PendingRule(None).too_recent(log, ~is_lost).any()
    assert PendingRule(None).too_recent(log, log["encounter_id"] < 490).sum() == 400
