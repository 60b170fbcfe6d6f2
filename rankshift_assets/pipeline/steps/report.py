"""The report, and its comparison with that of an earlier release."""

from collections.abc import Sequence
from typing import Self

from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import Json, Result, write_json
from rankshift_assets.engine.step import Workspace, ancestry
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.steps.analysis import DescriptionStep
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.features import HourlyStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.source import ReleaseStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.report.answer import cost_sentences
from rankshift_assets.report.contents import after_the_answer, at_sites, by_size, page, reliance
from rankshift_assets.report.findings import findings
from rankshift_assets.report.releases import (
    ReleaseComparison,
    ReleaseSummary,
    ResultsOverview,
    compare_releases,
    summarise_release,
)
from rankshift_assets.report.results import AssetProvenance, Provenance, StudyResults, StudySummary
from rankshift_assets.report.sections.caveats import caveats
from rankshift_assets.report.sections.methods import methods
from rankshift_assets.report.sections.opening import first_screen
from rankshift_assets.report.validation.results import caveats_of, methods_of


class Headline(Result):
    answer: str
    verdict: str
    in_words: str


def provenance_of(work: Workspace) -> Provenance:
    made = {step.asset: AssetProvenance.model_validate(entry.manifest) for step, entry in work.inputs.items()}
    return Provenance(assets=made, versions=recorded_versions())


class ReportStep(StudyStep[Headline]):
    version = 8
    key = "report"
    kind = "html"
    about = "results.json and report.html. Materialising it publishes the study's `current` folder."
    result_type = Headline
    published = ("results.json", "report.html", "shareable")
    traced = True

    release: ReleaseStep
    predictions: Predictions
    verdict: VerdictStep
    sections: tuple[StudyStep, ...]
    """The assets whose results' fields stand at the top level of results.json."""
    study: StudySummary
    beside: dict[str, str]
    """Published findings, by their keys."""
    cohort: DescriptionStep | None = None
    hourly: HourlyStep | None = None
    """It is published with the report, even if no algorithm read it."""

    def _gathered(self, work: Workspace) -> StudyResults:
        fields: Json = {name: value for step in self.sections for name, value in work[step].result}
        return StudyResults(
            **fields,
            **dict(self.verdict.worded(work.__getitem__)),
            study=self.study,
            source=work[self.release].result,
            designs=work[self.predictions].result.designs,
            splits=work[self.predictions].result.splits,
            tuning=work[self.predictions].result.tuning,
            cohort=work[self.cohort].result if self.cohort else None,
            provenance=provenance_of(work),
        )

    def make(self, work: Workspace) -> Headline:
        from rankshift_assets.report.page import write_report

        results = self._gathered(work)
        results = results.model_copy(update={"answer": first_screen(results)})
        text: Json = {
            "sentences": cost_sentences(results.verdict, results.names)
            if results.verdict.periods
            else results.answer.parts[1].sentences,
            "findings": findings(results, self.beside),
            "methods": methods(
                results, [*by_size(results), *reliance(results), *after_the_answer(results), *at_sites(results)]
            ),
            "caveats": caveats(results),
        }
        if existing := results.validation:
            text["methods"] += f"\n\n{methods_of(existing, results.resamples)}"
            text["caveats"] += caveats_of(existing)
        results = results.model_copy(update=text)
        write_json(work.folder / "results.json", results)
        write_report(page(results), work.folder)
        return Headline(
            answer=results.answer.headline, verdict=results.verdict.result, in_words=" ".join(results.sentences)
        )


class ReleaseComparisonStep(StudyStep[ReleaseComparison]):
    version = 4
    key = "release_comparison"
    kind = "python"
    about = "What moved since the last results of another release."
    result_type = ReleaseComparison

    report: ReportStep
    before: ReleaseSummary | None

    def make(self, work: Workspace) -> ReleaseComparison:
        overview = ResultsOverview.model_validate_json((work[self.report].path / "results.json").read_bytes())
        steps = [(step.asset, step.code_version) for step in ancestry([self.report])]
        return compare_releases(self.before, summarise_release(overview, steps))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        moved = store.get(self).result
        return {
            "compared_with": moved.compared_with,
            "note": moved.note,
            "before and after": moved.table,
            "changed_files": moved.changed_files,
        }
