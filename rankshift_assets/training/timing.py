"""How long an algorithm takes, from a sample of its search space on a sample of the cases.

Hyperparameters move a fit's time tenfold, so many are tried on few cases. The costliest, which decide the mean, are
then tried on as many cases as time allows, since a fit's time is seldom in proportion to its cases.
"""

import contextlib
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
from rankshift_assets.training import fitting, tuning

WARM_UP_CASES, FEW_CASES = 100, 1500
MIN_SETTINGS = 3
MAX_SECONDS, MAX_SHARE = 40, 0.05
"""What each of the two stages may spend: so many seconds, and this share of the work that it estimates."""

Params = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    rows: int
    """The number of training rows."""
    seconds_of: Callable[[Params], float]


def seconds_a_row(sample_of: Callable[[int], Sample], settings: list[Params], cases: int, rows_to_train: int) -> float:
    """Return the mean seconds of a fit for each training row. `rows_to_train` is summed over all trials and fits."""
    few = min(FEW_CASES, cases)
    small, seconds = sample_of(few), list[float]()
    for params in settings:
        seconds.append(small.seconds_of(params))
        if len(seconds) >= MIN_SETTINGS and sum(seconds) > MAX_SECONDS:
            break
    rate = statistics.mean(seconds) / small.rows
    allowed = min(MAX_SECONDS, MAX_SHARE * rate * rows_to_train)
    costliest = np.argsort(seconds)[-MIN_SETTINGS:]
    on_few = sum(seconds[number] for number in costliest)
    more = min(cases, int(few * allowed / max(on_few, 1e-9)))
    if more < 2 * few:
        return rate
    large = sample_of(more)
    growth = sum(large.seconds_of(settings[number]) for number in costliest) / on_few
    return statistics.mean(seconds) * growth / large.rows


@dataclass(frozen=True)
class Timer:
    algorithm: Algorithm
    features: pd.DataFrame
    hourly: np.ndarray | None
    cohort: pd.DataFrame
    threads: int

    def _sample(self, cases: int) -> Sample:
        shuffled = self.cohort.sample(frac=1, random_state=0)
        chosen = self.cohort.loc[shuffled.index[:cases].union(shuffled.groupby("outcome").head(20).index)]
        data = fitting.prepare(self.features, self.hourly, Random().split(chosen), self.cohort)

        def seconds_of(params: Params) -> float:
            # On one core of a CPU, what else the machine is doing need not count.
            clock = time.process_time if self.threads == 1 and self.algorithm.device == "cpu" else time.perf_counter
            started = clock()
            with contextlib.suppress(Diverged), self.algorithm.running():
                fitting.fit(self.algorithm, params, 0, self.threads, data).risks(data.validation.inputs)
            return clock() - started

        return Sample(len(data.train.outcome), seconds_of)

    def seconds_a_row(self, trials: int, rows_to_train: int) -> float:
        """Time the settings of the search's first round, which are drawn at random."""
        settings = [tuning.propose(self.algorithm.space, [], "auprc", number) for number in tuning.rounds(trials)[0]]
        # The first fit loads the libraries.
        brief = {"epochs": 1, "rounds": 1, "n_estimators": 1} if not self.algorithm.own else {}
        self._sample(WARM_UP_CASES).seconds_of({name: brief.get(name, value) for name, value in settings[0].items()})
        return seconds_a_row(self._sample, settings, len(self.cohort), rows_to_train)
