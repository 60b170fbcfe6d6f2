"""How groups of patients with masked counts or few events are shown."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.subgroups import SubgroupScores
from rankshift_assets.analysis.selection.sites import SiteScores
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Named, Number
from rankshift_assets.report.clinical_sentences import percent
from rankshift_assets.schemas import SMALLEST_COUNT

MASKED = "masked"
MASKING = f"Counts under {SMALLEST_COUNT}, and those that would give one away, are masked."
TOO_FEW = "too few to score"


def counts(group: SubgroupScores | SiteScores) -> Json:
    found = {"Cases": group.cases, "Positives": group.positives}
    return {name: MASKED if count is None else count for name, count in found.items()}


def alert_cells(rates: AlertRates) -> Json:
    """Return a threshold and its rates as cells. Where a rare outcome needs it, a share has more decimals."""
    workload = rates.alerts_per_1000
    cells: Json = {
        "Threshold": Named(f"{rates.threshold:g}", percent(rates.threshold)),
        "Alerts per 1,000": Number.of(workload, ".1f" if workload.estimate < 10 else ".0f"),
    }
    shares = {"Sensitivity": rates.sensitivity, "Specificity": rates.specificity, "PPV": rates.ppv, "NPV": rates.npv}
    for label, share in shares.items():
        cells[label] = Number.of(share, ".2%" if 0.99 < share.estimate < 1 or 0 < share.estimate < 0.01 else ".1%")
    if math.isnan(rates.sensitivity.estimate):
        cells |= dict.fromkeys(shares, MASKED)
    return cells | {"Alerts per 1,000": MASKED} if math.isnan(workload.estimate) else cells


def masking_note(rows: list[Json]) -> str:
    return MASKING if any(cell == MASKED for row in rows for cell in row.values()) else ""


def unscored_note(groups: list[SubgroupScores] | list[SiteScores]) -> str:
    text = f"Scores need {SMALLEST_COUNT} cases with the outcome and {SMALLEST_COUNT} without."
    return "" if all(group.scores for group in groups) else text


def joined(*notes: str) -> str:
    return " ".join(filter(None, notes))
