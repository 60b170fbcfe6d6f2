"""Optuna's search, in fixed rounds. A trial depends only on the rounds before its own.

So a round's trials can run side by side or in turn to the same result, and tuning can stop and go on.
"""

import itertools
from typing import Any

import numpy as np
import optuna

from rankshift_assets.engine.results import Real, Result
from rankshift_assets.learners.interface import Diverged, Labelled, Space
from rankshift_assets.metrics import STUDY_METRICS, StudyMetricName

# No final fit has this seed: its validation score would carry the luck that won the tuning.
TUNING_SEED = 1000
FIRST_ROUND = 10
"""TPE draws so many trials at random, whatever they score."""
LATER_ROUNDS = 5
GOLDEN_RATIO = (5**0.5 - 1) / 2
"""Its multiples, less their whole parts, are spread evenly between 0 and 1 however many are taken."""


class Trial(Result):
    trial: int
    score: float | None
    """The validation score, or None if it diverged."""
    cpu_seconds: float
    params: dict[str, Any]


class TuningResult(Result):
    algorithm: str
    design: str
    metric: StudyMetricName
    best_validation_score: Real
    best_hyperparameters: dict[str, Any]
    family: str
    device: str
    search_space: dict[str, str]
    diverged: int
    cpu_seconds: float
    trials: list[Trial]
    chances: list[float] = []
    """Each trial's chance of winning on other validation patients."""
    members: list[str] = []
    """An ensemble's algorithms. It has no trials and so no best score, and its time is the sum of theirs."""


def objective(metric: StudyMetricName, cases: Labelled, risk: np.ndarray) -> float:
    """Return the score in `metric` of a trial that gives the validation `cases` these risks."""
    return float(STUDY_METRICS[metric].objective(cases.outcome, risk, cases.weight))


def rounds(trials: int) -> list[range]:
    """Return the trials' numbers, from 1, by round.

    A trial waits on all of the earlier rounds, and on none of its own.
    """
    starts = [1, *range(FIRST_ROUND + 1, trials + 1, LATER_ROUNDS)]
    return [range(start, stop) for start, stop in itertools.pairwise([*starts, trials + 1])]


def propose(space: Space, earlier: list[Trial], metric: StudyMetricName, number: int | None = None) -> dict[str, Any]:
    """Return the hyperparameters of trial `number`, by default the one that follows `earlier`.

    The trials between them are proposed too, and stand as running, which steers TPE away from repeating them.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="minimize" if STUDY_METRICS[metric].better == "lower" else "maximize")
    distributions = {name: dimension.distribution for name, dimension in sorted(space.items())}
    for trial in earlier:
        state = optuna.trial.TrialState.FAIL if trial.score is None else optuna.trial.TrialState.COMPLETE
        study.add_trial(
            optuna.trial.create_trial(state=state, value=trial.score, params=trial.params, distributions=distributions)
        )
    if not earlier:
        study.enqueue_trial({name: dimension.first for name, dimension in space.items() if dimension.first is not None})
    for before in range(len(earlier), number or len(earlier) + 1):
        # A sampler that was seeded once would repeat its first draws after a restart.
        study.sampler = optuna.samplers.TPESampler(seed=before, n_startup_trials=FIRST_ROUND, constant_liar=True)
        params = study.ask(distributions).params
    return params


def best(trials: list[Trial], metric: StudyMetricName) -> Trial:
    finished = [trial for trial in trials if trial.score is not None]
    if not finished:
        raise Diverged(f"all {len(trials)} trials diverged; narrow the search space")
    choose = min if STUDY_METRICS[metric].better == "lower" else max
    return choose(finished, key=lambda trial: trial.score or 0.0)


def chances_of_winning(trials: list[Trial], metric: StudyMetricName, events: int) -> list[float]:
    """Return each trial's chance of being the best on another validation sample with `events` of the rarer class.

    The scores are taken to move by Gumbel noise, so the chances are their softmax. A diverged trial has none.
    """
    scores = np.array([trial.score for trial in trials], float)
    behind = np.abs(scores - (best(trials, metric).score or 0.0))
    odds = np.nan_to_num(np.exp(-behind * np.sqrt(events) / STUDY_METRICS[metric].validation_noise))
    return (odds / odds.sum()).tolist()


def contender(trials: list[Trial], chances: list[float], run: int) -> Trial:
    """Return the trial that wins the search in an imagined rerun, so that fits differ as reruns of the tuning would.

    Run 0 takes the best. Over runs 0, 1, 2 and so on, each trial is taken about as often as its chance says.
    """
    order = np.argsort(-np.array(chances), kind="stable")
    reached = np.cumsum(np.take(chances, order))
    return trials[order[np.searchsorted(reached, run * GOLDEN_RATIO % 1)]]


def space_as_json(space: Space) -> dict[str, list[Any]]:
    """Return the space as JSON."""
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
