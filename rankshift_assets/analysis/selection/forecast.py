"""A forecast of each algorithm's score on the patients who come next, from its scores in the forward periods.

Each period's score is adjusted to the training size of an exported model. The periods are then averaged, and later
periods count more. Where the gaps between the algorithms change over time by more than chance explains, the earlier
periods count less still, and the bounds allow for the trend going on.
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
"""When the test periods' scores are averaged, each step back in time multiplies a period's weight by this factor. The
factor is made smaller if the periods disagree on the gaps between algorithms."""
QUICKENING = 2
"""The confidence bounds of a forecast score allow for the score drifting this many times as fast as it did in the past,
since a change over time can speed up."""
NO_VARIANCE = 1e-20
"""A gap between two algorithms whose variance is below this value counts as constant."""


def _weighted_mean_over_pairs(relevance: np.ndarray, statistic: Callable[[int, int], float | None]) -> float:
    """Return the weighted mean of a statistic over all pairs of algorithms, or 1 if that mean is lower.

    `statistic` takes two algorithms' positions, and returns None to skip the pair. Each pair is weighted by the product
    of the two algorithms' `relevance`, so an algorithm that is neither picked nor ever the best does not count.
    """
    values = []
    weights = []
    for one, other in itertools.combinations(np.flatnonzero(relevance).tolist(), 2):
        value = statistic(one, other)
        if value is not None:
            values.append(value)
            weights.append(relevance[one] * relevance[other])
    if not values:
        return 1.0
    return max(float(np.average(values, weights=weights)), 1.0)


def heterogeneity(periods: list[Estimates], relevance: np.ndarray) -> float:
    """Return how many times more the gaps between algorithms vary over the periods than chance explains.

    The statistic is Cochran's Q over its degrees of freedom (Higgins and Thompson's H squared), and is at least 1.
    `relevance` weights the algorithms.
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

    return _weighted_mean_over_pairs(relevance, of_pair)


def strength_of_trend(slopes: Estimates, relevance: np.ndarray) -> float:
    """Return how clearly the gaps between algorithms change over time, as a squared z score of at least 1.

    The z score is a gap's slope over the slope's standard error, so chance alone gives 1 on average. `relevance`
    weights the algorithms.
    """

    def of_pair(one: int, other: int) -> float | None:
        variance = (slopes.draws[:, one] - slopes.draws[:, other]).var()
        if variance < NO_VARIANCE:
            return None
        return (slopes.value[one] - slopes.value[other]) ** 2 / variance

    return _weighted_mean_over_pairs(relevance, of_pair)


def period_weights(sizes: list[SplitSize], disagreement: float = 1) -> np.ndarray:
    """Return the weights, which sum to 1, of forward periods that are given in the order of time.

    A period counts by its positives, and is discounted by its age. The discount is steeper the more the periods
    disagree.
    """
    ages = np.arange(len(sizes))[::-1]
    weights = np.array([size.positives for size in sizes]) * (DISCOUNT / disagreement) ** ages
    return weights / weights.sum()


class Forecast:
    """Every algorithm's score at an exported model's training size, in each forward period and in the next one.

    Without learning curves, the scores stay those of the models as they were trained. The study's `metric` sets the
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
        possible_scores = [merit.draws for merit in merits]
        if slopes:
            # An algorithm that has never led is still relevant if the trend would put it first in the next period.
            possible_scores.append(merits[-1].draws + slopes.value)
        relevance = picked + np.mean([share_won(draws) for draws in possible_scores], 0)
        self.disagreement = heterogeneity(merits, relevance)
        if slopes:
            self.disagreement = max(self.disagreement, strength_of_trend(slopes, relevance))
        weights = period_weights(self.sizes, self.disagreement)
        self.weights = {size.design: float(weight) for size, weight in zip(self.sizes, weights, strict=True)}
        """Each forward period's weight, by the name of its design, in the order of time. The weights sum to 1."""

    @property
    def latest(self) -> str:
        """The name of the forward design that tests on the test era, which is the latest period."""
        return self.sizes[-1].design

    def size_gain(self, metric: str, weights: dict[str, float]) -> Estimates | None:
        """Return how much training at an exported model's size changes the weighted mean of the periods' scores.

        `weights` gives each period's weight by the name of its design. The result is None without learning curves.
        """
        if not self.curves:
            return None
        step = sum(weight * self.curves.step_to_export(design) for design, weight in weights.items())
        return self.curves.change(metric, step)

    def _mean(self, metric: str, weights: dict[str, float]) -> Estimates:
        """Return the weighted mean of the periods' scores, adjusted to an exported model's training size."""
        scores = weighted_mean([self._as_trained[design][metric] for design in weights], list(weights.values()))
        gain = self.size_gain(metric, weights)
        return scores.plus(gain).within_limits() if gain else scores

    def in_period(self, design: str, metric: str) -> Estimates:
        """Return the scores in the forward period of `design`, adjusted to an exported model's training size."""
        return self._mean(metric, {design: 1})

    def next_period(self, metric: str) -> Estimates:
        """Return the scores that are forecast for the next period: the weighted mean of the forward periods' scores.

        The result's `trend` is how far each score would move between the mean time of those periods and the next
        period. That movement is shrunk to the share of the change over time that chance does not explain.
        """
        scores = self._mean(metric, self.weights)
        if not self._trend:
            return scores
        age = sum(weight * self._trend.ages[design] for design, weight in self.weights.items())
        beyond_chance = 1 - 1 / self.disagreement
        return replace(scores, trend=beyond_chance * age * QUICKENING * self._trend.slopes[metric].value)
