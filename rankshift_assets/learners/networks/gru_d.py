"""GRU-D (Che et al. 2018): a GRU whose inputs and state decay with the time since the last observation.

It departs from the paper in these ways. The static predictors join the last state in an output network, which by
default has one hidden layer. There is no batch norm and no recurrent dropout. The time since an observation is measured
as a fraction of the observation window.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape, StateHead
from rankshift_assets.learners.networks.layers import exp_of_minus, linear_parts, tanh_

NARROW = 64
"""Below this width, an hour's matrices are so small that the loop over the hours is fastest in float32."""


class Hour(NamedTuple):
    """The values that the GRU-D's cell computes in one hour. Each has a row for each case."""

    previous: Tensor
    """The previous hour's state."""
    decayed: Tensor
    """The previous hour's state after its decay."""
    reset: Tensor
    update: Tensor
    after_reset: Tensor
    """The decayed state times the reset gates."""
    candidate: Tensor
    change: Tensor
    """The hour's new state minus the decayed state."""


class Recurrence(torch.autograd.Function):
    """The GRU-D's loop over the hours, with a backward pass that is faster than the one that autograd derives.

    `gate_inputs` and `candidate_inputs` hold the inputs' part of the gates and of the candidate state. Both, and
    `decays`, have the shape (hours, cases, values). The result is the last hour's state.
    """

    @staticmethod
    def forward(
        ctx: Any, gate_inputs: Tensor, candidate_inputs: Tensor, decays: Tensor, to_gates: Tensor, to_candidate: Tensor
    ) -> Tensor:
        ctx.dtype = decays.dtype
        if decays.shape[2] < NARROW:
            inputs = (gate_inputs, candidate_inputs, decays, to_gates, to_candidate)
            gate_inputs, candidate_inputs, decays, to_gates, to_candidate = (tensor.float() for tensor in inputs)
        ctx.constants = (decays, to_gates, to_candidate)
        ctx.hours = []
        to_gates = to_gates.T.contiguous()
        to_candidate = to_candidate.T.contiguous()
        state = torch.zeros_like(decays[0])
        for gate_input, candidate_input, decay in zip(gate_inputs, candidate_inputs, decays, strict=True):
            decayed = decay * state
            gates = torch.addmm(gate_input, decayed, to_gates).sigmoid_()
            reset, update = gates.chunk(2, 1)
            after_reset = reset * decayed
            candidate = tanh_(torch.addmm(candidate_input, after_reset, to_candidate))
            change = (candidate - decayed).mul_(update)
            ctx.hours.append(Hour(state, decayed, reset, update, after_reset, candidate, change))
            state = decayed + change
        return state.to(ctx.dtype)

    @staticmethod
    def backward(ctx: Any, d_state: Tensor) -> tuple[Tensor, ...]:
        """Return the gradients of the five inputs. A name that starts with `d_` holds the loss's gradient."""
        decays, to_gates, to_candidate = ctx.constants
        d_state = d_state.to(decays.dtype)
        n_hours, n_cases, width = decays.shape
        d_gate_inputs = decays.new_empty(n_hours, n_cases, 2 * width)
        d_candidate_inputs = torch.empty_like(decays)
        d_decays = torch.empty_like(decays)
        steps = zip(ctx.hours, decays, d_gate_inputs, d_candidate_inputs, d_decays, strict=True)
        for hour, decay, d_gate_input, d_candidate_input, d_decay in reversed(list(steps)):
            d_reset_input, d_update_input = d_gate_input.chunk(2, 1)
            d_candidate = d_state * hour.update
            d_kept = d_state - d_candidate
            torch.sub(d_candidate, (d_candidate * hour.candidate).mul_(hour.candidate), out=d_candidate_input)
            d_after_reset = d_candidate_input @ to_candidate
            d_through_reset = d_after_reset * hour.reset
            # The derivative of a sigmoid gate g is g * (1 - g). In each product below, one factor holds each part.
            torch.mul(d_after_reset.sub_(d_through_reset), hour.after_reset, out=d_reset_input)
            torch.mul(d_kept, hour.change, out=d_update_input)
            d_decayed = d_kept.add_(d_through_reset).addmm_(d_gate_input, to_gates)
            torch.mul(d_decayed, hour.previous, out=d_decay)
            d_state = d_decayed.mul_(decay)
        d_gate_inputs = d_gate_inputs.to(ctx.dtype)
        d_candidate_inputs = d_candidate_inputs.to(ctx.dtype)
        decayed = torch.cat([hour.decayed for hour in ctx.hours]).to(ctx.dtype)
        after_reset = torch.cat([hour.after_reset for hour in ctx.hours]).to(ctx.dtype)
        d_to_gates = d_gate_inputs.flatten(0, 1).T @ decayed
        d_to_candidate = d_candidate_inputs.flatten(0, 1).T @ after_reset
        return d_gate_inputs, d_candidate_inputs, d_decays, d_to_gates, d_to_candidate


class GRUD(nn.Module):
    gains_from_bfloat16 = True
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
        gap = batch.gap.transpose(0, 1).contiguous() / len(last)
        input_decays = exp_of_minus((gap * self.input_rate + self.input_bias).relu_() * (1 - mask))
        imputed = self.means + input_decays * (last - self.means)
        decays = exp_of_minus(self.state_decay(gap).relu())
        # The inputs' part of the gates does not depend on the state, so it is computed for all hours before the loop.
        sizes = [2 * decays.shape[2], decays.shape[2]]
        from_inputs = linear_parts(torch.cat([imputed, mask], 2), self.from_input.weight, self.from_input.bias, sizes)
        return Recurrence.apply(*from_inputs, decays, self.state_to_gates.weight, self.state_to_candidate.weight)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.last_state(batch), batch)
