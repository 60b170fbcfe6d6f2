"""An algorithm's regret, which is how far its score lies behind the best algorithm's, and the interval of its rank."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Estimates
from rankshift_assets.engine.results import Result

CONFIDENCE = 0.95
"""The confidence level of each one-sided bound on a regret."""
OUT_OF_THE_RUNNING = 3
"""An algorithm that scores this many standard errors below the one being judged is taken not to be the best. It is left
out of the lower confidence bound on how far the judged algorithm is behind the best."""
Decision = Literal["worse", "good_enough", "inconclusive"]


class Regret(Result):
    """How far a chosen algorithm's score lies behind the best algorithm's, with one-sided 95% bounds."""

    estimate: float
    lower: float
    upper: float
    se_of_top_gap: float
    """The standard error of the gap to the strongest rival."""
    smallest_detectable_gap: float
    """The lead that the strongest rival would need for the regret's lower bound to exceed 0."""


class RankInterval(Result):
    """One algorithm's rank under one design, with the rank's 95% interval. Rank 1 is the best."""

    design: str
    algorithm: str
    rank: float
    rank_low: int
    rank_high: int
    in_best_set: bool
    """Whether no other algorithm is ahead of this one by more than chance explains."""
    share_of_resamples_won: float


def standardised(errors: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Return the errors divided by their standard errors, and 0 where a standard error is 0."""
    return np.divide(errors, se, out=np.zeros(np.broadcast(errors, se).shape), where=se > 0)


def leads_of_rivals(scores: np.ndarray, column: int) -> np.ndarray:
    """Return every other algorithm's score less that of the algorithm in `column` of the last axis."""
    return np.delete(scores - scores[..., [column]], column, axis=-1)


def regret_bounds(gaps: Estimates) -> Regret:
    """Return the regret, which is the largest of the rivals' leads in `gaps`, with one-sided percentile bounds.

    Only the lower bound must hold for all rivals at once. Each bound holds both if the leads stay as they are and if
    the leads move on by their trend.
    """
    se = gaps.draws.std(0, ddof=1).round(DIGITS)
    upper = np.quantile(gaps.draws, CONFIDENCE, axis=0) + gaps.trend.clip(0)
    may_lead = gaps.value >= min(0, gaps.value.max()) - OUT_OF_THE_RUNNING * se
    largest_error = standardised(gaps.value - gaps.draws, se)[:, may_lead].max(1)
    margin_of_error = np.quantile(largest_error, CONFIDENCE) * se
    lower = gaps.value - margin_of_error + gaps.trend.clip(max=0)
    estimate = max(0.0, gaps.value.max())
    strongest = upper.argmax()
    return Regret(
        estimate=estimate,
        lower=np.clip(lower.max(), 0, estimate),
        upper=max(estimate, upper.max()),
        se_of_top_gap=se[strongest],
        smallest_detectable_gap=margin_of_error[strongest],
    )


def regret_of(algorithm: str, merit: Estimates) -> Regret:
    """Return how far one algorithm is behind the best of the others, allowing for the scores' trend over time.

    Higher scores in `merit` must be better. The bounds are percentiles of the draws, as the verdict's bounds are.
    """
    column = merit.algorithms.index(algorithm)
    trend = np.broadcast_to(merit.trend, merit.value.shape)
    gaps = Estimates(
        algorithms=[name for name in merit.algorithms if name != algorithm],
        value=leads_of_rivals(merit.value, column).round(DIGITS),
        draws=leads_of_rivals(merit.draws, column).round(DIGITS),
        trend=leads_of_rivals(trend, column).round(DIGITS),
    )
    return regret_bounds(gaps)


@dataclass(frozen=True)
class PairwiseGaps:
    """One algorithm's comparisons with each rival on one test set, with bounds from the basic bootstrap."""

    rivals: list[str]
    gap: np.ndarray
    """Each rival's score less the algorithm's own."""
    se: np.ndarray
    """The standard error of each rival's lead."""
    z: np.ndarray
    """The bootstrap errors of the rivals' leads over their standard errors, as (resamples, rivals)."""

    @classmethod
    def of(cls, algorithm: str, estimates: Estimates) -> "PairwiseGaps":
        """Return the comparisons of `algorithm` with all others. Higher scores in `estimates` must be better."""
        column = estimates.algorithms.index(algorithm)
        rivals = [name for name in estimates.algorithms if name != algorithm]
        gap = leads_of_rivals(estimates.value, column).round(DIGITS)
        draws = leads_of_rivals(estimates.draws, column)
        se = draws.std(0, ddof=1).round(DIGITS)
        return cls(rivals, gap, se, standardised(draws - gap, se))

    def _margin_of_error(self, z: np.ndarray) -> np.ndarray:
        """Return margins of error that hold for all rivals at once, since any rival could lead by luck."""
        return np.quantile(z.max(1), CONFIDENCE) * self.se

    def surely_ahead(self) -> np.ndarray:
        """Return whether each rival leads by more than the margin of error that holds for all rivals at once."""
        return self.gap > self._margin_of_error(self.z)

    def regret(self) -> Regret:
        """Return the best rival's lead with one-sided bounds. As a maximum of noisy leads, it is biased upwards."""
        margin_of_error = self._margin_of_error(self.z)
        # The largest upper bound fails only if the truly best rival's does, so no correction for multiplicity is due.
        upper = self.gap + np.quantile(-self.z, CONFIDENCE, axis=0) * self.se
        strongest = self.gap.argmax()
        return Regret(
            estimate=max(0.0, self.gap.max()),
            lower=max(0.0, (self.gap - margin_of_error).max()),
            upper=max(0.0, upper.max()),
            se_of_top_gap=self.se[strongest],
            smallest_detectable_gap=margin_of_error[strongest],
        )

    def rank_interval(self) -> tuple[int, int]:
        """Return the best and the worst rank in Mogstad, Romano, Shaikh and Wilhelm's marginal confidence set."""
        margin_of_error = self._margin_of_error(np.abs(self.z))
        rivals_ahead = int(np.count_nonzero(self.gap > margin_of_error))
        rivals_behind = int(np.count_nonzero(self.gap < -margin_of_error))
        return 1 + rivals_ahead, 1 + len(self.rivals) - rivals_behind


def decide(regret: Regret, margin: float) -> Decision:
    """Return `worse` if the regret is surely above the margin, `good_enough` if surely below, or `inconclusive`."""
    if regret.lower > margin:
        return "worse"
    if regret.upper < margin:
        return "good_enough"
    return "inconclusive"


def share_won(draws: np.ndarray) -> np.ndarray:
    """Return the share of resamples in which each algorithm scores highest, from (..., resamples, algorithms) scores.

    Algorithms that tie for the highest score share that resample equally.
    """
    draws = draws.round(DIGITS)
    wins = (draws == draws.max(-1, keepdims=True)).astype(float)
    return (wins / wins.sum(-1, keepdims=True)).mean(-2)


def rank_intervals(estimates: Estimates, design: str) -> list[RankInterval]:
    """Return each algorithm's rank with its interval, and whether it may be the best (by Hsu's comparisons)."""
    shares = share_won(estimates.draws)
    ranks = pd.Series(-estimates.value).rank()
    rows = []
    for algorithm, rank, share in zip(estimates.algorithms, ranks, shares, strict=True):
        gaps = PairwiseGaps.of(algorithm, estimates)
        best, worst = gaps.rank_interval()
        rows.append(
            RankInterval(
                design=design,
                algorithm=algorithm,
                rank=rank,
                rank_low=best,
                rank_high=worst,
                in_best_set=gaps.regret().lower == 0,
                share_of_resamples_won=share,
            )
        )
    return rows
