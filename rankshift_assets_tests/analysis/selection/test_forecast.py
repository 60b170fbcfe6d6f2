"""The forecast of the next period, on scorers whose trend over time is planted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtri

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forecast import heterogeneity, period_weights, strength_of_trend
from rankshift_assets.analysis.selection.power_analysis import power_analysis
from rankshift_assets.analysis.selection.regret import regret_bounds, regret_of
from rankshift_assets.analysis.selection.trend import Trend
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets_tests.analysis.planted import complete, judge
from rankshift_assets_tests.analysis.planted_answers import answer, text

SETTINGS = MetricSettings(0.2)


def normal(values, se, seed=0, **more):
    errors = np.random.default_rng(seed).normal(0, se, (20_000, len(values)))
    return Estimates(list("abc"[: len(values)]), np.array(values), values + errors, np.zeros_like(errors), **more)


def test_heterogeneity_is_cochrans_q_over_its_freedom_among_those_in_the_running():
    periods = [
        normal([0.5, 0.5 + gap, wild], 0.01, at) for at, (gap, wild) in enumerate([(0, 0), (0.04, 0.4), (0.08, 0)])
    ]
    assert heterogeneity(periods, np.array([1, 1, 0])) == pytest.approx(2 * 0.04**2 / (2 * 0.01**2) / 2, rel=0.03)
    assert heterogeneity(periods, np.array([1, 1, 1])) > 100
    assert heterogeneity([periods[0], periods[0]], np.ones(3)) == heterogeneity(periods[:1], np.ones(3)) == 1


@pytest.fixture(scope="module")
def fading():
    """Four equal stretches of time. In each, every model of `fading` has an AUROC that is 0.03 lower than before."""
    rng = np.random.default_rng(0)
    ids = np.arange(12_000)
    outcome = (rng.random(len(ids)) < 0.3).astype(int)
    noise = rng.normal(size=len(ids))
    stretch = ids // 3000
    parts = {
        ("random", "validation"): ids % 6 == 0,
        ("random", "test"): ids % 6 == 1,
        ("forward_1", "test"): stretch == 1,
        ("forward_2", "test"): stretch == 2,
        ("temporal", "validation"): stretch == 2,
        ("temporal", "test"): stretch == 3,
    }
    fits = []
    for algorithm, auroc in {"fading": 0.9 - 0.03 * stretch, "steady": 0.805}.items():
        distance = np.sqrt(2) * ndtri(auroc)
        cases = pd.DataFrame({"case_id": ids, "patient_id": ids, "outcome": outcome, "algorithm": algorithm, "seed": 0})
        cases["risk"] = expit(-0.85 + distance * (noise + distance * outcome) - distance**2 / 2)
        fits += [cases[chosen].assign(design=design, split=split) for (design, split), chosen in parts.items()]
    return complete(pd.concat(fits, ignore_index=True))


def test_the_trend_is_the_planted_slope(fading):
    trend = Trend.of(fading, SETTINGS)
    slopes = trend.slopes["auroc"]
    assert trend.ages == {"forward_1": 3, "forward_2": 2, "temporal": 1}
    assert slopes.value[0] - slopes.value[1] == pytest.approx(-0.03, abs=0.003)
    assert strength_of_trend(slopes, np.ones(2)) > 25
    assert Trend.of(fading[(fading["design"] != "random") | (fading["case_id"] < 9000)], SETTINGS) is None


def test_a_pick_that_still_leads_but_is_fading_is_not_called_good_enough(fading):
    verdict = judge(fading, SETTINGS, "auroc")[0]
    assert (verdict.regret.estimate, verdict.by_period[-1].result, verdict.result) == (0, "good_enough", "inconclusive")
    assert verdict.regret.upper == pytest.approx(0.805 - (0.81 - 2 * 0.03), abs=0.006)
    advice = answer(fading, "auroc")
    assert advice.limited_by == "trend"
    assert "allows for a trend in the gaps between the algorithms, and would otherwise be 0.000." in text(advice)


def sizes_of(positives):
    return [SplitSize(design="period", split="test", cases=10 * count, positives=count) for count in positives]


def test_the_weights_worked_by_hand():
    assert period_weights(sizes_of([90, 90, 90])) == pytest.approx(np.array([4, 6, 9]) / 19)
    assert period_weights(sizes_of([300, 100]), disagreement=2) == pytest.approx([0.5, 0.5])


@given(st.lists(st.integers(20, 5000), min_size=1, max_size=6), st.floats(1, 1e6))
def test_disagreement_never_takes_weight_from_the_latest_period(positives, ratio):
    weights = period_weights(sizes_of(positives), ratio)
    assert weights.sum() == pytest.approx(1)
    assert weights[-1] >= period_weights(sizes_of(positives))[-1] - 1e-12


@pytest.mark.parametrize(("trend", "lower", "upper"), [(0.02, 0, 0.02), (-0.02, -0.02, 0)])
def test_a_trend_widens_the_bound_on_its_own_side_alone(trend, lower, upper):
    steady = regret_of("a", normal([0.5, 0.56], 0.005))
    moving = regret_of("a", normal([0.5, 0.56], 0.005, trend=np.array([0.1, 0.1 + trend])))
    assert (moving.lower - steady.lower, moving.upper - steady.upper) == pytest.approx((lower, upper))
    assert moving.estimate == steady.estimate


def test_no_number_of_cases_is_said_to_settle_a_trend():
    gaps = normal([0.005, -0.01], 0.002, trend=np.array([0.03, -0.03]))
    needs = power_analysis(gaps, 0.02, seeds=3, positives=500)
    assert (needs.limited_by, needs.positives_needed, needs.seeds_needed) == ("trend", None, None)


def test_an_algorithm_that_is_out_of_the_running_widens_no_bound():
    with_it = normal([0.03, 0, -0.3], np.array([0.01, 0, 0.05]))
    assert regret_bounds(with_it).lower == pytest.approx(0.03 - 1.645 * 0.01, abs=3e-4)
