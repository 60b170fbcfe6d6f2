"""A model of how the chance of being censored depends on one risk, and the weights that it gives.

At each time of censoring, a case's odds of leaving are proportional to r = exp(f(z)), where z is the normal score of
its risk's rank and f is a broken line. The weight of those who leave is handed to those who stay, in proportion to
weight times r. That multiplies each weight by the inverse of the chance of staying, and keeps the sum of the weights
at the number of cases. With a flat f it is Efron's redistribution to the right, which gives Kaplan-Meier's weights.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri
from scipy.stats import rankdata

MOST_TIMES = 100
"""More times of censoring than this are rounded to as many quantiles."""
KNOTS = (-1.0, 0.0, 1.0)
PRIOR_SD_OF_SLOPE = 1.0
PRIOR_SD_OF_BEND = 0.3
"""In log odds for each unit of z. They keep f straight and nearly flat where few cases are censored."""
MOST_TIMES_THE_MEAN = 10.0
"""No weight grows past this multiple of the mean weight of the cases that are still followed."""


@dataclass(frozen=True)
class RiskSets:
    """Who is still followed after each time of censoring. At a tied time the events come first."""

    censored: np.ndarray
    survived: np.ndarray
    """For each case, the number of times after which it is still followed. A censored case leaves at the next."""
    count: int
    """The number of times after which any case is still followed."""

    @classmethod
    def of(cls, follow_up: np.ndarray, censored: np.ndarray) -> "RiskSets":
        times = np.unique(follow_up[censored])
        if len(times) > MOST_TIMES:
            middles = (np.arange(MOST_TIMES) + 0.5) / MOST_TIMES
            times = np.unique(np.quantile(follow_up[censored], middles, method="lower"))
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, follow_up)
        survived = np.where(censored, nearest, np.searchsorted(times, follow_up, side="left"))
        return cls(censored, survived, int(survived.max()))

    @property
    def leaves(self) -> np.ndarray:
        """Whether a case is censored while others are still followed."""
        return self.censored & (self.survived < self.count)

    @property
    def leavers(self) -> np.ndarray:
        """The number of cases that are censored at each time."""
        return np.bincount(self.survived[self.leaves], minlength=self.count)

    def sum_over_stayers(self, values: np.ndarray) -> np.ndarray:
        """Return, for each time, the sum of `values` over the cases that are still followed after it."""
        return np.bincount(self.survived, values, self.count + 1)[::-1].cumsum()[::-1][1:]


def _broken_line_terms(risk: np.ndarray) -> np.ndarray:
    """Return (cases, terms), scaled so that each coefficient has a standard normal prior."""
    z = ndtri((rankdata(risk) - 0.5) / len(risk))
    bends = [PRIOR_SD_OF_BEND * np.abs(z - knot) / 2 for knot in KNOTS]
    return np.column_stack([PRIOR_SD_OF_SLOPE * z, *bends])


def relative_odds(sets: RiskSets, risk: np.ndarray) -> np.ndarray:
    """Return each case's r, by penalised partial likelihood (Cox 1972).

    Those who leave are set against those who stay alone, so that many ties do not flatten the fit.
    """
    terms = _broken_line_terms(risk)
    leavers = sets.leavers
    of_leavers = terms[sets.leaves].sum(axis=0)

    def odds_and_scale(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        log_odds = terms @ coefficients
        return np.exp((log_odds - log_odds.max()).clip(min=-200)), log_odds.max()

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        odds, log_scale = odds_and_scale(coefficients)
        totals = sets.sum_over_stayers(odds)
        expected = odds * np.append(0, np.cumsum(leavers / totals))[sets.survived]
        value = leavers @ (np.log(totals) + log_scale) - of_leavers @ coefficients + coefficients @ coefficients / 2
        return value, terms.T @ expected - of_leavers + coefficients

    return odds_and_scale(minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x)[0]


def _after_receiving(weight: np.ndarray, odds: np.ndarray, amount: float) -> np.ndarray:
    """Share out `amount` in proportion to weight times odds. What would pass the limit goes to the other cases."""
    limit = MOST_TIMES_THE_MEAN * (weight.sum() + amount) / len(weight)
    while amount > 0:
        claim = np.where(weight < limit, weight * odds, 0)
        unlimited = weight + amount * claim / claim.sum()
        weight = np.minimum(unlimited, np.maximum(weight, limit))
        amount = (unlimited - weight).sum()
    return weight


def redistributed(sets: RiskSets, odds: np.ndarray) -> np.ndarray:
    """Return the weights after each censored case has handed its own to the cases that were still followed."""
    order = np.argsort(sets.survived, kind="stable")
    censored = sets.censored[order]
    odds = odds[order]
    weight = np.ones(len(order))
    starts = np.searchsorted(sets.survived[order], np.arange(sets.count + 1))
    for first, end in pairwise(starts):
        handed_on = weight[first:end] @ censored[first:end]
        weight[end:] = _after_receiving(weight[end:], odds[end:], handed_on)
    return np.where(censored, 0, weight)[np.argsort(order)]


def weights_by_risk(follow_up: np.ndarray, censored: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Return each case's inverse probability of censoring weight, given its risk. Only the risks' order matters."""
    sets = RiskSets.of(follow_up, censored)
    return redistributed(sets, relative_odds(sets, risk))
