"""The comparison of a study's results on two releases of its data: what moved, and what may have moved it."""

from collections.abc import Iterable

from rankshift_assets.analysis.selection.ranking import BoundedScore
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, proper
from rankshift_assets.report.overview import COST, Overview
from rankshift_assets.report.sentences import first_named, listed

Fact = str | int | float | None
LABELS = {
    **{f"{design} pick": f"selected by the {split.lower()}" for design, split in SPLITS.items()},
    "train cases": "cases in the training era",
    "validation cases": "cases in the validation era",
    "test cases": "cases in the test era",
    "tau-b": "Kendall's tau between the rankings",
}
"""The words that the table shows in place of a fact's stored name."""


class ReleaseSummary(Result):
    """The results of a study on one release of its data, reduced to what is compared with another release."""

    facts: dict[str, Fact]
    """The main counts and conclusions, such as the number of cases and the recommended algorithm, by their labels."""
    settings: str | None
    """A checksum of those settings in the study file that can change a result."""
    code: dict[str, str] | None
    """For each algorithm, a checksum of its code, its libraries' versions and the data files that it reads."""
    rankshift: str | None = None
    """The version of rankshift that made the results."""
    step_versions: dict[str, list[str]] | None = None
    """For each asset, such as `cohort`, the checksums of the code and the library versions that computed it. It is None
    if the results' record of their lineage is lost."""
    checksums: dict[str, str]
    """The SHA-256 of each of the release's data files, by the file's name."""
    scores: list[BoundedScore]


class MovedFact(Result):
    """One count or conclusion of a study, on an earlier release of the data and on the current release."""

    what: str
    before: Fact
    after: Fact


class MovedScore(Result):
    """One algorithm's score and rank under one design, on an earlier release of the data and on the current release."""

    design: str
    algorithm: str
    metric: str
    score_before: float
    score_after: float
    rank_before: float
    rank_after: float


def _cell(fact: Fact) -> Fact | Number:
    return Number(fact) if isinstance(fact, float) else fact


class ReleaseComparison(Result):
    """How a study's results differ from its latest results on another release of the data."""

    compared_with: str | None
    """The name of the earlier release. It is None if no results of another release are stored."""
    note: str
    """A sentence on whether anything besides the data files changed, such as the settings or the code."""
    changed_files: list[str] = []
    facts: list[MovedFact] = []
    scores: list[MovedScore] = []

    @property
    def table(self) -> Table:
        """A table of the main facts and of each algorithm's score and rank, with the earlier beside the new value."""
        rows = [
            {"What": LABELS.get(row.what, row.what), "Before": _cell(row.before), "After": _cell(row.after)}
            for row in self.facts
        ]
        rows += [
            {
                "What": f"{label(row.metric)} of {proper(row.algorithm)}, {SPLITS[row.design].lower()}",
                "Before": f"{Number(row.score_before)}, rank {row.rank_before:g}",
                "After": f"{Number(row.score_after)}, rank {row.rank_after:g}",
            }
            for row in self.scores
        ]
        return Table(f"Since release {self.compared_with}. {self.note}", rows)


