"""Optuna's search, one trial at a time. A trial depends only on those before it, so tuning can stop and go on."""

from typing import Any

import numpy as np
import optuna

from rankshift_assets.engine.results import Result
from rankshift_assets.learners.interface import Diverged, Space
from rankshift_assets.study.keys import Metric

# No final fit has this seed: its validation score would carry the luck that won the tuning.
TUNING_SEED = 1000


class Trial(Result):
    trial: int
    score: float | None
    """None if it diverged."""
    cpu_seconds: float
    params: dict[str, Any]


class Tuned(Result):
    algorithm: str
    design: str
    metric: Metric
    best_validation_score: float
    best_hyperparameters: dict[str, Any]
    family: str
    device: str
    search_space: dict[str, str]
    diverged: int
    cpu_seconds: float
    trials: list[Trial]


def objective(metric: Metric, outcome: np.ndarray, risk: np.ndarray) -> float:
    from sklearn import metrics

    score = {
        "auprc": metrics.average_precision_score,
        "auroc": metrics.roc_auc_score,
        "brier": metrics.brier_score_loss,
    }
    return float(score[metric](outcome, risk))


def propose(space: Space, earlier: list[Trial], metric: Metric) -> dict[str, Any]:
    """The next trial's hyperparameters."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # A sampler that was seeded once would repeat its first draws after a restart.
    sampler = optuna.samplers.TPESampler(seed=len(earlier))
    study = optuna.create_study(direction="minimize" if metric == "brier" else "maximize", sampler=sampler)
    distributions = {name: dimension.distribution for name, dimension in sorted(space.items())}
    for trial in earlier:
        state = optuna.trial.TrialState.FAIL if trial.score is None else optuna.trial.TrialState.COMPLETE
        study.add_trial(
            optuna.trial.create_trial(state=state, value=trial.score, params=trial.params, distributions=distributions)
        )
    if not earlier:
        study.enqueue_trial({name: dimension.first for name, dimension in space.items() if dimension.first is not None})
    return study.ask(distributions).params


def best(trials: list[Trial], metric: Metric) -> Trial:
    finished = [trial for trial in trials if trial.score is not None]
    if not finished:
        raise Diverged(f"all {len(trials)} trials diverged; narrow the search space")
    choose = min if metric == "brier" else max
    return choose(finished, key=lambda trial: trial.score or 0.0)


def exactly(space: Space) -> dict[str, list[Any]]:
    """The space as JSON."""
    as_json = optuna.distributions.distribution_to_json
    return {name: [as_json(dimension.distribution), dimension.first] for name, dimension in space.items()}


def describe(space: Space) -> dict[str, str]:
    described = {}
    for name, dimension in space.items():
        searched: Any = dimension.distribution
        if isinstance(searched, optuna.distributions.CategoricalDistribution):
            described[name] = ", ".join(map(str, searched.choices))
        else:
            described[name] = f"{searched.low:g} to {searched.high:g}{' (log)' if searched.log else ''}"
    return described
