"""Chooses the ONNX converter for each built-in learner."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from rankshift_assets.learners import boosters, classic, neural
from rankshift_assets.learners.conversion import nodes, trees
from rankshift_assets.learners.conversion.graph import GraphInputs, OnnxGraph, integers
from rankshift_assets.learners.interface import Learner

LIBRARY_CONVERTERS: dict[type[Learner], Callable[[Any, int], onnx.ModelProto]] = {
    boosters.LightGBM: trees.of_lightgbm,
    boosters.CatBoost: trees.of_catboost,
}


def _add_perceptron(graph: OnnxGraph, model: Any, matrix: str) -> str:
    """Add a fitted scikit-learn multilayer perceptron to the graph, and return the name of its risks."""
    values = graph.cast(matrix, float)
    for layer, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        if layer > 0:
            values = graph.op("Max", values, 0)
        values = graph.op("Add", graph.op("MatMul", values, weights.astype(float)), bias.astype(float))
    return graph.expit(graph.op("Reshape", values, integers(-1)))


def add_learner(graph: OnnxGraph, learner: Any, inputs: GraphInputs, width: int) -> str:
    """Add a fitted built-in learner to the graph, and return the name of its risks, a float64 for each case.

    `width` is the number of columns in the learner's input matrix.
    """
    if isinstance(learner, neural.Network):
        from rankshift_assets.learners.conversion.networks import add_network

        return add_network(graph, learner.model, inputs)
    if isinstance(learner, classic.LogisticRegression):
        terms = graph.op("MatMul", graph.cast(inputs.matrix, float), np.transpose(learner.model.coef_))
        return graph.expit(graph.op("Add", graph.op("Reshape", terms, integers(-1)), learner.model.intercept_))
    if isinstance(learner, classic.ScikitMLP):
        return _add_perceptron(graph, learner.model, inputs.matrix)
    if isinstance(learner, classic.RandomForest):
        return nodes.add_forest(graph, learner.model, inputs.matrix)
    if isinstance(learner, boosters.XGBoost):
        return nodes.add_xgboost(graph, learner.model, inputs.matrix)
    convert = LIBRARY_CONVERTERS[type(learner)]
    return trees.add_tree_ensemble(graph, convert(learner.model, width), inputs.matrix)
