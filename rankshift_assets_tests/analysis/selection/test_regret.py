import numpy as np
import pytest
from scipy import stats

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.selection.regret import PairwiseGaps, rank_intervals


def normal(values, se=0.01):
    draws = np.random.default_rng(0).normal(values, se, (100_000, len(values)))
    return Estimates(list("abcd"[: len(values)]), np.array(values), draws)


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
