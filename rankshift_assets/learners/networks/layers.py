"""Replacements for PyTorch's layers and functions that are faster on a CPU."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

INT16_VALUES = 2**16


class Dropout(nn.Dropout):
    """Dropout that takes four 16-bit random numbers from each 64-bit draw, where PyTorch draws once for every value.

    The rate is rounded down to a multiple of 1 / 65,536.
    """

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.is_cpu):
            return super().forward(values)
        draws = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        numbers = draws.view(torch.int16)[: values.numel()].view(values.shape)
        n_dropped = int(self.p * INT16_VALUES)
        kept = torch.ge(numbers.float(), n_dropped - INT16_VALUES // 2, out=torch.empty(values.shape))
        return values * kept.mul_(INT16_VALUES / (INT16_VALUES - n_dropped)).to(values.dtype)


def exp_of_minus(values: Tensor) -> Tensor:
    """Return exp(-values) as a power of 2, which PyTorch computes several times as fast on some processors."""
    return torch.exp2(values * -math.log2(math.e))


def linear_parts(inputs: Tensor, weight: Tensor, bias: Tensor, sizes: int | list[int]) -> list[Tensor]:
    """Return a linear layer's outputs, split along the last dimension into parts of the given size or sizes.

    Each part is computed separately, so that it is one block of memory, on which later arithmetic is faster.
    """
    parts = zip(weight.split(sizes), bias.split(sizes), strict=True)
    return [functional.linear(inputs, part_weight, part_bias) for part_weight, part_bias in parts]


def tanh_(values: Tensor) -> Tensor:
    """Replace the values by their hyperbolic tangent, and return them.

    In float32 on a CPU, the identity tanh(x) = 2 sigmoid(2x) - 1 is several times as fast on some processors.
    """
    if values.is_cpu and values.dtype == torch.float32:
        return values.add_(values).sigmoid_().mul_(2).sub_(1)
    return values.tanh_()
