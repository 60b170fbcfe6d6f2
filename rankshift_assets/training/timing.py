"""Estimates how long an algorithm's fits will take, by timing shortened fits on two samples of different sizes."""

import contextlib
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.designs.shuffled import Random
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.metrics import DEFAULT_METRIC
from rankshift_assets.training import fitting, tuning

FEW_CASES = 300
SOME_CASES = 1200
MANY_CASES = 6000
MIN_SETTINGS = 3
SLOW_SECONDS = 0.25
"""An algorithm whose shortest fit on `SOME_CASES` takes longer than this is not timed on `MANY_CASES`."""
SHORT_ROUNDS = 12
SHORT_TREES = 50
TYPICAL_BEST_EPOCH = 0.25
"""A network's best epoch is typically this number divided by the square root of the learning rate."""
TYPICAL_BEST_ROUND = 7.0
"""The best round of boosted trees is typically this number divided by the learning rate."""

Params = dict[str, Any]


@dataclass(frozen=True)
class ShortFit:
    """The hyperparameters of a fit that has been shortened in order to be timed."""

    params: Params
    repeats: float = 1
    """How many times as long as the shortened fit's work the work of a whole fit is."""
    set_up: Params | None = None
    """The hyperparameters of a still shorter fit, whose time a whole fit spends only once and which `repeats` omits."""


def _with_few_trees(params: Params, key: str, *, timed: int, whole: float) -> ShortFit:
    """Shorten a fit of `whole` trees, whose number is the hyperparameter `key`, to one tree and `timed` more."""
    return ShortFit(params | {key: 1 + timed}, (whole - 1) / timed, set_up=params | {key: 1})


def shortened(params: Params) -> ShortFit:
    """Cut a built-in learner's fit down to one epoch, a few rounds or a few trees."""
    if "epochs" in params:
        epochs = params["patience"] + TYPICAL_BEST_EPOCH / math.sqrt(params["learning_rate"])
        return ShortFit(params | {"epochs": 1}, min(params["epochs"], epochs))
    if "rounds" in params:
        rounds = params["rounds"]
        if params["patience"]:
            rounds = min(rounds, params["patience"] + TYPICAL_BEST_ROUND / params["learning_rate"])
        return _with_few_trees(params, "rounds", timed=SHORT_ROUNDS, whole=rounds)
    if "n_estimators" in params:
        return _with_few_trees(params, "n_estimators", timed=SHORT_TREES, whole=params["n_estimators"])
    return ShortFit(params)


@dataclass(frozen=True)
class Sample:
    """A sample of the cohort on which fits are timed."""

    rows: int
    """The number of training cases in the sample."""
    seconds_of: Callable[[Params], float]
    """Fits the algorithm to the sample with the given hyperparameters, and returns the seconds that this took."""


@dataclass(frozen=True)
class FitTime:
    """The mean time of one fit, in seconds, as a fixed part plus a part for each training row."""

    fixed: float
    per_row: float
    rows_per_fixed: float = math.inf
    """The number of training rows up to which the time `fixed` stays constant.

    With more rows, `fixed` is multiplied by rows / `rows_per_fixed`, as a network then needs more batches in an epoch.
    """

    def seconds(self, rows: int) -> float:
        return self.fixed * max(1, rows / self.rows_per_fixed) + self.per_row * rows


def _two_samples(sample_of: Callable[[int], Sample], first: ShortFit) -> tuple[Sample, Sample]:
    """Return a small and a large sample to time fits on. They are smaller for a slow algorithm or a small cohort.

    The fits that this makes are not counted later, because they also load the libraries and bin the samples.
    """
    shortest = first.set_up or first.params
    few = sample_of(FEW_CASES)
    some = sample_of(SOME_CASES)
    few.seconds_of(shortest)
    if some.seconds_of(shortest) > SLOW_SECONDS:
        return few, some
    many = sample_of(MANY_CASES)
    if first.set_up:
        many.seconds_of(shortest)
    return (some if many.rows >= 2 * some.rows else few), many


