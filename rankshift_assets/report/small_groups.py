"""Table cells and notes for groups of patients whose counts are masked for privacy, or who are too few to score."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.subgroups import SubgroupScores
from rankshift_assets.analysis.selection.sites import SiteScores
from rankshift_assets.analysis.validation.figures import PeriodFigures
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Named, Number
from rankshift_assets.report.clinical_sentences import percent
from rankshift_assets.schemas import SMALLEST_COUNT

MASKED = "masked"
MASKING = f"Counts under {SMALLEST_COUNT}, and those that would give one away, are masked."
TOO_FEW = "too few to score"


def counts(group: SubgroupScores | SiteScores | PeriodFigures) -> Json:
    """Return the table cells for a group's numbers of cases and positives. A withheld number reads "masked"."""
    numbers = {"Cases": group.cases, "Positives": group.positives}
    return {column: MASKED if count is None else count for column, count in numbers.items()}


def alert_cells(rates: AlertRates) -> Json:
    """Return the table cells for one risk threshold: its alerts per 1,000 cases, sensitivity, specificity, PPV and NPV.

    A share within 1% of none or of all gets a second decimal. A withheld rate reads "masked".
    """
    workload = rates.alerts_per_1000
    cells: Json = {"Threshold": Named(f"{rates.threshold:g}", percent(rates.threshold))}
    if math.isnan(workload.estimate):
        cells["Alerts per 1,000"] = MASKED
    else:
        cells["Alerts per 1,000"] = Number.of(workload, ".1f" if workload.estimate < 10 else ".0f")
    shares = {"Sensitivity": rates.sensitivity, "Specificity": rates.specificity, "PPV": rates.ppv, "NPV": rates.npv}
    if math.isnan(rates.sensitivity.estimate):
        return cells | dict.fromkeys(shares, MASKED)
    for column, share in shares.items():
        is_extreme = 0 < share.estimate < 0.01 or 0.99 < share.estimate < 1
        cells[column] = Number.of(share, ".2%" if is_extreme else ".1%")
    return cells


def masking_note(rows: list[Json]) -> str:
    """Return the table note that explains masked counts, or an empty string if no cell of `rows` is masked."""
    has_masked_cell = any(cell == MASKED for row in rows for cell in row.values())
    return MASKING if has_masked_cell else ""


def unscored_note(groups: list[SubgroupScores] | list[SiteScores]) -> str:
    """Return the table note on how many cases a score needs, or an empty string if every group has scores."""
    if all(group.scores for group in groups):
        return ""
    return f"Scores need {SMALLEST_COUNT} cases with the outcome and {SMALLEST_COUNT} without."


def joined(*notes: str) -> str:
    """Join the notes that are not empty, with a space between them."""
    return " ".join(note for note in notes if note)
