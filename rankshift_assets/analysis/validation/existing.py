"""One existing model's figures, overall and by period, and whether it holds."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import (
    AlertRates,
    ChosenAlert,
    ConfusionTable,
    default_thresholds,
    judge_alert,
)
from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF, Z
from rankshift_assets.analysis.clinical.leavers import sicker_leavers
from rankshift_assets.analysis.clinical.measures import Clinical, clinical_measures
from rankshift_assets.analysis.clinical.performance_checks import (
    LARGE_FALL,
    PerformanceChecks,
    added_benefit,
    against_references,
)
from rankshift_assets.analysis.clinical.subgroups import (
    FEW_EVENTS,
    MOST_SUBGROUP_RESAMPLES,
    Subgroups,
    measure_groups,
    subgroup_measures,
)
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval
from rankshift_assets.analysis.metrics.intervals import MetricIntervals
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.shift.batch_drift import InputDrift
from rankshift_assets.analysis.validation.alarm import Alarm, NotMonitored
from rankshift_assets.analysis.validation.retraining import AgainstRetraining
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.engine.results import Real, Result, omitted_if_none
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import EXTERNAL, SMALLEST_COUNT
from rankshift_assets.sources import censoring

PERIOD = "Period"
MOST_LOST = 0.1
"""With a larger share of outcomes missing, the known ones cannot speak for all."""
LATEST_SHARE = 0.25
LARGE_DECAY = 0.05
DECAY_Z = 2.58

Outcome = Literal["holds", "does_not_hold", "unclear", "too_few", "incomplete"]


class ModelFacts(Result):
    """What is known of an existing model before it is judged. A column of risks has only the counts."""

    learnt_from: int = 0
    """The cases that are left out, since they are no later than those that the model learnt from."""
    without_risk: int = 0
    is_export: bool = False
    id: str | None = None
    learnt_until: float | str | None = None
    promised: dict[str, Interval] = {}
    is_promise_its_own: bool = False
    alert: ChosenAlert | None = None
    drift: list[InputDrift] = []
    unit_steps: dict[str, str] | None = omitted_if_none()
    """By input, in words: an abrupt step of its values, as where its unit changes."""
    cautions: list[str] = []


class Decay(Result):
    """The AUROC of the latest quarter of the cases, against that of the others."""

    before: Interval
    after: Interval


class PeriodFigures(MetricIntervals):
    """A withheld count is None, and so is a figure of a period that is too small to score."""

    period: str
    cases: int | None
    positives: int | None
    few_events: bool
    observed_over_expected: Interval | None = None
    slope: Interval | None = None
    net_benefit: dict[str, Interval] = {}
    alerts: list[AlertRates] = []
    has_fault: bool = False
    has_alarm: bool = False


class Figures(MetricIntervals):
    """All that is measured of one model. With under ten cases of either class there is nothing but the counts."""

    cases: int | None
    positives: int | None
    prevalence: Real = math.nan
    observed_over_expected: Interval | None = None
    slope: Interval | None = None
    thresholds: list[float] = []
    periods: list[PeriodFigures] = []
    decay: Decay | None = None
    checks: PerformanceChecks | None = None
    details: Clinical | None = None
    cases_needed: int | None = None
    """For 100 cases of each class at this prevalence, where there are fewer."""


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


@dataclass(frozen=True)
class ValidationSettings:
    thresholds: list[float] | None
    alert: ChosenAlert | None
    resamples: int


def as_predictions(cases: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return cases that have a `risk` as the rows of one fit, which is what the analyses take."""
    return cases.assign(algorithm=name, design=EXTERNAL, seed=0, returning=False)


def _by_period(found: Subgroups, name: str) -> list[PeriodFigures]:
    periods = []
    faulty = {fault.level for fault in found.subgroup_faults}
    for group in found.subgroups:
        scores = group.scores.get(name, {})
        rates = [
            AlertRates(**row.model_dump(exclude={"subgroup", "level"}))
            for row in found.alerts_by_subgroup
            if row.level == group.level
        ]
        # A net benefit would give away a masked table of alerts.
        unmasked = [f"{row.threshold:g}" for row in rates if math.isfinite(row.sensitivity.estimate)]
        figures = {
            **group.model_dump(include={"cases", "positives", "few_events"}),
            **dict(MetricIntervals.of(scores)),
            "observed_over_expected": scores.get("observed_over_expected"),
            "slope": scores.get("slope"),
            "net_benefit": {cut: scores[f"net_benefit_{cut}"] for cut in unmasked},
        }
        periods.append(PeriodFigures(period=group.level, **figures, alerts=rates, has_fault=group.level in faulty))
    return periods


