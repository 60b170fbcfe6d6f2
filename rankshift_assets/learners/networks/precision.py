"""Mixed-precision training (Micikevicius et al. 2018) on processors that have instructions for bfloat16.

On such a processor, matrix products are several times as fast in bfloat16 as in float32. Only the forward and backward
passes of training use bfloat16. The weights, the optimiser, the loss, validation and prediction stay in float32.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor, nn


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


def _product_precision() -> str:
    return torch.backends.mkldnn.matmul.fp32_precision  # type: ignore[attr-defined]


def _set_product_precision(precision: str) -> None:
    torch.backends.mkldnn.matmul.fp32_precision = precision  # type: ignore[attr-defined]


def switch_products(boundary: Tensor, precision: Literal["bf16", "ieee"]) -> None:
    """Set how a CPU multiplies float32 matrices from here on: "bf16" rounds the factors, and "ieee" does not.

    `boundary` is the tensor that the forward pass has just computed. The backward pass switches back when it reaches
    that tensor, so each layer has the same precision in both passes. The setting holds for the whole process, so both
    passes belong inside `restored_product_precision`.
    """
    previous = _product_precision()
    _set_product_precision(precision)
    if boundary.requires_grad:
        boundary.register_hook(lambda _: _set_product_precision(previous))


@contextmanager
def restored_product_precision() -> Iterator[None]:
    """Restore the precision of a CPU's float32 matrix products after the block, even if the block is interrupted."""
    previous = _product_precision()
    try:
        yield
    finally:
        _set_product_precision(previous)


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
