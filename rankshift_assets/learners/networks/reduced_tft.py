"""A much reduced Temporal Fusion Transformer, as some comparisons of algorithms use it.

The inputs pass a sigmoid gate and a linear map, then an LSTM, then one self-attention with a residual connection and a
layer norm. The last hour's output gives the log odds. There are no variable selection networks or static contexts.
"""

from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape, StateHead, hourly_inputs
from rankshift_assets.learners.networks.ft_transformer import Attention


class ReducedTFT(nn.Module):
    gains_from_bfloat16 = True

    def __init__(
        self, shape: Shape, *, d_hidden: int, n_heads: int, dropout: float, mask: bool = True, head: str = "hidden"
    ) -> None:
        super().__init__()
        n_inputs = 2 * shape.n_signals if mask else shape.n_signals
        self.gate = nn.Linear(n_inputs, n_inputs)
        self.projection = nn.Linear(n_inputs, d_hidden)
        self.lstm = nn.LSTM(d_hidden, d_hidden, batch_first=True)
        self.attention = Attention(d_token=d_hidden, n_heads=n_heads, dropout=dropout)
        self.norm = nn.LayerNorm(d_hidden)
        self.head = StateHead(shape, d_hidden=d_hidden, dropout=dropout, head=head)
        self.activations_per_case = shape.n_hours * d_hidden

    def forward(self, batch: Batch) -> Tensor:
        hours = hourly_inputs(batch, self.gate.in_features)
        states, _ = self.lstm(self.projection(hours * self.gate(hours).sigmoid()))
        # Only the last hour's output is used, so attention is computed for that hour's query alone.
        last = states[:, -1:]
        attended = self.norm(last + self.attention.for_one_token(last, states))
        return self.head(attended[:, 0], batch)
