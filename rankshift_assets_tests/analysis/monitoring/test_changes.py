"""The account of changes, against planted truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.monitoring.changes import account_of
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets_tests.analysis.monitoring.streams import case_number, cases_of


def account(cases, is_probability=True):
    return account_of(Stream.of(cases, is_probability=is_probability), MonitorConfig())[0]


def median_error(days, true_case):
    return np.median([abs(case_number(day) - true_case) for day in days])


def history(cases, is_probability=True):
    return [(change.kind, change.state) for change in account(cases, is_probability).changes]


@pytest.mark.parametrize(
    ("stretch", "kind"), [((3000, 2), "too_low"), ((3000, 0.4), "too_high"), ((3000, 1, 0.4), "ranks_worse")]
)
def test_a_change_has_its_kind_its_dates_and_its_figures(stretch, kind):
    cases = cases_of((6000, 1), stretch)
    result = account(cases)
    (change,) = result.changes
    assert (change.kind, change.state) == (kind, "active")
    starts = [account(cases_of((6000, 1), stretch, seed=seed)).changes[-1].since for seed in range(15)]
    assert median_error(starts, 6000) <= 150
    assert 6000 < case_number(change.detected) < 7500
    later = cases[cases["time"] >= change.since]
    assert change.after.observed_over_expected.estimate == pytest.approx(later["outcome"].sum() / later["risk"].sum())
    assert change.before.cases + change.after.cases == len(cases)
    assert (result.current, result.current_since) == (change.after, change.since)
    assert result.judged_until == f"{cases['time'].max():%Y-%m-%d}"


@pytest.mark.parametrize(("stretch", "kind"), [((3000, 2), "too_low"), ((3000, 1, 0.4), "ranks_worse")])
def test_a_change_ends_and_can_come_again(stretch, kind):
    cases = cases_of((4000, 1), stretch, (5000, 1), stretch)
    assert history(cases) == [(kind, "recovered"), (kind, "active")]
    ends = [account(cases_of((4000, 1), stretch, (5000, 1), seed=seed)).current_since for seed in range(15)]
    assert median_error(ends, 7000) <= 150


def test_a_model_that_was_off_from_the_start_has_no_figures_before():
    (change,) = account(cases_of((3000, 2.5))).changes
    assert (change.since, change.before) == ("2020-01-01", None)


def test_neither_more_rows_nor_their_order_move_a_change():
    cases = cases_of((3000, 1), (3000, 2), (3000, 2, 0.3))
    dates = [(change.kind, change.since, change.detected) for change in account(cases).changes]
    assert [kind for kind, *_ in dates] == ["too_low", "ranks_worse"]
    shuffled = cases[cases["time"] <= dates[-1][2]].sample(frac=1, random_state=0)
    assert [(change.kind, change.since, change.detected) for change in account(shuffled).changes] == dates


def test_a_shift_of_all_the_risks_is_no_fall_of_the_auroc():
    cases = cases_of((8000, 1))
    cases.loc[4000:, "risk"] = expit(logit(cases["risk"]) - 1.5)
    assert history(cases) == [("too_low", "active")]


def test_points_are_watched_on_their_ranking_alone():
    cases = cases_of((4000, 1), (3000, 3), (3000, 1, 0.3))
    points = cases.assign(risk=logit(cases["risk"]).round() + 8)
    assert history(points, is_probability=False) == [("ranks_worse", "active")]
    assert account(points, is_probability=False).current.observed_over_expected is None


def test_a_score_that_gets_stuck_ranks_worse():
    cases = cases_of((6000, 1))
    cases.loc[5000:, "risk"] = 0.1
    assert history(cases) == [("ranks_worse", "active")]


def test_outcomes_that_stop_make_the_risks_too_high():
    (change,) = account(cases_of((4000, 1), (1000, 1e-9))).changes
    assert (change.kind, change.after.observed_over_expected) == ("too_high", None)


@pytest.mark.parametrize(("stretch", "kind"), [((3000, 2), "too_low"), ((3000, 1, 0.4), "ranks_worse")])
def test_where_the_times_are_years_a_change_starts_with_a_year(stretch, kind):
    cases = cases_of((9000, 1), stretch).assign(time=2001 + np.arange(12_000) // 3000)
    (change,) = account(cases).changes
    assert (change.kind, change.since, change.detected, change.after.cases) == (kind, 2004, 2004, 3000)


def test_a_small_change_is_found_in_a_large_year():
    cases = cases_of((100_000, 1), (50_000, 1.45)).assign(time=2001 + np.arange(150_000) // 50_000)
    assert history(cases) == [("too_low", "active")]


@pytest.mark.parametrize(("odds", "expected"), [(1, []), (1.12, []), (1.45, [("too_low", "active")])])
def test_a_long_steady_stream_has_one_change_at_most(odds, expected):
    assert history(cases_of((300_000, odds)).assign(time=np.arange(300_000) // 500)) == expected


@pytest.mark.parametrize("count", [0, 1, 15, 150])
def test_a_short_stream_has_no_change(count):
    assert history(cases_of((count, 1))) == []


def test_in_a_log_a_fall_counts_only_if_all_the_scores_show_it():
    watched = cases_of((3000, 1), (3000, 1, 0.3))

    def changes_beside(other_scores):
        log = pd.concat([watched, other_scores], ignore_index=True)
        return log, account_of(Stream.of(watched, is_probability=False), MonitorConfig(), Stream.of(log))[0].changes

    _, changes = changes_beside(cases_of((3000, 1, 0.3), (3000, 1), seed=1))
    assert changes == []
    log, (change,) = changes_beside(cases_of((3000, 1), (3000, 1, 0.3), seed=1))
    for figures, scores in [
        (change.before, log[log["time"] < change.since]),
        (change.after, log[log["time"] >= change.since]),
    ]:
        assert figures.auroc.estimate == pytest.approx(roc_auc_score(scores["outcome"], scores["risk"]))
