"""The Temporal Fusion Transformer (Lim et al. 2021), as a classifier of the observed window.

Departures: there is no horizon, so no decoder, no known future inputs and no quantiles; the last hour's output goes to
a linear head, and only that hour asks in the attention. A signal is embedded from its last value and its mask. The
networks of the single variables have no dropout, whose random numbers would cost more than they do. Without static
predictors the static context is learnt.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankshift_assets.learners.networks.batch import Batch, Shape, Tokeniser, uniform

READINGS_PER_BLOCK = 64


class GateAddNorm(nn.Module):
    """LayerNorm(skip + GLU(x))"""

    def __init__(self, d_in: int, d_out: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Dropout(dropout), nn.Linear(d_in, 2 * d_out), nn.GLU())
        self.norm = nn.LayerNorm(d_out)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.norm(skip + self.gate(x))


class GatedResidual(nn.Module):
    """LayerNorm(x + GLU(W1 ELU(W2 x + W3 context)))"""

    def __init__(self, d_hidden: int, dropout: float, *, context: bool = False) -> None:
        super().__init__()
        self.first = nn.Linear(d_hidden, d_hidden)
        self.second = nn.Linear(d_hidden, d_hidden)
        self.context = nn.Linear(d_hidden, d_hidden, bias=False) if context else None
        self.out = GateAddNorm(d_hidden, d_hidden, dropout)

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        hidden = self.first(x) + (self.context(context) if self.context else 0)
        return self.out(self.second(functional.elu(hidden)), x)


class Readings(NamedTuple):
    """Each signal's unique readings. Most hours repeat one, as values are rounded and carried forward."""

    blocks: Tensor
    """(blocks, 3, readings): the value, the mask, and ones. A signal's last block is padded."""
    signal: Tensor
    """The signal of each block."""
    position: Tensor
    """(signals, rows): where a row's reading lies, counted through all blocks."""
    order: Tensor
    """(signals, rows): each signal's rows, sorted by their position."""


def unique_readings(raw: Tensor) -> Readings:
    """Return each signal's unique readings, from `raw` of shape (signals, 3, rows)."""
    # One whole number for each reading: the value's bits, then the mask.
    keys, order = (2 * raw[:, 0].view(torch.int32).long() + raw[:, 1].long()).sort(1)
    rank = (keys.diff(dim=1, prepend=keys[:, :1]) != 0).cumsum(1)
    n_blocks = rank[:, -1] // READINGS_PER_BLOCK + 1
    first = (n_blocks.cumsum(0) - n_blocks) * READINGS_PER_BLOCK
    position = torch.empty_like(order).scatter_(1, order, rank + first[:, None])
    readings = raw.new_zeros(3, int(n_blocks.sum()) * READINGS_PER_BLOCK)
    readings.scatter_(1, position.flatten().expand(3, -1), raw.transpose(0, 1).flatten(1))
    blocks = readings.unflatten(1, (-1, READINGS_PER_BLOCK)).transpose(0, 1)
    return Readings(blocks, torch.repeat_interleave(n_blocks), position, order)


class TableGradient(torch.autograd.Function):
    """Passes on the weighted sums of a detached table's rows, and gives the table its gradient.

    The backward pass of `embedding_bag` would sort the positions again, which takes a fifth of the training time.
    """

    @staticmethod
    def forward(ctx: Any, sums: Tensor, table: Tensor, weights: Tensor, readings: Readings) -> Tensor:
        ctx.n_readings = len(table)
        ctx.weights = weights.detach()
        ctx.readings = readings
        return sums.view_as(sums)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        order = ctx.readings.order
        counts = torch.bincount(ctx.readings.position.flatten(), minlength=ctx.n_readings)
        starts = counts.cumsum(0) - counts
        weights = ctx.weights.T.gather(1, order).flatten()
        of_table = functional.embedding_bag(order.flatten(), gradient, starts, mode="sum", per_sample_weights=weights)
        return gradient, of_table, None, None


