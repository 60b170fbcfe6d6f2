"""Why a verdict is inconclusive, what would settle it, and how small a gap a study of a given size could detect."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import expit, logit, ndtri

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer
from rankshift_assets.analysis.selection.regret import CONFIDENCE, decide, regret_bounds
from rankshift_assets.engine.results import Result

MULTIPLES = (1.5, 2, 3, 5, 10, 20, 50)
"""The factors by which the numbers of cases or seeds are imagined to grow, to find what would settle a verdict."""
DISTANCE = 1.19
"""The distance between the classes' mean scores, in standard deviations, of a simulated model with an AUROC of 0.8."""
HIGH_CORRELATION = 0.98
"""The correlation, within a class, between the scores of two simulated models that are much alike."""
LOW_CORRELATION = 0.85
"""The correlation, within a class, between the scores of two simulated models that are less alike."""
SUPPOSED_POSITIVES = 500
MOST_SUPPOSED_CASES = 50_000
SUPPOSED_RESAMPLES = 200

Limit = Literal["seeds", "cases", "trend"]


class PowerAnalysis(Result):
    """What keeps a verdict inconclusive, and the numbers of seeds and positives that would settle it.

    The standard errors are those of the gap that sets the regret's upper bound. A needed number is None if the present
    number is enough. If both needed numbers are None, not even 50 times the evidence would settle the verdict.
    """

    limited_by: Limit
    se_from_cases: float
    se_from_seeds: float
    positives: int
    seeds_needed: int | None
    positives_needed: int | None


def _robust_sd(errors: np.ndarray) -> float:
    """Return the standard deviation of a normal distribution with the same middle 90% as `errors`.

    The plain standard deviation would be dominated by the heavy tails that few seeds give.
    """
    return float(np.ptp(np.percentile(errors, [5, 95])) / 3.29)


def _with_more(estimates: Estimates, *, cases: float, seeds: float) -> Estimates:
    """Return the estimates with the errors that they would have with these multiples of the cases and the seeds."""
    errors = estimates.case_error / math.sqrt(cases) + estimates.seed_error / math.sqrt(seeds)
    return replace(estimates, draws=estimates.value + errors)


def _growth_that_settles(gaps: Estimates, margin: float, options: list[tuple[float, float]]) -> tuple[float, float]:
    """Return the smallest of the (cases, seeds) multiples that would settle the verdict, or (1, 1) if none would."""
    for more_cases, more_seeds in sorted(options, key=math.prod):
        regret = regret_bounds(_with_more(gaps, cases=more_cases, seeds=more_seeds))
        if decide(regret, margin) != "inconclusive":
            return more_cases, more_seeds
    return 1, 1


def power_analysis(gaps: Estimates, margin: float, seeds: int, positives: int) -> PowerAnalysis:
    """Return what limits an inconclusive verdict, and how many seeds or positives would settle it.

    `gaps` holds each algorithm's lead over the random design's expected pick. The leads are assumed to stay as they
    were estimated.
    """
    strongest = (np.quantile(gaps.draws, CONFIDENCE, axis=0) + gaps.trend.clip(0)).argmax()
    se_from_cases = _robust_sd(gaps.case_error[:, strongest])
    se_from_seeds = _robust_sd(gaps.seed_error[:, strongest])
    limited_by: Limit
    options: list[tuple[float, float]]
    if se_from_seeds > se_from_cases:
        limited_by = "seeds"
        options = [(1, multiple) for multiple in MULTIPLES]
    else:
        limited_by = "cases"
        options = [(multiple, 1) for multiple in MULTIPLES]
    if se_from_seeds:
        options += [(multiple, multiple) for multiple in MULTIPLES]
    # The trend widens only one of the regret's bounds, so it is compared with the noise in both bounds together.
    trend = abs(np.broadcast_to(gaps.trend, gaps.value.shape)[strongest])
    if trend > 2 * ndtri(CONFIDENCE) * math.hypot(se_from_cases, se_from_seeds):
        limited_by = "trend"
    more_cases, more_seeds = _growth_that_settles(gaps, margin, options)
    return PowerAnalysis(
        limited_by=limited_by,
        se_from_cases=se_from_cases,
        se_from_seeds=se_from_seeds,
        positives=positives,
        seeds_needed=math.ceil(seeds * more_seeds) if more_seeds > 1 else None,
        positives_needed=int(float(f"{positives * more_cases:.2g}")) if more_cases > 1 else None,
    )


def detectable_gaps(metric: str, cases: int, positives: int, algorithms: int) -> tuple[float, float]:
    """Return the smallest gap in `metric` that a test set of this size could detect, for two kinds of models.

    The first gap is between simulated models that are much alike, and the second between models that are less alike.
    """
    prevalence = positives / cases
    rng = np.random.default_rng(0)
    count = min(round(SUPPOSED_POSITIVES / min(prevalence, 1 - prevalence)), MOST_SUPPOSED_CASES)
    simulated_positives = min(max(prevalence * count, 10), count - 10)
    outcome = np.where(np.arange(count) < simulated_positives, 1, 0)
    weights = rng.exponential(size=(count, SUPPOSED_RESAMPLES))
    shared_noise = rng.normal(size=count)

    def scores(correlation: float) -> np.ndarray:
        noise = math.sqrt(correlation) * shared_noise + math.sqrt(1 - correlation) * rng.normal(size=count)
        risk = expit(logit(prevalence) + DISTANCE * (noise + DISTANCE * outcome) - DISTANCE**2 / 2)
        return Scorer(outcome, risk, MetricSettings(prevalence))(weights)[metric]

    critical_factor = ndtri(1 - 0.05 / (algorithms - 1)) * math.sqrt(count / cases)

    def detectable_gap(correlation: float) -> float:
        one_model = scores(correlation)
        another_model = scores(correlation)
        return critical_factor * float(np.std(one_model - another_model))

    return detectable_gap(HIGH_CORRELATION), detectable_gap(LOW_CORRELATION)
