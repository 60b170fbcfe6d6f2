"""Converts the random forest and XGBoost to ONNX by writing out their trees node by node.

XGBoost's usual converter, onnxmltools, is not used, because it gives wrong risks for a model that has no split.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from rankshift_assets.learners.conversion.graph import ML, OnnxGraph, integers
from rankshift_assets.learners.forest.trees import Forest

NO_CHILD = -1
BYTES_OF_A_NODE = 40
"""A slight overestimate of the bytes that one node of a tree takes in an ONNX file."""


@dataclass(frozen=True)
class Tree:
    """A decision tree as arrays with one element for each node, beginning with the root.

    A case goes to the `left` child if its float32 value in `column` is at most `threshold`.
    """

    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    """The prediction of each leaf. The elements for other nodes are ignored."""


def rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """Return the thresholds rounded down to float32, so that `x <= threshold` is unchanged for every float32 x."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)


def _add_sum(graph: OnnxGraph, trees: Sequence[Tree], matrix: str) -> str:
    """Add the trees to the graph, and return the name of the sum of their predictions, a float64 for each case."""
    sizes = [len(tree.left) for tree in trees]
    graph.require_room(BYTES_OF_A_NODE * sum(sizes))
    tree_ids = np.repeat(np.arange(len(trees)), sizes)
    node_ids = np.concatenate([np.arange(size) for size in sizes])
    is_leaf = np.concatenate([tree.left == NO_CHILD for tree in trees])

    def of_branches(arrays: Iterable[np.ndarray]) -> list[Any]:
        """Concatenate the trees' arrays into one list with an entry for each node, and with 0 for each leaf."""
        return np.where(is_leaf, 0, np.concatenate(list(arrays))).tolist()

    sums = graph.op(
        "TreeEnsembleRegressor",
        matrix,
        domain=ML,
        n_targets=1,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=[b"LEAF" if leaf else b"BRANCH_LEQ" for leaf in is_leaf],
        nodes_featureids=of_branches(tree.column for tree in trees),
        nodes_values=of_branches(tree.threshold for tree in trees),
        nodes_truenodeids=of_branches(tree.left for tree in trees),
        nodes_falsenodeids=of_branches(tree.right for tree in trees),
        target_treeids=tree_ids[is_leaf].tolist(),
        target_nodeids=node_ids[is_leaf].tolist(),
        target_ids=[0] * np.count_nonzero(is_leaf),
        target_weights=np.concatenate([tree.value for tree in trees])[is_leaf].tolist(),
    )
    return graph.cast(graph.op("Reshape", sums, integers(-1)), float)


def add_forest(graph: OnnxGraph, forest: Forest, matrix: str) -> str:
    """Add a fitted random forest to the graph, and return the name of its risks."""
    thresholds = rounded_down(forest.threshold)
    trees = []
    for size, stop in zip(forest.sizes, forest.sizes.cumsum(), strict=True):
        nodes = slice(stop - size, stop)
        to_children = forest.to_children[nodes]
        left, right = np.where(to_children == 0, NO_CHILD, np.arange(size)[:, None] + to_children).T
        trees.append(Tree(left, right, forest.column[nodes], thresholds[nodes], forest.risk[nodes]))
    return graph.op("Div", _add_sum(graph, trees, matrix), len(trees))


def _xgboost_tree(stored: dict[str, Any]) -> Tree:
    """Return one tree of XGBoost's JSON format as a `Tree`.

    XGBoost sends a case left if its value is strictly below the node's split condition, and stores a leaf's prediction
    in place of that condition.
    """
    conditions = np.array(stored["split_conditions"], np.float32)
    return Tree(
        left=np.array(stored["left_children"]),
        right=np.array(stored["right_children"]),
        column=np.array(stored["split_indices"]),
        threshold=np.nextafter(conditions, -np.inf),
        value=conditions,
    )


def add_xgboost(graph: OnnxGraph, booster: Any, matrix: str) -> str:
    """Add a fitted XGBoost model to the graph, from its documented JSON format, and return the name of its risks."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    (base_risk,) = json.loads(learner["learner_model_param"]["base_score"])
    trees = [_xgboost_tree(stored) for stored in learner["gradient_booster"]["model"]["trees"]]
    return graph.expit(graph.op("Add", _add_sum(graph, trees, matrix), logit(base_risk)))
