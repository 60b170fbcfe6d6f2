"""The time that a run's training still needs, from the trials and fits that have ended."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

from rankshift_assets.pipeline.steps.models import TrainingStep


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.{int(seconds < 10 * length and unit != 'min')}f} {unit}"
    return f"{seconds:.0f} s"


class TimeLeft:
    """Expects a step to cost what its asset's others did, or else its algorithm's, or else as its learner's `cost`."""

    def __init__(self) -> None:
        self._of_asset: dict[str, list[float]] = defaultdict(list)
        self._of_algorithm: dict[str, list[float]] = defaultdict(list)
        self._spent = 0.0
        self._relative_cost = 0

    def record(self, step: TrainingStep, cpu_seconds: float) -> None:
        self._of_asset[step.asset].append(cpu_seconds)
        self._of_algorithm[step.algorithm.name].append(cpu_seconds)
        self._spent += cpu_seconds
        self._relative_cost += step.algorithm.learner.cost

    def _expected(self, step: TrainingStep) -> float:
        if alike := self._of_asset[step.asset] or self._of_algorithm[step.algorithm.name]:
            return statistics.fmean(alike)
        return step.algorithm.learner.cost * self._spent / self._relative_cost

    def seconds(self, waiting: Iterable[TrainingStep], elapsed: float) -> float:
        """Return the seconds that `waiting` will take, at the pace of the recorded steps, which took `elapsed`."""
        return sum(map(self._expected, waiting)) * elapsed / self._spent if self._spent else 0.0
