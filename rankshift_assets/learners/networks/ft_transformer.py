"""FT-Transformer (Gorishniy et al. 2021): a token for each predictor, a class token, and pre-norm blocks.

It departs from the paper in four ways, all to make training on a CPU faster. The models are far smaller than the
paper's default of 3 blocks, 8 heads and a width of 192. Attention dropout is off by default. With many predictors, keys
and values are compressed, as the paper does only for its widest data sets. Cases in one forward pass share the dropout
mask of the predictors' tokens.

With `one_hot_tokens`, each category of a categorical predictor has a token, in place of one token for the predictor.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankshift_assets.learners.networks.batch import Batch, OneHotTokeniser, Shape, Tokeniser, uniform
from rankshift_assets.learners.networks.layers import linear_parts

COMPRESSED_FROM = 4
"""Attention is compressed only if there are at least this many times as many tokens as compressed keys."""
BFLOAT16_FROM = 2_000
"""The number of values in a case's tokens from which several blocks train faster in bfloat16 than in float32."""
ONE_BLOCK_BFLOAT16_FROM = 16_000
"""The number of values in a case's tokens from which a single block, which does far less, is faster in bfloat16."""


class Attention(nn.Module):
    """Multi-head self-attention between a case's tokens."""

    def __init__(self, *, d_token: int, n_heads: int, dropout: float) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.dropout = dropout
        self.query = nn.Linear(d_token, d_token)
        self.key = nn.Linear(d_token, d_token)
        self.value = nn.Linear(d_token, d_token)
        self.out = nn.Linear(d_token, d_token) if n_heads > 1 else nn.Identity()
        for layer in self.children():
            if isinstance(layer, nn.Linear):
                nn.init.zeros_(layer.bias)

    def _by_head(self, tokens: Tensor) -> Tensor:
        """Reshape (cases, tokens, width) to (cases, heads, tokens, width of a head)."""
        return tokens.unflatten(2, (self.n_heads, -1)).transpose(1, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        query = self._by_head(self.query(tokens))
        key = self._by_head(self.key(tokens))
        value = self._by_head(self.value(tokens))
        dropout = self.dropout if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        return self.out(mixed.transpose(1, 2).flatten(2))

    def for_one_token(self, token: Tensor, tokens: Tensor) -> Tensor:
        """Return the attention's output for `token` alone. For `tokens[:, :1]`, that equals `forward(tokens)[:, :1]`.

        This is faster than `forward`, because the key and value projections are applied to one vector and not to every
        token. The key's bias is left out: it adds the same to every score, which does not change the softmax.
        """
        weights = (self._probes(token[:, 0]) @ tokens.mT).softmax(2, dtype=torch.float32).to(tokens.dtype)
        weights = functional.dropout(weights, self.dropout, self.training)
        return self._output(weights @ tokens, weights.sum(2))

    def for_class_token(self, class_token: Tensor, tokeniser: Tokeniser, flat: Tensor) -> Tensor:
        """Return `for_one_token` of a class token (1, width) that precedes the tokeniser's tokens of the rows `flat`.

        A token is linear in its columns of `flat`, so the scores and the weighted sums are computed from the columns,
        and the large tensor of all cases' tokens is never built.
        """
        vectors, token_of_column = tokeniser.column_vectors()
        token_of_column = token_of_column + 1
        bias = torch.cat([class_token, tokeniser.bias])
        probes = self._probes(class_token)[0].T
        # The scores and weights have the shape (tokens, heads, cases).
        columns = flat.T.contiguous()[:, None]
        scores = flat.new_zeros(len(bias), self.n_heads, len(flat))
        scores = scores.index_add_(0, token_of_column, (vectors @ probes)[..., None] * columns)
        scores = scores + (bias @ probes)[..., None]
        weights = functional.dropout(scores.softmax(0), self.dropout, self.training)
        column_weights = weights.index_select(0, token_of_column) * columns
        sums = column_weights.flatten(1).T @ vectors + weights.flatten(1).T @ bias
        return self._output(sums.unflatten(0, (self.n_heads, -1)).transpose(0, 1), weights.sum(0).T)

    def _probes(self, token: Tensor) -> Tensor:
        """Return, for each case and head, the vector whose product with a token is the query's score for that token."""
        query = self.query(token).unflatten(1, (self.n_heads, -1))
        key_map = self.key.weight.unflatten(0, (self.n_heads, -1))
        return torch.einsum("bhe,hed->bhd", query * query.shape[2] ** -0.5, key_map)

    def _output(self, sums: Tensor, total_weights: Tensor) -> Tensor:
        """Return one query's output, from each case's and head's weighted sum of the tokens and sum of the weights."""
        mixed = torch.einsum("bhd,hed->bhe", sums, self.value.weight.unflatten(0, (self.n_heads, -1)))
        mixed = mixed + total_weights[..., None] * self.value.bias.view(self.n_heads, -1)
        return self.out(mixed.flatten(1))[:, None]


class CompressedAttention(Attention):
    """Linformer attention (Wang et al. 2020), in which a learnt linear map reduces the keys and values to `n_keys`."""

    def __init__(self, *, n_tokens: int, n_keys: int, d_token: int, n_heads: int, dropout: float) -> None:
        super().__init__(d_token=d_token, n_heads=n_heads, dropout=dropout)
        self.compress = nn.Linear(n_tokens, n_keys, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return each token's attention to the compressed keys and values.

        The query, key, value and output projections are all applied on the side of the few compressed tokens, so that
        only two matrix products involve every token.
        """
        mix = self.compress.weight
        heads = (self.n_heads, -1)
        mixed = mix.expand(tokens.shape[0], -1, -1) @ tokens
        keys = (mixed @ self.key.weight.T + mix.sum(1, keepdim=True) * self.key.bias).unflatten(2, heads)
        values = (mixed @ self.value.weight.T + mix.sum(1, keepdim=True) * self.value.bias).unflatten(2, heads)
        keys = keys * keys.shape[3] ** -0.5
        probes = torch.einsum("bkhe,hed->bhkd", keys, self.query.weight.unflatten(0, heads)).flatten(1, 2)
        offsets = torch.einsum("bkhe,he->bhk", keys, self.query.bias.unflatten(0, heads)).flatten(1)
        # The softmax is much faster along the middle of a tensor than along a short last dimension.
        scores = torch.baddbmm(offsets[..., None], probes, tokens.mT)
        weights = functional.dropout(scores.unflatten(1, heads).softmax(2), self.dropout, self.training)
        weights = weights.flatten(1, 2).mT
        if not isinstance(self.out, nn.Linear):
            return weights @ values[:, :, 0]
        values = torch.einsum("bkhe,dhe->bhkd", values, self.out.weight.unflatten(1, heads)).flatten(1, 2)
        return torch.baddbmm(self.out.bias, weights, values)


class Block(nn.Module):
    """A transformer block: attention and then a ReGLU feed-forward network, each with a residual connection."""

    def __init__(self, attention: Attention, *, first: bool, d_token: int, d_inner: int, dropout: float) -> None:
        super().__init__()
        # As in the paper, the first block has no layer norm before its attention.
        self.attention_norm = nn.Identity() if first else nn.LayerNorm(d_token)
        self.attention = attention
        self.feed_norm = nn.LayerNorm(d_token)
        self.widen = nn.Linear(d_token, 2 * d_inner)
        self.narrow = nn.Linear(d_inner, d_token)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, last: bool) -> Tensor:
        """Return the transformed tokens. The `last` block returns only the class token."""
        normed = self.attention_norm(tokens)
        if last:
            tokens = tokens[:, :1]
            tokens = tokens + self.attention.for_one_token(self.attention_norm(tokens), normed)
        else:
            tokens = tokens + self.attention(normed)
        return self.feed_forward(tokens, last)

    def feed_forward(self, tokens: Tensor, last: bool) -> Tensor:
        """Return the tokens plus the output of the feed-forward network."""
        signal, gate = linear_parts(self.feed_norm(tokens), self.widen.weight, self.widen.bias, self.narrow.in_features)
        hidden = signal * gate.relu()
        if last:
            hidden = self.dropout(hidden)
        elif self.training:
            hidden = hidden * self.dropout(torch.ones_like(hidden[0]))
        return tokens + self.narrow(hidden)


class FTTransformer(nn.Module):
    def __init__(
        self,
        shape: Shape,
        *,
        n_blocks: int,
        d_token: int,
        n_heads: int,
        dropout: float,
        attention_dropout: float,
        compressed_keys: int = 0,
        feed_forward_factor: float = 4 / 3,
        one_hot_tokens: bool = False,
    ) -> None:
        super().__init__()
        tokeniser_class = OneHotTokeniser if one_hot_tokens else Tokeniser
        self.tokeniser = tokeniser_class(shape, d_token=d_token)
        n_tokens = 1 + len(self.tokeniser.bias)
        d_inner = max(1, int(d_token * feed_forward_factor))
        self.class_token = uniform(d_token**-0.5, 1, 1, d_token)
        self.blocks = nn.ModuleList()
        compresses = 0 < COMPRESSED_FROM * compressed_keys <= n_tokens
        for index in range(n_blocks):
            attention: Attention
            # The last block is never compressed: it computes attention for the class token alone, which is cheap.
            if compresses and index < n_blocks - 1:
                attention = CompressedAttention(
                    n_tokens=n_tokens,
                    n_keys=compressed_keys,
                    d_token=d_token,
                    n_heads=n_heads,
                    dropout=attention_dropout,
                )
            else:
                attention = Attention(d_token=d_token, n_heads=n_heads, dropout=attention_dropout)
            self.blocks.append(Block(attention, first=index == 0, d_token=d_token, d_inner=d_inner, dropout=dropout))
        self.head = nn.Sequential(nn.LayerNorm(d_token), nn.ReLU(), nn.Linear(d_token, 1))
        threshold = ONE_BLOCK_BFLOAT16_FROM if n_blocks == 1 else BFLOAT16_FROM
        self.gains_from_bfloat16 = n_tokens * d_token >= threshold

    @property
    def activations_per_case(self) -> int:
        """The size of a case's tokens or, with one block, attention weights. It lets a batch be cut to fit a cache."""
        if len(self.blocks) == 1:
            return len(self.tokeniser.bias) * cast("Block", self.blocks[0]).attention.n_heads
        return self.tokeniser.bias.numel()

    def forward(self, batch: Batch) -> Tensor:
        if len(self.blocks) == 1 and not torch.compiler.is_exporting():
            only = cast("Block", self.blocks[0])
            attended = only.attention.for_class_token(self.class_token[0], self.tokeniser, batch.flat)
            tokens = only.feed_forward(self.class_token + attended, last=True)
        else:
            tokens = self.tokeniser(batch, self.class_token[0])
            for block in self.blocks:
                tokens = block(tokens, last=block is self.blocks[-1])
        return self.head(tokens[:, 0]).squeeze(1)
