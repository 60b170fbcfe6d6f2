"""Training in bfloat16 against training in float32. A processor without bfloat16 instructions emulates them."""

import numpy as np
import pytest
import torch
from torch import nn

from rankshift_assets.learners.interface import Inputs
from rankshift_assets.learners.networks import loop, precision, tft
from rankshift_assets.learners.networks.batch import shape_of, to_batch
from rankshift_assets.learners.networks.ft_transformer import FTTransformer
from rankshift_assets.learners.networks.gru_d import GRUD
from rankshift_assets.learners.networks.lstm import LSTM
from rankshift_assets.learners.networks.mlp import MLP
from rankshift_assets.learners.networks.reduced_tft import ReducedTFT

TRANSFORMER = {"d_token": 16, "n_heads": 2, "attention_dropout": 0}


def hourly_inputs():
    rng = np.random.default_rng(0)
    mask = rng.random((64, 5, 3)) < 0.5
    values = (rng.normal(size=mask.shape) * mask).astype("f4")
    return Inputs(rng.normal(size=(64, 7)).astype("f4"), rng.integers(0, 3, (64, 1)), (2,), values, mask)


@pytest.mark.parametrize(
    ("architecture", "sizes"),
    [
        (LSTM, {"d_hidden": 8, "n_layers": 2}),
        (GRUD, {"d_hidden": 8}),
        (GRUD, {"d_hidden": 64}),
        (ReducedTFT, {"d_hidden": 8, "n_heads": 2}),
        (FTTransformer, TRANSFORMER | {"n_blocks": 1}),
        (FTTransformer, TRANSFORMER | {"n_blocks": 2}),
        (FTTransformer, TRANSFORMER | {"n_blocks": 2, "compressed_keys": 2}),
    ],
)
def test_an_epoch_in_bfloat16_moves_the_float32_weights_as_one_in_float32_does(architecture, sizes):
    inputs = hourly_inputs()
    shape = shape_of(inputs)
    outcome = torch.tensor(inputs.numeric[:, 0] > 0).float()
    moves = []
    for dtype in (torch.float32, torch.bfloat16):
        with loop.seeded(0, 1):
            model = loop.Model(architecture(shape, dropout=0, **sizes), shape, 0.2)
            before = nn.utils.parameters_to_vector(model.parameters())
            optimiser = torch.optim.SGD(model.parameters(), 0.02)
            loop.run_epoch(model, optimiser, to_batch(inputs, shape).cast(dtype), outcome, 4)
        assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}
        moves.append(nn.utils.parameters_to_vector(model.parameters()) - before)
    assert 0 < (moves[0] - moves[1]).norm() < 0.1 * moves[0].norm()


@pytest.mark.skipif(not precision.has_fast_bfloat16(), reason="this processor has no instructions for bfloat16")
def test_the_tft_learns_the_same_with_its_hourly_layers_in_bfloat16_and_predicts_in_float32(monkeypatch):
    inputs = hourly_inputs()
    shape = shape_of(inputs)
    outcome = torch.tensor(inputs.numeric[:, 0] > 0).float()
    setting = torch.backends.mkldnn.matmul.fp32_precision
    monkeypatch.setattr(tft, "BFLOAT16_FROM", 0)
    moves = []
    for is_fast in (False, True):
        monkeypatch.setattr(precision, "has_fast_bfloat16", lambda is_fast=is_fast: is_fast)
        with loop.seeded(0, 1):
            model = loop.Model(tft.TemporalFusionTransformer(shape, d_hidden=16, n_heads=2, dropout=0), shape, 0.2)
            before = nn.utils.parameters_to_vector(model.parameters())
            loop.run_epoch(model, torch.optim.SGD(model.parameters(), 0.02), to_batch(inputs, shape), outcome, 4)
        moves.append(nn.utils.parameters_to_vector(model.parameters()) - before)
    assert 0 < (moves[0] - moves[1]).norm() < 0.1 * moves[0].norm()
    assert torch.backends.mkldnn.matmul.fp32_precision == setting
    risks = loop.risks(model, inputs, "cpu")
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda: False)
    np.testing.assert_array_equal(loop.risks(model, inputs, "cpu"), risks)


def test_the_backward_pass_switches_the_products_back_and_so_does_an_interruption():
    matmul = torch.backends.mkldnn.matmul
    setting = matmul.fp32_precision
    with precision.restored_product_precision():
        boundary = torch.ones(1, requires_grad=True) * 2
        precision.switch_products(boundary, "bf16")
        assert matmul.fp32_precision == "bf16"
        (boundary * 3).backward()
        assert matmul.fp32_precision == setting
    with pytest.raises(KeyboardInterrupt), precision.restored_product_precision():  # noqa: PT012
        precision.switch_products(boundary, "bf16")
        raise KeyboardInterrupt
    assert matmul.fp32_precision == setting


def test_bfloat16_is_used_only_where_it_is_faster(monkeypatch):
    shape = shape_of(hourly_inputs())
    lstm = LSTM(shape, d_hidden=8, n_layers=1, dropout=0)
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda: True)
    assert precision.training_dtype(lstm, "cpu") == torch.bfloat16
    assert precision.training_dtype(lstm, "cuda") == torch.float32
    assert precision.training_dtype(MLP(shape, n_layers=1, d_hidden=8, dropout=0), "cpu") == torch.float32
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda: False)
    assert precision.training_dtype(lstm, "cpu") == torch.float32