class VariableSelection(nn.Module):
    """The variable selection network: a gated residual network for each variable, and another for their weights.

    Tensors are (variables, width, rows): one batched product serves all variables, and the long axis is the fast one.
    """

    def __init__(self, n_variables: int, d_hidden: int, dropout: float) -> None:
        super().__init__()
        bound = d_hidden**-0.5
        self.n_variables = n_variables
        self.d_hidden = d_hidden
        self.first = uniform(bound, n_variables, d_hidden, d_hidden)
        self.first_bias = uniform(bound, n_variables, d_hidden, 1)
        self.second = uniform(bound, n_variables, d_hidden, d_hidden)
        self.second_bias = uniform(bound, n_variables, d_hidden, 1)
        self.gate = uniform(bound, n_variables, 2 * d_hidden, d_hidden)
        self.gate_bias = uniform(bound, n_variables, 2 * d_hidden, 1)
        self.norm_scale = nn.Parameter(torch.ones(n_variables * d_hidden))
        self.norm_bias = nn.Parameter(torch.zeros(n_variables, d_hidden))
        self.chooser_first = nn.Linear(n_variables * d_hidden, d_hidden + n_variables)
        self.chooser_second = nn.Linear(d_hidden, d_hidden)
        self.chooser_out = GateAddNorm(d_hidden, n_variables, dropout)

    def _weights(self, mapped: Tensor, context: Tensor | float) -> Tensor:
        """Return the variables' softmax weights as (rows, variables)."""
        hidden, skip = mapped.split([self.d_hidden, self.n_variables], 1)
        return self.chooser_out(self.chooser_second(functional.elu(hidden + context)), skip).softmax(1)

    def _transformed(self, embedded: Tensor, variable: Tensor | slice) -> Tensor:
        """Pass each plane of `embedded` through the network of its `variable`, and return (planes, rows, width)."""
        hidden = functional.elu(torch.baddbmm(self.first_bias[variable], self.first[variable], embedded))
        # Nothing lies between the second layer and the gate, so they are applied as one matrix.
        bias = self.gate @ self.second_bias + self.gate_bias
        matrix = self.gate @ self.second
        summed = embedded + functional.glu(torch.baddbmm(bias[variable], matrix[variable], hidden), 1)
        centred = summed - summed.mean(1, keepdim=True)
        normed = centred * ((centred * centred).mean(1, keepdim=True) + 1e-5).rsqrt()
        scale = self.norm_scale.view(self.n_variables, -1)
        return torch.addcmul(self.norm_bias[variable, :, None], normed, scale[variable, :, None]).transpose(1, 2)

    def forward(self, embedded: Tensor, context: Tensor | float = 0) -> Tensor:
        weights = self._weights(self.chooser_first(embedded.flatten(0, 1).T), context)
        return (self._transformed(embedded, slice(None)) * weights.T[..., None]).sum(0)

    def forward_unique(self, embedding: Tensor, raw: Tensor, context: Tensor) -> Tensor:
        """Return `forward(embedding @ raw, context)`, transforming each unique reading of a signal once.

        `raw` is (variables, 3, rows): values, masks, and ones.
        """
        if torch.compiler.is_exporting():
            # An exported graph can have no size that depends on the data.
            return self.forward(embedding @ raw, context)
        chooser = torch.einsum(
            "ovd,vdr->ovr", self.chooser_first.weight.unflatten(1, (self.n_variables, -1)), embedding
        )
        weights = self._weights(
            functional.linear(raw.flatten(0, 1).T, chooser.flatten(1), self.chooser_first.bias), context
        )
        readings = unique_readings(raw)
        table = self._transformed(embedding[readings.signal] @ readings.blocks, readings.signal).flatten(0, 1)
        sums = functional.embedding_bag(readings.position.T, table.detach(), mode="sum", per_sample_weights=weights)
        return TableGradient.apply(sums, table, weights, readings)


class InterpretableAttention(nn.Module):
    """Multi-head attention whose heads share one value map, and whose weights are averaged."""

    def __init__(self, d_hidden: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        d_head = max(d_hidden // n_heads, 1)
        self.query, self.key = (nn.Linear(d_hidden, n_heads * d_head, bias=False) for _ in range(2))
        self.value = nn.Linear(d_hidden, d_head, bias=False)
        self.out = nn.Linear(d_head, d_hidden, bias=False)

    def forward(self, hours: Tensor) -> Tensor:
        query = self.query(hours[:, -1:]).unflatten(2, (self.n_heads, -1))
        keys = self.key(hours).unflatten(2, (self.n_heads, -1))
        weights = ((query * keys).sum(3) * query.shape[3] ** -0.5).softmax(1).mean(2, keepdim=True)
        return self.out((weights * self.value(hours)).sum(1))


class TemporalFusionTransformer(nn.Module):
    def __init__(self, shape: Shape, *, d_hidden: int, n_heads: int, dropout: float) -> None:
        super().__init__()
        n_static = shape.n_numeric + len(shape.levels)
        self.tokeniser = Tokeniser(shape, d_token=d_hidden)
        self.static_selection = VariableSelection(n_static, d_hidden, dropout) if n_static else None
        self.no_static_token = nn.Parameter(torch.zeros(1, d_hidden))
        self.contexts = nn.ModuleList(GatedResidual(d_hidden, dropout) for _ in range(4))
        self.selection_context = nn.Linear(d_hidden, d_hidden, bias=False)
        self.signal_tokens = uniform(1.0, shape.n_signals, d_hidden, 3)
        self.selection = VariableSelection(shape.n_signals, d_hidden, dropout)
        self.lstm = nn.LSTM(d_hidden, d_hidden, batch_first=True)
        self.after_lstm, self.after_attention, self.after_all = (
            GateAddNorm(d_hidden, d_hidden, dropout) for _ in range(3)
        )
        self.enrichment = GatedResidual(d_hidden, dropout, context=True)
        self.attention = InterpretableAttention(d_hidden, n_heads)
        self.feed_forward = GatedResidual(d_hidden, dropout)
        self.head = nn.Linear(d_hidden, 1)

    def forward(self, batch: Batch) -> Tensor:
        n_cases, n_hours, _ = batch.last.shape
        if self.static_selection:
            static = self.static_selection(self.tokeniser(batch).permute(1, 2, 0))
        else:
            static = self.no_static_token.expand(n_cases, -1)
        for_selection, for_enrichment, hidden, cell = (network(static) for network in self.contexts)
        raw = torch.stack([plane.flatten(0, 1).T for plane in (batch.last, batch.mask, torch.ones_like(batch.mask))], 1)
        context = self.selection_context(for_selection).repeat_interleave(n_hours, 0)
        selected = self.selection.forward_unique(self.signal_tokens, raw, context).unflatten(0, (n_cases, n_hours))
        encoded = self.after_lstm(self.lstm(selected, (hidden[None], cell[None]))[0], selected)
        enriched = self.enrichment(encoded, for_enrichment[:, None])
        attended = self.after_attention(self.attention(enriched), enriched[:, -1])
        return self.head(self.after_all(self.feed_forward(attended), encoded[:, -1])).squeeze(1)
