"""Cuts each predictor into bins, between which decision trees may split.

The cuts lie at quantiles that crowd towards the predictor's extremes, and wherever the training cases' risk changes
sharply. Bins of equal size would hide a rare, extreme value with a high risk among its harmless neighbours.
"""

from dataclasses import dataclass

import numpy as np

SHARP_CHANGE = 10.0
"""The gain in log likelihood that earns a cut inside a bin. A predictor unrelated to the outcome seldom reaches it."""


def entropy(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """Return the entropy of each group's outcomes times the group's size, which is minus its log likelihood."""
    size = np.maximum(negatives + positives, 1)
    return negatives * np.log(size / np.maximum(negatives, 1)) + positives * np.log(size / np.maximum(positives, 1))


def quantile_starts(counts: np.ndarray, most_bins: int) -> np.ndarray:
    """Return the positions at which bins start, given how many cases have each of a column's sorted distinct values.

    The quantiles are evenly spaced on the arcsine scale, as in a t-digest, so the outer bins hold the fewest cases.
    A value that alone fills more than a bin gets a bin of its own, and so does every value of a column with few values.
    """
    starts = np.arange(len(counts))
    quantiles = most_bins
    while len(starts) > most_bins:
        is_common = counts > counts.sum() / quantiles
        rare_cases_so_far = np.cumsum(np.where(is_common, 0, counts))
        share = rare_cases_so_far / rare_cases_so_far[-1]
        quantile = np.ceil(quantiles * np.arccos(1 - 2 * share) / np.pi)
        follows_a_common_value = np.roll(is_common, 1)
        starts = np.flatnonzero((np.diff(quantile, prepend=0) > 0) | is_common | follows_a_common_value)
        quantiles -= 1
    return starts


def bin_starts(negatives: np.ndarray, positives: np.ndarray, most_bins: int) -> np.ndarray:
    """Return the positions at which bins start, given the counts of outcomes at a column's sorted distinct values.

    Up to half of the cuts at quantiles give way to cuts where the risk changes sharply inside a bin. Each time, the cut
    that separates the most similar bins is dropped.
    """
    edges = np.append(quantile_starts(negatives + positives, most_bins), len(positives))
    # A best cut never lies between two values at which no case had the outcome.
    candidates = 1 + np.flatnonzero(positives[:-1] + positives[1:])
    if len(positives) <= most_bins or not len(candidates):
        return edges[:-1]
    negatives_before = np.append(0, negatives.cumsum())
    positives_before = np.append(0, positives.cumsum())

    def loss(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return entropy(
            negatives_before[stop] - negatives_before[start], positives_before[stop] - positives_before[start]
        )

    def gain(start: np.ndarray, cut: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return loss(start, stop) - loss(start, cut) - loss(cut, stop)

    for _ in range(most_bins // 2):
        next_edge = np.searchsorted(edges, candidates, side="right")
        gains = gain(edges[next_edge - 1], candidates, edges[next_edge])
        best = gains.argmax()
        if gains[best] < SHARP_CHANGE:
            break
        edges = np.insert(edges, next_edge[best], candidates[best])
        if len(edges) > most_bins + 1:
            edges = np.delete(edges, 1 + gain(edges[:-2], edges[1:-1], edges[2:]).argmin())
    return edges[:-1]


def _bin_ranges(column: np.ndarray, is_positive: np.ndarray, most_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest value in each bin of a column."""
    values, counts = np.unique(column, return_counts=True)
    positives = np.bincount(np.searchsorted(values, np.sort(column[is_positive])), minlength=len(values))
    starts = bin_starts(counts - positives, positives, most_bins)
    return values[starts], np.maximum.reduceat(values, starts)


def cuts(matrix: np.ndarray, outcome: np.ndarray, most_bins: int) -> list[list[float]]:
    """Return the values midway between neighbouring bins, for each column of a matrix with shape (cases, columns)."""
    ranges = (_bin_ranges(column, outcome == 1, most_bins) for column in np.ascontiguousarray(matrix.T))
    return [((highest[:-1].astype(float) + lowest[1:]) / 2).tolist() for lowest, highest in ranges]


@dataclass(frozen=True)
class BinnedMatrix:
    """A matrix of predictors in which each value is replaced by the number of its bin."""

    bins: np.ndarray
    """The bin numbers, with shape (columns, cases)."""
    lowest: np.ndarray
    """The lowest value in each bin, with shape (columns, bins)."""
    highest: np.ndarray
    """The highest value in each bin, with shape (columns, bins)."""

    @classmethod
    def of(cls, matrix: np.ndarray, outcome: np.ndarray, most_bins: int) -> "BinnedMatrix":
        """Cut each column of a matrix with shape (cases, columns) into at most `most_bins` bins, up to 256."""
        bins = np.empty(matrix.T.shape, np.uint8)
        lowest = np.zeros((len(bins), most_bins))
        highest = np.zeros((len(bins), most_bins))
        for index, column in enumerate(np.ascontiguousarray(matrix.T)):
            lows, highs = _bin_ranges(column, outcome == 1, most_bins)
            bins[index] = np.searchsorted(lows[1:], column, side="right")
            lowest[index, : len(lows)] = lows
            highest[index, : len(highs)] = highs
        return cls(bins, lowest, highest)

    def floored(self) -> np.ndarray:
        """Return the matrix of shape (cases, columns) with each value replaced by the lowest value of its bin."""
        return np.take_along_axis(self.lowest.astype(np.float32), self.bins, axis=1).T
