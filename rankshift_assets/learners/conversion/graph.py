"""An ONNX graph under construction. Its values are known by their names."""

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
"""Protocol Buffers, in which an ONNX file is written, end at 2 GiB."""

Operand = str | float | np.ndarray
"""A value's name, or a constant. A plain number is a double."""


@dataclass(frozen=True)
class GraphInputs:
    """The names of the values that stand for a learner's `Inputs`. `matrix` is that of `Inputs.matrix`."""

    matrix: str
    numeric: str
    codes: str
    values: str | None = None
    mask: str | None = None


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _tensor_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class OnnxGraph:
    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="rankshift")
        self._count = 0
        self._bytes = 0

    def require_room(self, size: int) -> None:
        """Refuse to add a part of `size` bytes if the file would then be too large to be opened."""
        if (total := self._bytes + size) > MOST_BYTES:
            raise RunFailed(
                f"Nothing was exported. The model's file would take {total / 1e9:.1f} GB or more, and an ONNX file ends"
                " at 2 GB. Choose another --algorithm, or make the model smaller under 'space': for a forest, with a"
                " larger min_samples_leaf or a smaller n_estimators."
            )

    def _grow(self, parts: Iterable[onnx.NodeProto | onnx.TensorProto]) -> None:
        size = sum(part.ByteSize() for part in parts)
        self.require_room(size)
        self._bytes += size

    def _new_name(self) -> str:
        self._count += 1
        return f"{PREFIX}{self._count}"

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, float)
        self._graph.initializer.append(numpy_helper.from_array(array, name := self._new_name()))
        return name

    def input(self, name: str, dtype: Any, shape: Sequence[int]) -> str:
        """Declare an input of shape (cases, *shape)."""
        self._graph.input.append(helper.make_tensor_value_info(name, _tensor_type(dtype), ["cases", *shape]))
        return name

    def input_like(self, other: onnx.ValueInfoProto) -> str:
        self._graph.input.append(other)
        return other.name

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        inputs = list(map(self._name_of, operands))
        output = self._new_name()
        node = helper.make_node(kind, inputs, [output], **attributes)
        self._grow([node])
        self._graph.node.append(node)
        return output

    def cast(self, value: Operand, dtype: Any) -> str:
        return self.op("Cast", value, to=_tensor_type(dtype))

    def expit(self, log_odds: str) -> str:
        """Return 1 / (1 + exp(-x)). Runtimes approximate their own Sigmoid, badly so for small risks."""
        return self.op("Div", 1, self.op("Add", 1, self.op("Exp", self.op("Neg", log_odds))))

    def include(self, part: onnx.GraphProto, feeds: Mapping[str, str]) -> list[str]:
        """Add another graph with its inputs taken from `feeds`, and return its outputs.

        Its notes are left out, since a converter puts the paths of source files there.
        """
        own = compose.add_prefix_graph(part, f"{self._new_name()}/")
        for outer, inner in zip(part.input, own.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [feeds[outer.name]], [inner.name]))
        for each in (*own.node, *own.initializer):
            each.ClearField("doc_string")
            each.ClearField("metadata_props")
        self._grow([*own.node, *own.initializer])
        self._graph.node.extend(own.node)
        self._graph.initializer.extend(own.initializer)
        return [output.name for output in own.output]

    def model(self, output: str, value: str, description: str = "") -> onnx.ModelProto:
        """Return the finished model, whose one output is `value`: a double for each case."""
        self._graph.node.append(helper.make_node("Identity", [value], [output]))
        self._graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.DOUBLE, ["cases"]))
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML, ML_OPSET)]
        return helper.make_model(
            self._graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="rankshift", doc_string=description
        )
