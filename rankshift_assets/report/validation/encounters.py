"""What the report says of a log of repeated scores by encounter: who is alerted, which events are caught, how early."""

from rankshift_assets.analysis.validation.encounters import EncounterAlerts, Encounters
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.clinical_sentences import main_alert, share_in_words, threshold_in_words
from rankshift_assets.report.section import Section
from rankshift_assets.report.small_groups import MASKED, joined, masking_note, threshold_cell
from rankshift_assets.report.validation import times, versions
from rankshift_assets.report.validation.points import main_rates
from rankshift_assets.schemas import SMALLEST_COUNT

TITLE = "Does it alert in time?"
TITLE_WITHOUT_EVENT_TIMES = "Which encounters does it alert on?"
METHODS = (
    "Encounters were scored repeatedly. Results by score counted each score as a case, with intervals that"
    " resampled whole encounters or patients. Results by encounter excluded encounters with a pending or censored"
    " score. Where event times were known, events that had no score in the horizon before them counted as missed. In a"
    " log of over 200,000 scores the intervals could come from a random sample of the encounters, scaled to the whole,"
    " and in one of over 400,000 the calibration curve was that of a sample."
)


def _in_time(validation: ModelValidation) -> str:
    horizon = validation.model.horizon_hours
    return "beforehand" if horizon is None else f"in the {horizon:g} hours before"


def no_event_times(model: ModelFacts) -> str:
    """Return the warning on a log whose outcome is a column of yes and no, and not the time of the event."""
    noun = "risks" if model.is_probability else "scores"
    return (
        "The log has no event times. So any scores made after the event cannot be left out, and they flatter the model."
        f" Nor can {noun} for a horizon, such as the next 12 hours, be judged against the outcome of the whole stay."
        " Give --event-time and --horizon-hours in place of --outcome (in a study file, under source.outcome)."
    )


def _since(validation: ModelValidation) -> str:
    """Return words such as " since 2024-03-01" if the results by encounter are of the time since the last change."""
    return times.since(validation.current_since) if validation.current_encounters else ""


def _events_caught(validation: ModelValidation, caught: int | None, events: int) -> str:
    """Return the end of the sentence on the encounters that are alerted, which says how many `events` had an alert."""
    has_event_times = validation.model.has_event_times
    if caught is None:
        counted = "events caught" if has_event_times else "them with the event"
        return f". The number of {counted} is masked, since it would reveal a count under 10."
    share = share_in_words(caught / events)
    if has_event_times:
        return f", and {caught:,} of {events:,} events ({share}) have an alert {_in_time(validation)}."
    return f", and {caught:,} of {events:,} events ({share}) have an alert, which may have come after the event."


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
        needed = f"{SMALLEST_COUNT} encounters with the event and {SMALLEST_COUNT} without"
        return [f"Figures by encounter{_since(validation)} need {needed}."]
    start = f"At {threshold_in_words(alerts.threshold, is_probability=validation.model.is_probability)} or more"
    noun = f"encounters{_since(validation)}"
    if alerts.alerted is None:
        return [f"{start}, under {SMALLEST_COUNT} {noun} are alerted, or fail to be: too few for figures."]
    share_alerted = share_in_words(alerts.alerted / encounters.count)
    caught = _events_caught(validation, alerts.events_caught, encounters.with_event)
    text = [f"{start}, {alerts.alerted:,} of {encounters.count:,} {noun} ({share_alerted}) are alerted{caught}"]
    if alerts.median_lead_hours is not None:
        text.append(
            f"For the events caught, alerts had begun a median of {alerts.median_lead_hours:g} hours before the event."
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
    if after_event != 0:
        count = "A few" if after_event is None else f"{after_event:,}"
        scores = f"{count} scores{versions.of_all(validation.model)}"
        text.append(f"{scores} were made at or after the event, and do not count.")
    return text


def _row(alerts: EncounterAlerts, validation: ModelValidation, *, has_lead_times: bool) -> Json:
    per_encounter = alerts.alerts_per_encounter
    caught_column = "Events caught" if validation.model.has_event_times else "Events with an alert"
    row: Json = {
        "Threshold": threshold_cell(alerts.threshold, is_probability=validation.model.is_probability),
        "Encounters alerted": MASKED if alerts.alerted is None else alerts.alerted,
        "Alerts per encounter": MASKED if per_encounter is None else Number(per_encounter, ".2f"),
        caught_column: MASKED if alerts.events_caught is None else alerts.events_caught,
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
            f"Each encounter's highest score{_since(validation)} has an AUROC of {Number.of(encounters.auroc)}. A long"
            " stay has more chances of a high score, so that figure also reflects the length of stay."
        )
    has_lead_times = any(alerts.median_lead_hours is not None for alerts in encounters.alerts)
    rows = [_row(alerts, validation, has_lead_times=has_lead_times) for alerts in encounters.alerts]
    if validation.model.has_event_times:
        title = TITLE
        note = f"An event is caught if it has an alert {_in_time(validation)}."
    else:
        title = TITLE_WITHOUT_EVENT_TIMES
        note = "An event has an alert if a row with a positive outcome has one, even if that came after the event."
    note += " Every score at or above the threshold counts as an alert, with no pause after one."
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
    table = Table(f"The model's alerts by encounter{_since(validation)}", rows, joined(note, masking_note(rows)))
    return Section(title, answer, text, tables={"encounters": table}, methods=METHODS, caveats=caveats)
