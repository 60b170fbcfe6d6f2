"""The few facts of a published results.json that a study's history needs, and the table of that history."""

import json
from pathlib import Path
from typing import Any, cast

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.selection.ranking import Ranking
from rankshift_assets.analysis.validation.data_checks import TableSize
from rankshift_assets.analysis.validation.judging import Alarm
from rankshift_assets.engine.results import Json, Result
from rankshift_assets.migrations import upgrade
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cells import Table
from rankshift_assets.report.cost import cost_in_words
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Provenance, StudySummary
from rankshift_assets.sources.release import ReleaseRecord

COST = "Random split's cost"
HISTORY_TITLE = "Published results, the current first"


class VerdictOverview(Result):
    """Whether choosing an algorithm on a random split loses too much score, and which algorithm each design chose."""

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


class ChangeOverview(Result):
    """One change in an existing model's performance: its kind, its estimated start, and when it was detected."""

    kind: str
    since: float | str
    detected: float | str

    def is_same_as(self, other: "ChangeOverview") -> bool:
        """Return whether two runs have found the same change, although later data may have moved its dates."""
        times = [self.since, self.detected, other.since, other.detected]
        if self.kind != other.kind or len({isinstance(time, str) for time in times}) > 1:
            return False
        start, detection, other_start, other_detection = cast(list[Any], times)
        return start <= other_detection and other_start <= detection


class ModelIdentity(Result):
    """The id of an exported model, or the live version in a log of scores. A plain column of risks has neither."""

    id: str | None = None
    live_version: str | None = None


class ModelOverview(Result):
    """Whether one existing model held on a study's cases, with its latest active change and the size of its table."""

    result: str
    alarm: Alarm | None
    table: TableSize | None = None
    earlier_table: TableSize | None = None
    advice: str | None = None
    changes: list[ChangeOverview] = []
    model: ModelIdentity = ModelIdentity()

    def changes_new_since(self, before: "ModelOverview | None") -> list[ChangeOverview]:
        """Return the changes that the earlier validation `before` had not found in the same model."""
        known = before.changes if before and before.model == self.model else []
        return [change for change in self.changes if not any(map(change.is_same_as, known))]


class Overview(Result):
    """The part of results.json that a study's history and its comparison of data releases read."""

    study: StudySummary
    source: ReleaseRecord
    provenance: Provenance
    cohort: CohortDescription | None = None
    comparison: ComparisonOverview | None = None
    validation: dict[str, ModelOverview] = {}
    answer: Answer | None = None
    """The first screen of the study's report. The results of the earliest releases of rankshift have none."""

    def has_new_change_since(self, before: "Overview | None") -> bool:
        """Return whether these results found a change in an existing model that the results `before` had not."""
        models_before = before.validation if before else {}
        return any(model.changes_new_since(models_before.get(name)) for name, model in self.validation.items())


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
    return Table(HISTORY_TITLE, rows)
