"""Finds the best split of many nodes of decision trees at once, from histograms of the binned predictors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Impurity = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A function from the numbers of negative and of positive draws in some nodes to their impurity times their size."""

FOREST_BINS = 32
"""The greatest number of bins of one predictor."""
CASE_BITS = 26
"""A histogram counts distinct cases in this many low bits and draws in the higher bits, so one pass counts both."""
CELLS_AT_ONCE = 2**16
"""The number of histogram cells that are scored together, few enough to stay in the processor's cache."""


def gini(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """Return half of the Gini impurity of each node, times the node's number of draws."""
    return negatives * positives / np.maximum(negatives + positives, 1)


@dataclass(frozen=True)
class Nodes:
    """The training cases in some nodes. `case`, `outcome` and `draws` list the cases of one node after another."""

    sizes: np.ndarray
    """The number of distinct cases in each node."""
    case: np.ndarray
    """Each case's position in the training set."""
    outcome: np.ndarray
    draws: np.ndarray
    """The number of times that each case was drawn into its tree's bootstrap sample."""

    @cached_property
    def starts(self) -> np.ndarray:
        """The position of each node's first case."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def first_cell(self) -> np.ndarray:
        """The position of the bins of each case's node and outcome, in a histogram of shape (nodes, outcomes, bins)."""
        node = np.arange(len(self.sizes)).repeat(self.sizes)
        return (2 * node + self.outcome) * FOREST_BINS

    @cached_property
    def tally(self) -> np.ndarray:
        """What each case adds to a histogram: one distinct case in the low bits, and its draws in the high bits."""
        return self.draws * 2**CASE_BITS + 1

    def where(self, is_kept: np.ndarray) -> "Nodes":
        """Return the nodes for which `is_kept` is true."""
        if is_kept.all():
            return self
        kept = is_kept.repeat(self.sizes)
        return Nodes(self.sizes[is_kept], self.case[kept], self.outcome[kept], self.draws[kept])


@dataclass(frozen=True)
class Splits:
    """The best split of each of some nodes."""

    is_found: np.ndarray
    """Whether the node has a split that leaves enough cases on both sides."""
    column: np.ndarray
    last_left_bin: np.ndarray
    """The highest bin of `column` whose cases go to the left child."""


@dataclass(frozen=True)
class Splitter:
    """Chooses each node's split among columns that are drawn at random for that node."""

    bins: np.ndarray
    """The training cases' bin numbers, with shape (columns, cases)."""
    impurity: Impurity
    columns_per_split: int
    min_leaf_cases: int

    def best_splits(self, nodes: Nodes, rng: np.random.Generator) -> Splits:
        """Return the split of each node that leaves the least impurity.

        A node in which all the drawn columns are constant draws further columns, until one varies or none is left.
        """
        count = len(nodes.sizes)
        splits = Splits(np.zeros(count, bool), np.zeros(count, int), np.zeros(count, int))
        shuffled_columns = rng.permuted(np.tile(np.arange(len(self.bins)), (count, 1)), axis=1)
        waiting = np.arange(count)
        for first in range(0, len(self.bins), self.columns_per_split):
            if not len(waiting):
                break
            columns = shuffled_columns[waiting, first : first + self.columns_per_split].T
            best, any_varies = self._best_among(nodes, columns)
            splits.is_found[waiting] = best.is_found
            splits.column[waiting] = best.column
            splits.last_left_bin[waiting] = best.last_left_bin
            waiting = waiting[~any_varies]
            nodes = nodes.where(~any_varies)
        return splits

    def _best_among(self, nodes: Nodes, columns: np.ndarray) -> tuple[Splits, np.ndarray]:
        """Return each node's best split on `columns`, of shape (candidates, nodes), and whether any of them varies."""
        count = len(nodes.sizes)
        node_numbers = np.arange(count)
        candidates_at_once = max(1, CELLS_AT_ONCE // (FOREST_BINS * count))
        least_impurity = np.full(count, np.inf)
        best_column = np.zeros(count, int)
        best_bin = np.zeros(count, int)
        any_varies = np.zeros(count, bool)
        for first in range(0, len(columns), candidates_at_once):
            candidates = columns[first : first + candidates_at_once]
            impurities, varies = self._impurities(self._histograms(nodes, candidates))
            any_varies |= varies.any(axis=0)
            candidate = impurities.min(axis=0).argmin(axis=0)
            by_bin = impurities[:, candidate, node_numbers]
            is_better = by_bin.min(axis=0) < least_impurity
            least_impurity[is_better] = by_bin.min(axis=0)[is_better]
            best_column[is_better] = candidates[candidate, node_numbers][is_better]
            best_bin[is_better] = by_bin.argmin(axis=0)[is_better]
        return Splits(np.isfinite(least_impurity), best_column, best_bin), any_varies

    def _histograms(self, nodes: Nodes, columns: np.ndarray) -> np.ndarray:
        """Return the sums of the cases' tallies, with shape (bins, outcomes, candidates, nodes)."""
        histograms = np.zeros((*columns.shape, 2, FOREST_BINS), np.int64)
        for histogram, column_of_node in zip(histograms, columns, strict=True):
            value_position = (column_of_node * self.bins.shape[1]).repeat(nodes.sizes)
            value_position += nodes.case
            np.add.at(histogram.reshape(-1), nodes.first_cell + self.bins.take(value_position), nodes.tally)
        return np.ascontiguousarray(histograms.transpose(3, 2, 0, 1))

    def _impurities(self, histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the impurity that a split after each bin leaves, and whether each candidate column varies in its node.

        `histograms` has the shape (bins, outcomes, candidates, nodes), and is overwritten. A split that leaves too few
        cases on one side has an infinite impurity.
        """
        for bin_number in range(1, FOREST_BINS):
            histograms[bin_number] += histograms[bin_number - 1]
        left_cases = (histograms[:, 0] + histograms[:, 1]).astype(np.int32) & (2**CASE_BITS - 1)
        smaller_side = np.minimum(left_cases, left_cases[-1] - left_cases)
        histograms >>= CASE_BITS
        left = histograms.astype(np.float32)
        right = left[-1] - left
        impurities = self.impurity(left[:, 0], left[:, 1]) + self.impurity(right[:, 0], right[:, 1])
        return np.where(smaller_side < self.min_leaf_cases, np.inf, impurities), smaller_side.max(axis=0) > 0
