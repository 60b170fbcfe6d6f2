"""The results of a study over time, and what moved between those of two releases."""

from rankshift_assets.analysis.selection.ranking import BoundedScore
from rankshift_assets.engine.results import Result
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.sentences import first_named, listed
from rankshift_assets.schemas import MAIN_DESIGNS

Fact = str | int | float | None


class ReleaseSummary(Result):
    """What is compared."""

    facts: dict[str, Fact]
    settings: str | None
    code: dict[str, str] | None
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
    def score_table(self) -> Table:
        rows = [
            {"Algorithm": f"{row.algorithm}, {row.design}"}
            | {"Before": f"{Number(row.score_before)} ({row.rank_before:g})"}
            | {"After": f"{Number(row.score_after)} ({row.rank_after:g})"}
            for row in self.scores
        ]
        return Table("Scores and ranks, before and after", rows)


def history_table(published: dict[str, StudyResults]) -> Table:
    """`published` holds each set of results by the name of its folder, the current one first."""
    rows = []
    for name, results in published.items():
        made_at, answer = max(made.made_at for made in results.provenance.assets.values()), results.answer
        rows.append(
            {
                "Made (UTC)": made_at[:16].replace("T", " "),
                "Release": results.source.release,
                "Recommended": answer.recommended if answer else None,
                "Test era": results.verdict.result,
                "All periods": answer.pooled.result if answer and answer.pooled else None,
                "Results": name,
            }
        )
    return Table("Published results and their verdicts, the current first", rows)


def summarise_release(results: StudyResults) -> ReleaseSummary:
    facts: dict[str, Fact] = {"release": results.source.release}
    if cohort := results.cohort:
        facts |= {"cases": cohort.cases, "positives": cohort.positives, "predictors": cohort.predictors}
        facts |= {f"{era.era} cases": era.cases for era in cohort.eras}
    facts["metric"] = results.metric
    facts |= {f"{design} pick": pick for design, pick in results.verdict.validation_picks.items()}
    facts |= {"tau-b": results.agreement[results.metric].tau_b, "verdict": results.verdict.result}
    if answer := results.answer:
        facts |= {"recommended": answer.recommended, "pooled verdict": answer.pooled.result if answer.pooled else None}
    return ReleaseSummary(
        facts=facts,
        settings=results.study.settings,
        code=results.study.code,
        checksums={file.file: file.sha256 for file in results.source.files},
        scores=[row for design in MAIN_DESIGNS for row in results.ranked(design)],
    )


def _what_else_changed(before: ReleaseSummary, after: ReleaseSummary, changed_files: list[str]) -> str:
    """A sentence on all that could have moved the results, besides the release's files."""
    causes = [] if before.settings == after.settings else ["the study's settings"]
    if before.code is None:
        causes.append("the version of rankshift")
    elif edited := [name for name, code in (after.code or {}).items() if before.code.get(name, code) != code]:
        causes.append(f"the code, libraries or data files of {first_named(edited)}")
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
    changed_files = [name for name, sha256 in after.checksums.items() if before.checksums.get(name) != sha256]
    return ReleaseComparison(
        compared_with=str(before.facts["release"]),
        note=_what_else_changed(before, after, changed_files),
        changed_files=changed_files,
        facts=[MovedFact(what=name, before=before.facts.get(name), after=value) for name, value in after.facts.items()],
        scores=scores,
    )
