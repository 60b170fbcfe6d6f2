"""The Temporal Fusion Transformer (Lim et al. 2021), adapted to classify a window of hourly measurements.

It departs from the paper in these ways. Nothing is forecast, so there is no decoder, no known future input and no
quantile output. Attention is computed for the last hour alone, and its output goes to a linear layer. A signal is
embedded from its last value and from whether it was measured. The networks of the single variables have no dropout,
because drawing its masks would take longer than the networks themselves. If there are no static predictors, the static
context is a learnt vector.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankshift_assets.learners.networks.batch import Batch, Shape, Tokeniser, uniform

READINGS_PER_BLOCK = 64
"""The size of the blocks into which each signal's distinct values in a batch are packed, with the last one padded.

Blocks of equal size let one batched matrix product transform the values of all signals.
"""


class GateAddNorm(nn.Module):
    """A gated skip connection, which computes LayerNorm(skip + GLU(x))."""

    def __init__(self, d_in: int, d_out: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Dropout(dropout), nn.Linear(d_in, 2 * d_out), nn.GLU())
        self.norm = nn.LayerNorm(d_out)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.norm(skip + self.gate(x))


class GatedResidual(nn.Module):
    """The gated residual network, which computes LayerNorm(x + GLU(W1 ELU(W2 x + W3 context)))."""

    def __init__(self, d_hidden: int, dropout: float, *, context: bool = False) -> None:
        super().__init__()
        self.first = nn.Linear(d_hidden, d_hidden)
        self.second = nn.Linear(d_hidden, d_hidden)
        self.context = nn.Linear(d_hidden, d_hidden, bias=False) if context else None
        self.out = GateAddNorm(d_hidden, d_hidden, dropout)

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        hidden = self.first(x)
        if self.context:
            hidden = hidden + self.context(context)
        return self.out(self.second(functional.elu(hidden)), x)


class Readings(NamedTuple):
    """The distinct readings of each signal in a batch. A reading is a value together with whether it was measured.

    Most hours repeat a reading, because values are rounded and carried forward. A row is one hour of one case.
    """

    blocks: Tensor
    """The readings, with shape (blocks, 3, readings): values, masks and ones. Each signal's last block is padded."""
    signal: Tensor
    """The index of the signal whose readings each block holds."""
    position: Tensor
    """For each signal and each hour of each case, the index of its value in the concatenated `blocks`.

    The shape is (signals, cases * hours).
    """
    order: Tensor
    """The indices that sort each signal's rows by their reading, with shape (signals, rows)."""


def unique_readings(raw: Tensor) -> Readings:
    """Return each signal's distinct readings. `raw` has the shape (signals, 3, rows): values, masks and ones."""
    # A reading is encoded as one integer, the bits of its value followed by its mask, so that readings can be sorted.
    encoded = 2 * raw[:, 0].view(torch.int32).long() + raw[:, 1].long()
    in_order, order = encoded.sort(1)
    rank = (in_order.diff(dim=1, prepend=in_order[:, :1]) != 0).cumsum(1)
    n_blocks = rank[:, -1] // READINGS_PER_BLOCK + 1
    first_position = (n_blocks.cumsum(0) - n_blocks) * READINGS_PER_BLOCK
    position = torch.empty_like(order).scatter_(1, order, rank + first_position[:, None])
    readings = raw.new_zeros(3, int(n_blocks.sum()) * READINGS_PER_BLOCK)
    readings.scatter_(1, position.flatten().expand(3, -1), raw.transpose(0, 1).flatten(1))
    blocks = readings.unflatten(1, (-1, READINGS_PER_BLOCK)).transpose(0, 1)
    return Readings(blocks, torch.repeat_interleave(n_blocks), position, order)


