"""The rules that decide, from an existing model's figures, whether the model still holds."""

import math
from typing import Literal

import pandas as pd

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF, Z
from rankshift_assets.analysis.clinical.performance_checks import LARGE_FALL
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.validation.alarm import Alarm, NotMonitored
from rankshift_assets.analysis.validation.figures import Figures, PeriodFigures
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.analysis.validation.retraining import AgainstRetraining
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.engine.results import Result

MOST_LOST = 0.1
"""With a larger share of outcomes missing, the known ones cannot speak for all."""
LARGE_DECAY = 0.05
DECAY_Z = 2.58

Outcome = Literal["holds", "does_not_hold", "unclear", "too_few", "incomplete"]


def _standard_error(found: Interval) -> float:
    return (found.high - found.low) / (2 * Z)


def fell(before: Interval, after: Interval, least: float, z: float) -> bool:
    """Return whether a score on other cases is lower by `least` or more, and by `z` standard errors."""
    drop = before.estimate - after.estimate
    return drop >= least and drop > z * math.hypot(_standard_error(before), _standard_error(after))


class ModelValidation(Figures):
    result: Outcome = "unclear"
    model: ModelFacts
    pending: int
    """The cases whose outcome is not known yet, and all cases as recent as most of those."""
    share_lost: float
    """Of the cases that are not too recent, the share without an outcome."""
    alarm: Alarm | None
    monitor: MonitorConfig
    not_monitored: NotMonitored | None
    retraining: AgainstRetraining | None = None

    @property
    def broke_its_promise(self) -> bool:
        promised = self.model.promised.get("auroc")
        return bool(promised and self.auroc and fell(promised, self.auroc, LARGE_FALL, Z))

    @property
    def has_decayed(self) -> bool:
        return bool(self.decay and fell(self.decay.before, self.decay.after, LARGE_DECAY, DECAY_Z))

    @property
    def fails_of_late(self) -> bool:
        scored = [period for period in self.periods if period.auroc]
        return len(scored) > 1 and scored[-1].has_fault

    def judged(self) -> "ModelValidation":
        """Return it with its `result`. A fault must be large and clear, and a pass needs enough events."""
        checks = self.checks
        result = "holds"
        faults = set(checks.faults) - {"worse_than_reference"} if checks else set()
        if checks and self.cases_needed and checks.auroc.high > 0.7:
            faults -= {"no_better_than_chance", "no_net_benefit"}
        if self.alarm:
            result = "does_not_hold"
        elif self.share_lost > MOST_LOST:
            result = "incomplete"
        elif faults or self.broke_its_promise or self.has_decayed or self.fails_of_late:
            result = "does_not_hold"
        elif not checks or self.cases_needed:
            result = "too_few"
        elif not all(
            1 / far < ratio.estimate < far
            for ratio, (far, _) in ((checks.observed_over_expected, RISKS_OFF), (checks.slope, SLOPE_OFF))
        ):
            result = "unclear"
        return self.model_copy(update={"result": result})


class Validations(Result):
    validation: dict[str, ModelValidation]


def with_alarm(periods: list[PeriodFigures], rows: pd.DataFrame, alarm: Alarm) -> list[PeriodFigures]:
    """Mark the period in which the alarm was raised."""
    time = pd.Timestamp(alarm.time) if isinstance(alarm.time, str) else alarm.time
    raised_in = rows["period"][rows["time"] >= time].cat.as_ordered().min()
    return [each.model_copy(update={"has_alarm": each.period == raised_in}) for each in periods]
