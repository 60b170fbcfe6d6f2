"""Converts LightGBM and CatBoost models to ONNX with the libraries' own converters."""

import re
from typing import Any

import numpy as np
import onnx
from onnx import helper

from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.learners.conversion.graph import OnnxGraph
from rankshift_assets.learners.conversion.nodes import rounded_down


def add_tree_ensemble(graph: OnnxGraph, converted: onnx.ModelProto, matrix: str) -> str:
    """Add the trees of the ONNX model `converted` to the graph, and return the name of their risks."""
    (trees,) = (node for node in converted.graph.node if node.op_type.startswith("TreeEnsemble"))
    inputs = [helper.make_empty_tensor_value_info(name) for name in trees.input]
    outputs = [helper.make_empty_tensor_value_info(name) for name in trees.output]
    scores = graph.include(helper.make_graph([trees], "trees", inputs, outputs), {trees.input[0]: matrix})[-1]
    positive_score = graph.cast(graph.op("Gather", scores, np.array(-1), axis=1), float)
    gives_log_odds = trees.op_type == "TreeEnsembleRegressor"
    return graph.expit(positive_score) if gives_log_odds else positive_score


def _matrix_type(width: int) -> list[Any]:
    from onnxmltools.convert.common.data_types import FloatTensorType

    return [("matrix", FloatTensorType([None, width]))]


def _rounded_down(thresholds: re.Match[str]) -> str:
    """Return a line of thresholds from LightGBM's text format, each rounded down to float32."""
    numbers = rounded_down(np.array(thresholds[0].split(), float))
    return " ".join(map(repr, numbers.tolist()))


def of_lightgbm(booster: Any, width: int) -> onnx.ModelProto:
    """Return a LightGBM model with `width` input columns as an ONNX model.

    ONNX stores thresholds as float32. They are rounded down first, so that every float32 value takes the same branch.
    """
    import lightgbm
    import onnxmltools

    text = re.sub(r"(?m)(?<=^threshold=).+", _rounded_down, booster.model_to_string())
    rounded = lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))
    return onnxmltools.convert_lightgbm(rounded, initial_types=_matrix_type(width), zipmap=False)


def of_catboost(model: Any, width: int) -> onnx.ModelProto:
    """Return a CatBoost model as an ONNX model."""
    with scratch_folder() as folder:
        path = str(folder / "trees.onnx")
        model.save_model(path, format="onnx")
        return onnx.load(path)
