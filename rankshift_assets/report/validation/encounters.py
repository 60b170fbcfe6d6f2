"""What the report says of a log of repeated scores by encounter: who is alerted, which events are caught, how early."""

from rankshift_assets.analysis.validation.encounters import EncounterAlerts, Encounters
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.clinical_sentences import main_alert, share_in_words
from rankshift_assets.report.section import Section
from rankshift_assets.report.small_groups import MASKED, joined, masking_note
from rankshift_assets.report.validation.points import main_rates, threshold_cell, threshold_in_words
from rankshift_assets.schemas import SMALLEST_COUNT

TITLE = "Does it alert in time?"
METHODS = (
    "The table was a log of repeated scores. Figures by score counted each score as a case, with intervals that"
    " resampled whole encounters or patients. Figures by encounter left out encounters with a pending or censored"
    " score. Events that had no score in the horizon before them counted as missed. In a log of over 200,000 scores"
    " the intervals could come from a random sample of the encounters, scaled to the whole, and in one of over 400,000"
    " the calibration curve was that of a sample."
)


def _in_time(validation: ModelValidation) -> str:
    horizon = validation.model.horizon_hours
    return "beforehand" if horizon is None else f"in the {horizon:g} hours before"


def _main_alerts(validation: ModelValidation, encounters: Encounters) -> EncounterAlerts | None:
    """Return the alert results by encounter, at the one threshold that the report's text describes, or None."""
    details = validation.details
    if not details:
        return None
    rates = main_alert(details, validation.checks) if validation.checks else main_rates(details)
    return next((alerts for alerts in encounters.alerts if alerts.threshold == rates.threshold), None)


def alert_sentences(validation: ModelValidation) -> list[str]:
    """Return the sentences on one threshold's alerts by encounter, or nothing if the table is no log."""
    encounters = validation.current_encounters or validation.encounters
    if not encounters:
        return []
    alerts = _main_alerts(validation, encounters)
    if not (alerts and encounters.count and encounters.with_event):
        return [f"Figures by encounter need {SMALLEST_COUNT} encounters with the event and {SMALLEST_COUNT} without."]
    start = f"At {threshold_in_words(alerts.threshold, is_probability=validation.model.is_probability)} or more"
    if alerts.alerted is None:
        return [f"{start}, under {SMALLEST_COUNT} encounters are alerted, or fail to be: too few for figures."]
    share_alerted = share_in_words(alerts.alerted / encounters.count)
    text = [f"{start}, {alerts.alerted:,} of {encounters.count:,} encounters ({share_alerted}) are alerted"]
    if alerts.events_caught is None:
        text[0] += ". The number of events caught is masked, since it would reveal a count under 10."
    else:
        share_caught = share_in_words(alerts.events_caught / encounters.with_event)
        text[0] += (
            f", and {alerts.events_caught:,} of {encounters.with_event:,} events ({share_caught}) have an alert"
            f" {_in_time(validation)}."
        )
    if alerts.median_lead_hours is not None:
        text.append(
            f"For the events caught, the first alert comes a median of {alerts.median_lead_hours:g} hours ahead."
        )
    return text


def on_whom(validation: ModelValidation) -> list[str]:
    """Return the sentences that say how a log's scores were counted, or nothing if the table is no log."""
    encounters = validation.encounters
    text = []
    if encounters:
        text.append("Each case is one score, and an encounter has many.")
        if encounters.count:
            events = "" if encounters.with_event is None else f", {encounters.with_event:,} of them with the event"
            text[0] = f"Each case is one score. {encounters.count:,} encounters have a known outcome{events}."
    after_event = validation.model.scores_after_event
    if after_event is None:
        text.append("A few scores were made at or after the event, and do not count.")
    elif after_event:
        text.append(f"{after_event:,} scores were made at or after the event, and do not count.")
    return text


def _row(alerts: EncounterAlerts, validation: ModelValidation, *, has_lead_times: bool) -> Json:
    per_encounter = alerts.alerts_per_encounter
    row: Json = {
        "Threshold": threshold_cell(alerts.threshold, is_probability=validation.model.is_probability),
        "Encounters alerted": MASKED if alerts.alerted is None else alerts.alerted,
        "Alerts per encounter": MASKED if per_encounter is None else Number(per_encounter, ".2f"),
        "Events caught": MASKED if alerts.events_caught is None else alerts.events_caught,
    }
    if has_lead_times:
        leads = {"Median lead, hours": alerts.median_lead_hours}
        if validation.model.horizon_hours is not None:
            leads["Median lead within the horizon"] = alerts.median_lead_hours_in_horizon
        row |= {column: None if hours is None else Number(hours, ".1f") for column, hours in leads.items()}
    return row


def section(name: str, validation: ModelValidation) -> Section | None:
    """Return the section on a model's results by encounter, or None if the table is no log of repeated scores."""
    encounters = validation.current_encounters or validation.encounters
    if not encounters:
        return None
    answer, *text = alert_sentences(validation)
    if encounters.auroc:
        text.append(
            f"Each encounter's highest score has an AUROC of {Number.of(encounters.auroc)}. A long stay has more"
            " chances of a high score, so that figure also reflects the length of stay."
        )
    has_lead_times = any(alerts.median_lead_hours is not None for alerts in encounters.alerts)
    rows = [_row(alerts, validation, has_lead_times=has_lead_times) for alerts in encounters.alerts]
    note = (
        f"An event is caught if it has an alert {_in_time(validation)}. Every score at or above the threshold counts as"
        " an alert, with no pause after one."
    )
    if has_lead_times:
        note += (
            " The lead runs from the encounter's first alert to the event, for the events caught, and needs"
            f" {SMALLEST_COUNT} of them."
        )
    caveats = []
    if validation.model.horizon_hours is None:
        caveats.append(
            "Long encounters weigh more in the figures by score, which misleads if encounters with the event last"
            " longer or shorter than others. Whether the model holds rests on each encounter's first score."
        )
    table = Table("Its alerts by encounter", rows, joined(note, masking_note(rows)))
    return Section(TITLE, answer, text, tables={"encounters": table}, methods=METHODS, caveats=caveats, is_open=True)
