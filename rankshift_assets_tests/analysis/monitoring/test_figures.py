"""The analytic figures, against scikit-learn, statsmodels and a bootstrap."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.monitoring.blocks import auroc_by_block, block_edges, time_edges
from rankshift_assets.analysis.monitoring.figures import figures_of
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets_tests.analysis.monitoring.streams import cases_of


@pytest.fixture(scope="module")
def cases():
    """Return cases with tied risks and unequal weights."""
    cases = cases_of((2000, 1.5, 0.8))
    weight = np.random.default_rng(1).uniform(1, 2, len(cases))
    return cases.assign(risk=cases["risk"].round(2).clip(lower=0.01), weight=weight)


def auroc_of(cases):
    return roc_auc_score(cases["outcome"], cases["risk"], sample_weight=cases["weight"])


def ratio_of(cases):
    return (cases["weight"] @ cases["outcome"]) / (cases["weight"] @ cases["risk"])


def test_auroc_and_observed_over_expected_match_a_bootstrap(cases):
    figures = figures_of(Stream.of(cases))
    rng = np.random.default_rng(0)
    resamples = [cases.assign(weight=cases["weight"] * rng.poisson(1, len(cases))) for _ in range(200)]
    for interval, measure in ((figures.auroc, auroc_of), (figures.observed_over_expected, ratio_of)):
        assert interval.estimate == pytest.approx(measure(cases))
        spread = np.std([measure(resample) for resample in resamples])
        assert interval.high - interval.low == pytest.approx(2 * 1.96 * spread, rel=0.12)


def test_the_slope_is_that_of_statsmodels(cases):
    design = sm.add_constant(logit(cases["risk"]))
    fit = sm.GLM(cases["outcome"], design, sm.families.Binomial()).fit(cov_type="HC0")
    slope = figures_of(Stream.of(cases.assign(weight=1.0))).slope
    assert [slope.low, slope.high] == pytest.approx(list(fit.conf_int().loc["risk"]), abs=1e-3)


def test_repeating_each_patients_row_narrows_no_interval(cases):
    once = figures_of(Stream.of(cases))
    thrice = figures_of(Stream.of(pd.concat([cases] * 3)))
    for name in ("auroc", "observed_over_expected", "slope"):
        assert getattr(thrice, name).low == pytest.approx(getattr(once, name).low)


def test_each_blocks_auroc_is_that_of_its_own_cases(cases):
    stream = Stream.of(cases)
    edges = block_edges(stream.outcome, time_edges(stream.time))
    series = auroc_by_block(stream, edges)
    for block in range(len(series)):
        assert series.mean(block, block + 1) == pytest.approx(auroc_of(cases[edges[block] : edges[block + 1]]))


def test_risks_that_are_rounded_to_zero_do_not_bend_the_slope():
    cases = cases_of((20_000, 1))
    rounded = cases.assign(risk=cases["risk"].mask(cases["risk"] < 0.025, 0))
    assert figures_of(Stream.of(rounded)).slope.estimate == pytest.approx(1, abs=0.06)


def test_nearly_constant_risks_have_no_slope(cases):
    figures = figures_of(Stream.of(cases.assign(risk=0.1 + cases["risk"] / 1000)))
    assert figures.has_constant_risks
    assert figures.slope is None


def test_risks_that_separate_the_classes_have_no_slope(cases):
    figures = figures_of(Stream.of(cases.assign(risk=0.1 + 0.7 * cases["outcome"] + cases["risk"] / 10)))
    assert figures.auroc.estimate == pytest.approx(1)
    assert figures.slope is None


def test_a_small_stretch_gives_nothing_away(cases):
    assert figures_of(Stream.of(cases[:9])).cases is None
    assert figures_of(Stream.of(cases[:30])).auroc is None
