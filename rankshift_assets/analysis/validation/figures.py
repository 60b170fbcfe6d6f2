"""Measures one existing model's discrimination, calibration and alerts, over all cases and in each period."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert, default_thresholds
from rankshift_assets.analysis.clinical.evaluation import Clinical, RisksToEvaluate, evaluate
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks, check_performance
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, MOST_SUBGROUP_RESAMPLES, measure_groups
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval
from rankshift_assets.analysis.metrics.intervals import MetricIntervals
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.engine.results import Real, Result
from rankshift_assets.errors import InputError
from rankshift_assets.metrics import net_benefit_name
from rankshift_assets.schemas import EXTERNAL, SMALLEST_COUNT
from rankshift_assets.sources import censoring

PERIOD = "Period"
"""The name of the column of periods, where the periods are scored as subgroups are."""
LATEST_SHARE = 0.25
"""The share of the cases, the latest ones, whose AUROC is compared with that of the earlier cases."""


class Decay(Result):
    """A model's AUROC on the earliest three quarters of the cases, and its AUROC on the latest quarter."""

    before: Interval
    after: Interval


class PeriodFigures(MetricIntervals):
    """One model's figures in one period. A withheld count is None, and so is each score of a period with few cases."""

    period: str
    cases: int | None
    positives: int | None
    few_events: bool
    observed_over_expected: Interval | None = None
    slope: Interval | None = None
    net_benefit: dict[str, Interval] = {}
    alerts: list[AlertRates] = []
    has_fault: bool = False
    """Whether the model's risks were clearly too high or too low in this period, or ranked its cases poorly."""
    has_alarm: bool = False
    """Whether the monitoring alarm was raised in this period."""


class Figures(MetricIntervals):
    """All that is measured of one existing model. With under ten cases of either class, only the counts are set."""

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
    """The number of cases that would hold 100 of each class at this prevalence, or None if there are that many."""


@dataclass(frozen=True)
class ValidationSettings:
    """The study's choices for measuring one existing model."""

    thresholds: list[float] | None
    """The risk thresholds to report. None stands for round thresholds near the prevalence."""
    alert: ChosenAlert | None
    resamples: int


def as_predictions(cases: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return cases that have a column `risk` as the test predictions of one fitted model, which the analyses take."""
    return cases.assign(algorithm=name, design=EXTERNAL, seed=0, returning=False)


def _by_period(rows: pd.DataFrame, settings: MetricSettings, resamples: int) -> list[PeriodFigures]:
    """Return one model's figures in each period, or nothing if its `rows` have no column `period`."""
    if "period" not in rows:
        return []
    name = rows["algorithm"].iloc[0]
    period_of_case = rows.set_index("case_id")["period"].rename(PERIOD)
    results = measure_groups([(rows, period_of_case)], settings, resamples, {name: settings.thresholds})
    faulty_periods = {fault.level for fault in results.subgroup_faults}
    periods = []
    for period in results.subgroups:
        scores = period.scores.get(name, {})
        alerts = [
            AlertRates(**rates.model_dump(exclude={"subgroup", "level"}))
            for rates in results.alerts_by_subgroup
            if rates.level == period.level
        ]
        # The net benefit at a threshold would reveal the counts of true and false alerts, so it is masked with them.
        unmasked = [rates.threshold for rates in alerts if math.isfinite(rates.sensitivity.estimate)]
        periods.append(
            PeriodFigures(
                **dict(MetricIntervals.of(scores)),
                period=period.level,
                cases=period.cases,
                positives=period.positives,
                few_events=period.few_events,
                observed_over_expected=scores.get("observed_over_expected"),
                slope=scores.get("slope"),
                net_benefit={f"{threshold:g}": scores[net_benefit_name(threshold)] for threshold in unmasked},
                alerts=alerts,
                has_fault=period.level in faulty_periods,
            )
        )
    return periods


def _auroc(rows: pd.DataFrame, settings: MetricSettings) -> Interval:
    auroc = Bootstrap(rows, settings).run(MOST_SUBGROUP_RESAMPLES)[EXTERNAL]["auroc"]
    return auroc.interval_of(auroc.algorithms[0])


def _decay(rows: pd.DataFrame, settings: MetricSettings) -> Decay | None:
    """Return the AUROC of the earlier and of the latest cases, or None if either part has too few events."""
    if "time" not in rows:
        return None
    is_latest = rows["time"].rank(pct=True, method="max") > 1 - LATEST_SHARE
    earlier = rows[~is_latest]
    latest = rows[is_latest]
    for part in (earlier, latest):
        if part.empty or not censoring.can_be_scored(part, FEW_EVENTS // 2):
            return None
    return Decay(before=_auroc(earlier, settings), after=_auroc(latest, settings))


def _cases_needed(rows: pd.DataFrame) -> int | None:
    """Return about how many cases would hold 100 of each class, or None if `rows` already hold that many."""
    rarer = censoring.rarer_class(rows)
    if rarer >= FEW_EVENTS:
        return None
    # The number is rounded to two digits, since the exact number would reveal a masked count of events.
    return int(np.ceil(float(f"{len(rows) * FEW_EVENTS / max(rarer, SMALLEST_COUNT):.2g}")))


def measure(
    rows: pd.DataFrame, subgroups: pd.DataFrame, references: pd.DataFrame, settings: ValidationSettings
) -> Figures:
    """Return one existing model's figures, from its predictions in the form that `as_predictions` gives.

    Predictions that have times must also have the column `period`. `references` holds established clinical scores.
    """
    if rows.empty or not censoring.can_be_scored(rows, SMALLEST_COUNT):
        cases = None if masking.is_small(len(rows)) else len(rows)
        return Figures(cases=cases, positives=None, cases_needed=_cases_needed(rows) or None)
    if rows["patient_id"].nunique() < SMALLEST_COUNT:
        raise InputError(
            f"The cases are of fewer than {SMALLEST_COUNT} patients, and intervals come from resampling"
            " patients. Check that --patient, or 'source.patient', is the column of the patient's identifier."
        )
    prevalence = censoring.prevalence(rows)
    alerts = [settings.alert] if settings.alert else []
    shared_thresholds = settings.thresholds or default_thresholds(prevalence)
    thresholds = sorted({*shared_thresholds, *(alert.threshold for alert in alerts)})
    metric_settings = MetricSettings(prevalence, thresholds)
    details = evaluate(
        RisksToEvaluate(
            rows=rows,
            draws=Bootstrap(rows, metric_settings).run(settings.resamples),
            resamples=settings.resamples,
            reference_prevalence=prevalence,
            thresholds=thresholds,
            alerts=alerts,
            subgroups=subgroups,
            cohort=rows,
            cohort_stratum="period" if "period" in rows else "design",
        )
    )
    (overall,) = details.clinical
    return Figures(
        **dict(MetricIntervals.of(overall.by_metric)),
        cases=len(rows),
        positives=rows["outcome"].sum(),
        prevalence=overall.prevalence,
        observed_over_expected=overall.observed_over_expected,
        slope=overall.slope,
        thresholds=thresholds,
        periods=_by_period(rows, metric_settings, settings.resamples),
        decay=_decay(rows, MetricSettings(prevalence)),
        checks=check_performance(overall, rows, references),
        details=details,
        cases_needed=_cases_needed(rows),
    )
