"""The forest and the boosted trees as ONNX's tree ensembles, by their libraries' converters."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from rankshift_assets.learners.conversion.graph import OnnxGraph


def add_tree_ensemble(graph: OnnxGraph, converted: onnx.ModelProto, matrix: str) -> str:
    """Add the trees of a converted model, which give probabilities or log odds, and return the risk."""
    (trees,) = (node for node in converted.graph.node if node.op_type.startswith("TreeEnsemble"))
    inputs, outputs = (list(map(helper.make_empty_tensor_value_info, names)) for names in (trees.input, trees.output))
    *_, scores = graph.include(helper.make_graph([trees], "trees", inputs, outputs), {trees.input[0]: matrix})
    last = graph.cast(graph.op("Gather", scores, np.array(-1), axis=1), float)
    if trees.op_type == "TreeEnsembleRegressor":
        return graph.expit(last)
    # The sum of a forest's votes can pass 1 by a rounding error.
    return graph.op("Clip", last, 0, 1)


def of_forest(forest: Any, width: int) -> onnx.ModelProto:
    import skl2onnx

    return skl2onnx.to_onnx(forest, np.zeros((1, width), np.float32), options={"zipmap": False})


def _matrix_type(width: int) -> list[Any]:
    from onnxmltools.convert.common.data_types import FloatTensorType

    return [("matrix", FloatTensorType([None, width]))]


def of_xgboost(booster: Any, width: int) -> onnx.ModelProto:
    import onnxmltools

    return onnxmltools.convert_xgboost(booster, initial_types=_matrix_type(width))


def _rounded_down(thresholds: re.Match[str]) -> str:
    exact = np.array(thresholds[0].split(), float)
    nearest = exact.astype(np.float32)
    return " ".join(map(repr, np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest).tolist()))


def of_lightgbm(booster: Any, width: int) -> onnx.ModelProto:
    """Convert the trees with their thresholds rounded down, so that x <= threshold holds for the same float32 x."""
    import lightgbm
    import onnxmltools

    text = re.sub(r"(?m)(?<=^threshold=).+", _rounded_down, booster.model_to_string())
    rounded = lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))
    return onnxmltools.convert_lightgbm(rounded, initial_types=_matrix_type(width), zipmap=False)


def of_catboost(model: Any, width: int) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder, "trees.onnx")), format="onnx")
        return onnx.load(path)
