"""The training loop of every network: AdamW on the log loss, with early stopping on the validation cases."""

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
from rankshift_assets.learners.networks.precision import WorkingCopy, restored_product_precision, training_dtype

PREDICTION_BATCH_SIZE = 256
MAX_ACTIVATIONS = 400_000
"""Roughly how many of a layer's float32 activations fit in a CPU's cache. A larger batch passes in pieces."""
MIN_STEPS_PER_EPOCH = 16
"""The fewest optimiser steps in an epoch.

A small training set gets smaller batches, or early stopping would end the training before anything is learnt.
"""


@dataclass(frozen=True)
class Schedule:
    """The hyperparameters of the optimiser and of early stopping."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    patience: int
    stop_on: str = "log_loss"
    """The measure of the validation cases that chooses the best epoch: "log_loss" or "auprc"."""
    decay_on: str = "matrices"
    """The parameters that weight decay applies to: the layers' weight "matrices", or "all"."""
    clip_gradients: bool = True
    """Whether each step's gradient is scaled down to a norm of at most 1."""


class Model(nn.Module):
    """A network with the log odds of the training prevalence added to its output.

    An untrained network thus predicts about the prevalence, and spends no epochs on learning the intercept.
    """

    def __init__(self, network: nn.Module, shape: Shape, prevalence: float) -> None:
        super().__init__()
        self.network = network
        self.shape = shape
        self.prior = math.log(prevalence / (1 - prevalence))

    def forward(self, batch: Batch) -> Tensor:
        """Return each case's log odds.

        An ensemble network returns the shape (members, cases) in training, and otherwise the log odds of its members'
        mean risk.
        """
        log_odds = self.network(batch).float() + self.prior
        if self.training or log_odds.ndim == 1:
            return log_odds
        return logsigmoid(log_odds).logsumexp(0) - logsigmoid(-log_odds).logsumexp(0)


@contextmanager
def seeded(seed: int, threads: int, device: str = "cpu") -> Iterator[None]:
    """Seed PyTorch's random generators within the block, and set its number of threads."""
    torch.set_num_threads(threads)
    # Recurrent states decay to denormal numbers, on which a CPU is many times slower, so these are flushed to zero.
    torch.set_flush_denormal(True)
    # Allocating and freeing one large block makes glibc keep smaller blocks for reuse, which speeds up every step.
    torch.empty(30_000_000, dtype=torch.uint8)
    try:
        with torch.random.fork_rng(devices=[torch.cuda.current_device()] if device == "cuda" else []):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)


def _micro_batch_size(model: Model, batch: Batch, batch_size: int) -> int:
    """Return how many cases to pass through the network at once, so that the activations stay in the CPU's cache.

    The answer is `batch_size` on a GPU, and for a network that does not declare its `activations_per_case`.
    """
    activations_per_case = getattr(model.network, "activations_per_case", 0) if batch.flat.is_cpu else 0
    capacity = MAX_ACTIVATIONS * torch.float32.itemsize // batch.flat.itemsize
    pieces = max(1, round(batch_size * activations_per_case / capacity))
    return math.ceil(batch_size / pieces)


@torch.no_grad()
def _log_odds(model: Model, batch: Batch) -> Tensor:
    model.eval()
    size = _micro_batch_size(model, batch, PREDICTION_BATCH_SIZE)
    starts = range(0, len(batch.flat), size)
    return torch.cat([model(batch.take(slice(start, start + size))) for start in starts])


def risks(model: Model, inputs: Inputs, device: str) -> np.ndarray:
    """Return each case's risk, computed on `device`. The model is left on the CPU."""
    log_odds = _log_odds(model.to(device), to_batch(inputs, model.shape, device))
    model.cpu()
    return log_odds.cpu().double().sigmoid().numpy()


