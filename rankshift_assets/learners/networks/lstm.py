"""An LSTM (Hochreiter and Schmidhuber 1997) that reads each signal's last value.

Unless `mask` is false, it also reads whether each signal was just measured.
"""

from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape, StateHead, hourly_inputs


class LSTM(nn.Module):
    gains_from_bfloat16 = True

    def __init__(
        self, shape: Shape, *, d_hidden: int, n_layers: int, dropout: float, mask: bool = True, head: str = "hidden"
    ) -> None:
        super().__init__()
        dropout_between_layers = dropout if n_layers > 1 else 0.0
        n_inputs = 2 * shape.n_signals if mask else shape.n_signals
        self.lstm = nn.LSTM(n_inputs, d_hidden, n_layers, batch_first=True, dropout=dropout_between_layers)
        # The forget gates start with a positive bias, so that an untrained network remembers the first hours.
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias_ih"):
                nn.init.constant_(bias[d_hidden : 2 * d_hidden], 2.0)
        self.head = StateHead(shape, d_hidden=d_hidden, dropout=dropout, head=head)
        # The gates make the activations larger than the states alone.
        self.activations_per_case = 2 * shape.n_hours * d_hidden

    def forward(self, batch: Batch) -> Tensor:
        _, (state, _) = self.lstm(hourly_inputs(batch, self.lstm.input_size))
        return self.head(state[-1], batch)
