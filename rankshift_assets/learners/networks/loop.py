"""The training loop of every network: AdamW on the log loss, stopped early by the validation log loss."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.functional import logsigmoid

from rankshift_assets.learners.interface import Diverged, Inputs, Labelled
from rankshift_assets.learners.networks.batch import Batch, Shape, shape_of, to_batch

PREDICTION_BATCH_SIZE = 256
MAX_ACTIVATIONS = 400_000
# With few cases a pass is a handful of steps, and patience would run out before anything is learnt.
MIN_STEPS_PER_EPOCH = 16


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    patience: int


class Model(nn.Module):
    """An architecture whose output starts at the training prevalence, so no epoch is spent on finding it."""

    def __init__(self, network: nn.Module, shape: Shape, prevalence: float) -> None:
        super().__init__()
        self.network = network
        self.shape = shape
        self.prior = math.log(prevalence / (1 - prevalence))

    def forward(self, batch: Batch) -> Tensor:
        """Return the log odds. An ensemble trains on (members, cases), and predicts the mean of its members' risks."""
        log_odds = self.network(batch) + self.prior
        if self.training or log_odds.ndim == 1:
            return log_odds
        return logsigmoid(log_odds).logsumexp(0) - logsigmoid(-log_odds).logsumexp(0)


@contextmanager
def seeded(seed: int, threads: int, device: str = "cpu") -> Iterator[None]:
    torch.set_num_threads(threads)
    # Decayed states reach denormal numbers, on which a CPU is many times slower.
    torch.set_flush_denormal(True)
    # Once glibc has freed a block this large, it keeps smaller ones instead of asking the system anew at each step.
    torch.empty(30_000_000, dtype=torch.uint8)
    try:
        with torch.random.fork_rng(devices=[torch.cuda.current_device()] if device == "cuda" else []):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)


def _micro_batch_size(model: Model, batch: Batch, most: int) -> int:
    """Return the cases per forward pass that keep a network's activations in the CPU's cache, if it says their size."""
    numbers = getattr(model.network, "activations_per_case", 0) if batch.flat.is_cpu else 0
    return math.ceil(most / max(1, round(most * numbers / MAX_ACTIVATIONS)))


@torch.no_grad()
def _log_odds(model: Model, batch: Batch) -> Tensor:
    model.eval()
    size = _micro_batch_size(model, batch, PREDICTION_BATCH_SIZE)
    return torch.cat([model(batch.take(slice(start, start + size))) for start in range(0, len(batch.flat), size)])


def risks(model: Model, inputs: Inputs, device: str) -> np.ndarray:
    log_odds = _log_odds(model.to(device), to_batch(inputs, model.shape, device))
    model.cpu()
    return log_odds.cpu().double().sigmoid().numpy()


def make_optimiser(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    # Only the layers' weight matrices decay: not biases, norms or tokens.
    decays = {
        name: tensor.ndim > 1 and "bias" not in name and "token" not in name
        for name, tensor in model.named_parameters()
    }
    groups = [
        {
            "params": [tensor for name, tensor in model.named_parameters() if decays[name] == decay],
            "weight_decay": schedule.weight_decay if decay else 0.0,
        }
        for decay in (True, False)
    ]
    return torch.optim.AdamW(groups, schedule.learning_rate, fused=True)


def run_epoch(
    model: Model,
    optimiser: torch.optim.Optimizer,
    batch: Batch,
    outcome: Tensor,
    batch_size: int,
    weight: Tensor | None = None,
) -> None:
    model.train()
    steps = max(math.ceil(len(outcome) / batch_size), min(MIN_STEPS_PER_EPOCH, len(outcome)))
    for rows in torch.randperm(len(outcome)).to(outcome.device).tensor_split(steps):
        optimiser.zero_grad()
        for piece in rows.split(_micro_batch_size(model, batch, len(rows))):
            log_odds = model(batch.take(piece))
            loss = log_loss(log_odds, outcome[piece].expand_as(log_odds), None if weight is None else weight[piece])
            (loss * (len(piece) / len(rows))).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()


def _targets(cases: Labelled, device: str) -> tuple[Tensor, Tensor | None]:
    """Return the outcomes, and any weights scaled to a mean of 1."""
    outcome = torch.tensor(cases.outcome, dtype=torch.float32, device=device)
    return outcome, None if cases.weight is None else outcome.new_tensor(cases.weight / cases.weight.mean())


def train(
    architecture: type[nn.Module],
    sizes: dict[str, Any],
    schedule: Schedule,
    training: Labelled,
    validation: Labelled,
    device: str,
) -> Model:
    """Train a network on `device`, and return it as it was after its best epoch, on the CPU."""
    shape = shape_of(training.inputs)
    prevalence = float(np.average(training.outcome, weights=training.weight))
    model = Model(architecture(shape, **sizes), shape, prevalence).to(device)
    batch = training.cached(f"tensors on {device}", lambda: to_batch(training.inputs, shape, device))
    validation_batch = to_batch(validation.inputs, shape, device)
    (outcome, weight) = _targets(training, device)
    validation_targets = _targets(validation, device)
    optimiser = make_optimiser(model, schedule)
    best_loss = math.inf
    best_epoch = 0
    best_state = {}
    for epoch in range(schedule.epochs):
        run_epoch(model, optimiser, batch, outcome, schedule.batch_size, weight)
        loss = float(log_loss(_log_odds(model, validation_batch), *validation_targets))
        if not math.isfinite(loss):
            raise Diverged(f"the loss is not finite after epoch {epoch + 1}")
        if loss < best_loss:
            best_loss = loss
            best_epoch = epoch
            best_state = copy.deepcopy(model.state_dict())
        elif epoch - best_epoch >= schedule.patience:
            break
    model.load_state_dict(best_state)
    model.zero_grad()
    return model.cpu()
