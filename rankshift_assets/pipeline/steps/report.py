"""The report, and its comparison with that of an earlier release."""

from collections.abc import Callable

from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import Json, Result, write_json
from rankshift_assets.engine.step import Entry, Step, Workspace, ancestry
from rankshift_assets.pipeline.steps.base import REPORT_CODE, StudyStep
from rankshift_assets.pipeline.steps.clinical import ClinicalStep
from rankshift_assets.pipeline.steps.description import DescriptionStep
from rankshift_assets.pipeline.steps.features import HourlyStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.ranking import AdjustmentStep, RankingStep
from rankshift_assets.pipeline.steps.recommended import ImportanceStep, PickShiftStep, ShiftStep, UpdatingStep
from rankshift_assets.pipeline.steps.sites import SitesStep
from rankshift_assets.pipeline.steps.source import ReleaseStep
from rankshift_assets.pipeline.steps.validation import ValidationStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.report.answer import AnswerResults, cost_sentences, in_words
from rankshift_assets.report.cautions import Leaks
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
    assets = {
        step.asset: AssetProvenance(fingerprint=entry.fingerprint, run_id=entry.run_id, made_at=entry.manifest.made_at)
        for step, entry in work.inputs.items()
    }
    return Provenance(assets=assets, versions=recorded_versions())


class ReportStep(StudyStep[Headline]):
    version = REPORT_CODE
    key = "report"
    about = "results.json and report.html. Materialising it publishes the study's `current` folder."
    result_type = Headline
    published = ("results.json", "report.html", "shareable")

    release: ReleaseStep
    predictions: Predictions
    ranking: RankingStep
    adjustment: AdjustmentStep
    clinical: ClinicalStep
    verdict: VerdictStep
    study: StudySummary
    beside: dict[str, str]
    """Published findings, by their keys."""
    leaks: Leaks | None = None
    cohort: DescriptionStep | None = None
    sites: SitesStep | None = None
    importance: ImportanceStep | None = None
    shift: ShiftStep | None = None
    pick_shift: PickShiftStep | None = None
    updating: UpdatingStep | None = None
    validation: ValidationStep | None = None
    hourly: HourlyStep | None = None
    """It is published with the report, even if no algorithm read it."""

    def answer(self, stored: Callable[[Step], Entry]) -> AnswerResults:
        """Return the stored verdict, with its findings put into words. It needs no step after the verdict."""
        result = stored(self.verdict).result
        sites = stored(self.sites).result.sites if self.sites else None
        clinical = stored(self.clinical).result
        seeds = stored(self.adjustment).result.seeds
        answer = in_words(result.findings, result.verdict, clinical, seeds, sites, self.leaks, result.sample_size)
        return AnswerResults(**{name: value for name, value in result if name != "findings"}, answer=answer)

    def _gathered(self, work: Workspace) -> StudyResults:
        return StudyResults(
            **dict(work[self.ranking].result),
            **dict(work[self.adjustment].result),
            **dict(work[self.clinical].result),
            **dict(self.answer(work.__getitem__)),
            sites=work[self.sites].result.sites if self.sites else None,
            importance=work[self.importance].result.importance if self.importance else None,
            shift=work[self.shift].result.shift if self.shift else None,
            pick_shift=work[self.pick_shift].result.pick_shift if self.pick_shift else None,
            updating=work[self.updating].result.updating if self.updating else None,
            validation=work[self.validation].result.validation if self.validation else None,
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
    version = REPORT_CODE
    key = "release_comparison"
    about = "What moved since the last results of another release."
    result_type = ReleaseComparison

    report: ReportStep
    before: ReleaseSummary | None

    def make(self, work: Workspace) -> ReleaseComparison:
        stored = (work[self.report].path / "results.json").read_bytes()
        overview = ResultsOverview.model_validate_json(stored, extra="ignore")
        steps = [(step.asset, step.code_version) for step in ancestry([self.report])]
        return compare_releases(self.before, summarise_release(overview, steps))
