"""GRU-D (Che et al. 2018): a GRU whose inputs and state decay with the time since the last observation.

It departs from the paper in these ways. The static predictors join the last state in an output network, which by
default has one hidden layer. There is no batch norm and no recurrent dropout. The time since an observation is measured
as a fraction of the observation window.
"""

import torch
from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape, StateHead


class GRUD(nn.Module):
    means: Tensor

    def __init__(self, shape: Shape, *, d_hidden: int, dropout: float, head: str = "hidden") -> None:
        super().__init__()
        n_signals = shape.n_signals
        self.register_buffer("means", torch.tensor(shape.signal_means))
        # Each signal decays with the time since its own last observation. The decay rates start above zero, because the
        # ReLU that is applied to them has no gradient below zero.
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
        self.head = StateHead(shape, d_hidden=d_hidden, dropout=dropout, head=head)

    def last_state(self, batch: Batch) -> Tensor:
        """Return each case's hidden state after the last hour."""
        last = batch.last.transpose(0, 1).contiguous()
        mask = batch.mask.transpose(0, 1).contiguous()
        gap = batch.gap.transpose(0, 1).contiguous()
        gap = gap / len(gap)
        input_decay = torch.exp(-(gap * self.input_rate + self.input_bias).relu() * (1 - mask))
        imputed = self.means + input_decay * (last - self.means)
        state_decays = torch.exp(-self.state_decay(gap).relu())
        # The inputs' part of the gates does not depend on the state, so it is computed for all hours before the loop.
        d_hidden = state_decays.shape[2]
        projected = self.from_input(torch.cat([imputed, mask], 2))
        gate_inputs, candidate_inputs = projected.split([2 * d_hidden, d_hidden], 2)
        to_gates = self.state_to_gates.weight.T
        to_candidate = self.state_to_candidate.weight.T
        state = torch.zeros_like(state_decays[0])
        for decay, gate_input, candidate_input in zip(state_decays, gate_inputs, candidate_inputs, strict=True):
            state = decay * state
            reset, update = torch.addmm(gate_input, state, to_gates).sigmoid().chunk(2, 1)
            candidate = torch.addmm(candidate_input, reset * state, to_candidate).tanh()
            state = torch.lerp(state, candidate, update)
        return state

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.last_state(batch), batch)
