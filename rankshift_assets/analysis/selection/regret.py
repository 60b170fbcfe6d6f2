"""How far each algorithm may lie behind the best, by bounds on its gaps to all others."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Estimates
from rankshift_assets.engine.results import Result

CONFIDENCE = 0.95
Decision = Literal["worse", "good_enough", "inconclusive"]


class Regret(Result):
    estimate: float
    lower: float
    upper: float
    se_of_top_gap: float
    smallest_detectable_gap: float


class RankInterval(Result):
    design: str
    algorithm: str
    rank: float
    rank_low: int
    rank_high: int
    in_best_set: bool
    share_of_resamples_won: float


def standardised(errors: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Errors over their SE, and 0 where that is 0."""
    return np.divide(errors, se, out=np.zeros(np.broadcast(errors, se).shape), where=se > 0)


@dataclass(frozen=True)
class PairwiseGaps:
    """One algorithm against each rival: `gap` is the rival's score less its own, and `z` that gap's bootstrap error."""

    rivals: list[str]
    gap: np.ndarray
    se: np.ndarray
    z: np.ndarray

    @classmethod
    def of(cls, algorithm: str, estimates: Estimates) -> "PairwiseGaps":
        """The gaps from `algorithm` to all others. In `estimates`, more must be better."""
        at = estimates.algorithms.index(algorithm)
        gap = np.delete(estimates.value - estimates.value[at], at).round(DIGITS)
        draws = np.delete(estimates.draws - estimates.draws[:, [at]], at, axis=1)
        se = draws.std(0, ddof=1).round(DIGITS)
        return cls([name for name in estimates.algorithms if name != algorithm], gap, se, standardised(draws - gap, se))

    def _reach(self, z: np.ndarray) -> np.ndarray:
        """Each gap's margin of error, simultaneous over the rivals since any of them could lead by luck."""
        return np.quantile(z.max(1), CONFIDENCE) * self.se

    def _upper_bounds(self) -> np.ndarray:
        """Each gap's own upper bound. The largest fails only if the truly best rival's does, so none is corrected."""
        return self.gap + np.quantile(-self.z, CONFIDENCE, axis=0) * self.se

    def surely_ahead(self) -> np.ndarray:
        """Whether each rival leads by more than the simultaneous margin of error."""
        return self.gap > self._reach(self.z)

    def regret(self) -> Regret:
        """The best rival's lead, with one-sided bounds. As a maximum of noisy gaps it is too large on average."""
        nearest = self.gap.argmax()
        return Regret(
            estimate=max(0.0, self.gap.max()),
            lower=max(0.0, (self.gap - self._reach(self.z)).max()),
            upper=max(0.0, self._upper_bounds().max()),
            se_of_top_gap=self.se[nearest],
            smallest_detectable_gap=self._reach(self.z)[nearest],
        )

    def rank_interval(self) -> tuple[int, int]:
        """Mogstad, Romano, Shaikh and Wilhelm's marginal confidence set for a rank."""
        reach = self._reach(np.abs(self.z))
        return 1 + int((self.gap > reach).sum()), 1 + len(self.gap) - int((self.gap < -reach).sum())


def decide(regret: Regret, margin: float) -> Decision:
    """`worse` if the regret is surely past the margin, and `good_enough` if it is surely within it."""
    if regret.lower > margin:
        return "worse"
    return "good_enough" if regret.upper < margin else "inconclusive"


def share_won(draws: np.ndarray) -> np.ndarray:
    """From (..., resamples, algorithms) scores, the share of resamples in which each is highest. Ties are shared."""
    draws = draws.round(DIGITS)
    won = draws == draws.max(-1, keepdims=True)
    return (won / won.sum(-1, keepdims=True)).mean(-2)


def rank_intervals(estimates: Estimates, design: str) -> list[RankInterval]:
    """Each algorithm's rank with its interval, and whether it is in the best set (Hsu's comparisons with the best)."""
    share = share_won(estimates.draws)
    rank = pd.Series(-estimates.value).rank()
    rows = []
    for at, algorithm in enumerate(estimates.algorithms):
        standing = PairwiseGaps.of(algorithm, estimates)
        best, worst = standing.rank_interval()
        rows.append(
            RankInterval(
                design=design,
                algorithm=algorithm,
                rank=rank[at],
                rank_low=best,
                rank_high=worst,
                in_best_set=standing.regret().lower == 0,
                share_of_resamples_won=share[at],
            )
        )
    return rows
