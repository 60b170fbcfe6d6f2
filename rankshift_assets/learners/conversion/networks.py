"""A trained network as an ONNX graph, by PyTorch's exporter."""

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
    """Return `last` and `gap` as `to_batch` does, with no loop over the hours."""
    hour = torch.arange(shape.n_hours, dtype=torch.float32)[:, None]
    observed_at = functional.pad((mask * (hour + 1)).transpose(1, 2), (shape.n_hours - 1, 0))
    # Counted from 1, so that 0 is before the first reading.
    latest = functional.max_pool1d(observed_at, shape.n_hours, stride=1).transpose(1, 2)
    means = torch.zeros_like(values[:, :1]) + torch.tensor(shape.signal_means)
    before = functional.pad(latest[:, :-1], (0, 0, 1, 0))
    return torch.cat([means, values], 1).gather(1, latest.long()), hour - (before - 1).relu()


class _FromInputs(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, matrix: Tensor, numeric: Tensor, codes: Tensor, values: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """Return the log odds as (members, cases). Most networks have one member."""
        last = observed = gap = torch.empty(0)
        if values is not None and mask is not None:
            observed = mask.float()
            last, gap = _carried_forward(values, observed, self.model.shape)
        log_odds = self.model.network(Batch(matrix, numeric, codes, last, observed, gap)) + self.model.prior
        return torch.atleast_2d(log_odds)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter's remarks. What it makes is checked against the network."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def add_network(graph: OnnxGraph, model: Model, inputs: GraphInputs) -> str:
    """Add the network, and return the risk."""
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
