"""The trees of a fitted random forest, as arrays, and the risks that they predict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PATHS_AT_ONCE = 2**15
"""The number of pairs of a tree and a case that are followed together, few enough to stay in the processor's cache."""
CASES_AT_ONCE = 2**10
LEVELS_AT_ONCE = 4
"""The number of levels that cases descend before those that have reached a leaf are set aside."""


@dataclass(frozen=True)
class Forest:
    """Decision trees whose risks are averaged. The arrays hold the nodes of one tree after another, each root first.

    No count or weight of the training cases is kept.
    """

    sizes: np.ndarray
    """The number of nodes of each tree."""
    to_children: np.ndarray
    """How many positions after each node its left and its right child lie, with shape (nodes, 2). A leaf has zeros."""
    column: np.ndarray
    threshold: np.ndarray
    """A case goes to a node's left child if its value in the node's `column` is at most this threshold."""
    risk: np.ndarray
    """The share of each leaf's training cases that had the outcome. Other nodes have 0."""

    @classmethod
    def joined(cls, forests: Sequence["Forest"]) -> "Forest":
        """Return one forest with the trees of all the `forests`."""
        return cls(**{name: np.concatenate([vars(forest)[name] for forest in forests]) for name in vars(forests[0])})

    def risks(self, matrix: np.ndarray) -> np.ndarray:
        """Return the mean of the trees' risks for each row of `matrix`."""
        roots = self.sizes.cumsum() - self.sizes
        totals = np.zeros(len(matrix))
        trees_at_once = PATHS_AT_ONCE // np.clip(len(matrix), 1, CASES_AT_ONCE)
        for first_case in range(0, len(matrix), CASES_AT_ONCE):
            rows = slice(first_case, first_case + CASES_AT_ONCE)
            cases = np.ascontiguousarray(matrix[rows])
            for first_tree in range(0, len(roots), trees_at_once):
                # The trees are added one by one, so that rounding does not depend on the number of cases.
                for tree_risks in self.risk[self._leaves(roots[first_tree : first_tree + trees_at_once], cases)]:
                    totals[rows] += tree_risks
        return totals / len(roots)

    def _leaves(self, roots: np.ndarray, cases: np.ndarray) -> np.ndarray:
        """Return the leaf that each row of `cases` reaches from each root, with shape (roots, cases)."""
        node = roots.repeat(len(cases))
        row_start = np.tile(np.arange(len(cases)) * cases.shape[1], len(roots))
        path = np.arange(len(node))
        leaves = np.empty_like(node)
        while len(path):
            for _ in range(LEVELS_AT_ONCE):
                goes_right = cases.take(row_start + self.column.take(node)) > self.threshold.take(node)
                jump = self.to_children.take(2 * node + goes_right.view(np.uint8))
                node += jump
            leaves[path] = node
            unfinished = np.flatnonzero(jump != 0)
            path = path.take(unfinished)
            node = node.take(unfinished)
            row_start = row_start.take(unfinished)
        return leaves.reshape(len(roots), len(cases))
