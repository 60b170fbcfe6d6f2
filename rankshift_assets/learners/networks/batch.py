"""A network's inputs as tensors, and the input and output layers that several architectures share."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rankshift_assets import migrations
from rankshift_assets.learners.interface import Inputs


class Batch(NamedTuple):
    """The predictors of some cases as tensors. The hourly tensors have the shape (cases, hours, signals)."""

    flat: Tensor
    """The numeric predictors, one-hot categories and missing-value indicators in one matrix."""
    numeric: Tensor
    codes: Tensor
    last: Tensor
    """Each signal's last observed value at each hour or, before the first observation, the signal's training mean."""
    mask: Tensor
    """1 where a signal was observed in an hour, and 0 elsewhere."""
    gap: Tensor
    """The hours since each signal's previous observation or, if there was none, since the first hour."""

    def take(self, rows: Tensor | slice) -> "Batch":
        if isinstance(rows, slice):
            return Batch(*(tensor[rows] for tensor in self))
        return Batch(*(tensor.index_select(0, rows) for tensor in self))

    def cast(self, dtype: torch.dtype) -> "Batch":
        """Return the batch with its floating-point tensors converted to `dtype`."""
        return Batch(*(tensor.to(dtype) if tensor.is_floating_point() else tensor for tensor in self))


@dataclass(frozen=True)
class Shape:
    """The sizes and signal means of the training inputs, from which an architecture is built."""

    n_flat: int
    n_numeric: int
    levels: tuple[int, ...]
    n_hours: int
    signal_means: np.ndarray
    missing_of: tuple[int, ...] = ()
    """The numeric predictors that have a missing-value indicator. The indicators end the columns of `Batch.flat`."""

    @property
    def n_signals(self) -> int:
        return len(self.signal_means)


def _hourly(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Return the hourly values and their mask. Inputs without measurements give arrays with no hours or signals."""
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
    """Return the inputs as tensors on `device`, with each signal's last value carried forward through the hours."""
    values, mask = _hourly(inputs)
    last = np.empty_like(values)
    gap = np.zeros_like(values)
    previous = shape.signal_means
    for hour in range(shape.n_hours):
        last[:, hour] = np.where(mask[:, hour], values[:, hour], previous)
        previous = last[:, hour]
        if hour > 0:
            gap[:, hour] = 1 + np.where(mask[:, hour - 1], 0, gap[:, hour - 1])
    arrays = (inputs.matrix(), inputs.numeric, inputs.codes, last, mask.astype(np.float32), gap)
    return Batch(*(torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays))


def uniform(bound: float, *size: int) -> nn.Parameter:
    """Return a parameter of the given size, drawn uniformly between `-bound` and `bound`."""
    return nn.Parameter(torch.empty(size).uniform_(-bound, bound))


class Tokeniser(nn.Module):
    """Turns each predictor into a token, as in the FT-Transformer (Gorishniy et al. 2021).

    A number's token is the number times a learnt vector, and a category's token is its embedding. Each predictor then
    adds its own bias.

    Departure from the paper: a missing number adds a further learnt vector to its token, so that missing-value
    indicators need no tokens of their own.
    """

    offsets: Tensor
    missing_of: Tensor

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrations.tokeniser_state(state))

    def _numbers(self, batch: Batch) -> Tensor:
        """Return the columns that are multiplied by a learnt vector. They are the first columns of `Batch.flat`."""
        return batch.flat[:, : len(self.weight)]

    def forward(self, batch: Batch, first: Tensor | None = None) -> Tensor:
        """Return the tokens, with shape (cases, tokens, width), after any constant tokens `first` (tokens, width)."""
        bias = self.bias if first is None else torch.cat([first, self.bias])
        n_first = len(bias) - len(self.bias)
        n_categorical = len(self.offsets)
        numbers = nn.functional.pad(self._numbers(batch), (n_first, n_categorical))
        weight = nn.functional.pad(self.weight, (0, 0, n_first, n_categorical))
        tokens = (numbers[..., None] * weight).add_(bias)
        if self.n_indicators:
            indicators = batch.flat[:, -self.n_indicators :, None]
            tokens = tokens.index_add_(1, n_first + self.missing_of, indicators * self.if_missing)
        if n_categorical:
            embeddings = nn.functional.embedding(batch.codes + self.offsets, self.embedding)
            # Categories are coded from 1. A code of 0 stands for no category, and its token is the bias alone.
            has_category = (batch.codes > 0).to(embeddings.dtype)
            categorical = torch.arange(len(bias) - n_categorical, len(bias), device=bias.device)
            tokens = tokens.index_add_(1, categorical, embeddings * has_category[..., None])
        return tokens

    def column_vectors(self) -> tuple[Tensor, Tensor]:
        """Return a vector for each column of `Batch.flat`, and the index of the token to which the column belongs.

        A token equals its bias plus the sum, over its columns, of the column's value times the column's vector.
        """
        vectors = [self.weight, self.embedding[1:]]
        device = self.weight.device
        one_hot = torch.arange(len(self.embedding) - 1, device=device)
        category_tokens = len(self.weight) - 1 + torch.bucketize(one_hot, self.offsets, right=True)
        tokens = [torch.arange(len(self.weight), device=device), category_tokens]
        if self.n_indicators:
            vectors.append(self.if_missing)
            tokens.append(self.missing_of)
        return torch.cat(vectors), torch.cat(tokens)


class OneHotTokeniser(Tokeniser):
    """A tokeniser that treats each one-hot column as a number, so that every category has a token of its own."""

    def __init__(self, shape: Shape, *, d_token: int) -> None:
        super().__init__(replace(shape, n_numeric=shape.n_numeric + sum(shape.levels), levels=()), d_token=d_token)


def hourly_inputs(batch: Batch, n_inputs: int) -> Tensor:
    """Return a recurrent network's input, of shape (cases, hours, `n_inputs`): each signal's last observed value.

    If `n_inputs` is not the number of signals, indicators of which signals were measured in each hour are appended.
    """
    if n_inputs == batch.last.shape[2]:
        return batch.last
    return torch.cat([batch.last, batch.mask], 2)


class StateHead(nn.Module):
    """The output layers that map a recurrent network's last state and the static predictors to log odds.

    `head` is "hidden" for a network with one hidden layer, or "linear" for a linear map.
    """

    def __init__(self, shape: Shape, *, d_hidden: int, dropout: float, head: str) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        d_in = d_hidden + shape.n_flat
        if head == "linear":
            self.layers = nn.Sequential(nn.Linear(d_in, 1))
        else:
            self.layers = nn.Sequential(nn.Linear(d_in, d_hidden), nn.ReLU(), nn.Linear(d_hidden, 1))

    def forward(self, state: Tensor, batch: Batch) -> Tensor:
        return self.layers(torch.cat([self.dropout(state), batch.flat], 1)).squeeze(1)