def with_alarm(periods: list[PeriodFigures], rows: pd.DataFrame, alarm: Alarm) -> list[PeriodFigures]:
    """Mark the period in which the alarm was raised."""
    time = pd.Timestamp(alarm.time) if isinstance(alarm.time, str) else alarm.time
    raised_in = rows["period"][rows["time"] >= time].cat.as_ordered().min()
    return [each.model_copy(update={"has_alarm": each.period == raised_in}) for each in periods]


def _decay(rows: pd.DataFrame, measures: MetricSettings) -> Decay | None:
    if "time" not in rows:
        return None
    is_latest = rows["time"].rank(pct=True, method="max") > 1 - LATEST_SHARE
    parts = [rows[~is_latest], rows[is_latest]]
    if not all(len(part) and censoring.can_be_scored(part, FEW_EVENTS // 2) for part in parts):
        return None
    resampled = (Bootstrap(part, measures).run(MOST_SUBGROUP_RESAMPLES)[EXTERNAL]["auroc"] for part in parts)
    before, after = (each.interval_of(each.algorithms[0]) for each in resampled)
    return Decay(before=before, after=after)


def _cases_needed(rows: pd.DataFrame) -> int | None:
    rarer = censoring.rarer_class(rows)
    if rarer >= FEW_EVENTS:
        return None
    # Rounded, or it would give a masked count away.
    return int(np.ceil(float(f"{len(rows) * FEW_EVENTS / max(rarer, SMALLEST_COUNT):.2g}")))


def measure(
    rows: pd.DataFrame, subgroups: pd.DataFrame, references: pd.DataFrame, settings: ValidationSettings
) -> Figures:
    """Measure the `rows` of `as_predictions`. They have `period` where they have times."""
    if rows.empty or not censoring.can_be_scored(rows, SMALLEST_COUNT):
        cases = None if masking.is_small(len(rows)) else len(rows)
        return Figures(cases=cases, positives=None, cases_needed=_cases_needed(rows) or None)
    if rows["patient_id"].nunique() < SMALLEST_COUNT:
        raise InputError(
            f"The cases are of fewer than {SMALLEST_COUNT} patients, and intervals come from resampling"
            " patients. Check that --patient, or 'source.patient', is the column of the patient's identifier."
        )
    name = rows["algorithm"].iloc[0]
    prevalence = censoring.prevalence(rows)
    alert = settings.alert
    thresholds = sorted(
        {*(settings.thresholds or default_thresholds(prevalence)), *([alert.threshold] if alert else [])}
    )
    plain = MetricSettings(prevalence)
    measures = MetricSettings(prevalence, thresholds)
    cuts = {name: thresholds}
    (own,) = clinical_measures(rows, Bootstrap(rows, measures).run(settings.resamples))
    table = ConfusionTable(rows)
    periods = []
    details = Clinical(
        **dict(subgroup_measures(rows, subgroups, plain, settings.resamples, cuts)),
        clinical=[own],
        alerts=[table.rates(threshold) for threshold in thresholds],
        chosen_alerts=[judge_alert(alert.aim, alert.target, alert.threshold, table)] if alert else [],
        curves=[table.curve()],
        sicker_leavers=sicker_leavers(rows, "period" if "period" in rows else "design"),
    )
    if "period" in rows:
        period = rows.set_index("case_id")["period"].rename(PERIOD)
        periods = _by_period(measure_groups([(rows, period)], measures, settings.resamples, cuts), name)
    figures = own.model_dump(include={"observed_over_expected", "slope", "prevalence"})
    checks = PerformanceChecks(
        **figures,
        algorithm=name,
        auroc=own.by_metric["auroc"],
        added_benefit=added_benefit(own, {cut: own.net_benefit[f"{cut:g}"].estimate for cut in thresholds}),
        references=against_references(rows, references, plain),
        own_change=None,
    )
    return Figures(
        **figures,
        **dict(MetricIntervals.of(own.by_metric)),
        cases=len(rows),
        positives=rows["outcome"].sum(),
        thresholds=thresholds,
        periods=periods,
        decay=_decay(rows, plain),
        checks=checks,
        details=details,
        cases_needed=_cases_needed(rows),
    )
