"""The Temporal Fusion Transformer (Lim et al. 2021), adapted to classify a window of hourly measurements.

It departs from the paper in these ways. Nothing is forecast, so there is no decoder, no known future input and no
quantile output. Attention is computed for the last hour alone, and its output goes to a linear layer. A signal is
embedded from its last value and from whether it was measured. The networks of the single variables have no dropout,
because drawing its masks would take longer than the networks themselves. If there are no static predictors, the static
context is a learnt vector.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankshift_assets.learners.networks.batch import Batch, Shape, Tokeniser, uniform
from rankshift_assets.learners.networks.layers import Dropout, linear_parts
from rankshift_assets.learners.networks.precision import has_fast_products, switch_products
from rankshift_assets.learners.networks.readings import distinct_readings, weighted_sums

BFLOAT16_FROM = 700
"""The product of hours and width from which the layers that process every hour train faster in bfloat16."""


class GateAddNorm(nn.Module):
    """A gated skip connection, which computes LayerNorm(skip + GLU(x))."""

    def __init__(self, d_in: int, d_out: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(Dropout(dropout), nn.Linear(d_in, 2 * d_out))
        self.norm = nn.LayerNorm(d_out)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        dropout = self.gate[0]
        linear = cast("nn.Linear", self.gate[1])
        signal, gate = linear_parts(dropout(x), linear.weight, linear.bias, skip.shape[-1])
        return self.norm(skip + signal * gate.sigmoid())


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
        return self.out(self.second(functional.elu_(hidden)), x)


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

    def _weights(self, inputs: Tensor, weight: Tensor, bias: Tensor, context: Tensor | float) -> Tensor:
        """Return each variable's softmax weight, along the last dimension.

        `weight` and `bias` map `inputs` to the outputs of `chooser_first`.
        """
        hidden, skip = linear_parts(inputs, weight, bias, [self.d_hidden, self.n_variables])
        scores = self.chooser_out(self.chooser_second(functional.elu_(hidden + context)), skip)
        return scores.softmax(-1)

    def _transformed(self, embedded: Tensor, first_layer: Tensor, variable: Tensor) -> Tensor:
        """Pass each `embedded[i]` through the gated residual network of variable `variable[i]`.

        `embedded` has the shape (n, width, rows), and `first_layer` holds the first linear layer's outputs for it. The
        result has the shape (n, rows, width).
        """
        # The second layer and the gate are both linear, with no activation between, so they are merged into one matrix.
        # A variable's copies are selected in float32, so that their gradients are not summed in bfloat16.
        bias = (self.gate @ self.second_bias + self.gate_bias).index_select(0, variable)
        matrix = (self.gate @ self.second).float().index_select(0, variable)
        summed = embedded + functional.glu(torch.baddbmm(bias, matrix, functional.elu_(first_layer)), 1)
        normed = functional.layer_norm(summed.mT.contiguous(), (self.d_hidden,)).float()
        scale = self.norm_scale.view(self.n_variables, -1).index_select(0, variable)
        return torch.addcmul(self.norm_bias.index_select(0, variable)[:, None], normed, scale[:, None])

    def forward(self, embedded: Tensor, context: Tensor | float = 0) -> Tensor:
        weights = self._weights(embedded.flatten(0, 1).T, self.chooser_first.weight, self.chooser_first.bias, context)
        first_layer = torch.baddbmm(self.first_bias, self.first, embedded)
        transformed = self._transformed(embedded, first_layer, torch.arange(self.n_variables, device=embedded.device))
        return (transformed * weights.T[..., None]).sum(0)

    def of_signals(
        self, embedding: Tensor, values: Tensor, mask: Tensor, context: Tensor, *, use_bfloat16: bool = False
    ) -> Tensor:
        """Return the selection among hourly signals, with shape (hours, cases, width).

        `values` and `mask` have the shape (hours, cases, signals), and `context` has the shape (cases, width).
        `embedding` has the shape (signals, width, 3), and maps a signal's value, mask and a one to its variable. The
        result equals that of `forward` on those variables, but each distinct reading of a signal is transformed once.
        With `use_bfloat16`, the readings are transformed in bfloat16. The result is float32 in either case.
        """
        row_values = values.flatten(0, 1)
        row_mask = mask.flatten(0, 1)
        if torch.compiler.is_exporting():
            # The number of distinct readings depends on the data, and an exported graph cannot have such a size.
            raw = torch.stack([row_values.T, row_mask.T, torch.ones_like(row_mask.T)], 1)
            return self.forward(embedding @ raw, context.repeat(len(values), 1)).unflatten(0, values.shape[:2])
        chooser_weight = self.chooser_first.weight.unflatten(1, (self.n_variables, -1))
        of_values, of_mask, of_ones = torch.einsum("ovd,vdr->rov", chooser_weight, embedding)
        weight = torch.cat([of_values, of_mask], 1)
        bias = self.chooser_first.bias + of_ones.sum(1)
        weights = self._weights(torch.cat([values, mask], 2), weight, bias, context)
        readings = distinct_readings(row_values, row_mask)
        # The embedding and the first layer are both linear, so the first layer too is a map of the three raw numbers.
        to_first_layer = self.first @ embedding + functional.pad(self.first_bias, (2, 0))
        with torch.autocast("cpu", enabled=use_bfloat16):
            embedded = embedding.index_select(0, readings.signal) @ readings.blocks
            first_layer = to_first_layer.index_select(0, readings.signal) @ readings.blocks
            table = self._transformed(embedded, first_layer, readings.signal)
        return weighted_sums(table.flatten(0, 1), weights.flatten(0, 1), readings).unflatten(0, values.shape[:2])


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
        """Return the attention's output, for `hours` of shape (cases, hours, width).

        The key and value projections are applied on the side of the one query, and not to every hour.
        """
        query = self.query(hours[:, -1]).unflatten(1, (self.n_heads, -1))
        key_map = self.key.weight.unflatten(0, (self.n_heads, -1))
        probe = torch.einsum("bhe,hed->bhd", query * query.shape[2] ** -0.5, key_map)
        weights = (probe @ hours.mT).softmax(2).mean(1)
        return self.out(self.value((weights[..., None] * hours).sum(1)))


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
        self.gains_from_bfloat16_products = shape.n_hours * d_hidden >= BFLOAT16_FROM

    def forward(self, batch: Batch) -> Tensor:
        if self.static_selection:
            static = self.static_selection(self.tokeniser(batch).permute(1, 2, 0))
        else:
            static = self.no_static_token.expand(batch.last.shape[0], -1)
        for_selection, for_enrichment, hidden, cell = (network(static) for network in self.contexts)
        values = batch.last.transpose(0, 1).contiguous()
        mask = batch.mask.transpose(0, 1).contiguous()
        context = self.selection_context(for_selection)
        # Only the layers from here to `enriched` have a row for each hour, and so enough rows to gain from bfloat16.
        use_bfloat16 = self.training and has_fast_products(self, static.device.type)
        if use_bfloat16:
            switch_products(context, "bf16")
        selected = self.selection.of_signals(self.signal_tokens, values, mask, context, use_bfloat16=use_bfloat16)
        with torch.autocast("cpu", enabled=use_bfloat16):
            selected = selected.to(torch.bfloat16 if use_bfloat16 else torch.float32)
            states, _ = self.lstm(selected.transpose(0, 1), (hidden[None], cell[None]))
            encoded = self.after_lstm(states.transpose(0, 1), selected)
            enriched = self.enrichment(encoded, for_enrichment)
        enriched = enriched.transpose(0, 1).contiguous().float()
        if use_bfloat16:
            switch_products(enriched, "ieee")
        attended = self.after_attention(self.attention(enriched), enriched[:, -1])
        return self.head(self.after_all(self.feed_forward(attended), encoded[-1].float())).squeeze(1)
