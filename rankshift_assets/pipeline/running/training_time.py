"""The one estimate of how long trials and fits will take, which both `plan` and a running study use."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rankshift_assets.pipeline.steps.training import TrainingStep

SECONDS_IN = {"min": 60, "h": 3600, "days": 86_400}


def duration(seconds: float) -> str:
    """Word a duration in the largest unit of which it has at least two, as in "90 s", "3 min" or "2.5 h".

    Any time under a second, other than none, is "1 s".
    """
    for unit in ("days", "h", "min"):
        count = seconds / SECONDS_IN[unit]
        if count >= 2:
            decimals = 1 if count < 10 and unit != "min" else 0
            return f"{count:,.{decimals}f} {unit}"
    return f"{max(seconds, 1) if seconds else 0:.0f} s"


class TrainingTime:
    """Estimates the CPU seconds of a trial or fit from the finished steps that are most like it.

    Those are the steps of the same asset or, failing that, of the same algorithm. For an algorithm with no finished
    step, the estimate is `first_guess`. By default that compares the learner's `cost` with those of the finished steps.
    """

    def __init__(self, first_guess: Callable[[TrainingStep], float] | None = None) -> None:
        self._first_guess = first_guess or self._by_relative_cost
        self._by_asset: dict[str, list[float]] = defaultdict(list)
        self._by_algorithm: dict[str, list[float]] = defaultdict(list)
        self._total_seconds = 0.0
        self._total_cost = 0

    def record(self, step: TrainingStep, cpu_seconds: float) -> None:
        """Note what a finished step took, whether in this run or an earlier one."""
        self._by_asset[step.asset].append(cpu_seconds)
        self._by_algorithm[step.algorithm.name].append(cpu_seconds)
        self._total_seconds += cpu_seconds
        self._total_cost += step.algorithm.learner.cost

    def _by_relative_cost(self, step: TrainingStep) -> float:
        return step.algorithm.learner.cost * self._total_seconds / max(self._total_cost, 1)

    def seconds(self, step: TrainingStep) -> float:
        similar = self._by_asset[step.asset] or self._by_algorithm[step.algorithm.name]
        return statistics.fmean(similar) if similar else self._first_guess(step)


@dataclass(frozen=True)
class FinishedStep:
    """A trial or fit that is stored, and what it took."""

    step: TrainingStep
    cpu_seconds: float
    is_of_this_run: bool


def time_left(finished: Iterable[FinishedStep], waiting: Iterable[TrainingStep], elapsed: float) -> float:
    """Return the seconds that the `waiting` steps will take, in a run that has been training for `elapsed` seconds.

    Every finished step shows how much work its like takes, even if an earlier run stored it. Only this run's steps
    show how fast that work is being done. The result is 0 as long as this run has finished no work.
    """
    training_time = TrainingTime()
    cpu_seconds_of_this_run = 0.0
    for done in finished:
        training_time.record(done.step, done.cpu_seconds)
        if done.is_of_this_run:
            cpu_seconds_of_this_run += done.cpu_seconds
    if not cpu_seconds_of_this_run:
        return 0
    return elapsed / cpu_seconds_of_this_run * sum(map(training_time.seconds, waiting))
