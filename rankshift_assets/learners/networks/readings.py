"""The distinct readings of each signal in a batch, which let the TFT transform a repeated reading only once.

A reading is a signal's last value together with whether the signal was just measured. Most hours repeat a reading,
because values are rounded and carried forward. A row is one hour of one case.
"""

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

READINGS_PER_BLOCK = 64
"""The size of the blocks into which each signal's distinct readings in a batch are packed, with the last one padded.

Blocks of equal size let one batched matrix product transform the readings of all signals.
"""
ROW_BITS = 30
"""How many of the low bits of a sort key hold the index of the row. The 33 bits above them hold the reading."""


class Readings(NamedTuple):
    """The distinct readings of each signal in a batch, and the rows in which each occurs."""

    blocks: Tensor
    """The readings, with shape (blocks, 3, readings): values, masks and ones. Each signal's last block is padded."""
    signal: Tensor
    """The index of the signal whose readings each block holds."""
    position: Tensor
    """For each row and signal, the index of the reading in the concatenated `blocks`, with shape (rows, signals)."""
    order: Tensor
    """The indices that sort each signal's rows by their reading, with shape (signals, rows)."""
    starts: Tensor
    """For each reading in the concatenated `blocks`, the index in the flattened `order` at which its rows start."""


def _sort_rows(values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the indices that sort each signal's rows by reading, and whether each sorted row starts a new reading.

    The inputs have the shape (rows, signals), and the results have the shape (signals, rows).
    """
    keys = values.view(torch.int32).T.contiguous().long().bitwise_left_shift_(ROW_BITS + 1)
    rows = torch.arange(len(values), dtype=torch.int32, device=values.device)
    keys += torch.add(rows, mask.T.contiguous().int(), alpha=2**ROW_BITS)
    if keys.is_cpu:
        # NumPy sorts with vector instructions, several times as fast as PyTorch.
        keys.numpy().sort()
    else:
        keys = keys.sort().values
    order = keys & (2**ROW_BITS - 1)
    encoded = keys.bitwise_right_shift_(ROW_BITS)
    is_new = torch.ones_like(encoded, dtype=torch.bool)
    is_new[:, 1:] = encoded.diff()
    return order, is_new


def distinct_readings(values: Tensor, mask: Tensor) -> Readings:
    """Return each signal's distinct readings. `values` and `mask` have the shape (rows, signals)."""
    n_rows, n_signals = values.shape
    order, is_new = _sort_rows(values, mask)
    starts = is_new.flatten().nonzero()[:, 0]
    signal = starts // n_rows
    n_readings = torch.bincount(signal, minlength=n_signals)
    n_padding = -n_readings % READINGS_PER_BLOCK
    padding_before = n_padding.cumsum(0) - n_padding
    slots = torch.arange(len(starts), device=starts.device) + padding_before[signal]
    signal_of_block = torch.repeat_interleave((n_readings + n_padding) // READINGS_PER_BLOCK)

    first_rows = order.flatten()[starts]
    table = values.new_zeros(3, len(signal_of_block) * READINGS_PER_BLOCK)
    table[0, slots] = values[first_rows, signal]
    table[1, slots] = mask[first_rows, signal]
    table[2] = 1
    blocks = table.unflatten(1, (-1, READINGS_PER_BLOCK)).transpose(0, 1)

    counts = starts.new_zeros(table.shape[1])
    counts[slots] = starts.diff(append=starts.new_full((1,), order.numel()))
    sorted_position = torch.repeat_interleave(counts.int(), output_size=order.numel()).view_as(order)
    position = torch.empty_like(sorted_position).scatter_(1, order, sorted_position).T.contiguous()
    return Readings(blocks, signal_of_block, position, order, counts.cumsum(0) - counts)


class WeightedSums(torch.autograd.Function):
    """PyTorch's weighted `embedding_bag` over the readings, with a faster backward pass.

    PyTorch's own backward pass would sort the readings again, and call a library for each weight's short dot product.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, weights: Tensor, readings: Readings) -> Tensor:
        ctx.save_for_backward(table, weights)
        ctx.readings = readings
        return functional.embedding_bag(
            readings.position, table.detach(), mode="sum", per_sample_weights=weights.detach()
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        table, weights = (tensor.detach() for tensor in ctx.saved_tensors)
        readings = ctx.readings
        gradient = gradient.contiguous()
        sorted_weights = weights.T.contiguous().gather(1, readings.order).flatten()
        table_gradient = functional.embedding_bag(
            readings.order.flatten(), gradient, readings.starts, mode="sum", per_sample_weights=sorted_weights
        )
        return table_gradient, _dot_products(gradient, table, readings.position), None


def _dot_products(vectors: Tensor, table: Tensor, position: Tensor) -> Tensor:
    """Return the matrix whose entry (i, j) is the dot product of `vectors[i]` and `table[position[i, j]]`.

    Each row of `position` must be strictly increasing.
    """
    row_starts = torch.arange(0, position.numel() + 1, position.shape[1], dtype=position.dtype, device=position.device)
    zeros = vectors.new_zeros(position.numel())
    size = (len(vectors), len(table))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        pattern = torch.sparse_csr_tensor(row_starts, position.flatten(), zeros, size, check_invariants=False)
    return torch.sparse.sampled_addmm(pattern, vectors, table.T).values().view_as(position)


def weighted_sums(table: Tensor, weights: Tensor, readings: Readings) -> Tensor:
    """Return, for each row, the weighted sum over the signals of the vectors that belong to the row's readings.

    `table` has one vector for each reading in the concatenated blocks, and `weights` has the shape (rows, signals).
    """
    return WeightedSums.apply(table, weights, readings)
