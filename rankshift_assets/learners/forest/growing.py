"""Grows the trees of a random forest, a level of several trees at a time, so that NumPy works on long arrays."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from rankshift_assets.learners.bins import BinnedMatrix
from rankshift_assets.learners.forest.splits import FOREST_BINS, Nodes, Splitter
from rankshift_assets.learners.forest.trees import Forest

DRAWS_AT_ONCE = 2**16
"""The total size of the bootstrap samples of the trees that are grown together."""
MOST_TREES_AT_ONCE = 50


def _bootstrap(cumulative_weight: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return how often each case is drawn, when `size` cases are drawn with replacement in proportion to weight."""
    points = np.sort(rng.random(size)) * cumulative_weight[-1]
    return np.diff(np.searchsorted(points, cumulative_weight), prepend=0)


@dataclass(frozen=True)
class Grower:
    """Grows decision trees on bootstrap samples of the training cases."""

    matrix: BinnedMatrix
    outcome: np.ndarray
    splitter: Splitter
    max_depth: int | None

    def forest(self, trees: int, weight: np.ndarray, sample_size: int, seed: int, threads: int) -> Forest:
        """Return `trees` trees, each grown on `sample_size` cases drawn with replacement in proportion to `weight`.

        The forest does not depend on the number of threads.
        """
        trees_at_once = int(np.clip(DRAWS_AT_ONCE // sample_size, 1, MOST_TREES_AT_ONCE))
        cumulative_weight = weight.cumsum(dtype=float)

        def batch(first_tree: int) -> Forest:
            rng = np.random.default_rng([seed, first_tree])
            count = min(trees_at_once, trees - first_tree)
            return self.trees(np.array([_bootstrap(cumulative_weight, sample_size, rng) for _ in range(count)]), rng)

        with ThreadPoolExecutor(threads) as pool:
            return Forest.joined(list(pool.map(batch, range(0, trees, trees_at_once))))

    def trees(self, draws: np.ndarray, rng: np.random.Generator) -> Forest:
        """Return a tree for each row of `draws`, which says how often each case is in that tree's sample."""
        _, case = np.nonzero(draws)
        nodes = Nodes(np.count_nonzero(draws, axis=1), case, self.outcome[case].astype(int), draws[draws > 0])
        tree = np.arange(len(draws))
        levels: list[_Level] = []
        while len(tree):
            level, nodes = self._split(nodes, tree, rng, is_deepest=len(levels) == self.max_depth)
            levels.append(level)
            tree = np.tile(tree[level.is_split], 2)
        return _as_forest(levels)

    def _split(
        self, nodes: Nodes, tree: np.ndarray, rng: np.random.Generator, *, is_deepest: bool
    ) -> tuple["_Level", Nodes]:
        """Split the nodes of one level, and return that level and its children, with all the left children first."""
        risk = np.add.reduceat(nodes.draws * nodes.outcome, nodes.starts) / np.add.reduceat(nodes.draws, nodes.starts)
        is_split = (risk > 0) & (risk < 1) & (nodes.sizes >= 2 * self.splitter.min_leaf_cases) & (not is_deepest)
        splits = self.splitter.best_splits(nodes.where(is_split), rng)
        is_split[is_split.copy()] = splits.is_found
        parents = nodes.where(is_split)
        column = splits.column[splits.is_found]
        last_left_bin = splits.last_left_bin[splits.is_found]

        case_bin = self.matrix.bins[column.repeat(parents.sizes), parents.case]
        goes_left = case_bin <= last_left_bin.repeat(parents.sizes)
        left_sizes = np.add.reduceat(goes_left, parents.starts, dtype=int)
        order = np.concatenate([np.flatnonzero(goes_left), np.flatnonzero(~goes_left)])
        sizes = np.concatenate([left_sizes, parents.sizes - left_sizes])
        children = Nodes(sizes, parents.case[order], parents.outcome[order], parents.draws[order])

        # A threshold lies midway between the two sides, like scikit-learn's, also where empty bins lie between them.
        first_right_bin = np.minimum.reduceat(np.where(goes_left, FOREST_BINS - 1, case_bin), parents.starts)
        threshold = (self.matrix.highest[column, last_left_bin] + self.matrix.lowest[column, first_right_bin]) / 2
        return _Level(tree, is_split, np.where(is_split, 0, risk), column, threshold), children


@dataclass(frozen=True)
class _Level:
    """The nodes at one depth of several trees. `column` and `threshold` cover only the nodes that are split."""

    tree: np.ndarray
    is_split: np.ndarray
    risk: np.ndarray
    column: np.ndarray
    threshold: np.ndarray


def _as_forest(levels: list[_Level]) -> Forest:
    """Return the nodes of all levels, rearranged so that each tree's nodes are together."""
    tree = np.concatenate([level.tree for level in levels])
    order = np.argsort(tree, kind="stable")
    new_position = np.argsort(order)
    to_children = np.zeros((len(tree), 2), np.int32)
    column = np.zeros(len(tree), np.int32)
    threshold = np.zeros(len(tree))
    start = 0
    for level in levels:
        stop = start + len(level.tree)
        parents = new_position[start:stop][level.is_split]
        children = new_position[stop : stop + 2 * len(parents)].reshape(2, len(parents))
        to_children[parents] = (children - parents).T
        column[parents] = level.column
        threshold[parents] = level.threshold
        start = stop
    risk = np.concatenate([level.risk for level in levels])[order]
    return Forest(np.bincount(tree), to_children, column, threshold, risk)
