"""GRU-D (Che et al. 2018): a GRU whose inputs and state decay with the time since the last observation.

Departures: static predictors join the last state in a head with one hidden layer; that head has no batch norm, and
there is no recurrent dropout; time since an observation is in units of the window.
"""

import torch
from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape, StateHead


class GRUD(nn.Module):
    means: Tensor

    def __init__(self, shape: Shape, *, d_hidden: int, dropout: float) -> None:
        super().__init__()
        n_signals = shape.n_signals
        self.register_buffer("means", torch.tensor(shape.signal_means))
        # Each input decays by its own gap alone. Rates start above zero, where the rectifier passes a gradient.
        self.input_rate = nn.Parameter(torch.rand(n_signals))
        self.input_bias = nn.Parameter(torch.zeros(n_signals))
        self.state_decay = nn.Linear(n_signals, d_hidden)
        with torch.no_grad():
            self.state_decay.weight.uniform_(0, 0.2 / n_signals)
            self.state_decay.bias.zero_()
        self.from_input = nn.Linear(2 * n_signals, 3 * d_hidden)
        nn.init.constant_(self.from_input.bias[d_hidden : 2 * d_hidden], -1.0)
        self.state_to_gates = nn.Linear(d_hidden, 2 * d_hidden, bias=False)
        self.state_to_candidate = nn.Linear(d_hidden, d_hidden, bias=False)
        self.head = StateHead(shape, d_hidden=d_hidden, dropout=dropout)

    def last_state(self, batch: Batch) -> Tensor:
        last, mask, gap = (tensor.transpose(0, 1).contiguous() for tensor in (batch.last, batch.mask, batch.gap))
        gap = gap / len(gap)
        trust = torch.exp(-(gap * self.input_rate + self.input_bias).relu() * (1 - mask))
        imputed = self.means + trust * (last - self.means)
        kept = torch.exp(-self.state_decay(gap).relu())
        # All that does not depend on the state is computed for every hour at once.
        d_hidden = kept.shape[2]
        gate_inputs, candidate_inputs = self.from_input(torch.cat([imputed, mask], 2)).split(
            [2 * d_hidden, d_hidden], 2
        )
        to_gates = self.state_to_gates.weight.T
        to_candidate = self.state_to_candidate.weight.T
        state = torch.zeros_like(kept[0])
        for keep, gate_input, candidate_input in zip(kept, gate_inputs, candidate_inputs, strict=True):
            state = keep * state
            reset, update = torch.addmm(gate_input, state, to_gates).sigmoid().chunk(2, 1)
            state = torch.lerp(state, torch.addmm(candidate_input, reset * state, to_candidate).tanh(), update)
        return state

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.last_state(batch), batch)
