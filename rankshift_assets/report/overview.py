"""The few facts of a published results.json that a study's history needs, and the table of that history."""

import json
from pathlib import Path

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.selection.ranking import Ranking
from rankshift_assets.analysis.validation.data_checks import TableSize
from rankshift_assets.analysis.validation.judging import Alarm
from rankshift_assets.engine.results import Json, Result
from rankshift_assets.migrations import upgrade
from rankshift_assets.report.cells import Table
from rankshift_assets.report.cost import cost_in_words
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Provenance, StudySummary
from rankshift_assets.sources.release import ReleaseRecord

COST = "Random split's cost"


class VerdictOverview(Result):
    """The outcome of the verdict on a random split, and the algorithm that each design picked."""

    result: str
    method: str
    validation_picks: dict[str, str]

    @property
    def cost(self) -> str:
        """The cost of picking an algorithm on a random split, in a few words such as "within the margin"."""
        return cost_in_words(self.result, self.method)


class ComparisonOverview(Result):
    """The ranking, verdict and recommended algorithm of a study that compared algorithms."""

    ranking: Ranking
    verdict: VerdictOverview
    recommended: str | None


class ModelOverview(Result):
    """Whether one existing model held on a study's cases, with its latest active change and the size of its table."""

    result: str
    alarm: Alarm | None
    table: TableSize | None = None
    earlier_table: TableSize | None = None


class Overview(Result):
    """The part of results.json that a study's history and its comparison of data releases read."""

    study: StudySummary
    source: ReleaseRecord
    provenance: Provenance
    cohort: CohortDescription | None = None
    comparison: ComparisonOverview | None = None
    validation: dict[str, ModelOverview] = {}


def read_overview(folder: Path) -> Overview:
    """Read the overview of the results.json in `folder`, which any version of rankshift may have written."""
    stored = upgrade("results", json.loads((folder / "results.json").read_bytes()), folder)
    comparison = None
    if "verdict" in stored:
        recommended = stored["answer"]["recommended"] if stored["answer"] else None
        comparison = {"ranking": stored, "verdict": stored["verdict"], "recommended": recommended}
    elif "validation" not in stored:
        raise ValueError(f"The results in {folder} have neither a verdict nor a validation.")
    return Overview.model_validate(stored | {"comparison": comparison}, extra="ignore")


def _validation_in_brief(models: dict[str, ModelOverview]) -> str:
    outcomes = []
    for name, model in models.items():
        outcome = f"{name}: {model.result.replace('_', ' ')}"
        outcomes.append(f"{outcome}, alarm" if model.alarm else outcome)
    return "; ".join(outcomes)


def _history_row(folder: str, overview: Overview, *, short: bool) -> Json:
    made_at = max(asset.made_at for asset in overview.provenance.assets.values())
    release = overview.source.release
    comparison = overview.comparison
    if comparison and short:
        advised = proper(comparison.recommended) if comparison.recommended else None
        return {"Release": f"{release}, run {made_at[:10]}", "Advised": advised, COST: comparison.verdict.cost}
    row: Json = {"Made (UTC)": made_at[:16].replace("T", " "), "Release": release}
    if comparison:
        row["Recommended"] = comparison.recommended
        row[COST] = comparison.verdict.cost
    else:
        row["Validation"] = _validation_in_brief(overview.validation)
    if not short:
        row["Results"] = folder
    return row


def history_table(published: dict[str, Overview], *, short: bool = False) -> Table:
    """Return a table with one row for each set of published results. `published` is keyed by the results' folders.

    The `short` table has fewer columns, so that it fits a narrow panel.
    """
    rows = [_history_row(folder, overview, short=short) for folder, overview in published.items()]
    return Table("Published results, the current first", rows)
