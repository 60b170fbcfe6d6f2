"""Builds `model.onnx`: one graph that takes raw predictors, preprocesses them, and gives each case's risk."""

from collections.abc import Sequence

import numpy as np
import onnx

from rankshift_assets.analysis.shift.recalibration import LEAST_RISK, Recalibration
from rankshift_assets.deployed.inputs import MASK, RISK, VALUES, input_names
from rankshift_assets.deployed.recipe import UNUSED
from rankshift_assets.learners.conversion.graph import ML, GraphInputs, OnnxGraph, integers
from rankshift_assets.learners.conversion.learners import add_learner
from rankshift_assets.training import scaling
from rankshift_assets.training.preprocessing import FURTHEST, AnyScaler, Preprocessor, StandardScaler
from rankshift_assets.training.refitting import FittedModel
from rankshift_assets.training.rounding import LARGEST

SYNTHETIC = "Synthetic data: it learnt from made-up patients, and says nothing about real ones."


def _arcsinh(graph: OnnxGraph, x: str) -> str:
    """Add nodes for arcsinh(x) in float64. ONNX Runtime's own Asinh operator takes only float32."""
    size = graph.op("Abs", x)
    root = graph.op("Sqrt", graph.op("Add", graph.op("Mul", size, size), 1))
    return graph.op("Mul", graph.op("Sign", x), graph.op("Log", graph.op("Add", size, root)))


def _standardised(graph: OnnxGraph, scaler: StandardScaler, values: str, missing: str) -> str:
    op = graph.op
    x = op("Clip", op("Where", missing, scaler.if_missing, graph.cast(values, float)), -LARGEST, LARGEST)
    z = op("Div", op("Sub", x, scaler.centre), scaler.spread)
    return graph.cast(op("Clip", z, -FURTHEST, FURTHEST), np.float32)


def _scaled(graph: OnnxGraph, scaler: AnyScaler, values: str, missing: str) -> str:
    """Add nodes that scale `values` as calling the scaler does: in float64, with the result rounded to float32."""
    if isinstance(scaler, StandardScaler):
        return _standardised(graph, scaler, values, missing)
    op = graph.op
    x = op("Clip", op("Where", missing, 0, graph.cast(values, float)), -LARGEST, LARGEST)
    is_logarithmic = scaler.log_units > 0
    if is_logarithmic.any():
        in_units = op("Div", x, np.where(is_logarithmic, scaler.log_units, 1))
        x = op("Where", is_logarithmic, _arcsinh(graph, in_units), x)
    z = op("Div", op("Sub", x, scaler.centre), scaler.spread)
    z = op("Where", op("Or", missing, op("Less", op("Abs", z), scaling.AT_THE_CENTRE)), 0, z)
    inner = op("Clip", z, -scaler.tail_from, scaler.tail_from)
    share = op("Div", inner, scaling.BOUND)
    soft_clipped = op("Div", inner, op("Sqrt", op("Add", 1, op("Mul", share, share))))
    beyond = op("Log", op("Max", op("Div", op("Abs", z), scaler.tail_from), 1))
    tail = op("Mul", op("Mul", op("Sign", z), scaling.tail_slope(scaler.tail_from)), beyond)
    return graph.cast(op("Add", soft_clipped, tail), np.float32)


class _RawInputs:
    """Declares the graph's inputs, and gives each predictor's value in the graph by the predictor's name.

    A predictor that cannot change a risk and whose name the export hides has no input, and is always missing.
    """

    def __init__(self, graph: OnnxGraph, columns: list[str], categories: set[str], hourly: Sequence[int]) -> None:
        self._graph = graph
        self._given = {
            name: graph.input(input_name, object if name in categories else np.float32, [1])
            for name, input_name in input_names(name for name in columns if not name.startswith(UNUSED)).items()
        }
        if hourly:
            graph.input(VALUES, np.float32, hourly)
            graph.input(MASK, bool, hourly)
        self._cases = graph.op("Shape", next(iter(self._given.values()), VALUES), end=1)

    def _filled(self, width: int, value: np.ndarray) -> str:
        """Add a constant of shape (cases, width), and return its name."""
        return self._graph.op("Expand", value, self._graph.op("Concat", self._cases, integers(width), axis=0))

    def __getitem__(self, name: str) -> str:
        return self._given.get(name) or self._filled(1, np.full((1, 1), np.nan, np.float32))

    def side_by_side(self, columns: list[str], dtype: type) -> str:
        """Concatenate the columns into a matrix, which has no columns if the list is empty, and return its name."""
        return self._graph.op("Concat", *columns, axis=1) if columns else self._filled(0, np.zeros((1, 1), dtype))


