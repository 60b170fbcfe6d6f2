"""From the forward periods' scores to that of an exported model on the patients who come next.

Each period's score is raised to the export's training size. The periods are then averaged, and the later count more.
Where the gaps between the algorithms change over time by more than chance explains, the earlier periods count less
still, and the bounds allow for the gaps' trend going on.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.selection.forward_periods import PeriodScores, weighted_mean
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.regret import share_won
from rankshift_assets.analysis.selection.trend import Trend
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.metrics import sign

DISCOUNT = 2 / 3
"""What a positive counts against one of the next period, where the periods agree."""
QUICKENING = 2
"""The bounds allow for so many times the past slope, since a change need not keep its pace."""
NO_VARIANCE = 1e-20


def _mean_over_pairs(relevance: np.ndarray, statistic: Callable[[int, int], float | None]) -> float:
    """Return the mean of a statistic of two algorithms, and at least 1. A pair whose gap cannot vary gives None.

    Each pair is weighted by the product of its `relevance`, so an algorithm that is out of the running has no say.
    """
    values = []
    weights = []
    for one, other in itertools.combinations(np.flatnonzero(relevance).tolist(), 2):
        if (value := statistic(one, other)) is not None:
            values.append(value)
            weights.append(relevance[one] * relevance[other])
    return max(float(np.average(values, weights=weights)), 1.0) if values else 1.0


def heterogeneity(periods: list[Estimates], relevance: np.ndarray) -> float:
    """Return how many times more the gaps vary between periods than chance explains, and at least 1.

    It is Cochran's Q over its degrees of freedom (Higgins and Thompson's H squared).
    """
    values = np.array([period.value for period in periods])
    draws = np.array([period.draws for period in periods])

    def of_pair(one: int, other: int) -> float | None:
        gaps = values[:, one] - values[:, other]
        variance = (draws[..., one] - draws[..., other]).var(1)
        if len(periods) == 1 or variance.min() < NO_VARIANCE:
            return None
        deviations = gaps - np.average(gaps, weights=1 / variance)
        return (deviations**2 / variance).sum() / (len(periods) - 1)

    return _mean_over_pairs(relevance, of_pair)


def strength_of_trend(slopes: Estimates, relevance: np.ndarray) -> float:
    """Return the square of the gaps' slope over its standard error, and at least 1. Chance alone averages 1."""

    def of_pair(one: int, other: int) -> float | None:
        variance = (slopes.draws[:, one] - slopes.draws[:, other]).var()
        return None if variance < NO_VARIANCE else (slopes.value[one] - slopes.value[other]) ** 2 / variance

    return _mean_over_pairs(relevance, of_pair)


def period_weights(sizes: list[SplitSize], disagreement: float = 1) -> np.ndarray:
    """Return the weights of periods that are in the order of time. They sum to 1."""
    ages = np.arange(len(sizes))[::-1]
    weights = np.array([size.positives for size in sizes]) * (DISCOUNT / disagreement) ** ages
    return weights / weights.sum()


class Forecast:
    """Every algorithm's score at the export's size, in each forward period and on the patients who come next.

    Without learning curves the scores stay those of the models as they were trained. The study's `metric` sets the
    periods' weights for all metrics. `picked` is each algorithm's chance of being picked by a random split.
    """

    def __init__(
        self, scores: PeriodScores, curves: LearningCurves | None, trend: Trend | None, metric: str, picked: np.ndarray
    ) -> None:
        self.sizes = scores.sizes
        self.curves = curves
        self._trend = trend
        self._as_trained = scores.periods
        merits = [self.in_period(size.design, metric).times(sign(metric)) for size in self.sizes]
        slopes = trend.slopes[metric].times(sign(metric)) if trend else None
        outlooks = [merit.draws for merit in merits]
        if slopes:
            # An algorithm that has never led is in the running if the trend would put it first.
            outlooks.append(merits[-1].draws + slopes.value)
        relevance = picked + np.mean([share_won(draws) for draws in outlooks], 0)
        self.disagreement = max(heterogeneity(merits, relevance), strength_of_trend(slopes, relevance) if slopes else 1)
        weights = period_weights(self.sizes, self.disagreement)
        self.weights = {size.design: float(weight) for size, weight in zip(self.sizes, weights, strict=True)}
        """By design, in the order of time. They sum to 1."""

    @property
    def latest(self) -> str:
        """The design that tests on the test era."""
        return self.sizes[-1].design

    def size_gain(self, metric: str, weights: dict[str, float]) -> Estimates | None:
        """Return what the export's size adds to a mean of periods with these weights, or None if that is unknown."""
        if not self.curves:
            return None
        step = sum(weight * self.curves.step_to_export(design) for design, weight in weights.items())
        return self.curves.change(metric, step)

    def _mean(self, metric: str, weights: dict[str, float]) -> Estimates:
        scores = weighted_mean([self._as_trained[design][metric] for design in weights], list(weights.values()))
        gain = self.size_gain(metric, weights)
        return scores.plus(gain).within_limits() if gain else scores

    def in_period(self, design: str, metric: str) -> Estimates:
        return self._mean(metric, {design: 1})

    def next_period(self, metric: str) -> Estimates:
        """Return the weighted mean of the periods.

        Its `trend` carries each score on from the middle of that mean to the next period. It is shrunk to
        the share of the change over time that chance does not explain.
        """
        scores = self._mean(metric, self.weights)
        if not self._trend:
            return scores
        age = sum(weight * self._trend.ages[design] for design, weight in self.weights.items())
        beyond_chance = 1 - 1 / self.disagreement
        return replace(scores, trend=beyond_chance * age * QUICKENING * self._trend.slopes[metric].value)
