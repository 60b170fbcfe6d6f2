"""Converts a trained neural network to ONNX with PyTorch's exporter."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankshift_assets.learners.conversion.graph import OPSET, GraphInputs, OnnxGraph, integers
from rankshift_assets.learners.networks.batch import Batch, Shape
from rankshift_assets.learners.networks.loop import Model

EXAMPLE_CASES = 7


def _carried_forward(values: Tensor, mask: Tensor, shape: Shape) -> tuple[Tensor, Tensor]:
    """Return each signal's last observed value at every hour, and the hours since its previous observation.

    The results equal `Batch.last` and `Batch.gap`, but are computed without a loop, which ONNX would unroll.
    """
    hour = torch.arange(shape.n_hours, dtype=torch.float32)[:, None]
    observed_at = functional.pad((mask * (hour + 1)).transpose(1, 2), (shape.n_hours - 1, 0))
    # The hour of the latest observation is counted from 1, so that 0 means that the signal was not yet observed.
    latest = functional.max_pool1d(observed_at, shape.n_hours, stride=1).transpose(1, 2)
    means = torch.zeros_like(values[:, :1]) + torch.tensor(shape.signal_means)
    previous = functional.pad(latest[:, :-1], (0, 0, 1, 0))
    last = torch.cat([means, values], 1).gather(1, latest.long())
    gap = hour - (previous - 1).relu()
    return last, gap


class _FromInputs(nn.Module):
    """Wraps a trained network so that it takes the arrays of `Inputs` as separate tensors, as ONNX needs."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, matrix: Tensor, numeric: Tensor, codes: Tensor, values: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """Return the log odds with shape (members, cases). Only an ensemble network has more than one member."""
        if values is None or mask is None:
            last = observed = gap = torch.empty(0)
        else:
            observed = mask.float()
            last, gap = _carried_forward(values, observed, self.model.shape)
        log_odds = self.model.network(Batch(matrix, numeric, codes, last, observed, gap)) + self.model.prior
        return torch.atleast_2d(log_odds)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence the warnings of PyTorch's exporter. Every exported file is checked against the network instead."""
    disabled_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled_level)


def add_network(graph: OnnxGraph, model: Model, inputs: GraphInputs) -> str:
    """Add a trained network to the graph, and return the name of its risks."""
    shape = model.shape
    example = {
        "matrix": torch.zeros(EXAMPLE_CASES, shape.n_flat),
        "numeric": torch.zeros(EXAMPLE_CASES, shape.n_numeric),
        "codes": torch.ones(EXAMPLE_CASES, len(shape.levels), dtype=torch.long),
    }
    if inputs.values:
        example["values"] = torch.zeros(EXAMPLE_CASES, shape.n_hours, shape.n_signals)
        example["mask"] = example["values"] == 0
    with _quietly(), torch.no_grad():
        program = torch.onnx.export(
            _FromInputs(model).eval(),
            tuple(example.values()),
            input_names=list(example),
            dynamic_shapes=[{0: torch.export.Dim("cases")}] * len(example),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    (log_odds,) = graph.include(program.model_proto.graph, vars(inputs))
    return graph.op("ReduceMean", graph.expit(graph.cast(log_odds, float)), integers(0), keepdims=0)
