"""The results of a study over time, and what moved between those of two releases."""

import json
from collections.abc import Iterable
from pathlib import Path

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.selection.ranking import BoundedScore, Ranking
from rankshift_assets.analysis.validation.alarm import Alarm
from rankshift_assets.engine.results import Json, Result
from rankshift_assets.migrations import upgrade
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.cost import cost_in_words
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Provenance, StudySummary
from rankshift_assets.report.sentences import first_named, listed
from rankshift_assets.sources.release import ReleaseRecord

COST = "Random split's cost"
Fact = str | int | float | None


class VerdictOverview(Result):
    result: str
    method: str
    validation_picks: dict[str, str]

    @property
    def cost(self) -> str:
        return cost_in_words(self.result, self.method)


class AnswerOverview(Result):
    recommended: str


class ResultsOverview(Ranking):
    """The part of results.json that the history and the comparison of releases read."""

    study: StudySummary
    source: ReleaseRecord
    provenance: Provenance
    verdict: VerdictOverview
    answer: AnswerOverview | None
    cohort: CohortDescription | None = None

    @property
    def recommended(self) -> str | None:
        return self.answer.recommended if self.answer else None


class ModelOverview(Result):
    result: str
    alarm: Alarm | None


class ValidationOverview(Result):
    """The same, of a study that only validates."""

    source: ReleaseRecord
    provenance: Provenance
    validation: dict[str, ModelOverview]


Overview = ResultsOverview | ValidationOverview


def read_overview(folder: Path) -> Overview:
    stored = upgrade("results", json.loads((folder / "results.json").read_bytes()), folder)
    return (ResultsOverview if "verdict" in stored else ValidationOverview).model_validate(stored, extra="ignore")


class ReleaseSummary(Result):
    """What is compared between two releases."""

    facts: dict[str, Fact]
    settings: str | None
    code: dict[str, str] | None
    rankshift: str | None = None
    step_versions: dict[str, list[str]] | None = None
    """By asset, the digests of its steps' versions and of their libraries'. None if the lineage is lost."""
    checksums: dict[str, str]
    scores: list[BoundedScore]


class MovedFact(Result):
    what: str
    before: Fact
    after: Fact


class MovedScore(Result):
    design: str
    algorithm: str
    metric: str
    score_before: float
    score_after: float
    rank_before: float
    rank_after: float


class ReleaseComparison(Result):
    compared_with: str | None
    note: str
    changed_files: list[str] = []
    facts: list[MovedFact] = []
    scores: list[MovedScore] = []

    @property
    def table(self) -> Table:
        """Return the facts, and then each score with its rank, before beside after."""

        def cell(fact: Fact) -> Fact | Number:
            return Number(fact) if isinstance(fact, float) else fact

        rows = [{"What": row.what, "Before": cell(row.before), "After": cell(row.after)} for row in self.facts]
        rows += [
            {
                "What": f"{proper(row.algorithm)}, {row.design}",
                "Before": f"{Number(row.score_before)}, rank {row.rank_before:g}",
                "After": f"{Number(row.score_after)}, rank {row.rank_after:g}",
            }
            for row in self.scores
        ]
        return Table(f"Since release {self.compared_with}. {self.note}", rows)


def _history_row(folder: str, results: Overview, *, short: bool) -> Json:
    made_at = max(made.made_at for made in results.provenance.assets.values())
    if isinstance(results, ValidationOverview):
        found = "; ".join(
            f"{name}: {each.result.replace('_', ' ')}{', alarm' if each.alarm else ''}"
            for name, each in results.validation.items()
        )
        row = {"Made (UTC)": made_at[:16].replace("T", " "), "Release": results.source.release, "Validation": found}
        return row if short else row | {"Results": folder}
    release = results.source.release
    name = results.recommended
    verdict = results.verdict
    if short:
        return {"Release": f"{release}, run {made_at[:10]}", "Advised": name and proper(name), COST: verdict.cost}
    return {
        "Made (UTC)": made_at[:16].replace("T", " "),
        "Release": release,
        "Recommended": name,
        COST: verdict.cost,
        "Results": folder,
    }


def history_table(published: dict[str, Overview], *, short: bool = False) -> Table:
    """Return a row for each set of results, given by the name of its folder. The `short` table fits a narrow panel."""
    rows = [_history_row(folder, results, short=short) for folder, results in published.items()]
    return Table("Published results, the current first", rows)


