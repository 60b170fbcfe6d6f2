"""Brings the attributes of objects that an earlier release pickled up to date, for their `__setstate__` methods.

A pickle holds no format number, so its age is inferred from the attributes that it lacks.
"""

from typing import Any

import numpy as np

State = dict[str, Any]
NO_TAILS = 1e30
"""A value for `Scaler.tail_from` that is so large that no number is scaled logarithmically."""


def scaler_state(state: State) -> State:
    """Return a `Scaler`'s attributes, with those that an earlier release lacked set to that release's behaviour.

    The first release had no logarithmic scale and no logarithmic tails. In the second, the tails began at a z of 50.
    """
    if "log_units" not in state:
        return state | {"log_units": np.zeros(len(state["centre"])), "tail_from": NO_TAILS}
    return {"tail_from": 50.0} | state


def preprocessor_state(state: State) -> State:
    """Return a `Preprocessor`'s attributes, with those that an earlier release lacked set to that release's behaviour.

    The first release had no missing-value indicators, gave the code 0 to an unknown category, and read every signal.
    Neither of the first two releases rounded numbers to float32.
    """
    hourly_scaler = state["hourly_scaler"]
    return {
        "dtype": "float64",
        "indicators": (),
        "commonest": dict.fromkeys(state["categories"], 0),
        "seen_signals": np.ones(len(hourly_scaler.centre), bool) if hourly_scaler else None,
    } | state


def tokeniser_state(state: State) -> State:
    """Return a `Tokeniser`'s attributes. One from the first release gets no missing-value indicators."""
    return {"n_indicators": 0} | state


def forest_state(state: State, forest_type: type) -> State:
    """Return a `RandomForest`'s attributes, with a scikit-learn forest of an earlier release as a `forest_type`."""
    if not hasattr(state.get("model"), "estimators_"):
        return state
    trees = [estimator.tree_ for estimator in state["model"].estimators_]
    node_in_tree = np.concatenate([np.arange(tree.node_count) for tree in trees])
    children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    is_leaf = children[:, 0] < 0
    forest = forest_type(
        sizes=np.array([tree.node_count for tree in trees]),
        to_children=np.where(is_leaf[:, None], 0, children - node_in_tree[:, None]),
        column=np.where(is_leaf, 0, np.concatenate([tree.feature for tree in trees])),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        risk=np.where(is_leaf, np.concatenate([tree.value[:, 0, 1] for tree in trees]), 0),
    )
    return state | {"model": forest}