def _versions_by_asset(steps: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for asset, version in sorted(set(steps)):
        versions.setdefault(asset, []).append(version)
    return versions


def summarise_release(overview: Overview, steps: Iterable[tuple[str, str]] | None = ()) -> ReleaseSummary:
    """Reduce the results of a study that compared algorithms to what is compared between releases of the data.

    `steps` holds the asset and the code version of each step behind the results, or is None if those are unknown.
    """
    comparison = overview.comparison
    assert comparison, "Only the results of a study that compares algorithms are compared between releases."
    ranking = comparison.ranking
    facts: dict[str, Fact] = {"release": overview.source.release}
    if cohort := overview.cohort:
        facts |= {"cases": cohort.cases, "positives": cohort.positives, "predictors": cohort.predictors}
        if overview.study.eras:
            facts |= {f"{era.era} cases": era.cases for era in cohort.eras}
    facts["metric"] = ranking.metric
    facts |= {f"{design} pick": proper(pick) for design, pick in comparison.verdict.validation_picks.items()}
    facts["tau-b"] = ranking.agreement[ranking.metric].tau_b
    facts["recommended"] = proper(comparison.recommended) if comparison.recommended else None
    facts[COST.lower()] = comparison.verdict.cost
    return ReleaseSummary(
        facts=facts,
        settings=overview.study.settings,
        code=overview.study.code,
        rankshift=overview.provenance.versions.get("rankshift"),
        step_versions=None if steps is None else _versions_by_asset(steps),
        checksums={file.file: file.sha256 for file in overview.source.files},
        scores=[row for design in ranking.compared for row in ranking.ranked(design)],
    )


def _upgraded_stages(before: dict[str, list[str]], after: dict[str, list[str]], edited: list[str]) -> list[str]:
    """Return the stages, such as `cohort` or `fit`, whose code versions differ between two sets of results.

    The assets of the algorithms in `edited` are skipped, because the caller names those algorithms already. A version
    that was only added or only removed is no change of code: a larger release may simply have one more test period.
    """
    stages = []
    for asset in sorted(before.keys() & after.keys() - {"report"}):
        stage, *subject = asset.split("/")
        if subject and subject[0] in edited:
            continue
        removed = set(before[asset]) - set(after[asset])
        added = set(after[asset]) - set(before[asset])
        if removed and added:
            stages.append(stage)
    return list(dict.fromkeys(stages))


def _what_else_changed(before: ReleaseSummary, after: ReleaseSummary, changed_files: list[str]) -> str:
    """Return a sentence that names everything besides the data files that could have changed the results."""
    if before.code is None or after.code is None:
        return "The earlier results are from another version of rankshift, whose settings and code cannot be compared."
    if before.step_versions is None or after.step_versions is None:
        return "The lineage of the earlier results is damaged, so their code cannot be compared."
    causes = []
    is_upgraded = before.rankshift != after.rankshift
    if is_upgraded:
        causes.append(f"rankshift's version (from {before.rankshift} to {after.rankshift})")
    if before.settings != after.settings:
        causes.append("the study's settings or their defaults" if is_upgraded else "the study's settings")
    edited = [name for name, code in after.code.items() if name in before.code and before.code[name] != code]
    if edited:
        causes.append(f"the code, libraries or data files of {first_named(edited)}")
    if stages := _upgraded_stages(before.step_versions, after.step_versions, edited):
        causes.append(f"the code or libraries behind {first_named(stages)}")
    if not causes:
        return "Only the files differ." if changed_files else "The files, the settings and the code are the same."
    opening = "Besides the files," if changed_files else "The files are the same, but"
    return f"{opening} {listed(causes)} changed, which may explain a difference."


def _moved_scores(before: ReleaseSummary, after: ReleaseSummary) -> list[MovedScore]:
    """Pair each of the new scores with the earlier score of the same design, algorithm and metric, if there is one."""
    earlier_scores = {(row.design, row.algorithm, row.metric): row for row in before.scores}
    moved = []
    for row in after.scores:
        if earlier := earlier_scores.get((row.design, row.algorithm, row.metric)):
            moved.append(
                MovedScore(
                    design=row.design,
                    algorithm=row.algorithm,
                    metric=row.metric,
                    score_before=earlier.mean,
                    score_after=row.mean,
                    rank_before=earlier.rank,
                    rank_after=row.rank,
                )
            )
    return moved


def compare_releases(before: ReleaseSummary | None, after: ReleaseSummary) -> ReleaseComparison:
    """Compare a study's results on two releases of its data. `before` is None if there are no earlier results."""
    if before is None:
        return ReleaseComparison(compared_with=None, note="No results of another release are stored yet.")
    files = after.checksums | before.checksums
    changed_files = [name for name in files if before.checksums.get(name) != after.checksums.get(name)]
    return ReleaseComparison(
        compared_with=str(before.facts["release"]),
        note=_what_else_changed(before, after, changed_files),
        changed_files=changed_files,
        facts=[MovedFact(what=name, before=before.facts.get(name), after=value) for name, value in after.facts.items()],
        scores=_moved_scores(before, after),
    )
