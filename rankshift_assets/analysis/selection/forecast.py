"""From the forward periods' scores to that of an exported model on the patients who come next.

Each period's score is raised to the export's training size. The periods are then averaged, and the later count more.
Where the gaps between the algorithms differ from period to period by more than chance explains, the earlier periods
count less still, and the bounds allow for the gaps' trend going on.
"""

import itertools
from dataclasses import replace

import numpy as np

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.metrics.scores import sign
from rankshift_assets.analysis.selection.forward_periods import PeriodScores, weighted_mean
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.regret import share_won
from rankshift_assets.designs.sizes import SplitSize

DISCOUNT = 2 / 3
"""What a positive counts against one of the next period, where the periods agree."""


def disagreement(periods: list[Estimates], relevance: np.ndarray) -> float:
    """Return how many times more the gaps vary between periods than chance explains, and at least 1.

    For each pair of algorithms it is Cochran's Q over its degrees of freedom (Higgins and Thompson's H squared). The
    pairs are weighted by the product of their `relevance`, so an algorithm that is out of the running has no say.
    """
    values = np.array([period.value for period in periods])
    draws = np.array([period.draws for period in periods])
    ratios = []
    weights = []
    for one, other in itertools.combinations(np.flatnonzero(relevance), 2):
        gaps = values[:, one] - values[:, other]
        variance = (draws[..., one] - draws[..., other]).var(1)
        if len(periods) > 1 and (variance > 1e-20).all():
            deviations = gaps - np.average(gaps, weights=1 / variance)
            ratios.append((deviations**2 / variance).sum() / (len(periods) - 1))
            weights.append(relevance[one] * relevance[other])
    return max(float(np.average(ratios, weights=weights)), 1.0) if ratios else 1.0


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

    def __init__(self, scores: PeriodScores, curves: LearningCurves | None, metric: str, picked: np.ndarray) -> None:
        self.sizes = scores.sizes
        self.curves = curves
        self._as_trained = scores.periods
        merits = [self.in_period(size.design, metric).times(sign(metric)) for size in self.sizes]
        relevance = picked + np.mean([share_won(merit.draws) for merit in merits], 0)
        self.disagreement = disagreement(merits, relevance)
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

        Its `trend` is the scores' slope from one period to the next, times the share of the periods' differences that
        chance does not explain.
        """
        scores = self._mean(metric, self.weights)
        if self.disagreement == 1:
            return scores
        by_period = [self.in_period(size.design, metric).value for size in self.sizes]
        precision = np.sqrt([size.positives for size in self.sizes])
        slope = np.polyfit(np.arange(len(by_period)), by_period, 1, w=precision)[0]
        return replace(scores, trend=(1 - 1 / self.disagreement) * slope)