def make_optimiser(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    """Return AdamW. By default the weight matrices decay, and biases, norms and token embeddings do not."""
    decayed = []
    not_decayed = []
    for name, parameter in model.named_parameters():
        is_matrix = parameter.ndim > 1 and "bias" not in name and "token" not in name
        if is_matrix or schedule.decay_on == "all":
            decayed.append(parameter)
        else:
            not_decayed.append(parameter)
    groups = [{"params": decayed, "weight_decay": schedule.weight_decay}, {"params": not_decayed, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, schedule.learning_rate, fused=True)


def run_epoch(
    model: Model,
    optimiser: torch.optim.Optimizer,
    batch: Batch,
    outcome: Tensor,
    batch_size: int,
    weight: Tensor | None = None,
    *,
    clip_gradients: bool = True,
) -> None:
    """Train the model for one pass over the cases of `batch`, in shuffled mini-batches of at most `batch_size`.

    The forward and backward passes use the floating-point type of `batch`.
    """
    model.train()
    working = WorkingCopy(model, batch.flat.dtype)
    parameters = list(model.parameters())
    steps = max(math.ceil(len(outcome) / batch_size), min(MIN_STEPS_PER_EPOCH, len(outcome)))
    for rows in torch.randperm(len(outcome)).to(outcome.device).tensor_split(steps):
        optimiser.zero_grad()
        for piece in rows.split(_micro_batch_size(model, batch, len(rows))):
            with restored_product_precision():
                log_odds = working.model(batch.take(piece))
                piece_weight = None if weight is None else weight[piece]
                loss = log_loss(log_odds, outcome[piece].expand_as(log_odds), piece_weight)
                (loss * (len(piece) / len(rows))).backward()
        working.hand_over_gradients()
        if clip_gradients:
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimiser.step()
        working.refresh_weights()


def _targets(cases: Labelled, device: str) -> tuple[Tensor, Tensor | None]:
    """Return the cases' outcomes, and their weights scaled to a mean of 1, or None if the cases have no weights."""
    outcome = torch.tensor(cases.outcome, dtype=torch.float32, device=device)
    if cases.weight is None:
        return outcome, None
    return outcome, outcome.new_tensor(cases.weight / cases.weight.mean())


def _negative_auprc(log_odds: Tensor, cases: Labelled) -> float:
    """Return minus the AUPRC of the cases' log odds, so that lower is better. Class weights do not count in it."""
    from sklearn.metrics import average_precision_score

    scores = log_odds.cpu().numpy()
    return -float(average_precision_score(cases.outcome, scores, sample_weight=cases.censoring_weight))


def train(
    architecture: type[nn.Module],
    sizes: dict[str, Any],
    schedule: Schedule,
    training: Labelled,
    validation: Labelled,
    device: str,
) -> Model:
    """Train a network on `device`, and return it on the CPU with the weights of its best epoch on `validation`."""
    shape = training.cached("shape", lambda: shape_of(training.inputs))
    prevalence = float(np.average(training.outcome, weights=training.weight))
    model = Model(architecture(shape, **sizes), shape, prevalence).to(device)
    dtype = training_dtype(model.network, device)
    batch = training.cached(f"{dtype} on {device}", lambda: to_batch(training.inputs, shape, device).cast(dtype))
    validation_batch = to_batch(validation.inputs, shape, device)
    outcome, weight = _targets(training, device)
    validation_targets = _targets(validation, device)
    optimiser = make_optimiser(model, schedule)
    best_loss = math.inf
    best_epoch = 0
    best_state = {}
    for epoch in range(schedule.epochs):
        run_epoch(model, optimiser, batch, outcome, schedule.batch_size, weight, clip_gradients=schedule.clip_gradients)
        log_odds = _log_odds(model, validation_batch)
        loss = float(log_loss(log_odds, *validation_targets))
        if not math.isfinite(loss):
            raise Diverged(f"the loss is not finite after epoch {epoch + 1}")
        if schedule.stop_on == "auprc":
            loss = _negative_auprc(log_odds, validation)
        if loss < best_loss:
            best_loss = loss
            best_epoch = epoch
            best_state = copy.deepcopy(model.state_dict())
        elif epoch - best_epoch >= schedule.patience:
            break
    model.load_state_dict(best_state)
    model.zero_grad()
    return model.cpu()