def _by_asset(steps: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for asset, version in sorted(set(steps)):
        versions.setdefault(asset, []).append(version)
    return versions


def summarise_release(results: ResultsOverview, steps: Iterable[tuple[str, str]] | None = ()) -> ReleaseSummary:
    """Return what is compared. `steps` has the asset and the code version of each step behind the results."""
    facts: dict[str, Fact] = {"release": results.source.release}
    if cohort := results.cohort:
        facts |= {"cases": cohort.cases, "positives": cohort.positives, "predictors": cohort.predictors}
        facts |= {f"{era.era} cases": era.cases for era in cohort.eras if results.study.eras}
    facts["metric"] = results.metric
    facts |= {f"{design} pick": proper(pick) for design, pick in results.verdict.validation_picks.items()}
    facts["tau-b"] = results.agreement[results.metric].tau_b
    facts["recommended"] = proper(results.answer.recommended) if results.answer else None
    facts[COST.lower()] = results.verdict.cost
    return ReleaseSummary(
        facts=facts,
        settings=results.study.settings,
        code=results.study.code,
        rankshift=results.provenance.versions.get("rankshift"),
        step_versions=None if steps is None else _by_asset(steps),
        checksums={file.file: file.sha256 for file in results.source.files},
        scores=[row for design in results.compared for row in results.ranked(design)],
    )


def _upgraded_stages(before: dict[str, list[str]], after: dict[str, list[str]], edited: list[str]) -> list[str]:
    """Return the stages, such as `cohort` or `fit`, whose code or libraries differ, but for the `edited` algorithms'.

    A larger release may add a step to an asset, as for a further period, and that is no change of code.
    """
    stages = []
    for asset in sorted(before.keys() & after.keys() - {"report"}):
        stage, *rest = asset.split("/")
        then = set(before[asset])
        now = set(after[asset])
        is_of_edited = bool(rest) and rest[0] in edited
        if then - now and now - then and not is_of_edited:
            stages.append(stage)
    return list(dict.fromkeys(stages))


def _what_else_changed(before: ReleaseSummary, after: ReleaseSummary, changed_files: list[str]) -> str:
    """Return a sentence on all that could have moved the results, besides the release's files."""
    if before.code is None or after.code is None:
        return "The earlier results are from another version of rankshift, whose settings and code cannot be compared."
    if before.step_versions is None or after.step_versions is None:
        return "The lineage of the earlier results is damaged, so their code cannot be compared."
    is_upgraded = before.rankshift != after.rankshift
    causes = [f"rankshift's version (from {before.rankshift} to {after.rankshift})"] if is_upgraded else []
    if before.settings != after.settings:
        causes.append("the study's settings or their defaults" if is_upgraded else "the study's settings")
    if edited := [name for name, code in after.code.items() if before.code.get(name, code) != code]:
        causes.append(f"the code, libraries or data files of {first_named(edited)}")
    if stages := _upgraded_stages(before.step_versions, after.step_versions, edited):
        causes.append(f"the code or libraries behind {first_named(stages)}")
    if not causes:
        return "Only the files differ." if changed_files else "The files, the settings and the code are the same."
    files = "Besides the files," if changed_files else "The files are the same, but"
    return f"{files} {listed(causes)} changed, which may explain a move."


def compare_releases(before: ReleaseSummary | None, after: ReleaseSummary) -> ReleaseComparison:
    if before is None:
        return ReleaseComparison(compared_with=None, note="No results of another release are stored yet.")
    earlier = {(row.design, row.algorithm, row.metric): row for row in before.scores}
    scores = [
        MovedScore(
            design=row.design,
            algorithm=row.algorithm,
            metric=row.metric,
            score_before=old.mean,
            score_after=row.mean,
            rank_before=old.rank,
            rank_after=row.rank,
        )
        for row in after.scores
        if (old := earlier.get((row.design, row.algorithm, row.metric)))
    ]
    names = after.checksums | before.checksums
    changed_files = [name for name in names if before.checksums.get(name) != after.checksums.get(name)]
    return ReleaseComparison(
        compared_with=str(before.facts["release"]),
        note=_what_else_changed(before, after, changed_files),
        changed_files=changed_files,
        facts=[MovedFact(what=name, before=before.facts.get(name), after=value) for name, value in after.facts.items()],
        scores=scores,
    )
