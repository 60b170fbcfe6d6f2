"""`model.onnx`: one graph from the predictors, as a user has them, to the risk."""

from collections.abc import Sequence

import numpy as np
import onnx

from rankshift_assets.analysis.shift.backtest import LEAST_RISK, Recalibration
from rankshift_assets.deployed.inputs import MASK, RISK, VALUES, input_names
from rankshift_assets.deployed.recipe import UNUSED
from rankshift_assets.learners.conversion.graph import ML, GraphInputs, OnnxGraph, integers
from rankshift_assets.learners.conversion.learners import add_learner
from rankshift_assets.training import scaling
from rankshift_assets.training.preprocessing import LARGEST, Preprocessor, Scaler
from rankshift_assets.training.refitting import FittedModel

SYNTHETIC = "Synthetic data: it learnt from made-up patients, and says nothing about real ones."


def _arcsinh(graph: OnnxGraph, x: str) -> str:
    """ONNX Runtime has its own for float32 only."""
    size = graph.op("Abs", x)
    root = graph.op("Sqrt", graph.op("Add", graph.op("Mul", size, size), 1))
    return graph.op("Mul", graph.op("Sign", x), graph.op("Log", graph.op("Add", size, root)))


def _scaled(graph: OnnxGraph, scaler: Scaler, values: str, missing: str) -> str:
    """Add what `Scaler.__call__` does. As there, it is worked out in 64 bits and rounded to 32 at the end."""
    op = graph.op
    x = op("Clip", op("Where", missing, 0, graph.cast(values, float)), -LARGEST, LARGEST)
    if (is_logarithmic := scaler.log_units > 0).any():
        x = op("Where", is_logarithmic, _arcsinh(graph, op("Div", x, np.where(is_logarithmic, scaler.log_units, 1))), x)
    z = op("Div", op("Sub", x, scaler.centre), scaler.spread)
    z = op("Where", op("Or", missing, op("Less", op("Abs", z), scaling.AT_THE_CENTRE)), 0, z)
    inner = op("Clip", z, -scaler.tail_from, scaler.tail_from)
    share = op("Div", inner, scaling.BOUND)
    bent = op("Div", inner, op("Sqrt", op("Add", 1, op("Mul", share, share))))
    beyond = op("Log", op("Max", op("Div", op("Abs", z), scaler.tail_from), 1))
    tail = op("Mul", op("Mul", op("Sign", z), scaling.tail_slope(scaler.tail_from)), beyond)
    return graph.cast(op("Add", bent, tail), np.float32)


class _RawInputs:
    """The graph's inputs. A predictor that the export does not name cannot change a risk, and is always missing."""

    def __init__(self, graph: OnnxGraph, columns: list[str], categories: set[str], hourly: Sequence[int]) -> None:
        self._graph = graph
        self._given = {
            name: graph.input(in_file, object if name in categories else np.float32, [1])
            for name, in_file in input_names(name for name in columns if not name.startswith(UNUSED)).items()
        }
        if hourly:
            graph.input(VALUES, np.float32, hourly)
            graph.input(MASK, bool, hourly)
        self._cases = graph.op("Shape", next(iter(self._given.values()), VALUES), end=1)

    def _filled(self, width: int, value: np.ndarray) -> str:
        return self._graph.op("Expand", value, self._graph.op("Concat", self._cases, integers(width), axis=0))

    def __getitem__(self, name: str) -> str:
        return self._given.get(name) or self._filled(1, np.full((1, 1), np.nan, np.float32))

    def side_by_side(self, columns: list[str], dtype: type) -> str:
        return self._graph.op("Concat", *columns, axis=1) if columns else self._filled(0, np.zeros((1, 1), dtype))


def _preprocessed(graph: OnnxGraph, fitted: Preprocessor, raw: _RawInputs, *, hourly: bool) -> GraphInputs:
    """Add what `Preprocessor.__call__` and `Inputs.matrix` do."""
    op = graph.op
    numbers = raw.side_by_side([raw[name] for name in fitted.numbers], np.float32)
    missing = op("IsNaN", numbers)
    numeric = _scaled(graph, fitted.scaler, numbers, missing) if fitted.numbers else numbers
    codes = []
    flags = []
    for name, known in fitted.categories.items():
        each = np.arange(1, len(known) + 1)
        table = {"keys_strings": list(known), "values_int64s": each.tolist(), "default_int64": fitted.commonest[name]}
        codes.append(op("LabelEncoder", raw[name], domain=ML, **table))
        flags.append(op("Equal", codes[-1], each))
    if fitted.indicators:
        flags.append(op("Gather", missing, integers(*fitted.indicators), axis=1))
    matrix = op("Concat", numeric, graph.cast(raw.side_by_side(flags, bool), np.float32), axis=1)
    values = mask = None
    if hourly and fitted.hourly_scaler and fitted.seen_signals is not None:
        observed = op("And", MASK, op("Not", op("IsNaN", VALUES)))
        values = _scaled(graph, fitted.hourly_scaler, VALUES, op("Not", observed))
        mask = op("And", observed, fitted.seen_signals)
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
    """Return the file of the mean of `members`, recalibrated. `hourly_shape` is (hours, signals), if any reads them."""
    graph = OnnxGraph()
    categories = {name for member in members for name in member.preprocessor.categories}
    raw = _RawInputs(graph, columns, categories, hourly_shape)
    risks = []
    for member in members:
        fitted = member.preprocessor
        learner = member.fitted.learner
        width = len(fitted.numbers) + sum(map(len, fitted.categories.values())) + len(fitted.indicators)
        risks.append(add_learner(graph, learner, _preprocessed(graph, fitted, raw, hourly=learner.hourly), width))
    risk = graph.op("Div", graph.op("Sum", *risks), len(risks))
    if recalibration:
        risk = _recalibrated(graph, risk, recalibration)
    return graph.model(RISK, risk, SYNTHETIC if synthetic else "").SerializeToString()


def with_recalibration(file: bytes, line: Recalibration) -> bytes:
    """Return the file of a model whose risks are those of `file`, recalibrated."""
    graph = OnnxGraph()
    parent = onnx.load_from_string(file)
    (risk,) = graph.include(parent.graph, {each.name: graph.input_like(each) for each in parent.graph.input})
    return graph.model(RISK, _recalibrated(graph, risk, line), parent.doc_string).SerializeToString()
