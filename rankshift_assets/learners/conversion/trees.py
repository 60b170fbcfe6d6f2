"""LightGBM's and CatBoost's trees as ONNX's tree ensembles, by their libraries' converters."""

import re
from typing import Any

import numpy as np
import onnx
from onnx import helper

from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.learners.conversion.graph import OnnxGraph
from rankshift_assets.learners.conversion.nodes import rounded_down


def add_tree_ensemble(graph: OnnxGraph, converted: onnx.ModelProto, matrix: str) -> str:
    """Add the trees of a converted model, which give probabilities or log odds, and return the risk."""
    (trees,) = (node for node in converted.graph.node if node.op_type.startswith("TreeEnsemble"))
    inputs, outputs = (list(map(helper.make_empty_tensor_value_info, names)) for names in (trees.input, trees.output))
    *_, scores = graph.include(helper.make_graph([trees], "trees", inputs, outputs), {trees.input[0]: matrix})
    last = graph.cast(graph.op("Gather", scores, np.array(-1), axis=1), float)
    return graph.expit(last) if trees.op_type == "TreeEnsembleRegressor" else last


def _matrix_type(width: int) -> list[Any]:
    from onnxmltools.convert.common.data_types import FloatTensorType

    return [("matrix", FloatTensorType([None, width]))]


def _rounded_down(thresholds: re.Match[str]) -> str:
    return " ".join(map(repr, rounded_down(np.array(thresholds[0].split(), float)).tolist()))


def of_lightgbm(booster: Any, width: int) -> onnx.ModelProto:
    """Convert the trees with their thresholds rounded down, so that x <= threshold holds for the same float32 x."""
    import lightgbm
    import onnxmltools

    text = re.sub(r"(?m)(?<=^threshold=).+", _rounded_down, booster.model_to_string())
    rounded = lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))
    return onnxmltools.convert_lightgbm(rounded, initial_types=_matrix_type(width), zipmap=False)


def of_catboost(model: Any, width: int) -> onnx.ModelProto:
    with scratch_folder() as folder:
        model.save_model(path := str(folder / "trees.onnx"), format="onnx")
        return onnx.load(path)