class TableGradient(torch.autograd.Function):
    """A faster backward pass for the table of an `embedding_bag`.

    The forward pass returns `sums`, the weighted sums of the detached table's rows, unchanged. The backward pass gives
    the table its gradient from indices that are already sorted. PyTorch's own backward pass would sort the indices
    again, which takes a fifth of the training time.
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
        table_gradient = functional.embedding_bag(
            order.flatten(), gradient, starts, mode="sum", per_sample_weights=weights
        )
        return gradient, table_gradient, None, None


class VariableSelection(nn.Module):
    """The variable selection network, which transforms each variable and sums the results with learnt weights.

    Each variable has its own gated residual network, and a further one computes the weights. Tensors have the shape
    (variables, width, rows), so that one batched matrix product serves all variables.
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
        """Return each variable's softmax weight, with shape (rows, variables)."""
        hidden, skip = mapped.split([self.d_hidden, self.n_variables], 1)
        return self.chooser_out(self.chooser_second(functional.elu(hidden + context)), skip).softmax(1)

    def _transformed(self, embedded: Tensor, variable: Tensor | slice) -> Tensor:
        """Pass each `embedded[i]` through the gated residual network of variable `variable[i]`.

        `embedded` has the shape (n, width, rows), and the result has the shape (n, rows, width).
        """
        hidden = functional.elu(torch.baddbmm(self.first_bias[variable], self.first[variable], embedded))
        # The second layer and the gate are both linear, with no activation between, so they are merged into one matrix.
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
        """Return `forward(embedding @ raw, context)` faster, by transforming each distinct reading of a signal once.

        `raw` has the shape (variables, 3, rows), and holds values, masks and ones.
        """
        if torch.compiler.is_exporting():
            # The number of distinct readings depends on the data, and an exported graph cannot have such a size.
            return self.forward(embedding @ raw, context)
        chooser_weight = self.chooser_first.weight.unflatten(1, (self.n_variables, -1))
        chooser_of_raw = torch.einsum("ovd,vdr->ovr", chooser_weight, embedding)
        mapped = functional.linear(raw.flatten(0, 1).T, chooser_of_raw.flatten(1), self.chooser_first.bias)
        weights = self._weights(mapped, context)
        readings = unique_readings(raw)
        table = self._transformed(embedding[readings.signal] @ readings.blocks, readings.signal).flatten(0, 1)
        sums = functional.embedding_bag(readings.position.T, table.detach(), mode="sum", per_sample_weights=weights)
        return TableGradient.apply(sums, table, weights, readings)


class InterpretableAttention(nn.Module):
    """The last hour's attention to all hours. The heads share one value projection, and their weights are averaged."""

    def __init__(self, d_hidden: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        d_head = max(d_hidden // n_heads, 1)
        self.query = nn.Linear(d_hidden, n_heads * d_head, bias=False)
        self.key = nn.Linear(d_hidden, n_heads * d_head, bias=False)
        self.value = nn.Linear(d_hidden, d_head, bias=False)
        self.out = nn.Linear(d_head, d_hidden, bias=False)

    def forward(self, hours: Tensor) -> Tensor:
        query = self.query(hours[:, -1:]).unflatten(2, (self.n_heads, -1))
        keys = self.key(hours).unflatten(2, (self.n_heads, -1))
        scores = (query * keys).sum(3) * query.shape[3] ** -0.5
        weights = scores.softmax(1).mean(2, keepdim=True)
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
        self.after_lstm = GateAddNorm(d_hidden, d_hidden, dropout)
        self.after_attention = GateAddNorm(d_hidden, d_hidden, dropout)
        self.after_all = GateAddNorm(d_hidden, d_hidden, dropout)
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
        planes = (batch.last, batch.mask, torch.ones_like(batch.mask))
        raw = torch.stack([plane.flatten(0, 1).T for plane in planes], 1)
        context = self.selection_context(for_selection).repeat_interleave(n_hours, 0)
        selected = self.selection.forward_unique(self.signal_tokens, raw, context).unflatten(0, (n_cases, n_hours))
        states, _ = self.lstm(selected, (hidden[None], cell[None]))
        encoded = self.after_lstm(states, selected)
        enriched = self.enrichment(encoded, for_enrichment[:, None])
        attended = self.after_attention(self.attention(enriched), enriched[:, -1])
        return self.head(self.after_all(self.feed_forward(attended), encoded[:, -1])).squeeze(1)
