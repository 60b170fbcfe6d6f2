"""The table of one model's alerts at fixed thresholds and at thresholds set by workload, with the chosen one marked."""

import math
from dataclasses import replace

from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Table
from rankshift_assets.report.clinical_sentences import chosen_alert, percent
from rankshift_assets.report.small_groups import MASKED, alert_cells, joined, masking_note, per_thousand

PREDICTIVE_VALUES = "PPV and NPV are the positive and negative predictive values."
NET_BENEFIT = "Net benefit per 1,000"
DEFAULT = "default"
"""The mark of the threshold that a report describes where the study has chosen none."""


def _basis(clinical: Clinical, algorithm: str, threshold: float) -> str:
    """Return what a model's threshold was set for, such as "30 per 1,000, chosen", or nothing for a round one."""
    basis = []
    chosen = chosen_alert(clinical, algorithm)
    if chosen and chosen.threshold == threshold:
        if chosen.aim == "sensitivity":
            basis.append(f"{percent(chosen.target)} sensitivity")
        elif chosen.aim == "alerts_per_1000":
            basis.append(f"{chosen.target:g} per 1,000")
        return ", ".join([*basis, "chosen"])
    for row in clinical.alerts_by_workload:
        if (row.algorithm, row.threshold) == (algorithm, threshold):
            return f"{row.target_per_1000} per 1,000"
    return ""


def _cells(clinical: Clinical, rates: AlertRates, chosen: ChosenAlert | None) -> Json:
    measures = clinical.measured(clinical.target).get(rates.algorithm)
    cells = alert_cells(rates, chosen, is_probability=measures is not None)
    if measures is None:
        return cells
    # Results of earlier releases have the net benefit among the measures alone.
    net_benefit = rates.net_benefit or measures.net_benefit.get(f"{rates.threshold:g}")
    if math.isnan(rates.sensitivity.estimate):
        cells[NET_BENEFIT] = MASKED
    elif net_benefit:
        cells[NET_BENEFIT] = per_thousand(net_benefit)
    return cells


def threshold_rows(clinical: Clinical, algorithm: str, main: float | None = None) -> list[Json]:
    """Return a table row for each of a model's thresholds, the highest first. The threshold `main` is marked."""
    chosen = chosen_alert(clinical, algorithm)
    all_rates = [*clinical.alerts_by_workload, *clinical.alerts]
    by_threshold = {rates.threshold: rates for rates in all_rates if rates.algorithm == algorithm}
    rows = []
    for threshold in sorted(by_threshold, reverse=True):
        is_chosen = chosen and chosen.threshold == threshold
        cells = _cells(clinical, by_threshold[threshold], chosen if is_chosen else None)
        basis = _basis(clinical, algorithm, threshold)
        if threshold == main and not is_chosen:
            basis = f"{basis}, {DEFAULT}" if basis else DEFAULT
        name = replace(cells.pop("Threshold"), marked=threshold == main)
        rows.append({"Threshold": name, "Basis": basis} | cells)
    return rows


def thresholds_note(clinical: Clinical, rows: list[Json]) -> str:
    """Return the note that says on which cases the thresholds by workload were set, and explains the columns."""
    chosen_on = ""
    if clinical.alerts_by_workload:
        is_on_test_cases = clinical.alerts_by_workload[0].is_chosen_on_test_cases
        cases = "these same cases" if is_on_test_cases else "the validation data, so the alerts here may differ"
        chosen_on = f"Thresholds for a workload were set on {cases}."
    return joined(chosen_on, PREDICTIVE_VALUES, masking_note(rows))


def thresholds_table(title: str, clinical: Clinical, main: AlertRates) -> Table:
    """Return the table of one model's alerts at each threshold, in which the threshold of `main` is marked."""
    rows = threshold_rows(clinical, main.algorithm, main.threshold)
    default = ""
    if not chosen_alert(clinical, main.algorithm):
        best = "gain over treating all or none" if clinical.is_of_risks else "sum of sensitivity and specificity"
        default = f"The {DEFAULT} is the fixed threshold with the largest {best}."
    return Table(title, rows, joined(default, thresholds_note(clinical, rows)))
