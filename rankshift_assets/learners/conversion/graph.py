"""A builder of ONNX graphs. Each value in a graph is referred to by its name, which is a string."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from rankshift_assets.errors import RunFailed

OPSET = 20
ML_OPSET = 3
ML = "ai.onnx.ml"
IR_VERSION = 9
PREFIX = "rankshift/"
MOST_BYTES = 2_000_000_000
"""The largest ONNX file that is written. ONNX uses Protocol Buffers, which cannot hold more than 2 GiB."""

Operand = str | float | np.ndarray
"""An input of an ONNX node: the name of a value in the graph, or a constant. A Python number becomes a float64."""


@dataclass(frozen=True)
class GraphInputs:
    """The names of the values in an ONNX graph that hold the preprocessed predictors, for a model's nodes to read.

    `numeric`, `codes`, `values` and `mask` match the arrays of the same names in `Inputs`. `matrix` names the single
    matrix of numbers, one-hot categories and missing-value indicators.
    """

    matrix: str
    numeric: str
    codes: str
    values: str | None = None
    mask: str | None = None


def integers(*values: int) -> np.ndarray:
    """Return an int64 array, as ONNX needs for shapes, axes and indices."""
    return np.array(values, np.int64)


def _tensor_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class OnnxGraph:
    """An ONNX graph to which inputs and nodes are added one by one."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="rankshift")
        self._names_given = 0
        self._bytes = 0

    def require_room(self, size: int) -> None:
        """Refuse to add a part of `size` bytes if the file would then be too large to be opened."""
        total = self._bytes + size
        if total > MOST_BYTES:
            raise RunFailed(
                f"Nothing was exported. The model's file would take {total / 1e9:.1f} GB or more, and an ONNX file ends"
                " at 2 GB. Choose another --algorithm, or make the model smaller under 'space': for a forest, with a"
                " larger min_samples_leaf or a smaller n_estimators."
            )

    def _count_bytes_of(self, parts: Iterable[onnx.NodeProto | onnx.TensorProto]) -> None:
        size = sum(part.ByteSize() for part in parts)
        self.require_room(size)
        self._bytes += size

    def _new_name(self) -> str:
        self._names_given += 1
        return f"{PREFIX}{self._names_given}"

    def _name_of(self, operand: Operand) -> str:
        """Return the operand's name in the graph. A constant is first added to the graph."""
        if isinstance(operand, str):
            return operand
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, float)
        name = self._new_name()
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def input(self, name: str, dtype: Any, shape: Sequence[int]) -> str:
        """Declare an input of shape (cases, *shape), and return its name."""
        self._graph.input.append(helper.make_tensor_value_info(name, _tensor_type(dtype), ["cases", *shape]))
        return name

    def input_like(self, other: onnx.ValueInfoProto) -> str:
        """Declare an input with the name, type and shape of another graph's input, and return the name."""
        self._graph.input.append(other)
        return other.name

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node that applies the ONNX operator to the operands, and return the name of the node's output."""
        inputs = list(map(self._name_of, operands))
        output = self._new_name()
        node = helper.make_node(operator, inputs, [output], **attributes)
        self._count_bytes_of([node])
        self._graph.node.append(node)
        return output

    def cast(self, value: Operand, dtype: Any) -> str:
        return self.op("Cast", value, to=_tensor_type(dtype))

    def expit(self, log_odds: str) -> str:
        """Add nodes for 1 / (1 + exp(-log_odds)), and return the name of the result.

        ONNX's Sigmoid operator is not used, because runtimes approximate it, and do so badly for small risks.
        """
        return self.op("Div", 1, self.op("Add", 1, self.op("Exp", self.op("Neg", log_odds))))

    def include(self, part: onnx.GraphProto, feeds: Mapping[str, str]) -> list[str]:
        """Copy the graph `part` into this graph, and return the names of the copy's outputs.

        `feeds` maps each input of `part` to a value of this graph. Doc strings and metadata are not copied, because
        converters write the paths of source files into them.
        """
        copy = compose.add_prefix_graph(part, f"{self._new_name()}/")
        for original_input, copied_input in zip(part.input, copy.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [feeds[original_input.name]], [copied_input.name]))
        for element in (*copy.node, *copy.initializer):
            element.ClearField("doc_string")
            element.ClearField("metadata_props")
        self._count_bytes_of([*copy.node, *copy.initializer])
        self._graph.node.extend(copy.node)
        self._graph.initializer.extend(copy.initializer)
        return [output.name for output in copy.output]

    def model(self, output: str, value: str, description: str = "") -> onnx.ModelProto:
        """Return the finished model. Its only output is named `output`, and holds `value`, a float64 for each case."""
        self._graph.node.append(helper.make_node("Identity", [value], [output]))
        self._graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.DOUBLE, ["cases"]))
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML, ML_OPSET)]
        return helper.make_model(
            self._graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="rankshift", doc_string=description
        )
