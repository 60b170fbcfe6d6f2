import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from rankshift_assets.analysis.shift.backtest import known_before, most_recent, run_backtest
from rankshift_assets.analysis.shift.recalibration import Recalibration
from rankshift_assets.analysis.shift.updating import compare_strategies
from rankshift_assets.report.sections.updating import section
from rankshift_assets_tests.analysis.planted import cohort_and_features, complete, refitter


def replayed(cohort, features, delay=0):
    train = cohort["era"] == "train"
    risk = LogisticRegression().fit(features[train], cohort["outcome"][train]).predict_proba(features)[:, 1]
    return run_backtest(refitter(features), cohort.assign(risk=np.where(train, np.nan, risk)), delay, 0)


def test_only_outcomes_that_were_known_and_of_other_patients_are_used():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta([0, 1, 9, 10, 40, 41], "D")
    cohort = pd.DataFrame({"time": days, "patient_id": [5, 2, 3, 4, 5, 2], "era": ["train", *["test"] * 5]})
    assert known_before(cohort[4:], cohort, 0).index.to_list() == [0, 2, 3]
    assert known_before(cohort[4:], cohort, 30).index.to_list() == [0, 2]
    roughly = pd.DataFrame(
        {"time": [2014, 2018, 2020], "time_end": [2016, 2020, 2022], "patient_id": [1, 2, 3], "era": ""}
    )
    assert known_before(roughly[2:], roughly, 0).index.to_list() == [0]


def test_a_window_reaches_back_by_whole_times_until_it_has_enough():
    cases = complete(pd.DataFrame({"time": np.repeat([1, 2, 3, 4], 160), "outcome": np.arange(640) % 2}))
    assert [set(most_recent(cases, count)["time"]) for count in (1, 400, 999)] == [{3, 4}, {2, 3, 4}, {1, 2, 3, 4}]


def test_recalibration_changes_the_slope_only_where_it_must_and_never_turns_it_round():
    rng = np.random.default_rng(0)
    odds, luck = rng.normal(-1, 1, 3000), rng.random(3000)

    def line(truth):
        return Recalibration.fit(complete(pd.DataFrame({"outcome": (luck < expit(truth)) * 1, "risk": expit(odds)})))

    level, tilted = line(odds + 0.7), line(odds / 2)
    assert level.slope == 1
    assert level(pd.Series(expit(odds))).mean() == pytest.approx((luck < expit(odds + 0.7)).mean(), abs=1e-4)
    other = LogisticRegression(C=1e9, tol=1e-8).fit(odds[:, None], luck < expit(odds / 2))
    assert (tilted.intercept, tilted.slope) == pytest.approx((other.intercept_[0], other.coef_[0, 0]), abs=1e-3)
    assert logit(tilted(pd.Series([0.5]))) == pytest.approx(tilted.intercept)
    assert line(-odds).slope == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "advice", "opening"),
    [("none", ["never"], "No"), ("intercept", ["recalibrate"], "Yes"), ("concept", ["refit", "window"], "Yes")],
)
def test_the_simplest_update_that_mends_the_planted_shift_is_advised(kind, advice, opening):
    about, rows = replayed(*cohort_and_features(kind))
    found = compare_strategies(about, rows, [0.2], seed_sd=0)
    assert found.recommended in advice
    assert section(found).answer.startswith(opening)
    for strategy in found.strategies:
        own = rows[rows["strategy"] == strategy.strategy]
        benefit = ((own["risk"] >= 0.2) * np.where(own["outcome"], 1, -0.25)).mean()
        assert strategy.brier.estimate == pytest.approx(brier_score_loss(own["outcome"], own["risk"]))
        assert strategy.net_benefit["0.2"].estimate == pytest.approx(benefit)


@pytest.mark.slow
def test_a_gain_that_a_seed_could_give_is_not_clear():
    about, rows = replayed(*cohort_and_features("concept"))
    assert compare_strategies(about, rows, [0.2], seed_sd=0.05).recommended in ("never", "recalibrate")


@pytest.mark.slow
@pytest.mark.parametrize(("delay", "unknown_from"), [(0, 10), (1, 9)])
def test_flipping_outcomes_that_were_not_yet_known_changes_no_risk(delay, unknown_from):
    cohort, features = cohort_and_features("concept", 5000)

    def risks(flipped_from):
        flipped = cohort.assign(outcome=cohort["outcome"].mask(cohort["time"] >= flipped_from, 1 - cohort["outcome"]))
        return replayed(flipped, features, delay)[1]["risk"].to_list()

    assert risks(unknown_from) == risks(99) != risks(unknown_from - 1)


@pytest.mark.slow
def test_a_shift_that_no_update_could_have_seen_is_not_passed_over():
    cohort, features = cohort_and_features("intercept", 20_000, since=10)
    found = compare_strategies(*replayed(cohort, features), [0.2], seed_sd=0)
    assert "in the last period its risks were too low" in " ".join(section(found).sentences)


def test_too_few_cases_or_too_long_a_delay_are_said_and_not_raised():
    cohort, features = cohort_and_features("none", 2000)
    assert replayed(cohort.assign(follow_up=1.0, censored=False), features, None)[0].not_made == "no_delay"
    assert replayed(*cohort_and_features("none", 300))[0].not_made == "small_test_era"
    assert replayed(*cohort_and_features("none", 2000), delay=3)[0].not_made == "training_outcomes_unknown"
    assert replayed(*cohort_and_features("none", 1000), delay=2)[0].not_made == "few_new_outcomes"
