"""Measures one existing model's discrimination, calibration and alerts, over all cases and in each period."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert, aim_of, default_thresholds, threshold_for
from rankshift_assets.analysis.clinical.evaluation import Clinical, RisksToEvaluate, evaluate
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks, check_performance
from rankshift_assets.analysis.clinical.points import observed_risks, thresholds_for_points
from rankshift_assets.analysis.clinical.subgroups import (
    OBSERVED_RISK,
    has_few_encounters,
    measure_groups,
)
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval
from rankshift_assets.analysis.metrics.intervals import MetricIntervals
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.monitoring.figures import slope_of
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets.analysis.validation.encounters import Encounters, by_encounter
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.engine.results import Real, omitted_if_none
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import EXTERNAL, SMALLEST_COUNT
from rankshift_assets.sources import censoring

UNDEFINED_INTERVAL = Interval(estimate=math.nan, low=math.nan, high=math.nan)
PERIOD = "Period"
"""The name of the column of periods, where the periods are scored as subgroups are."""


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
    has_alarm: bool | None = omitted_if_none()
    """Whether the monitoring alarm was raised in this period. It is set only in results of earlier releases."""


class Figures(MetricIntervals):
    """All that is measured of one existing model. With under ten cases of either class, only the counts are set."""

    cases: int | None
    positives: int | None
    prevalence: Real = math.nan
    observed_over_expected: Interval | None = None
    slope: Interval | None = None
    thresholds: list[float] = []
    periods: list[PeriodFigures] = []
    checks: PerformanceChecks | None = None
    details: Clinical | None = None
    """The model's calibration, net benefit, alert rates and subgroup results, on the cases since its last detected
    change, or on all cases if there was none."""
    cases_needed: int | None = None
    """About how many cases, counted from the model's last change, would hold 100 of each class at the prevalence since
    that change. It is None if there are that many already, or under ten cases from which to tell."""
    more_cases_needed: int | None = omitted_if_none()
    """About how many of the `cases_needed` have yet to come."""
    encounters: Encounters | None = omitted_if_none()
    """The results by encounter, for a log of repeated scores. All other figures then count each score as a case."""
    current_encounters: Encounters | None = omitted_if_none()
    """The results by encounter since the model's last change, for a log in which the model has changed."""


@dataclass(frozen=True)
class ValidationSettings:
    """The study's choices for measuring one existing model."""

    thresholds: list[float] | None
    """The risk thresholds to report. None stands for round thresholds near the prevalence."""
    alert: AlertConfig | None
    """The study's rule for the alert threshold: a fixed value, or a target such as a sensitivity. If it is None, an
    exported model keeps the threshold that it was exported with."""
    resamples: int
    thresholds_are_points: bool = False
    """Whether the study's thresholds are values of a points score, such as 5 for NEWS2. Otherwise they are
    probabilities, and are not applied to a model that gives points."""


