"""Judges a log of repeated scores by encounter: who is alerted, which events are caught in time, and how early."""

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.metrics.bootstrap import REFERENCE_RESAMPLES, Bootstrap, Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import EXTERNAL, SMALLEST_COUNT


class EncounterAlerts(Result):
    """What alerting at one threshold does to the encounters. A figure that would reveal a small count is None."""

    threshold: float
    alerted: int | None
    """The number of encounters with at least one score at or above the threshold."""
    alerts_per_encounter: float | None
    """The mean number of scores at or above the threshold, over all encounters."""
    events_caught: int | None
    """The number of events with an alert in the horizon before them or, without a horizon, at any earlier time."""
    median_lead_hours: float | None
    """The median time from the encounter's first alert to the event, among the events caught. It needs event times."""
    median_lead_hours_in_horizon: float | None
    """The median hours by which an alert preceded the event, counting from each encounter's first alert within the
    prediction horizon. Earlier alerts are ignored."""


class Encounters(Result):
    """A model's results with each encounter counted once. A count that is withheld to protect patients is None.

    An encounter whose outcome is not fully known, because a score of it is pending or censored, is left out.
    """

    count: int | None
    with_event: int | None
    scores_after_event: int | None
    """The number of the log's scores that were left out because they were made at or after the event."""
    auroc: Interval | None
    """How well each encounter's highest score tells the encounters with an event from the others."""
    alerts: list[EncounterAlerts]


def _highest_score_auroc(encounters: pd.DataFrame) -> Interval:
    rows = encounters.assign(case_id=encounters.index, weight=1.0, algorithm="highest", design=EXTERNAL, seed=0)
    settings = MetricSettings(rows["outcome"].mean(), is_probability=False)
    return Bootstrap(rows, settings).run(REFERENCE_RESAMPLES)[EXTERNAL]["auroc"].interval_of("highest")


def _reveals_small_count(part: int, whole: int) -> bool:
    return masking.is_small(part) or masking.is_small(whole - part)


def _median_hours(hours: pd.Series) -> float | None:
    return round(float(hours.median()), 1) if hours.count() >= SMALLEST_COUNT else None


def _alerts_at(threshold: float, log: pd.DataFrame, encounters: pd.DataFrame) -> EncounterAlerts:
    """Return the results of alerting at `threshold`, from the log's rows and from a table with a row per encounter."""
    is_alerted = encounters["risk"] >= threshold
    n_alerted = int(is_alerted.sum())
    alerts = log[log["risk"] >= threshold]
    first_in_time = alerts[alerts["outcome"] == 1].groupby("encounter_id")["lead_hours"].max()
    first_of_all = alerts[alerts["lead_hours"].notna()].groupby("encounter_id")["lead_hours"].max()
    n_caught = len(first_in_time)
    hides_alerted = _reveals_small_count(n_alerted, len(encounters))
    hides_caught = (
        hides_alerted
        or _reveals_small_count(n_caught, int(encounters["outcome"].sum()))
        or _reveals_small_count(n_caught, n_alerted)
    )
    return EncounterAlerts(
        threshold=threshold,
        alerted=None if hides_alerted else n_alerted,
        alerts_per_encounter=None if hides_alerted else len(alerts) / len(encounters),
        events_caught=None if hides_caught else n_caught,
        median_lead_hours=_median_hours(first_of_all.reindex(first_in_time.index)),
        median_lead_hours_in_horizon=_median_hours(first_in_time),
    )


def by_encounter(rows: pd.DataFrame, thresholds: list[float], scores_after_event: int | None) -> Encounters:
    """Return the results by encounter of one model's predictions, which have `encounter_id` and `encounter_is_open`.

    With under ten encounters with the event, or under ten without it, only the number of encounters is given.
    """
    is_known = ~rows["encounter_is_open"]
    is_censored = rows["weight"] == 0
    if is_censored.any():
        is_known &= ~rows["encounter_id"].isin(rows["encounter_id"][is_censored])
    log = rows[["encounter_id", "patient_id", "risk", "outcome"]].assign(lead_hours=rows.get("lead_hours", np.nan))
    log = log[is_known]
    encounters = log.groupby("encounter_id").agg(
        patient_id=("patient_id", "first"),
        risk=("risk", "max"),
        outcome=("outcome", "max"),
        lead_hours=("lead_hours", "max"),
    )
    # An event counts even if no score came within the horizon before it, since the model then failed to catch it.
    encounters["outcome"] = encounters["outcome"].mask(encounters["lead_hours"].notna(), 1)
    count = len(encounters)
    with_event = int(encounters["outcome"].sum())
    can_be_scored = min(with_event, count - with_event) >= SMALLEST_COUNT
    return Encounters(
        count=None if masking.is_small(count) else count,
        with_event=None if _reveals_small_count(with_event, count) else with_event,
        scores_after_event=scores_after_event,
        auroc=_highest_score_auroc(encounters) if can_be_scored else None,
        alerts=[_alerts_at(threshold, log, encounters) for threshold in thresholds] if can_be_scored else [],
    )
