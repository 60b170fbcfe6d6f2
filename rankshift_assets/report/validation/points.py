"""What the report says of a score that is no probability, such as NEWS2: how it ranks patients, and its alerts."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.clinical_sentences import percent, share_in_words, subgroup_fault_text
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import benefit, subgroups
from rankshift_assets.report.small_groups import TOO_FEW, alert_cells, counts, joined, masking_note, unscored_note
from rankshift_assets.report.validation import times
from rankshift_assets.schemas import SMALLEST_COUNT

AUROC_OF_POINTS = "how often a patient with the outcome gets a higher score than one without"
"""The meaning of AUROC, in words that do not call the score a risk."""
METHODS = (
    "A score that is no probability was judged on ranking and alerts alone. Its AUROC in a subgroup counted as a fault"
    " only if it was clearly below the AUROC that the event rates of the whole table, by score, would give there."
)


def threshold_in_words(threshold: float, *, is_probability: bool) -> str:
    """Return a threshold as a sentence names it, such as "a risk of 5%" or "a score of 5"."""
    return f"a risk of {percent(threshold)}" if is_probability else f"a score of {threshold:g}"


def threshold_cell(threshold: float, *, is_probability: bool) -> Named:
    """Return a threshold as a table shows it: a percentage for a risk, and a plain number for any other score."""
    return Named(f"{threshold:g}", percent(threshold) if is_probability else f"{threshold:g}")


def main_rates(details: Clinical) -> AlertRates:
    """Return the rates at the study's alert, or else at the threshold with the most sensitivity plus specificity."""
    chosen = [alert.threshold for alert in details.chosen_alerts]

    def preference(rates: AlertRates) -> tuple[bool, float]:
        total = rates.sensitivity.estimate + rates.specificity.estimate
        return rates.threshold in chosen, 0 if math.isnan(total) else total

    return max(details.alerts, key=preference)


def alert_sentences(details: Clinical) -> list[str]:
    """Return the sentences on the workload and the outcomes caught at one threshold of the score."""
    rates = main_rates(details)
    start = f"At a score of {rates.threshold:g} or more"
    workload = rates.alerts_per_1000.estimate
    if math.isnan(workload):
        return [f"{start}, under {SMALLEST_COUNT} patients raise an alert, or fail to: too few for figures."]
    if math.isnan(rates.ppv.estimate):
        return [f"{start}, no case with a known outcome raises an alert, so it catches none."]
    alerts = f"{workload:,.0f}" if workload >= 10 else f"{workload:.1f}"
    text = [
        f"{start}, it raises {alerts} alerts in 1,000 cases: {share_in_words(1 - rates.ppv.estimate)} of them"
        f" are false, and they catch {share_in_words(rates.sensitivity.estimate)} of the outcomes."
    ]
    if any(alert.is_chosen_on_test_cases for alert in details.chosen_alerts):
        text.append("That threshold was chosen on these same cases, so it may miss its aim on later ones.")
    return text


def alert_row(rates: AlertRates) -> Json:
    """Return the table cells for the alerts at one threshold in points."""
    return alert_cells(rates) | {"Threshold": threshold_cell(rates.threshold, is_probability=False)}


def _which_cases(validation: ModelValidation) -> list[str]:
    """Return a sentence that says so if a section's figures are only of the cases since the model's last change."""
    since = times.since(validation.current_since)
    return [f"These figures are of the cases{since}, when it last changed."] if since else []


def alerts_section(name: str, validation: ModelValidation) -> Section | None:
    """Return the section on the alerts of a score that is no probability, or None for a model that gives risks."""
    details = validation.details
    if validation.model.is_probability or not details:
        return None
    answer, *text = alert_sentences(details)
    text += _which_cases(validation)
    if not details.chosen_alerts:
        text.append("Which threshold is right is a clinical judgement: set yours with --alert or analysis.alert.")
    rows = [alert_row(rates) for rates in details.alerts]
    table = Table("Its alerts by threshold", rows, joined(benefit.PREDICTIVE_VALUES, masking_note(rows)))
    return Section("What workload do its alerts bring?", answer, text, tables={"alerts": table}, methods=METHODS)


def subgroups_section(name: str, validation: ModelValidation) -> Section | None:
    """Return the section on how a score that is no probability does in each subgroup, if the study has subgroups."""
    details = validation.details
    if validation.model.is_probability or not details or not details.subgroups:
        return None
    threshold = main_rates(details).threshold
    alerts = {
        (rates.subgroup, rates.level): rates for rates in details.alerts_by_subgroup if rates.threshold == threshold
    }
    rows = []
    for group in details.subgroups:
        row = {"Subgroup": f"{group.subgroup}: {group.level}"} | counts(group)
        row["AUROC"] = Number.of(group.scores[name]["auroc"], ".2f") if group.scores else Named("", TOO_FEW)
        if (group.subgroup, group.level) in alerts:
            cells = alert_cells(alerts[group.subgroup, group.level])
            row |= {column: cells[column] for column in ("Alerts per 1,000", "Sensitivity", "PPV")}
        rows.append(row)
    faults = subgroup_fault_text(details, name, "the score")
    if faults:
        answer = f"No. {faults}"
    elif any(group.scores for group in details.subgroups):
        answer = "In no one group does the score clearly rank patients poorly. A small group can hide a real fault."
    else:
        answer = "These data cannot say: every group is too small to score."
    note = joined(
        f"Alerts are at a score of {threshold:g} or more.", unscored_note(details.subgroups), masking_note(rows)
    )
    table = Table("The score, by subgroup", rows, note)
    return Section(subgroups.TITLE, answer, _which_cases(validation), tables={"subgroups": table})
