"""Inputs as tensors, and the layers that read them for more than one architecture."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rankshift_assets.learners.interface import Inputs


class Batch(NamedTuple):
    """A batch of inputs. `last` is the latest observed value or the training mean; `gap` is the hours since then."""

    flat: Tensor
    numeric: Tensor
    codes: Tensor
    last: Tensor
    mask: Tensor
    gap: Tensor

    def take(self, rows: Tensor | slice) -> "Batch":
        return Batch(*(tensor[rows] for tensor in self))


@dataclass(frozen=True)
class Shape:
    """The sizes and signal means of the training inputs, from which an architecture is built."""

    n_flat: int
    n_numeric: int
    levels: tuple[int, ...]
    n_hours: int
    signal_means: np.ndarray
    missing_of: tuple[int, ...] = ()
    """Which numbers have an indicator of being missing. Those indicators are the last columns of `Batch.flat`."""

    @property
    def n_signals(self) -> int:
        return len(self.signal_means)


def _hourly(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    if inputs.values is None or inputs.mask is None:
        return np.zeros((len(inputs), 0, 0), np.float32), np.zeros((len(inputs), 0, 0), bool)
    return inputs.values, inputs.mask


def shape_of(inputs: Inputs) -> Shape:
    values, mask = _hourly(inputs)
    means = values.sum((0, 1), dtype=float) / np.maximum(mask.sum((0, 1)), 1)
    n_numeric = inputs.numeric.shape[1]
    n_flat = n_numeric + sum(inputs.levels) + len(inputs.missing_of)
    return Shape(n_flat, n_numeric, inputs.levels, values.shape[1], means.astype(np.float32), inputs.missing_of)


def to_batch(inputs: Inputs, shape: Shape, device: str = "cpu") -> Batch:
    values, mask = _hourly(inputs)
    last = np.empty_like(values)
    gap = np.zeros_like(values)
    for hour in range(shape.n_hours):
        last[:, hour] = np.where(mask[:, hour], values[:, hour], last[:, hour - 1] if hour else shape.signal_means)
        if hour:
            gap[:, hour] = 1 + np.where(mask[:, hour - 1], 0, gap[:, hour - 1])
    arrays = (inputs.matrix(), inputs.numeric, inputs.codes, last, mask.astype(np.float32), gap)
    return Batch(*(torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays))


def uniform(bound: float, *size: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(size).uniform_(-bound, bound))


class Tokeniser(nn.Module):
    """One token for each predictor: a number times a vector, or a category's embedding, plus the predictor's bias.

    Departure: a number that was missing adds a vector of its own to its token, so indicators cost no tokens.
    """

    offsets: Tensor
    missing_of: Tensor
    n_indicators = 0  # The pickles of format 1 have none.

    def __init__(self, shape: Shape, *, d_token: int) -> None:
        super().__init__()
        bound = d_token**-0.5
        self.weight = uniform(bound, shape.n_numeric, d_token)
        self.embedding = uniform(bound, 1 + sum(shape.levels), d_token)
        self.bias = uniform(bound, shape.n_numeric + len(shape.levels), d_token)
        self.register_buffer("offsets", torch.tensor(np.cumsum([0, *shape.levels])[:-1], dtype=torch.long))
        self.n_indicators = len(shape.missing_of)
        if self.n_indicators:
            self.if_missing = uniform(bound, self.n_indicators, d_token)
            self.register_buffer("missing_of", torch.tensor(shape.missing_of))

    def forward(self, batch: Batch) -> Tensor:
        numbers = batch.numeric[..., None] * self.weight
        if self.n_indicators:
            numbers = numbers.index_add(1, self.missing_of, batch.flat[:, -self.n_indicators :, None] * self.if_missing)
        # The preprocessors of format 1 give code 0 to a category that training did not see.
        categories = nn.functional.embedding(batch.codes + self.offsets, self.embedding) * (batch.codes > 0)[..., None]
        return torch.cat([numbers, categories], 1) + self.bias


class StateHead(nn.Module):
    """The output layers that map a recurrent network's last state and the static predictors to log odds."""

    def __init__(self, shape: Shape, *, d_hidden: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.Sequential(nn.Linear(d_hidden + shape.n_flat, d_hidden), nn.ReLU(), nn.Linear(d_hidden, 1))

    def forward(self, state: Tensor, batch: Batch) -> Tensor:
        return self.layers(torch.cat([self.dropout(state), batch.flat], 1)).squeeze(1)
