"""Each fast path against the paper's equations, written out slowly."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from rankshift_assets.learners.interface import Inputs
from rankshift_assets.learners.networks import loop
from rankshift_assets.learners.networks.batch import Tokeniser, shape_of, to_batch
from rankshift_assets.learners.networks.ft_transformer import Attention, CompressedAttention, FTTransformer
from rankshift_assets.learners.networks.gru_d import GRUD
from rankshift_assets.learners.networks.tft import VariableSelection


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@torch.no_grad()
def randomised(module):
    for tensor in module.parameters():
        tensor.normal_(0, 0.4)
    return module.eval()


def hourly(values):
    values = np.asarray(values, np.float32)
    none = np.zeros((len(values), 0), np.float32)
    return Inputs(none, none.astype(int), (), np.nan_to_num(values), ~np.isnan(values))


def test_last_value_and_time_since_it():
    inputs = hourly(np.reshape([np.nan, 2, np.nan, np.nan, 6, np.nan], (1, 6, 1)))
    batch = to_batch(inputs, shape_of(inputs))
    assert batch.last.ravel().tolist() == [4, 2, 2, 2, 6, 6]
    assert batch.gap.ravel().tolist() == [0, 1, 1, 2, 3, 1]


def test_attention_is_torchs_and_the_class_token_shortcut_is_exact():
    ours, tokens = randomised(Attention(d_token=8, n_heads=2, dropout=0)), torch.randn(3, 5, 8)
    theirs = nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight.copy_(torch.cat([ours.query.weight, ours.key.weight, ours.value.weight]))
    theirs.in_proj_bias.copy_(torch.cat([ours.query.bias, ours.key.bias, ours.value.bias]))
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    expected = theirs(tokens, tokens, tokens)[0]
    torch.testing.assert_close(ours(tokens), expected)
    torch.testing.assert_close(ours.for_one_token(tokens[:, :1], tokens), expected[:, :1])


@pytest.mark.parametrize("n_heads", [1, 2])
def test_compressed_attention_is_linformers(n_heads):
    ours = randomised(CompressedAttention(n_tokens=9, n_keys=3, d_token=8, n_heads=n_heads, dropout=0))
    tokens = torch.randn(4, 9, 8)
    keys, values = (ours.compress(layer(tokens).mT).mT for layer in (ours.key, ours.value))
    heads = (each.unflatten(2, (n_heads, -1)).transpose(1, 2) for each in (ours.query(tokens), keys, values))
    expected = ours.out(functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))
    torch.testing.assert_close(ours(tokens), expected)


def transformer(numbers):
    inputs = Inputs(np.random.default_rng(0).normal(size=(400, numbers)).astype("f4"), np.zeros((400, 0), int), ())
    sizes = {"n_blocks": 2, "d_token": 8, "n_heads": 2, "dropout": 0, "attention_dropout": 0, "compressed_keys": 4}
    return FTTransformer(shape_of(inputs), **sizes), inputs


@pytest.mark.parametrize(("numbers", "first"), [(14, Attention), (15, CompressedAttention)])
def test_only_wide_tables_have_their_keys_compressed(numbers, first):
    assert [type(block.attention) for block in transformer(numbers)[0].blocks] == [first, Attention]


def test_a_batch_in_pieces_takes_the_same_step(monkeypatch):
    weights = []
    for at_once in (900, 10**9):
        monkeypatch.setattr(loop, "MAX_ACTIVATIONS", at_once)
        torch.manual_seed(0)
        network, inputs = transformer(15)
        model, outcome = loop.Model(network, shape_of(inputs), 0.5), torch.tensor(inputs.numeric[:, 0] > 0).float()
        with torch.enable_grad():
            loop.run_epoch(model, torch.optim.SGD(model.parameters(), 0.1), to_batch(inputs, model.shape), outcome, 25)
        weights.append(nn.utils.parameters_to_vector(model.parameters()))
    torch.testing.assert_close(*weights)


def test_gru_d():
    rng = np.random.default_rng(0)
    inputs = hourly(np.where(rng.random((4, 6, 3)) < 0.5, np.nan, rng.normal(size=(4, 6, 3))))
    batch, model = to_batch(inputs, shape_of(inputs)), randomised(GRUD(shape_of(inputs), d_hidden=5, dropout=0))
    state = torch.zeros(4, 5)
    for hour in range(6):
        mask, gap, value = batch.mask[:, hour], batch.gap[:, hour] / 6, torch.tensor(inputs.values[:, hour])
        decay = torch.exp(-torch.relu(model.input_rate * gap + model.input_bias))
        value = mask * value + (1 - mask) * (decay * batch.last[:, hour] + (1 - decay) * model.means)
        state = torch.exp(-torch.relu(model.state_decay(gap))) * state
        to_reset, to_update, to_candidate = model.from_input(torch.cat([value, mask], 1)).chunk(3, 1)
        from_reset, from_update = model.state_to_gates(state).chunk(2, 1)
        reset, update = torch.sigmoid(to_reset + from_reset), torch.sigmoid(to_update + from_update)
        state = (1 - update) * state + update * torch.tanh(to_candidate + model.state_to_candidate(reset * state))
    torch.testing.assert_close(model.last_state(batch), state)


@torch.enable_grad()
def test_variable_selection():
    model, context, embedding = randomised(VariableSelection(3, 4, 0)), torch.randn(150, 4), torch.randn(3, 4, 3)
    # One signal never changes, one has few values, and one never repeats.
    values = torch.stack([torch.zeros(150), torch.randn(150).round(), torch.randn(150)])
    raw = torch.stack([values, torch.rand(3, 150).round(), torch.ones(3, 150)], 1)
    variables = [(embedding[at] @ raw[at]).T for at in range(3)]
    hidden, skip = model.chooser_first(torch.cat(variables, 1)).split([4, 3], 1)
    weights = model.chooser_out(model.chooser_second(functional.elu(hidden + context)), skip).softmax(1)
    expected = 0
    for at, x in enumerate(variables):
        hidden = functional.elu(functional.linear(x, model.first[at], model.first_bias[at, :, 0]))
        hidden = functional.linear(hidden, model.second[at], model.second_bias[at, :, 0])
        gated = functional.glu(functional.linear(hidden, model.gate[at], model.gate_bias[at, :, 0]))
        expected += weights[:, [at]] * functional.layer_norm(
            x + gated, (4,), model.norm_scale.view(3, 4)[at], model.norm_bias[at]
        )
    torch.testing.assert_close(model(embedding @ raw, context), expected)
    unique = model.forward_unique(embedding, raw, context)
    torch.testing.assert_close(unique, expected)
    direction, parameters = torch.randn_like(expected), list(model.parameters())
    gradients = (torch.autograd.grad(output, parameters, direction) for output in (unique, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_an_indicator_changes_its_own_token_and_adds_none():
    missing = np.array([[False], [True]])
    inputs = Inputs(np.zeros((2, 3), np.float32), np.zeros((2, 0), int), (), missing=missing, missing_of=(1,))
    known, imputed = Tokeniser(shape_of(inputs), d_token=4)(to_batch(inputs, shape_of(inputs)))
    assert (known != imputed).any(1).tolist() == [False, True, False]
