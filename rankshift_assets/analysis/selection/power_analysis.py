"""Why a verdict is unsettled, what would settle it, and how small a gap a study of some size could show."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import expit, logit, ndtri

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer
from rankshift_assets.analysis.selection.expected_regret import regret_bounds
from rankshift_assets.analysis.selection.regret import CONFIDENCE, decide
from rankshift_assets.engine.results import Result

MULTIPLES = (1.5, 2, 3, 5, 10, 20, 50)
# The supposed models behind the estimate before a run: an AUROC of 0.8, and scores that are alike or less so.
DISTANCE = 1.19
CORRELATIONS = (0.98, 0.85)
SUPPOSED_POSITIVES = 500
MOST_SUPPOSED_CASES = 50_000
SUPPOSED_RESAMPLES = 200

Limit = Literal["seeds", "cases", "trend"]


class PowerAnalysis(Result):
    """The SEs are those of the gap that sets the upper bound. A need that is None can stay as it is.

    If both are None, not even 50 times the evidence would do.
    """

    limited_by: Limit
    se_from_cases: float
    se_from_seeds: float
    positives: int
    seeds_needed: int | None
    positives_needed: int | None


def _spread(errors: np.ndarray) -> float:
    """The SD of a normal error with the same middle 90%. With few seeds the SD itself is all tail."""
    return float(np.ptp(np.percentile(errors, [5, 95])) / 3.29)


def _with_more(estimates: Estimates, *, cases: float, seeds: float) -> Estimates:
    errors = estimates.case_error / math.sqrt(cases) + estimates.seed_error / math.sqrt(seeds)
    return replace(estimates, draws=estimates.value + errors)


def power_analysis(gaps: Estimates, margin: float, seeds: int, positives: int) -> PowerAnalysis:
    """What would settle the verdict on a design's expected `gaps`, if they stay as they were estimated."""
    furthest = (np.quantile(gaps.draws, CONFIDENCE, axis=0) + gaps.trend.clip(0)).argmax()
    from_cases, from_seeds = (_spread(errors[:, furthest]) for errors in (gaps.case_error, gaps.seed_error))
    limited_by: Limit = "seeds" if from_seeds > from_cases else "cases"
    alone = [(1, times) if limited_by == "seeds" else (times, 1) for times in MULTIPLES]
    # The trend widens one bound, and the noise widens both.
    trend = abs(np.broadcast_to(gaps.trend, gaps.value.shape)[furthest])
    if trend > 2 * ndtri(CONFIDENCE) * math.hypot(from_cases, from_seeds):
        limited_by = "trend"
    # Of the two ways, the one that asks for less in all comes first.
    ways = sorted([*alone, *((times, times) for times in MULTIPLES if from_seeds)], key=math.prod)
    settling = (
        (more_cases, more_seeds)
        for more_cases, more_seeds in ways
        if decide(regret_bounds(_with_more(gaps, cases=more_cases, seeds=more_seeds)), margin) != "inconclusive"
    )
    more_cases, more_seeds = next(settling, (1, 1))
    return PowerAnalysis(
        limited_by=limited_by,
        se_from_cases=from_cases,
        se_from_seeds=from_seeds,
        positives=positives,
        seeds_needed=math.ceil(seeds * more_seeds) if more_seeds > 1 else None,
        positives_needed=int(float(f"{positives * more_cases:.2g}")) if more_cases > 1 else None,
    )


def detectable_gaps(metric: str, cases: int, positives: int, algorithms: int) -> tuple[float, float]:
    """The smallest gap that could be shown, between supposed models that are much alike and between less alike ones."""
    prevalence = positives / cases
    rng = np.random.default_rng(0)
    count = min(round(SUPPOSED_POSITIVES / min(prevalence, 1 - prevalence)), MOST_SUPPOSED_CASES)
    outcome = (np.arange(count) < min(max(prevalence * count, 10), count - 10)).astype(int)
    weights = rng.exponential(size=(count, SUPPOSED_RESAMPLES))
    shared = rng.normal(size=count)

    def scores(correlation: float) -> np.ndarray:
        noise = math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * rng.normal(size=count)
        risk = expit(logit(prevalence) + DISTANCE * (noise + DISTANCE * outcome) - DISTANCE**2 / 2)
        return Scorer(outcome, risk, MetricSettings(prevalence))(weights)[metric]

    reach = ndtri(1 - 0.05 / (algorithms - 1)) * math.sqrt(count / cases)
    alike, unlike = (reach * float(np.std(scores(each) - scores(each))) for each in CORRELATIONS)
    return alike, unlike