def as_predictions(cases: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return cases that have a column `risk` as the test predictions of one fitted model, which the analyses take."""

    def constant(text: str) -> pd.Categorical:
        return pd.Categorical.from_codes(np.zeros(len(cases), np.int8), [text])

    return cases.assign(algorithm=constant(name), design=constant(EXTERNAL), seed=np.int8(0), returning=False)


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
        benefits = {f"{rates.threshold:g}": rates.net_benefit for rates in alerts if rates.net_benefit}
        periods.append(
            PeriodFigures(
                **dict(MetricIntervals.of(scores)),
                period=period.level,
                cases=period.cases,
                positives=period.positives,
                few_events=period.few_events,
                observed_over_expected=scores.get("observed_over_expected"),
                slope=scores.get("slope"),
                net_benefit=benefits,
                alerts=alerts,
                has_fault=period.level in faulty_periods,
            )
        )
    return periods


def _alerts(rows: pd.DataFrame, settings: ValidationSettings, facts: ModelFacts) -> list[ChosenAlert]:
    """Return the model's alert threshold as a list of one, or an empty list if the model has no alert."""
    if settings.alert is None:
        return [facts.alert] if facts.alert else []
    aim, target = aim_of(settings.alert)
    if aim == "threshold" and settings.thresholds_are_points == facts.is_probability:
        return []
    alert = ChosenAlert(
        algorithm=rows["algorithm"].iloc[0],
        aim=aim,
        target=target,
        threshold=threshold_for(aim, target, rows),
        is_chosen_on_test_cases=aim != "threshold",
    )
    return [alert]


def _thresholds(rows: pd.DataFrame, settings: ValidationSettings, facts: ModelFacts) -> list[float]:
    """Return the thresholds at which to report alerts: the study's if they suit the model, or else round ones."""
    if facts.is_probability:
        return settings.thresholds or default_thresholds(censoring.prevalence(rows))
    if settings.thresholds and settings.thresholds_are_points:
        return settings.thresholds
    return thresholds_for_points(rows["risk"])


def _can_be_measured(rows: pd.DataFrame) -> bool:
    return not rows.empty and censoring.can_be_scored(rows, SMALLEST_COUNT) and not has_few_encounters(rows)


def measure(
    rows: pd.DataFrame,
    subgroups: pd.DataFrame,
    references: pd.DataFrame,
    settings: ValidationSettings,
    facts: ModelFacts,
    current_since: np.datetime64 | float | None = None,
) -> Figures:
    """Return one existing model's figures, from its predictions in the form that `as_predictions` gives.

    Predictions that have times must also have the column `period`. `subgroups` has a row for each of the `rows`, in
    their order, and `references` holds established clinical scores. A score that is no probability gets no
    calibration, Brier score, net benefit or `checks`. The details are of the cases from `current_since` on, the time of
    the model's last change, and the rest is of all the cases.
    """
    is_log = "encounter_id" in rows
    if not _can_be_measured(rows):
        return Figures(
            cases=None if masking.is_small(len(rows)) else len(rows),
            positives=None,
            encounters=by_encounter(rows, [], facts.scores_after_event) if is_log else None,
        )
    if rows["patient_id"].nunique() < SMALLEST_COUNT:
        raise InputError(
            f"The cases are of fewer than {SMALLEST_COUNT} patients, and intervals come from resampling"
            " patients. Check that --patient, or 'source.patient', is the column of the patient's identifier."
        )
    rows = rows.drop(columns="site", errors="ignore")
    for column in {"patient_id", "encounter_id"}.intersection(rows):
        if pd.api.types.is_string_dtype(rows[column]):
            # Numbers in the same order give the same resamples, and are much quicker to group than text.
            rows[column] = pd.factorize(rows[column], sort=True)[0]
    if is_log:
        subgroups = masking.pooled_by_encounter(subgroups, rows["encounter_id"].set_axis(subgroups.index))
    if not facts.is_probability:
        rows = rows.assign(**{OBSERVED_RISK: observed_risks(rows)})
    name = rows["algorithm"].iloc[0]
    prevalence = censoring.prevalence(rows)
    alerts = _alerts(rows, settings, facts)
    thresholds = sorted({*_thresholds(rows, settings, facts), *(alert.threshold for alert in alerts)})
    metric_settings = MetricSettings(prevalence, thresholds, is_probability=facts.is_probability)
    draws = Bootstrap(rows, metric_settings).run(settings.resamples)
    scores = {metric: estimates.interval_of(name) for metric, estimates in draws[EXTERNAL].items()}
    current_rows = rows if current_since is None else rows[rows["time"] >= current_since]
    details = None
    calibration = None
    if current_rows is rows or _can_be_measured(current_rows):
        if current_rows is not rows:
            draws = Bootstrap(current_rows, metric_settings).run(settings.resamples)
            subgroups = subgroups[subgroups["case_id"].isin(current_rows["case_id"])]
        details = evaluate(
            RisksToEvaluate(
                rows=current_rows,
                draws=draws,
                resamples=settings.resamples,
                reference_prevalence=prevalence,
                thresholds=thresholds,
                alerts=alerts,
                subgroups=subgroups,
                cohort=rows,
                cohort_stratum="period" if "period" in rows else "design",
                is_probability=facts.is_probability,
            )
        )
        calibration = details.measured(EXTERNAL).get(name)
    slope = calibration.slope if calibration else None
    current_encounters = None
    if current_rows is not rows and facts.is_probability:
        slope = slope_of(Stream.of(rows)) or UNDEFINED_INTERVAL
    if current_rows is not rows and is_log:
        current_encounters = by_encounter(current_rows, thresholds, facts.scores_after_event)
    return Figures(
        **dict(MetricIntervals.of(scores)),
        cases=len(rows),
        positives=rows["outcome"].sum(),
        prevalence=prevalence,
        observed_over_expected=scores.get("observed_over_expected"),
        slope=slope,
        thresholds=thresholds,
        periods=_by_period(rows, metric_settings, settings.resamples),
        checks=check_performance(calibration, current_rows, references) if calibration else None,
        details=details,
        encounters=by_encounter(rows, thresholds, facts.scores_after_event) if is_log else None,
        current_encounters=current_encounters,
    )
