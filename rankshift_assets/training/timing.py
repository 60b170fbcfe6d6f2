"""How long an algorithm's fits will take, from shortened fits of its first settings on two samples of the cases."""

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
SHORT_ROUNDS = 20
SHORT_TREES = 5
TYPICAL_BEST_EPOCH = 0.25
"""Divided by the root of the learning rate."""
TYPICAL_BEST_ROUND = 7.0
"""Divided by the learning rate."""

Params = dict[str, Any]


@dataclass(frozen=True)
class ShortFit:
    params: Params
    repeats: float = 1
    """How many times as long the whole fit typically takes."""


def shortened(params: Params) -> ShortFit:
    """Cut a built-in learner's fit down to one epoch, a few rounds or a few trees."""
    if "epochs" in params:
        epochs = params["patience"] + TYPICAL_BEST_EPOCH / math.sqrt(params["learning_rate"])
        return ShortFit(params | {"epochs": 1}, min(params["epochs"], epochs))
    if "rounds" in params:
        rounds = params["patience"] + TYPICAL_BEST_ROUND / params["learning_rate"]
        return ShortFit(params | {"rounds": SHORT_ROUNDS}, min(params["rounds"], rounds) / SHORT_ROUNDS)
    if "n_estimators" in params:
        return ShortFit(params | {"n_estimators": SHORT_TREES}, params["n_estimators"] / SHORT_TREES)
    return ShortFit(params)


@dataclass(frozen=True)
class Sample:
    rows: int
    """The number of training rows."""
    seconds_of: Callable[[Params], float]


@dataclass(frozen=True)
class FitTime:
    """The mean seconds of a fit, as a line in its training rows."""

    fixed: float
    per_row: float
    rows_per_fixed: float = math.inf
    """The fixed part is paid again for each so many rows, as a network pays it for each batch."""

    def seconds(self, rows: int) -> float:
        return self.fixed * max(1, rows / self.rows_per_fixed) + self.per_row * rows


def fixed_and_per_row(sample_of: Callable[[int], Sample], fits: list[ShortFit], seconds: float) -> tuple[float, float]:
    """Time as many of `fits` as `seconds` allow, and at least three. Return the line of a whole fit's mean time."""
    small = sample_of(FEW_CASES)
    large = sample_of(SOME_CASES)
    small.seconds_of(fits[0].params)  # The first fit loads the libraries.
    times = [(small.seconds_of(fits[0].params), large.seconds_of(fits[0].params))]
    if sum(times[0]) * MANY_CASES / SOME_CASES * MIN_SETTINGS < seconds and large.rows < sample_of(MANY_CASES).rows:
        small = large
        large = sample_of(MANY_CASES)
        times = []
        large.seconds_of(fits[0].params)  # Trees bin a sample once, for all its fits.
    for fit in fits[len(times) :]:
        if len(times) >= MIN_SETTINGS and np.sum(times) > seconds:
            break
        times.append((small.seconds_of(fit.params), large.seconds_of(fit.params)))
    on_small, on_large = np.mean(times, 0) * statistics.mean(fit.repeats for fit in fits)
    slope = (on_large - on_small) / max(large.rows - small.rows, 1)
    per_row = float(np.clip(slope, 0, on_large / large.rows))
    return on_large - per_row * large.rows, per_row


class Timer:
    """Times algorithms on one format of features. They share its samples."""

    def __init__(self, features: pd.DataFrame, hourly: np.ndarray | None, cohort: pd.DataFrame, threads: int) -> None:
        self._features = features
        self._hourly = hourly
        self._cohort = cohort
        self._threads = threads
        self._samples: dict[int, fitting.Prepared] = {}

    def _data(self, cases: int) -> fitting.Prepared:
        if cases not in self._samples:
            shuffled = self._cohort.sample(frac=1, random_state=0)
            chosen = self._cohort.loc[shuffled.index[:cases].union(shuffled.groupby("outcome").head(20).index)]
            self._samples[cases] = fitting.prepare(self._features, self._hourly, Random().split(chosen), self._cohort)
        return self._samples[cases]

    def _sample(self, algorithm: Algorithm, cases: int) -> Sample:
        data = self._data(cases)
        # On one core of a CPU, what else the machine is doing need not count.
        clock = time.process_time if self._threads == 1 and algorithm.device == "cpu" else time.perf_counter

        def seconds_of(params: Params) -> float:
            started = clock()
            with contextlib.suppress(Diverged), algorithm.running():
                fitting.fit(algorithm, params, 0, self._threads, data)
            return clock() - started

        return Sample(len(data.train.outcome), seconds_of)

    def fit_time(self, algorithm: Algorithm, trials: int, seconds: float) -> FitTime:
        """Spend about `seconds` on the settings of the search's first round, which are drawn at random."""
        settings = [tuning.propose(algorithm.space, [], DEFAULT_METRIC, number) for number in tuning.rounds(trials)[0]]
        fits = [ShortFit(params) if algorithm.user_code else shortened(params) for params in settings]
        line = fixed_and_per_row(lambda cases: self._sample(algorithm, cases), fits, seconds)
        if algorithm.user_code or "epochs" not in settings[0]:
            return FitTime(*line)
        from rankshift_assets.learners.networks.loop import MIN_STEPS_PER_EPOCH

        return FitTime(*line, rows_per_fixed=MIN_STEPS_PER_EPOCH * settings[0]["batch_size"])
