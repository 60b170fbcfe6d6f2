"""FT-Transformer (Gorishniy et al. 2021): a token for each predictor, a class token, and pre-norm blocks.

Departures: the search space is far smaller than the paper's default (192 wide, 3 blocks, 8 heads), and attention
dropout is off unless asked for. On wide tables keys and values are compressed, as the paper does for its widest
data sets. The cases that pass together share the dropout mask of the predictors' tokens. All are for the sake of a CPU.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankshift_assets.learners.networks.batch import Batch, Shape, Tokeniser, uniform

COMPRESSED_FROM = 4
"""Keys and values are compressed if that makes them at least so many times fewer."""


class Attention(nn.Module):
    def __init__(self, *, d_token: int, n_heads: int, dropout: float) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.dropout = dropout
        self.query, self.key, self.value = (nn.Linear(d_token, d_token) for _ in range(3))
        self.out = nn.Linear(d_token, d_token) if n_heads > 1 else nn.Identity()
        for layer in self.children():
            if isinstance(layer, nn.Linear):
                nn.init.zeros_(layer.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            layer(tokens).unflatten(2, (self.n_heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        dropout = self.dropout if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        return self.out(mixed.transpose(1, 2).flatten(2))

    def for_class_token(self, class_token: Tensor, tokens: Tensor) -> Tensor:
        """Return `forward(tokens)[:, :1]`, applying the key and value maps to the one query and not to every token.

        The key's bias adds the same to every score, so the softmax drops it.
        """
        query = self.query(class_token[:, 0]).unflatten(1, (self.n_heads, -1))
        key_map, value_map = (layer.weight.unflatten(0, (self.n_heads, -1)) for layer in (self.key, self.value))
        probe = torch.einsum("bhe,hed->bhd", query * query.shape[2] ** -0.5, key_map)
        weights = functional.dropout((probe @ tokens.transpose(1, 2)).softmax(2), self.dropout, self.training)
        mixed = torch.einsum("bhd,hed->bhe", weights @ tokens, value_map)
        mixed = mixed + weights.sum(2, keepdim=True) * self.value.bias.view(self.n_heads, -1)
        return self.out(mixed.flatten(1))[:, None]


class CompressedAttention(Attention):
    """Linformer (Wang et al. 2020): one learnt map mixes the tokens' keys, and their values, into a few."""

    def __init__(self, *, n_tokens: int, n_keys: int, d_token: int, n_heads: int, dropout: float) -> None:
        super().__init__(d_token=d_token, n_heads=n_heads, dropout=dropout)
        self.compress = nn.Linear(n_tokens, n_keys, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """Attend to the compressed tokens. All four maps are applied to those few, which leaves two large products."""
        mix = self.compress.weight
        heads = (self.n_heads, -1)
        mixed = mix.expand(tokens.shape[0], -1, -1) @ tokens
        keys, values = (
            (mixed @ layer.weight.T + mix.sum(1, keepdim=True) * layer.bias).unflatten(2, heads)
            for layer in (self.key, self.value)
        )
        keys = keys * keys.shape[3] ** -0.5
        probes = torch.einsum("bkhe,hed->bdhk", keys, self.query.weight.unflatten(0, heads)).flatten(2)
        offsets = torch.einsum("bkhe,he->bhk", keys, self.query.bias.unflatten(0, heads)).flatten(1)
        scores = torch.baddbmm(offsets[:, None], tokens, probes)
        weights = functional.dropout(scores.unflatten(2, heads).softmax(3), self.dropout, self.training).flatten(2)
        if not isinstance(self.out, nn.Linear):
            return weights @ values[:, :, 0]
        values = torch.einsum("bkhe,dhe->bhkd", values, self.out.weight.unflatten(1, heads)).flatten(1, 2)
        return torch.baddbmm(self.out.bias, weights, values)


class Block(nn.Module):
    def __init__(self, attention: Attention, *, first: bool, d_token: int, dropout: float) -> None:
        super().__init__()
        d_inner = d_token * 4 // 3
        # As in the paper, the first block's attention sees the tokens without a norm.
        self.attention_norm = nn.Identity() if first else nn.LayerNorm(d_token)
        self.attention = attention
        self.feed_norm = nn.LayerNorm(d_token)
        self.widen = nn.Linear(d_token, 2 * d_inner)
        self.narrow = nn.Linear(d_inner, d_token)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, last: bool) -> Tensor:
        normed = self.attention_norm(tokens)
        if last:
            tokens = tokens[:, :1]
            tokens = tokens + self.attention.for_class_token(self.attention_norm(tokens), normed)
        else:
            tokens = tokens + self.attention(normed)
        normed = self.feed_norm(tokens)
        halves = zip(self.widen.weight.chunk(2), self.widen.bias.chunk(2), strict=True)
        signal, gate = (functional.linear(normed, weight, bias) for weight, bias in halves)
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
    ) -> None:
        super().__init__()
        n_tokens = 1 + shape.n_numeric + len(shape.levels)
        self.tokeniser = Tokeniser(shape, d_token=d_token)
        self.class_token = uniform(d_token**-0.5, 1, 1, d_token)
        self.blocks = nn.ModuleList()
        for at in range(n_blocks):
            sizes: dict[str, Any] = {"d_token": d_token, "n_heads": n_heads, "dropout": attention_dropout}
            # In the last block only the class token asks, which is cheap as it is.
            if at < n_blocks - 1 and 0 < COMPRESSED_FROM * compressed_keys <= n_tokens:
                attention: Attention = CompressedAttention(n_tokens=n_tokens, n_keys=compressed_keys, **sizes)
            else:
                attention = Attention(**sizes)
            self.blocks.append(Block(attention, first=at == 0, d_token=d_token, dropout=dropout))
        self.head = nn.Sequential(nn.LayerNorm(d_token), nn.ReLU(), nn.Linear(d_token, 1))

    @property
    def activations_per_case(self) -> int:
        return self.tokeniser.bias.numel()

    def forward(self, batch: Batch) -> Tensor:
        tokens = torch.cat([self.class_token.expand(batch.flat.shape[0], -1, -1), self.tokeniser(batch)], 1)
        for block in self.blocks:
            tokens = block(tokens, last=block is self.blocks[-1])
        return self.head(tokens[:, 0]).squeeze(1)
