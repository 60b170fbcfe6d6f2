"""Cuts each predictor into quantile bins, between which decision trees may split."""

from dataclasses import dataclass

import numpy as np


def bin_starts(counts: np.ndarray, most_bins: int) -> np.ndarray:
    """Return the positions at which bins start, given how many cases have each of a column's sorted distinct values.

    A value that alone fills more than a bin gets a bin of its own, and so does every value of a column with few values.
    """
    starts = np.arange(len(counts))
    quantiles = most_bins
    while len(starts) > most_bins:
        is_common = counts > counts.sum() / quantiles
        rare_cases_so_far = np.cumsum(np.where(is_common, 0, counts))
        quantile = np.ceil(quantiles * rare_cases_so_far / rare_cases_so_far[-1])
        follows_a_common_value = np.roll(is_common, 1)
        starts = np.flatnonzero((np.diff(quantile, prepend=0) > 0) | is_common | follows_a_common_value)
        quantiles -= 1
    return starts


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
    def of(cls, matrix: np.ndarray, most_bins: int) -> "BinnedMatrix":
        """Cut each column of a matrix with shape (cases, columns) into at most `most_bins` bins, up to 256."""
        bins = np.empty(matrix.T.shape, np.uint8)
        lowest = np.zeros((len(bins), most_bins))
        highest = np.zeros((len(bins), most_bins))
        for index, column in enumerate(np.ascontiguousarray(matrix.T)):
            values, counts = np.unique(column, return_counts=True)
            starts = bin_starts(counts, most_bins)
            bins[index] = np.searchsorted(values[starts[1:]], column, side="right")
            lowest[index, : len(starts)] = values[starts]
            highest[index, : len(starts)] = np.maximum.reduceat(values, starts)
        return cls(bins, lowest, highest)

    def floored(self) -> np.ndarray:
        """Return the matrix of shape (cases, columns) with each value replaced by the lowest value of its bin."""
        return np.take_along_axis(self.lowest.astype(np.float32), self.bins, axis=1).T
