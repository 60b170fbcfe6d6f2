"""Censoring weights from a model in which the chance of being censored depends on a case's risk of the outcome.

At each time of censoring, a case's odds of being censored are proportional to r = exp(f(z)). Here z is the normal score
of the rank of the case's risk, and f is piecewise linear.

The weight of the censored cases is handed to the cases that are still followed, in proportion to weight times r. This
multiplies each weight by the inverse of the chance of staying, and keeps the sum of the weights equal to the number of
cases. With a constant f, the method is Efron's redistribution to the right, which gives Kaplan-Meier weights.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

MOST_TIMES = 100
"""The most distinct times of censoring that are modelled. More times are rounded to this many quantiles."""
KNOTS = (-1.0, 0.0, 1.0)
"""The normal scores of risk at which the piecewise linear log odds of censoring may bend."""
PRIOR_SD_OF_SLOPE = 1.0
"""The prior standard deviation of the slope of the log odds of censoring on the normal score of risk."""
PRIOR_SD_OF_BEND = 0.3
"""The prior standard deviation of the change in slope at each knot. It keeps the log odds straight in small samples."""
MOST_TIMES_THE_MEAN = 10.0
"""The cap on a censoring weight, as a multiple of the mean weight of the cases that are still followed."""


@dataclass(frozen=True)
class RiskSets:
    """Records which cases are still followed after each time of censoring. At a tied time, events precede censoring."""

    censored: np.ndarray
    survived: np.ndarray
    """For each case, the number of censoring times that the case is followed beyond.

    A censored case leaves at the next of those times.
    """
    count: int
    """The number of censoring times after which at least one case is still followed."""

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
        """For each case, whether the case is censored while other cases are still followed."""
        return self.censored & (self.survived < self.count)

    @property
    def leavers(self) -> np.ndarray:
        """The number of cases that are censored at each time."""
        return np.bincount(self.survived[self.leaves], minlength=self.count)

    def sum_over_stayers(self, values: np.ndarray) -> np.ndarray:
        """Return, for each censoring time, the sum of `values` over the cases that are followed beyond that time."""
        by_times_survived = np.bincount(self.survived, values, self.count + 1)
        from_the_end = by_times_survived[::-1].cumsum()[::-1]
        return from_the_end[1:]


def _broken_line_terms(risk: np.ndarray) -> np.ndarray:
    """Return the design matrix (cases, terms) of a piecewise linear function of the risks' normal scores.

    The columns are scaled so that each coefficient has a standard normal prior.
    """
    z = scipy.special.ndtri((scipy.stats.rankdata(risk) - 0.5) / len(risk))
    bends = [PRIOR_SD_OF_BEND * np.abs(z - knot) / 2 for knot in KNOTS]
    return np.column_stack([PRIOR_SD_OF_SLOPE * z, *bends])


def relative_odds(sets: RiskSets, risk: np.ndarray) -> np.ndarray:
    """Return each case's relative odds of being censored, given its risk, by penalised partial likelihood (Cox 1972).

    The cases censored at a time are compared only with the cases that stay, so that many ties do not flatten the fit.
    """
    terms = _broken_line_terms(risk)
    leavers = sets.leavers
    terms_of_leavers = terms[sets.leaves].sum(axis=0)

    def odds_and_scale(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        log_odds = terms @ coefficients
        return np.exp((log_odds - log_odds.max()).clip(min=-200)), log_odds.max()

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        odds, log_scale = odds_and_scale(coefficients)
        totals = sets.sum_over_stayers(odds)
        expected = odds * np.append(0, np.cumsum(leavers / totals))[sets.survived]
        value = (
            leavers @ (np.log(totals) + log_scale) - terms_of_leavers @ coefficients + coefficients @ coefficients / 2
        )
        return value, terms.T @ expected - terms_of_leavers + coefficients

    optimum = scipy.optimize.minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B")
    odds, _ = odds_and_scale(optimum.x)
    return odds


def _after_receiving(weight: np.ndarray, odds: np.ndarray, amount: float) -> np.ndarray:
    """Return the weights after `amount` has been shared among them, in proportion to weight times odds.

    No weight is raised past `MOST_TIMES_THE_MEAN` times the mean. The excess goes to the other cases.
    """
    limit = MOST_TIMES_THE_MEAN * (weight.sum() + amount) / len(weight)
    while amount > 0:
        claim = np.where(weight < limit, weight * odds, 0)
        unlimited = weight + amount * claim / claim.sum()
        weight = np.minimum(unlimited, np.maximum(weight, limit))
        amount = (unlimited - weight).sum()
    return weight


def redistributed(sets: RiskSets, odds: np.ndarray) -> np.ndarray:
    """Return the censoring weights: each case starts with 1, and a censored case hands its weight to those who stay.

    `odds` holds each case's relative odds of being censored. Cases with higher odds receive more.
    """
    order = np.argsort(sets.survived, kind="stable")
    censored = sets.censored[order]
    odds = odds[order]
    weight = np.ones(len(order))
    starts = np.searchsorted(sets.survived[order], np.arange(sets.count + 1))
    for first, end in pairwise(starts):
        handed_on = weight[first:end] @ censored[first:end].astype(float)
        weight[end:] = _after_receiving(weight[end:], odds[end:], handed_on)
    return np.where(censored, 0, weight)[np.argsort(order)]


def weights_by_risk(follow_up: np.ndarray, censored: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Return each case's inverse probability of censoring weight, given its risk. Only the risks' order matters."""
    sets = RiskSets.of(follow_up, censored)
    return redistributed(sets, relative_odds(sets, risk))
