"""The result and the advice, for planted truths."""

import numpy as np
import pytest
from scipy.special import expit, logit

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.monitoring.changes import account_of
from rankshift_assets.analysis.monitoring.judgement import Circumstances, judge
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets_tests.analysis.monitoring.streams import cases_of


def judgement(cases, **circumstances):
    stream = Stream.of(cases)
    account, start = account_of(stream, MonitorConfig())
    return judge(account, stream.between(start, len(stream)), Circumstances(**circumstances))


def answer(cases, **circumstances):
    result = judgement(cases, **circumstances)
    return result.result, result.advice


@pytest.mark.parametrize(
    ("stretches", "expected"),
    [
        ([(6000, 1)], ("holds", "keep")),
        ([(500, 1)], ("too_few", "keep")),
        ([(6000, 1.28)], ("unclear", "keep")),
        ([(6000, 1), (2000, 2)], ("does_not_hold", "recalibrate")),
        ([(6000, 1), (2000, 1, 0.3)], ("does_not_hold", "retrain")),
        ([(6000, 1), (2000, 2, 0.3)], ("does_not_hold", "retrain")),
        ([(6000, 1, 0.55)], ("does_not_hold", "recalibrate")),
        ([(6000, 1, 0)], ("does_not_hold", "retrain")),
        ([(3000, 2), (24_000, 1)], ("holds", "keep")),
    ],
)
def test_the_answer_is_about_the_model_as_it_is_now(stretches, expected):
    assert answer(cases_of(*stretches)) == expected


def test_a_true_observed_over_expected_of_1_29_on_1000_cases_is_seldom_passed():
    results = [judgement(cases_of((1000, 1.42), seed=seed)).result for seed in range(100)]
    assert results.count("holds") <= 3


def test_cases_without_times_are_judged_by_their_figures():
    assert judgement(cases_of((3000, 2)).drop(columns="time")).faults == ["too_low"]


def test_a_lucky_card_condemns_no_model_but_a_far_better_one_does():
    cases = cases_of((30_000, 1))
    assert answer(cases, card_auroc=Interval(estimate=0.875, low=0.835, high=0.915)) == ("holds", "keep")
    assert answer(cases, card_auroc=Interval(estimate=0.9, low=0.88, high=0.92)) == ("does_not_hold", "retrain")


def test_nearly_constant_risks_that_rank_well_need_recalibrating():
    cases = cases_of((6000, 1))
    flat = cases.assign(risk=expit(logit(0.1) + (logit(cases["risk"]) + 2.89) / 1000))
    assert judgement(flat).faults == ["too_close_together"]


def test_doubtful_data_never_pass_and_come_before_any_other_advice():
    assert answer(cases_of((6000, 1)), data_problems=["table_shrank"]) == ("incomplete", "check_data")
    assert answer(cases_of((6000, 2)), data_problems=["table_shrank"]) == ("does_not_hold", "check_data")


def test_a_fall_that_is_not_yet_certain_is_never_answered_by_recalibrating():
    stream = Stream.of(cases_of((6000, 2)))
    account, _ = account_of(stream, MonitorConfig())
    with_sign = account.model_copy(update={"early_signs": ["ranks_worse"]})
    assert judge(with_sign, stream, Circumstances()).advice == "retrain"


@pytest.mark.parametrize(("odds", "expected"), [(1, "holds"), (2.2, "does_not_hold")])
def test_heavy_censoring_is_watched_through_its_weights(odds, expected):
    cases = cases_of((6000, 1), (4000, odds))
    followed = np.where(cases["outcome"], 0.85, 0.55)
    is_followed = np.random.default_rng(1).random(len(cases)) < followed
    assert judgement(cases.assign(weight=is_followed / followed)).result == expected


def test_first_scores_that_rank_poorly_do_not_condemn_a_log_whose_later_scores_rank_well():
    first_scores = cases_of((6000, 1, 0.1))
    assert "ranks_poorly" in judgement(first_scores).faults
    every_score = Interval(estimate=0.8, low=0.78, high=0.82)
    assert "ranks_poorly" not in judgement(first_scores, auroc_of_every_score=every_score).faults
