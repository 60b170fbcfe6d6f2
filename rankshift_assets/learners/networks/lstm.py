"""An LSTM (Hochreiter and Schmidhuber 1997) that reads each signal's last value and whether it was just measured."""

import torch
from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape, StateHead


class LSTM(nn.Module):
    def __init__(self, shape: Shape, *, d_hidden: int, n_layers: int, dropout: float) -> None:
        super().__init__()
        dropout_between_layers = dropout if n_layers > 1 else 0.0
        self.lstm = nn.LSTM(2 * shape.n_signals, d_hidden, n_layers, batch_first=True, dropout=dropout_between_layers)
        # The forget gates start with a positive bias, so that an untrained network remembers the first hours.
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias_ih"):
                nn.init.constant_(bias[d_hidden : 2 * d_hidden], 2.0)
        self.head = StateHead(shape, d_hidden=d_hidden, dropout=dropout)
        self.activations_per_case = shape.n_hours * d_hidden

    def forward(self, batch: Batch) -> Tensor:
        _, (state, _) = self.lstm(torch.cat([batch.last, batch.mask], 2))
        return self.head(state[-1], batch)
