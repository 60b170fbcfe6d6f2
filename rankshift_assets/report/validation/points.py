"""What the report says of a score that is no probability, such as NEWS2: how it ranks patients, and its alerts."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.clinical_sentences import sentences_at, subgroup_fault_text, without_alerts_text
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import subgroups
from rankshift_assets.report.small_groups import TOO_FEW, alert_cells, counts, joined, masking_note, unscored_note
from rankshift_assets.report.thresholds_table import thresholds_table
from rankshift_assets.report.validation import times

AUROC_OF_POINTS = "how often a patient with the outcome gets a higher score than one without"
"""The meaning of AUROC, in words that do not call the score a risk."""
METHODS = (
    "A score that was not a probability was assessed by discrimination and alerts alone. A low AUROC in a subgroup"
    " counted as a failure only if it was clearly below the AUROC expected there from the overall event rate at each"
    " score."
)


def main_rates(details: Clinical) -> AlertRates:
    """Return the rates at the study's alert, or else at the threshold with the most sensitivity plus specificity."""
    chosen = [alert.threshold for alert in details.chosen_alerts]

    def preference(rates: AlertRates) -> tuple[bool, float]:
        total = rates.sensitivity.estimate + rates.specificity.estimate
        return rates.threshold in chosen, 0 if math.isnan(total) else total

    return max(details.alerts, key=preference)


def alert_sentences(details: Clinical) -> list[str]:
    """Return the sentences on the workload and the outcomes caught at one threshold of the score."""
    return sentences_at(details, main_rates(details))


def _which_cases(validation: ModelValidation) -> list[str]:
    """Return a sentence that says so if a section's figures are only of the cases since the model's last change."""
    since = times.since(validation.current_since)
    return [f"These figures are of the cases{since}, the estimated time of its last change."] if since else []


def alerts_section(name: str, validation: ModelValidation) -> Section | None:
    """Return the section on the alerts of a score that is no probability, or None for a model that gives risks."""
    details = validation.details
    if validation.model.is_probability or not details:
        return None
    answer, *text = alert_sentences(details)
    text += _which_cases(validation)
    if not details.chosen_alerts:
        text.append("Which threshold is right is a clinical judgement: set yours with --alert or analysis.alert.")
    table = thresholds_table("Its alerts by threshold", details, main_rates(details))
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
    without_alerts = without_alerts_text(details, name, threshold)
    if faults:
        answer = joined("No.", faults, without_alerts or "")
    elif without_alerts:
        answer = f"Not at this threshold. {without_alerts}"
    elif any(group.scores for group in details.subgroups):
        answer = "In no one group does the score clearly rank patients poorly. A small group can hide a real fault."
    else:
        answer = "These data cannot say: every group is too small to score."
    note = joined(
        f"Alerts are at a score of {threshold:g} or more.", unscored_note(details.subgroups), masking_note(rows)
    )
    table = Table("The score, by subgroup", rows, note)
    return Section(subgroups.TITLE, answer, _which_cases(validation), tables={"subgroups": table})
