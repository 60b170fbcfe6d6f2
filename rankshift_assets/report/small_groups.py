"""Table cells and notes for groups of patients whose counts are masked for privacy, or who are too few to score."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert
from rankshift_assets.analysis.clinical.subgroups import SubgroupScores
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.sites import SiteScores
from rankshift_assets.analysis.validation.figures import PeriodFigures
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Named, Number
from rankshift_assets.report.clinical_sentences import (
    alerts_per_1000,
    decimals_to_compare,
    percent,
    sensitivity_decimals,
    workload_decimals,
)
from rankshift_assets.schemas import SMALLEST_COUNT

MASKED = "masked"
MASKING = f"Counts under {SMALLEST_COUNT}, and those that would give one away, are masked."
TOO_FEW = "too few to score"
WORKLOAD = "Alerts per 1,000"


def counts(group: SubgroupScores | SiteScores | PeriodFigures) -> Json:
    """Return the table cells for a group's numbers of cases and positives. A withheld number reads "masked"."""
    numbers = {"Cases": group.cases, "Positives": group.positives}
    return {column: MASKED if count is None else count for column, count in numbers.items()}


def per_thousand(net_benefit: Interval) -> Number:
    """Return the cell for a net benefit per 1,000 cases, with enough decimals to show which side of 0 it lies on."""
    estimate, low, high = (1000 * value for value in (net_benefit.estimate, net_benefit.low, net_benefit.high))
    return Number(estimate, f".{decimals_to_compare([estimate, low], 0, 1)}f", low, high)


def threshold_cell(threshold: float, *, is_probability: bool) -> Named:
    """Return a threshold as a table shows it: a percentage for a risk, and a plain number for any other score."""
    return Named(f"{threshold:g}", percent(threshold) if is_probability else f"{threshold:g}")


def alert_cells(rates: AlertRates, chosen: ChosenAlert | None = None, *, is_probability: bool = True) -> Json:
    """Return the table cells for one threshold: its alerts per 1,000 cases, sensitivity, specificity, PPV and NPV.

    A withheld rate reads "masked", and withheld alerts read as a bound such as "under 5" if they have one. `chosen` is
    the aim that this threshold was judged by, so that the rate in question gets the decimals that the judgement needs.
    """
    cells: Json = {"Threshold": threshold_cell(rates.threshold, is_probability=is_probability)}
    if rates.alerts_per_1000_under is not None:
        cells[WORKLOAD] = alerts_per_1000(rates)
    elif math.isnan(rates.alerts_per_1000.estimate):
        cells[WORKLOAD] = MASKED
    else:
        cells[WORKLOAD] = Number.of(rates.alerts_per_1000, f",.{workload_decimals(rates, chosen)}f")
    shares = {"Sensitivity": rates.sensitivity, "Specificity": rates.specificity, "PPV": rates.ppv, "NPV": rates.npv}
    if math.isnan(rates.sensitivity.estimate):
        return cells | dict.fromkeys(shares, MASKED)
    for column, share in shares.items():
        is_extreme = 0 < share.estimate < 0.01 or 0.99 < share.estimate < 1
        decimals = 2 if is_extreme else 1
        if column == "Sensitivity":
            decimals = sensitivity_decimals(rates, chosen, decimals)
        cells[column] = Number.of(share, f".{decimals}%")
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
