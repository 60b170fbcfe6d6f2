"""Mixed-precision training (Micikevicius et al. 2018) on processors that have instructions for bfloat16.

On such a processor, matrix products are several times as fast in bfloat16 as in float32. Only the forward and backward
passes of training use bfloat16. The weights, the optimiser, the loss, validation and prediction stay in float32.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


def has_fast_bfloat16() -> bool:
    """Return whether PyTorch multiplies bfloat16 matrices with this processor's own instructions."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def training_dtype(network: nn.Module, device: str) -> torch.dtype:
    """Return the floating-point type of a network's training passes.

    The type is bfloat16 on a CPU that is fast at it, for a network that sets `gains_from_bfloat16`.
    """
    if device == "cpu" and getattr(network, "gains_from_bfloat16", False) and has_fast_bfloat16():
        return torch.bfloat16
    return torch.float32


def has_fast_products(network: nn.Module, device: str) -> bool:
    """Return whether a network that trains in float32 should round the factors of its matrix products to bfloat16.

    It should on a CPU that is fast at bfloat16, if the network sets `gains_from_bfloat16_products`. That suits a
    network that spends much of its time in operations that are slower in bfloat16 than in float32.
    """
    return device == "cpu" and getattr(network, "gains_from_bfloat16_products", False) and has_fast_bfloat16()


@contextmanager
def fast_products(network: nn.Module, device: str) -> Iterator[None]:
    """Within the block, round the factors of float32 matrix products to bfloat16, if `has_fast_products` says so."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous = matmul.fp32_precision
    if has_fast_products(network, device):
        matmul.fp32_precision = "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = previous


class WorkingCopy:
    """A model in the floating-point type of the training passes, which exchanges values with the float32 original.

    If that type is float32 too, `model` is the original itself, and nothing is copied.
    """

    def __init__(self, original: nn.Module, dtype: torch.dtype) -> None:
        self.model = original
        self._pairs: list[tuple[nn.Parameter, nn.Parameter]] = []
        if dtype != torch.float32:
            self.model = copy.deepcopy(original).to(dtype)
            self._pairs = list(zip(original.parameters(), self.model.parameters(), strict=True))

    def hand_over_gradients(self) -> None:
        """Move the gradients of the copy's parameters to the original's parameters."""
        for original, working in self._pairs:
            if working.grad is not None:
                original.grad = working.grad.float()
                working.grad = None

    @torch.no_grad()
    def refresh_weights(self) -> None:
        """Set the copy's parameters to the original's current values."""
        for original, working in self._pairs:
            working.copy_(original)
