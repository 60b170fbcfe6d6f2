"""The expected regret, against values worked by hand and from the normal distribution."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.expected_regret import PickChances, expected_gaps
from rankshift_assets.analysis.selection.forward_periods import scores_without
from rankshift_assets.analysis.selection.regret import Regret, decide, regret_bounds
from rankshift_assets_tests.analysis.planted import binormal_predictions, judge

SETTINGS = MetricSettings(0.2)


def normal(values, se, draws=20_000):
    errors = np.random.default_rng(0).normal(0, se, (draws, len(values)))
    return Estimates(list("abcdef"[: len(values)]), np.array(values), values + errors, np.zeros_like(errors))


def bounds(scores, se, chance, draws=20_000):
    """Where the chances are known exactly."""
    chances = PickChances(np.array([chance]), np.tile(chance, (draws, 1)))
    return regret_bounds(expected_gaps(normal(scores, se, draws), chances, np.array([scores]), 0))


def test_the_regret_is_each_gap_times_its_chance_with_normal_bounds():
    regret = bounds([0.5, 0.4], 0.01, [0.7, 0.3])
    reach = 0.3 * 0.01 * np.sqrt(2)
    assert (regret.estimate, regret.upper) == pytest.approx((0.03, 0.03 + 1.645 * reach), abs=2e-4)
    assert regret.lower == pytest.approx(0.03 - 1.645 * reach, abs=2e-4)


def test_where_either_algorithm_may_be_the_best_the_lower_bounds_level_is_shared():
    reach = 0.5 * 0.01 * np.sqrt(2)
    assert bounds([0.535, 0.5], 0.01, [0.5, 0.5]).lower == pytest.approx(0.0175 - 1.96 * reach, abs=4e-4)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 1)), min_size=2, max_size=6))
def test_the_regret_lies_within_its_bounds_and_the_scores_range(algorithms):
    scores, odds = np.array(algorithms).T
    regret = bounds(scores, 0.01, odds / odds.sum(), draws=200)
    assert 0 <= regret.lower <= regret.estimate <= regret.upper
    assert regret.estimate == pytest.approx(np.average(scores.max() - scores, weights=odds), abs=1e-9)


def test_the_chance_of_a_pick_is_that_of_leading_on_another_sample():
    chances = PickChances.of([normal([0.51, 0.5], 0.01, 2000), normal([0.4, 0.5], 0.01, 2000)], 100)
    assert chances.by_split[:, 0] == pytest.approx([stats.norm.cdf(1 / np.sqrt(2)), 0], abs=0.02)
    assert chances.draws.mean(0) == pytest.approx(chances.by_split.mean(0))


def test_a_sure_pick_costs_its_whole_gap_and_a_flattered_one_more():
    forward = normal([0.5, 0.4], 0.01, 100)
    without_pickers = np.array([[0.52, 0.39], [0.5, 0.41]])

    def regret(by_split):
        chances = PickChances(np.array(by_split), np.tile(np.mean(by_split, 0), (100, 1)))
        return regret_bounds(expected_gaps(forward, chances, without_pickers, 0.3)).estimate

    assert regret([[0, 1], [0, 1]]) == pytest.approx(0.1)
    # Each split picks the algorithm that does 0.01 worse than its mean once that split's patients are left out.
    assert regret([[0, 1], [1, 0]]) == pytest.approx(0.05 + 0.02)


def test_the_luck_of_a_shared_search_does_not_average_out_over_the_splits():
    splits = [normal([0.5, 0.5], 0.001, 2000)] * 9
    luck = np.random.default_rng(1).normal(size=(2000, 2))
    chances = PickChances.of(splits, 2000, luck)
    assert chances.by_split == pytest.approx(PickChances.of(splits, 2000).by_split)
    # Luck so large decides every split alike, so each draw is all or nothing.
    assert chances.draws[:, 0].std() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("lower", "upper", "result"),
    [(0.005, 0.015, "good_enough"), (0.021, 0.05, "worse"), (0.019, 0.05, "inconclusive"), (0, 0.021, "inconclusive")],
)
def test_one_threshold_decides(lower, upper, result):
    regret = Regret(estimate=lower, lower=lower, upper=upper, se_of_top_gap=0, smallest_detectable_gap=0)
    assert decide(regret, 0.02) == result


def test_a_design_that_picks_the_worse_in_one_split_of_four_costs_a_quarter_of_the_gap():
    good, bad = {"a": 2, "b": 1}, {"a": 1, "b": 2}
    designs = {"random": bad, "random_1": good, "random_2": good, "random_3": good, "temporal": good}
    rows = binormal_predictions(designs, cases=800, seeds=1)
    verdict = judge(rows, SETTINGS)[0]
    latest = rows.query("design == 'temporal' and split == 'test'").groupby("algorithm")
    gap = np.ptp([average_precision_score(fit["outcome"], fit["risk"]) for _, fit in latest])
    assert (verdict.validation_picks["random"], verdict.random_splits) == ("b", 4)
    assert verdict.pick_probability["random"] == {"a": 0.75, "b": 0.25}
    assert (verdict.regret.estimate, verdict.temporal_regret.estimate) == pytest.approx((gap / 4, 0))
    # Four splits say little of the chance, and the bounds show it.
    assert verdict.regret.upper > 0.45 * gap


def test_a_split_is_judged_without_the_patients_on_whom_it_picked():
    rows = binormal_predictions({"temporal": {"a": 1, "b": 2}}, cases=400, seeds=1, splits=["test"])
    found = scores_without(rows, [pd.Series(range(100)), pd.Series(range(300, 400))], SETTINGS)["temporal"]
    kept = (rows[rows["patient_id"] >= 100], rows[rows["patient_id"] < 300])
    expected = [
        [average_precision_score(fit["outcome"], fit["risk"]) for _, fit in part.groupby("algorithm")] for part in kept
    ]
    np.testing.assert_allclose(found.scores["auprc"], expected)
    assert found.left_out == 0.25