def _preprocessed(graph: OnnxGraph, preprocessor: Preprocessor, raw: _RawInputs, *, hourly: bool) -> GraphInputs:
    """Add nodes that do the work of `Preprocessor.__call__` and `Inputs.matrix`, and return their outputs' names."""
    op = graph.op
    numbers = raw.side_by_side([raw[name] for name in preprocessor.numbers], np.float32)
    missing = op("IsNaN", numbers)
    numeric = _scaled(graph, preprocessor.scaler, numbers, missing) if preprocessor.numbers else numbers
    codes = []
    flags = []
    for name, known in preprocessor.categories.items():
        all_codes = np.arange(1, len(known) + 1)
        codes.append(
            op(
                "LabelEncoder",
                raw[name],
                domain=ML,
                keys_strings=list(known),
                values_int64s=all_codes.tolist(),
                default_int64=preprocessor.commonest[name],
            )
        )
        flags.append(op("Equal", codes[-1], all_codes))
    if preprocessor.indicators:
        flags.append(op("Gather", missing, integers(*preprocessor.indicators), axis=1))
    matrix = op("Concat", numeric, graph.cast(raw.side_by_side(flags, bool), np.float32), axis=1)
    values = None
    mask = None
    if hourly and preprocessor.hourly_scaler and preprocessor.seen_signals is not None:
        observed = op("And", MASK, op("Not", op("IsNaN", VALUES)))
        values = _scaled(graph, preprocessor.hourly_scaler, VALUES, op("Not", observed))
        mask = op("And", observed, preprocessor.seen_signals)
    return GraphInputs(matrix, numeric, raw.side_by_side(codes, np.int64), values, mask)


def _recalibrated(graph: OnnxGraph, risk: str, line: Recalibration) -> str:
    risk = graph.op("Clip", risk, LEAST_RISK, 1 - LEAST_RISK)
    log_odds = graph.op("Log", graph.op("Div", risk, graph.op("Sub", 1, risk)))
    return graph.expit(graph.op("Add", line.intercept, graph.op("Mul", line.slope, log_odds)))


def to_onnx(
    members: Sequence[FittedModel],
    columns: list[str],
    hourly_shape: Sequence[int] = (),
    recalibration: Recalibration | None = None,
    *,
    synthetic: bool = False,
) -> bytes:
    """Return the bytes of an ONNX file whose risk is the mean of the members' risks, after any recalibration.

    `hourly_shape` is (hours, signals) if a member reads hourly measurements, and is otherwise empty.
    """
    graph = OnnxGraph()
    categories = {name for member in members for name in member.preprocessor.categories}
    raw = _RawInputs(graph, columns, categories, hourly_shape)
    risks = []
    for member in members:
        preprocessor = member.preprocessor
        learner = member.fitted.learner
        width = (
            len(preprocessor.numbers) + sum(map(len, preprocessor.categories.values())) + len(preprocessor.indicators)
        )
        risks.append(add_learner(graph, learner, _preprocessed(graph, preprocessor, raw, hourly=learner.hourly), width))
    risk = graph.op("Div", graph.op("Sum", *risks), len(risks))
    if recalibration:
        risk = _recalibrated(graph, risk, recalibration)
    return graph.model(RISK, risk, SYNTHETIC if synthetic else "").SerializeToString()


def with_recalibration(file: bytes, line: Recalibration) -> bytes:
    """Return the bytes of an ONNX file that gives the risks of the ONNX file `file`, recalibrated by `line`."""
    graph = OnnxGraph()
    parent = onnx.load_from_string(file)
    feeds = {declared.name: graph.input_like(declared) for declared in parent.graph.input}
    (risk,) = graph.include(parent.graph, feeds)
    return graph.model(RISK, _recalibrated(graph, risk, line), parent.doc_string).SerializeToString()
