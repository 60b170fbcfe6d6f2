"""How groups of patients with masked counts or few events are shown."""

from rankshift_assets.analysis.clinical.subgroups import SubgroupScores
from rankshift_assets.analysis.masking import SMALLEST_COUNT
from rankshift_assets.analysis.selection.sites import SiteScores
from rankshift_assets.engine.results import Json

MASKED = "masked"
MASKING = f"Counts under {SMALLEST_COUNT}, and those that would give one away, are masked."
TOO_FEW = "too few to score"


def counts(group: SubgroupScores | SiteScores) -> Json:
    found = {"Cases": group.cases, "Positives": group.positives}
    return {name: MASKED if count is None else count for name, count in found.items()}


def masking_note(rows: list[Json]) -> str:
    return MASKING if any(cell == MASKED for row in rows for cell in row.values()) else ""


def unscored_note(groups: list[SubgroupScores] | list[SiteScores]) -> str:
    text = f"Scores need {SMALLEST_COUNT} cases with the outcome and {SMALLEST_COUNT} without."
    return "" if all(group.scores for group in groups) else text


def joined(*notes: str) -> str:
    return " ".join(filter(None, notes))