def fixed_and_per_row(sample_of: Callable[[int], Sample], fits: list[ShortFit], seconds: float) -> tuple[float, float]:
    """Return the fixed seconds and the seconds per training row of an average whole fit.

    Each of `fits` is timed on a small and a large sample, until `seconds` are spent and at least three are timed.
    `sample_of` returns a sample with about the given number of cases.
    """
    small, large = _two_samples(sample_of, fits[0])
    spent = 0.0
    estimates: list[list[float]] = []
    for fit in fits:
        if len(estimates) >= MIN_SETTINGS and spent > seconds:
            break
        estimates.append([])
        for sample in (small, large):
            set_up_seconds = sample.seconds_of(fit.set_up) if fit.set_up else 0.0
            short_seconds = sample.seconds_of(fit.params)
            spent += set_up_seconds + short_seconds
            estimates[-1].append(set_up_seconds + fit.repeats * max(short_seconds - set_up_seconds, 0))
    # The settings that were not timed are taken to cost as much for each epoch or tree as those that were.
    timed_repeats = statistics.fmean(fit.repeats for fit in fits[: len(estimates)])
    all_repeats = statistics.fmean(fit.repeats for fit in fits)
    on_small, on_large = np.mean(estimates, 0) * (all_repeats / timed_repeats if timed_repeats else 1)
    slope = (on_large - on_small) / max(large.rows - small.rows, 1)
    per_row = float(np.clip(slope, 0, on_large / large.rows))
    return on_large - per_row * large.rows, per_row


class Timer:
    """Times the algorithms that read one set of features. Each sample is preprocessed once, for all algorithms."""

    def __init__(
        self,
        features: pd.DataFrame,
        hourly: np.ndarray | None,
        cohort: pd.DataFrame,
        threads: int,
        preprocessing: fitting.Preprocessing = fitting.DEFAULT_PREPROCESSING,
    ) -> None:
        self._preprocessing = preprocessing
        self._features = features
        self._hourly = hourly
        self._cohort = cohort
        self._threads = threads
        self._samples: dict[int, fitting.Prepared] = {}

    def _data(self, cases: int) -> fitting.Prepared:
        if cases not in self._samples:
            shuffled = self._cohort.sample(frac=1, random_state=0)
            some_of_each_outcome = shuffled.groupby("outcome").head(20)
            chosen = self._cohort.loc[shuffled.index[:cases].union(some_of_each_outcome.index)]
            splits = Random().split(chosen)
            self._samples[cases] = fitting.prepare(
                self._features, self._hourly, splits, self._cohort, self._preprocessing
            )
        return self._samples[cases]

    def _sample(self, algorithm: Algorithm, cases: int) -> Sample:
        data = self._data(cases)
        # A fit on one CPU thread is timed in CPU seconds, which other work on the machine does not inflate.
        clock = time.process_time if self._threads == 1 and algorithm.device == "cpu" else time.perf_counter

        def seconds_of(params: Params) -> float:
            started = clock()
            with contextlib.suppress(Diverged), algorithm.running():
                fitting.fit(algorithm, params, 0, self._threads, data)
            return clock() - started

        return Sample(len(data.train.outcome), seconds_of)

    def fit_time(self, algorithm: Algorithm, trials: int, seconds: float) -> FitTime:
        """Estimate the time of one fit, by timing shortened fits for about `seconds`.

        The fits have the algorithm's given hyperparameters, or else those of the first round of a search of `trials`.
        """
        if algorithm.given_params:
            settings = list(algorithm.given_params.values())
        else:
            first_round = tuning.rounds(trials)[0]
            settings = [tuning.propose(algorithm.space, [], DEFAULT_METRIC, number) for number in first_round]
        fits = [ShortFit(params) if algorithm.user_code else shortened(params) for params in settings]
        fixed, per_row = fixed_and_per_row(lambda cases: self._sample(algorithm, cases), fits, seconds)
        if algorithm.user_code or "batch_size" not in settings[0]:
            return FitTime(fixed, per_row)
        from rankshift_assets.learners.networks.loop import MIN_STEPS_PER_EPOCH

        return FitTime(fixed, per_row, rows_per_fixed=MIN_STEPS_PER_EPOCH * settings[0]["batch_size"])
