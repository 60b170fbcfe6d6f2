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
from rankshift_assets.learners.networks.layers import Dropout
from rankshift_assets.learners.networks.tft import GateAddNorm, InterpretableAttention, VariableSelection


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


def assert_same_with_gradients(fast, slow, module):
    torch.testing.assert_close(fast, slow)
    direction = torch.randn_like(slow)
    parameters = list(module.parameters())
    gradients = [torch.autograd.grad(output, parameters, direction, materialize_grads=True) for output in (fast, slow)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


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


@torch.enable_grad()
def test_gru_d_and_its_gradients_follow_the_papers_equations():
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
    assert_same_with_gradients(model.last_state(batch), state, model)


@torch.enable_grad()
def test_variable_selection():
    model, context, embedding = randomised(VariableSelection(3, 4, 0)), torch.randn(30, 4), torch.randn(3, 4, 3)
    row_context = context.repeat(5, 1)
    # One signal never changes, one has few values, and one never repeats.
    values = torch.stack([torch.zeros(150), torch.randn(150).round(), torch.randn(150)])
    raw = torch.stack([values, torch.rand(3, 150).round(), torch.ones(3, 150)], 1)
    variables = [(embedding[at] @ raw[at]).T for at in range(3)]
    hidden, skip = model.chooser_first(torch.cat(variables, 1)).split([4, 3], 1)
    weights = model.chooser_out(model.chooser_second(functional.elu(hidden + row_context)), skip).softmax(1)
    expected = 0
    for at, x in enumerate(variables):
        hidden = functional.elu(functional.linear(x, model.first[at], model.first_bias[at, :, 0]))
        hidden = functional.linear(hidden, model.second[at], model.second_bias[at, :, 0])
        gated = functional.glu(functional.linear(hidden, model.gate[at], model.gate_bias[at, :, 0]))
        expected += weights[:, [at]] * functional.layer_norm(
            x + gated, (4,), model.norm_scale.view(3, 4)[at], model.norm_bias[at]
        )
    torch.testing.assert_close(model(embedding @ raw, row_context), expected)
    fast = model.of_signals(embedding, raw[:, 0].T.reshape(5, 30, 3), raw[:, 1].T.reshape(5, 30, 3), context)
    assert_same_with_gradients(fast.flatten(0, 1), expected, model)


def test_a_gated_skip_connection():
    model = randomised(GateAddNorm(4, 3, 0))
    values = torch.randn(5, 4)
    skip = torch.randn(5, 3)
    torch.testing.assert_close(model(values, skip), model.norm(skip + functional.glu(model.gate[1](values))))


def test_interpretable_attention_averages_the_heads_weights():
    model = randomised(InterpretableAttention(6, 2))
    hours = torch.randn(4, 5, 6)
    heads = zip(model.query(hours[:, -1:]).chunk(2, 2), model.key(hours).chunk(2, 2), strict=True)
    outputs = [functional.scaled_dot_product_attention(query, key, model.value(hours)) for query, key in heads]
    torch.testing.assert_close(model(hours), model.out(sum(outputs) / 2)[:, 0])


def mixed_inputs():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(20, 3)).astype("f4")
    return Inputs(numbers, rng.integers(0, [3, 4], (20, 2)), (2, 3), missing=rng.random((20, 1)) < 0.5, missing_of=(1,))


@torch.enable_grad()
def test_tokens_are_those_of_the_paper():
    inputs = mixed_inputs()
    batch = to_batch(inputs, shape_of(inputs))
    model = randomised(Tokeniser(shape_of(inputs), d_token=4))
    tokens = [batch.numeric[:, [column]] * model.weight[column] for column in range(3)]
    tokens[1] = tokens[1] + torch.tensor(inputs.missing) * model.if_missing
    for codes, offset in zip(batch.codes.T, (0, 2), strict=True):
        tokens.append(model.embedding[offset + codes] * (codes > 0)[:, None])
    assert_same_with_gradients(model(batch), torch.stack(tokens, 1) + model.bias, model)


@pytest.mark.parametrize("one_hot", [False, True])
@torch.enable_grad()
def test_one_block_without_tokens_equals_full_attention(one_hot):
    inputs = mixed_inputs()
    batch = to_batch(inputs, shape_of(inputs))
    sizes = {"n_blocks": 1, "d_token": 8, "n_heads": 2, "dropout": 0, "attention_dropout": 0}
    model = randomised(FTTransformer(shape_of(inputs), one_hot_tokens=one_hot, **sizes))
    tokens = torch.cat([model.class_token.expand(20, -1, -1), model.tokeniser(batch)], 1)
    expected = model.head(model.blocks[0](tokens, last=False)[:, 0]).squeeze(1)
    assert_same_with_gradients(model(batch), expected, model)


def test_dropout_drops_its_share_and_keeps_the_mean():
    values = torch.ones(301, 333)
    dropped = Dropout(0.25)(values)
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    for start in range(4):
        assert (dropped.flatten()[start::4] == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert Dropout(0.25).eval()(values).equal(values)


def test_an_indicator_changes_its_own_token_and_adds_none():
    missing = np.array([[False], [True]])
    inputs = Inputs(np.zeros((2, 3), np.float32), np.zeros((2, 0), int), (), missing=missing, missing_of=(1,))
    known, imputed = Tokeniser(shape_of(inputs), d_token=4)(to_batch(inputs, shape_of(inputs)))
    assert (known != imputed).any(1).tolist() == [False, True, False]
