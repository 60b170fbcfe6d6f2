import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score

from rankshift_assets.analysis.metrics.bootstrap import Estimates, seed_scores
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection import permutation_test, ranking
from rankshift_assets.analysis.selection.regret import PairwiseGaps, rank_intervals
from rankshift_assets.analysis.shift import relative_change
from rankshift_assets.schemas import MAIN_DESIGNS
from rankshift_assets_tests.analysis.planted import binormal_predictions, complete, judge

MEASURES = MetricSettings(0.2)


def analyse(rows, metric="auprc", margin=0.02):
    verdict, _, resampled = judge(rows, MEASURES, metric, margin, 300)
    return verdict, ranking.score_table(seed_scores(rows, MEASURES), "test"), resampled


def normal(values, se=0.01):
    draws = np.random.default_rng(0).normal(values, se, (100_000, len(values)))
    return Estimates(list("abcd"[: len(values)]), np.array(values), draws)


@pytest.mark.parametrize("metric", ["auprc", "auroc", "brier"])
def test_a_pick_that_fails_later_is_worse(metric):
    rows = binormal_predictions({"random": {"a": 2, "b": 1.2}, "temporal": {"a": 1.2, "b": 2}}, noise=0.1)
    found, test, resampled = analyse(rows, metric)
    assert (found.result, found.validation_picks) == ("worse", {"random": "a", "temporal": "b"})
    means = test[(test["design"] == "temporal") & (test["metric"] == metric)]["mean"]
    assert [found.excess_regret.estimate, found.regret.estimate] == pytest.approx([np.ptp(means)] * 2)
    assert found.margin < found.regret.lower < found.regret.estimate < found.regret.upper
    assert found.pick_probability == {"random": {"a": 1, "b": 0}, "temporal": {"a": 0, "b": 1}}
    assert permutation_test.bootstrap_screen(*(resampled[design]["auroc"] for design in MAIN_DESIGNS)) == 1 / 301


def test_a_pick_that_holds_is_good_enough_and_a_small_test_set_is_inconclusive():
    clear, close = ({design: {"a": 2, "b": rival} for design in MAIN_DESIGNS} for rival in (1.2, 2))
    assert analyse(binormal_predictions(clear))[0].result == "good_enough"
    assert analyse(binormal_predictions(close, cases=100, seed=1), margin=0.001)[0].result == "inconclusive"


def test_picks_come_from_validation_and_scores_are_means_over_seeds():
    rows = binormal_predictions({design: {"a": 1, "b": 2} for design in MAIN_DESIGNS}, noise=1)
    rows["algorithm"] = rows["algorithm"].mask(
        rows["split"] == "validation", rows["algorithm"].map({"a": "b", "b": "a"})
    )
    found, test, _ = analyse(rows)
    assert (found.validation_picks["random"], found.test_winners["random"]) == ("a", "b")
    fits = rows.query("algorithm == 'a' and design == 'random' and split == 'test'").groupby("seed")
    each = [average_precision_score(fit["outcome"], fit["risk"]) for _, fit in fits]
    row = test.query("algorithm == 'a' and design == 'random' and metric == 'auprc'").iloc[0]
    assert (row["mean"], row["sd"], row["rank"]) == pytest.approx((np.mean(each), np.std(each, ddof=1), 2))


def test_when_all_tie():
    one = binormal_predictions({design: {"b": 1} for design in MAIN_DESIGNS}, seeds=3)
    found, test, resampled = analyse(pd.concat([one, one.assign(algorithm="a")]))
    assert (found.validation_picks["random"], found.tied_picks["random"]) == ("a", ["a", "b"])
    assert (found.result, found.regret.upper, set(test["rank"])) == ("good_enough", 0, {1.5})
    agreement = ranking.agreement(resampled["random"]["auprc"], resampled["temporal"]["auprc"])
    assert np.isnan(agreement.tau_b)
    assert agreement.under_resampling is None


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=10))
def test_tau_is_scipys(pairs):
    one, other = np.array(pairs, float).T
    np.testing.assert_allclose(ranking.tau_b(one, other), stats.kendalltau(one, other).statistic)


def test_bounds_against_one_rival_are_the_normal_ones():
    regret, reach = PairwiseGaps.of("a", normal([0.5, 0.53])).regret(), 1.645 * 0.01 * np.sqrt(2)
    assert (regret.lower, regret.upper) == pytest.approx((0.03 - reach, 0.03 + reach), abs=3e-4)
    assert regret.smallest_detectable_gap == pytest.approx(reach, abs=3e-4)


def test_against_three_rivals_the_lower_bound_uses_dunnetts_constant_and_the_upper_needs_none():
    regret = PairwiseGaps.of("a", normal([0.5, 0.6, 0.6, 0.6])).regret()
    reaches = np.array([0.1 - regret.lower, regret.upper - 0.1]) / regret.se_of_top_gap
    assert reaches == pytest.approx([2.06, 1.645], abs=0.02)


def test_best_set_and_rank_intervals():
    found = rank_intervals(normal([0.60, 0.59, 0.50, 0.40]), "temporal")
    assert [(row.in_best_set, row.rank_low, row.rank_high) for row in found] == [
        (True, 1, 2),
        (True, 1, 2),
        (False, 3, 3),
        (False, 4, 4),
    ]
    assert found[0].share_of_resamples_won == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)), abs=0.01)


def test_change_is_the_mean_of_relative_changes():
    both = {"random": normal([0.5, 0.2]), "temporal": normal([0.4, 0.3])}
    found = relative_change.relative_changes(
        {design: dict.fromkeys(relative_change.CHANGES, each) for design, each in both.items()}, {"a": "x", "b": "y"}
    )
    assert found.change["auroc"] == pytest.approx((-0.2 + 0.5) / 2)
    assert [row.estimate for row in found.change_by_family if row.metric == "auroc"] == pytest.approx([-0.2, 0.5])


def test_among_twenty_exchangeable_runs_each_p_value_occurs_once():
    runs = np.random.default_rng(0).normal(size=(20, 5))
    found = [permutation_test.placebo_p(runs[at], np.delete(runs, at, 0)) for at in range(20)]
    assert sorted(found) == pytest.approx(np.arange(1, 21) / 20)


def test_the_placebo_test_sees_gaps_and_not_levels():
    placebos = np.random.default_rng(0).normal([0.5, 0.4, 0.3], 0.01, (19, 3))
    assert permutation_test.placebo_p(np.array([0.4, 0.4, 0.3]), placebos) == 0.05
    level = permutation_test.placebo_test(np.array([0.55, 0.45, 0.35]), np.array([0.4, 0.3, 0.2]), placebos)
    assert level.p > 0.5
    assert (level.fall_from_size_and_split, level.fall_from_time) == pytest.approx((0.05, 0.1), abs=0.005)


def test_a_reference_score_is_judged_on_the_cases_that_have_it():
    test = complete(pd.DataFrame({"case_id": range(40), "outcome": [0, 1, 0, 1] * 10})).merge(
        pd.Series(MAIN_DESIGNS, name="design"), how="cross"
    )
    scores = pd.DataFrame({"case_id": range(40), "some": [1, 5, 9, np.nan] * 10, "none": np.nan})
    some, none = ranking.score_references(scores, test.assign(patient_id=test["case_id"]), MEASURES)[:2]
    assert (some.cases, some.of, some.auroc, np.isnan(none.auroc)) == (30, 40, 0.5, True)
