import numpy as np
import pytest

from rankshift_assets.analysis.selection import permutation_test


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
