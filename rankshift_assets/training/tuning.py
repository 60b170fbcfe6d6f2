"""The hyperparameter search, by Optuna's TPE sampler, in rounds of a fixed number of trials.

A trial depends only on the trials of earlier rounds. The result is therefore the same whether a round's trials run in
parallel or one by one, and whether or not the search is stopped and resumed.
"""

import itertools
from typing import Any

import numpy as np
import optuna

from rankshift_assets.engine.results import Real, Result
from rankshift_assets.learners.interface import Diverged, Labelled, Space
from rankshift_assets.metrics import STUDY_METRICS, StudyMetricName

TUNING_SEED = 1000
"""The seed of every trial. No final fit uses it, or its validation score would include the winning trial's luck."""
FIRST_ROUND = 10
"""The number of trials in the first round, whose hyperparameters do not depend on any score."""
LATER_ROUNDS = 5
"""The number of trials in each round after the first."""
GOLDEN_RATIO = (5**0.5 - 1) / 2
"""The golden ratio's inverse, 0.618. Its multiples, modulo 1, serve as evenly spread stand-ins for random numbers."""


class Trial(Result):
    """One setting of the hyperparameters that the search tried, with its score."""

    trial: int
    score: float | None
    """The score on the validation cases, or None if the fit diverged."""
    cpu_seconds: float
    params: dict[str, Any]


class TuningResult(Result):
    """The outcome of one algorithm's hyperparameter search in one design."""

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
    """Each trial's probability of having the best score if the validation patients were sampled again."""
    members: list[str] = []
    """The algorithms that an ensemble averages. An ensemble has no trials, and `cpu_seconds` is its members' total."""
    params_given: bool = False
    """Whether the study gave the hyperparameters. There are then no trials, and no validation score."""
    class_weights: bool = False
    """Whether the algorithm, or any member of an ensemble, is trained with balanced class weights."""
    variant: str | None = None
    """The name of the built-in algorithm's variant, such as "reduced", or None for its usual form."""
    static_predictors: bool = True
    """False for a sequence model that reads the hourly tensor alone."""


def objective(metric: StudyMetricName, cases: Labelled, risk: np.ndarray) -> float:
    """Return the score in `metric` of a trial that gives the validation `cases` these risks."""
    return float(STUDY_METRICS[metric].objective(cases.outcome, risk, cases.weight))


def rounds(trials: int) -> list[range]:
    """Return the numbers of the trials in each round, counted from 1.

    A trial must wait for all trials of earlier rounds, and for none of its own round.
    """
    starts = [1, *range(FIRST_ROUND + 1, trials + 1, LATER_ROUNDS)]
    return [range(start, stop) for start, stop in itertools.pairwise([*starts, trials + 1])]


def propose(space: Space, earlier: list[Trial], metric: StudyMetricName, number: int | None = None) -> dict[str, Any]:
    """Return the hyperparameters of trial `number`, which is by default the first trial after the finished `earlier`.

    Any trials between `earlier` and `number` are proposed too and marked as running, so that TPE does not repeat them.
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
    for index in range(len(earlier), number or len(earlier) + 1):
        # Each trial gets a sampler with its own seed. One shared sampler would repeat its draws in a resumed search.
        study.sampler = optuna.samplers.TPESampler(seed=index, n_startup_trials=FIRST_ROUND, constant_liar=True)
        params = study.ask(distributions).params
    return params


def best(trials: list[Trial], metric: StudyMetricName) -> Trial:
    """Return the trial with the best score, or raise `Diverged` if no trial has a score."""
    finished = [trial for trial in trials if trial.score is not None]
    if not finished:
        raise Diverged(f"all {len(trials)} trials diverged; narrow the search space")
    choose = min if STUDY_METRICS[metric].better == "lower" else max
    return choose(finished, key=lambda trial: trial.score or 0.0)


def chances_of_winning(trials: list[Trial], metric: StudyMetricName, events: int) -> list[float]:
    """Return each trial's probability of scoring best on another sample of validation cases.

    `events` is the number of validation cases in the rarer class. The scores are assumed to vary by Gumbel noise, so
    the probabilities are a softmax of the scores. A trial that diverged has probability 0.
    """
    scores = np.array([trial.score for trial in trials], float)
    gap_to_best = np.abs(scores - (best(trials, metric).score or 0.0))
    odds = np.nan_to_num(np.exp(-gap_to_best * np.sqrt(events) / STUDY_METRICS[metric].validation_noise))
    return (odds / odds.sum()).tolist()


def contender(trials: list[Trial], chances: list[float], run: int) -> Trial:
    """Return the tuning trial whose hyperparameters the final fit number `run` is to use.

    `chances` holds each trial's probability of scoring best on another validation sample. Run 0 gets the best trial.
    Over many runs each trial is returned about as often as its probability says, so that the final fits vary as much as
    they would if the tuning were repeated.
    """
    order = np.argsort(-np.array(chances), kind="stable")
    cumulative_chances = np.cumsum(np.take(chances, order))
    return trials[order[np.searchsorted(cumulative_chances, run * GOLDEN_RATIO % 1)]]


def space_as_json(space: Space) -> dict[str, list[Any]]:
    """Return each hyperparameter's distribution and first value as JSON types, for a step's fingerprint."""
    as_json = optuna.distributions.distribution_to_json
    return {name: [as_json(dimension.distribution), dimension.first] for name, dimension in space.items()}


def describe(space: Space) -> dict[str, str]:
    """Return each hyperparameter's choices or range in words, such as "0.01 to 0.2 (log)"."""
    descriptions = {}
    for name, dimension in space.items():
        distribution: Any = dimension.distribution
        if isinstance(distribution, optuna.distributions.CategoricalDistribution):
            descriptions[name] = ", ".join(map(str, distribution.choices))
        else:
            scale = " (log)" if distribution.log else ""
            descriptions[name] = f"{distribution.low:g} to {distribution.high:g}{scale}"
    return descriptions
