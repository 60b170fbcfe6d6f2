"""FT-Transformer (Gorishniy et al. 2021): a token for each predictor, a class token, and pre-norm blocks.

Departures: the search space is far smaller than the paper's default (192 wide, 3 blocks, 8 heads), and attention
dropout is off unless asked for. Both are for the sake of a CPU.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankshift_assets.learners.networks.batch import Batch, Shape, Tokeniser, uniform


class Attention(nn.Module):
    def __init__(self, *, d_token: int, n_heads: int, dropout: float) -> None:
        super().__init__()
        self.n_heads, self.dropout = n_heads, dropout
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

    def for_class_token(self, tokens: Tensor) -> Tensor:
        """`forward(tokens)[:, :1]`, with the key and value maps applied to the one query instead of to every token.

        The key's bias adds the same to every score, so the softmax drops it.
        """
        query = self.query(tokens[:, 0]).unflatten(1, (self.n_heads, -1))
        key_map, value_map = (layer.weight.unflatten(0, (self.n_heads, -1)) for layer in (self.key, self.value))
        probe = torch.einsum("bhe,hed->bhd", query * query.shape[2] ** -0.5, key_map)
        weights = functional.dropout((probe @ tokens.transpose(1, 2)).softmax(2), self.dropout, self.training)
        mixed = torch.einsum("bhd,hed->bhe", weights @ tokens, value_map)
        mixed = mixed + weights.sum(2, keepdim=True) * self.value.bias.view(self.n_heads, -1)
        return self.out(mixed.flatten(1))[:, None]


class Block(nn.Module):
    def __init__(self, *, first: bool, d_token: int, n_heads: int, dropout: float, attention_dropout: float) -> None:
        super().__init__()
        d_inner = d_token * 4 // 3
        # As in the paper, the first block's attention sees the tokens without a norm.
        self.attention_norm = nn.Identity() if first else nn.LayerNorm(d_token)
        self.attention = Attention(d_token=d_token, n_heads=n_heads, dropout=attention_dropout)
        self.feed_norm = nn.LayerNorm(d_token)
        self.widen, self.narrow = nn.Linear(d_token, 2 * d_inner), nn.Linear(d_inner, d_token)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, last: bool) -> Tensor:
        normed = self.attention_norm(tokens)
        tokens = tokens[:, :1] + self.attention.for_class_token(normed) if last else tokens + self.attention(normed)
        signal, gate = self.widen(self.feed_norm(tokens)).chunk(2, 2)
        return tokens + self.narrow(self.dropout(signal * gate.relu()))


class FTTransformer(nn.Module):
    def __init__(
        self, shape: Shape, *, n_blocks: int, d_token: int, n_heads: int, dropout: float, attention_dropout: float
    ) -> None:
        super().__init__()
        self.tokeniser = Tokeniser(shape, d_token=d_token)
        self.class_token = uniform(d_token**-0.5, 1, 1, d_token)
        self.blocks = nn.ModuleList(
            Block(first=at == 0, d_token=d_token, n_heads=n_heads, dropout=dropout, attention_dropout=attention_dropout)
            for at in range(n_blocks)
        )
        self.head = nn.Sequential(nn.LayerNorm(d_token), nn.ReLU(), nn.Linear(d_token, 1))

    def forward(self, batch: Batch) -> Tensor:
        tokens = torch.cat([self.class_token.expand(len(batch.flat), -1, -1), self.tokeniser(batch)], 1)
        for block in self.blocks:
            tokens = block(tokens, last=block is self.blocks[-1])
        return self.head(tokens[:, 0]).squeeze(1)
