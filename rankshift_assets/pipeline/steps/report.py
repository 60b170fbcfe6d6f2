"""The step that writes any study's results.json and report, and the step that compares them with an earlier release."""

import datetime as dt
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import pandas as pd

from rankshift_assets.analysis.clinical.subgroups import independent_cases
from rankshift_assets.analysis.description import CohortDescription, describe
from rankshift_assets.analysis.masking import pooled_by_encounter
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import Result, frame_of, omitted_if_none, write_json
from rankshift_assets.engine.step import Entry, Step, Workspace, ancestry
from rankshift_assets.pipeline.steps.base import REPORT_CODE, StudyStep
from rankshift_assets.pipeline.steps.clinical import ClinicalStep
from rankshift_assets.pipeline.steps.description import DescriptionStep, data_warnings
from rankshift_assets.pipeline.steps.features import HourlyStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.ranking import AdjustmentStep, RankingStep
from rankshift_assets.pipeline.steps.recommended import ImportanceStep, PickShiftStep, ShiftStep, UpdatingStep
from rankshift_assets.pipeline.steps.sensitivity import SensitivityStep
from rankshift_assets.pipeline.steps.sites import SitesStep
from rankshift_assets.pipeline.steps.source import CohortStep, ReleaseStep, SubgroupsStep
from rankshift_assets.pipeline.steps.validation import ValidationStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.report import cost_sentences
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cautions import Caution, Leaks, cautions, sample_size_cautions, uneven_rule_cautions
from rankshift_assets.report.comparison_answer import in_words
from rankshift_assets.report.findings import findings
from rankshift_assets.report.overview import read_overview
from rankshift_assets.report.page import Page, page_of
from rankshift_assets.report.releases import ReleaseComparison, ReleaseSummary, compare_releases, summarise_release
from rankshift_assets.report.results import AssetProvenance, Comparison, Provenance, StudyResults, StudySummary
from rankshift_assets.report.sections import sensitivity
from rankshift_assets.report.sections import sites as sites_section
from rankshift_assets.report.sections.opening import full_answer
from rankshift_assets.report.title import with_title
from rankshift_assets.report.validation.answer import answer_of
from rankshift_assets.schemas import SMALLEST_COUNT, predictors_of
from rankshift_assets.sources.censoring import rarer_class
from rankshift_assets.sources.published_study import PublishedStudy

NO_COMPARISON = "A report on algorithms needs the verdict's step, and the steps that the verdict rests on."


class Headline(Result):
    """The gist of a report: its headline and warnings and, if algorithms were compared, the cost of a random split."""

    answer: str
    warnings: list[str]
    verdict: str | None = omitted_if_none()
    in_words: str | None = omitted_if_none()


def _provenance(work: Workspace) -> Provenance:
    assets = {
        step.asset: AssetProvenance(fingerprint=entry.fingerprint, run_id=entry.run_id, made_at=entry.manifest.made_at)
        for step, entry in work.inputs.items()
    }
    return Provenance(assets=assets, versions=recorded_versions())


def _describe_validated_cases(
    work: Workspace, cohort: CohortStep, subgroups: SubgroupsStep, validation: ValidationStep
) -> CohortDescription | None:
    """Describe the cases on which at least one existing model was validated. Return None if they are too few."""
    cases = cohort.cases(work)
    is_validated = cases["case_id"].isin(work[validation].frame("existing_risks")["case_id"])
    if not is_validated.any() or rarer_class(independent_cases(cases[is_validated])) < SMALLEST_COUNT:
        return None
    attrition = frame_of(work[cohort].result.attrition)
    if not is_validated.all():
        has_versions = any(model.versions for model in validation.models)
        rule = "Was scored by the live version" if has_versions else "Has a score, and was not learnt from"
        attrition.loc[len(attrition)] = {"step": rule, "cases": is_validated.sum()}
    groups = predictors_of(subgroups.rows(work))[is_validated]
    if "encounter_id" in cases:
        groups = pooled_by_encounter(groups, cases["encounter_id"][is_validated])
    no_predictors = pd.DataFrame(index=cases.index[is_validated])
    warnings = data_warnings([work[cohort], work[subgroups]])
    return describe(cases[is_validated], attrition, no_predictors, dict(groups.items()), warnings)


class ReportStep(StudyStep[Headline]):
    """The step that gathers a study's results, and writes results.json and the report.

    A study that compares algorithms sets `verdict`, `predictions`, `ranking`, `adjustment` and `clinical`. A study that
    validates existing models sets `validation`. A study may do both.
    """

    version = REPORT_CODE
    key = "report"
    about = "results.json and report.html. Materialising it publishes the study's `current` folder."
    result_type = Headline
    published = ("results.json", "report.html", "shareable")

    release: ReleaseStep
    study: StudySummary
    predictions: Predictions | None = None
    ranking: RankingStep | None = None
    adjustment: AdjustmentStep | None = None
    clinical: ClinicalStep | None = None
    verdict: VerdictStep | None = None
    description: DescriptionStep | None = None
    cohort: CohortStep | None = None
    """The step that holds the cohort, in a study that has no step to describe its cohort. The report then describes the
    cases on which a model was validated."""
    subgroups: SubgroupsStep | None = None
    sites: SitesStep | None = None
    importance: ImportanceStep | None = None
    shift: ShiftStep | None = None
    pick_shift: PickShiftStep | None = None
    updating: UpdatingStep | None = None
    validation: ValidationStep | None = None
    sensitivity: SensitivityStep | None = None
    hourly: HourlyStep | None = None
    """The hourly features. They are an input only so that they are published, even if no algorithm read them."""
    published_study: PublishedStudy | None = None
    """A published study of the same cohort and outcome, whose figures are shown beside this study's."""
    leaks: Leaks | None = None
    own_rules: list[str] | None = None
    """The labels of the study's own inclusion rules, of which the report warns if they treat the eras unevenly."""

    def recommendation_in_words(
        self, stored: Callable[[Step], Entry], further_warnings: Sequence[Caution] = ()
    ) -> Answer:
        """Return the answer on which algorithm to take. No step after the verdict has to be stored yet."""
        if not (self.verdict and self.clinical):
            raise ValueError(NO_COMPARISON)
        selection = stored(self.verdict).result
        clinical = stored(self.clinical).result
        at_sites = stored(self.sites).result.sites if self.sites else None
        searches = stored(self.verdict.predictions).result.tuning
        with_class_weights = {search.algorithm for search in searches if search.class_weights}
        warnings = cautions(selection.findings, selection.verdict, clinical, with_class_weights)
        warnings += sample_size_cautions(selection.sample_size)
        warnings += further_warnings
        if self.leaks:
            warnings += self.leaks.cautions
        if at_sites:
            warnings += sites_section.cautions(at_sites, selection.findings.recommended)
        test_era = self.study.era("test") if self.study.eras else None
        return in_words(selection.findings, selection.verdict, clinical, warnings, sites=at_sites, test_era=test_era)

    def _cohort(self, work: Workspace) -> CohortDescription | None:
        if self.description:
            return work[self.description].result
        if self.cohort and self.subgroups and self.validation:
            return _describe_validated_cases(work, self.cohort, self.subgroups, self.validation)
        return None

    def _comparison(self, work: Workspace, cohort: CohortDescription | None) -> Comparison:
        if not (self.verdict and self.predictions and self.ranking and self.adjustment and self.clinical):
            raise ValueError(NO_COMPARISON)
        predictions = work[self.predictions].result
        comparison = Comparison(
            selection=work[self.verdict].result,
            ranking=work[self.ranking].result,
            adjustment=work[self.adjustment].result,
            clinical=work[self.clinical].result,
            designs=predictions.designs,
            splits=predictions.splits,
            tuning=predictions.tuning,
            published_study=self.published_study,
            sites=work[self.sites].result.sites if self.sites else None,
            importance=work[self.importance].result.importance if self.importance else None,
            shift=work[self.shift].result.shift if self.shift else None,
            pick_shift=work[self.pick_shift].result.pick_shift if self.pick_shift else None,
            updating=work[self.updating].result.updating if self.updating else None,
            main_analysis=work[self.sensitivity].result.main_analysis if self.sensitivity else None,
            sensitivity_analyses=work[self.sensitivity].result.sensitivity_analyses if self.sensitivity else None,
        )
        sentences = [cost_sentences.QUESTION, *cost_sentences.reply_of(comparison.verdict)]
        if comparison.verdict.periods:
            seeds = comparison.adjustment.seeds
            sentences += cost_sentences.behind_the_reply(comparison.recommendation, comparison.verdict, seeds)
        protocol_findings = findings(comparison, cohort)
        return comparison.model_copy(update={"sentences": sentences, "findings": protocol_findings})

    def _results(self, work: Workspace) -> StudyResults:
        cohort = self._cohort(work)
        validation = work[self.validation].result.validation if self.validation else None
        comparison = None
        if self.verdict:
            variants = work[self.sensitivity].result.sensitivity_analyses if self.sensitivity else []
            warnings = uneven_rule_cautions(cohort, self.own_rules or []) if cohort else []
            warnings += sensitivity.cautions(variants)
            recommendation = self.recommendation_in_words(lambda step: work[step], warnings)
            comparison = self._comparison(work, cohort)
            answer = full_answer(recommendation, comparison, validation or {})
        else:
            answer = answer_of(validation or {})
        results = StudyResults(
            study=self.study,
            source=work[self.release].result,
            answer=answer,
            cohort=cohort,
            comparison=comparison,
            validation=validation,
            provenance=_provenance(work),
        )
        return with_title(results, made_on=dt.date.today())

    def _resamples(self, work: Workspace) -> int:
        """Return the number of bootstrap resamples behind the study's confidence intervals."""
        if self.adjustment:
            return work[self.adjustment].result.resamples
        assert self.validation
        return self.validation.resamples

    def _write_report(self, page: Page, folder: Path) -> None:
        from rankshift_assets.report.writing import write_report

        write_report(page, folder)

    def make(self, work: Workspace) -> Headline:
        page = page_of(self._results(work), self._resamples(work))
        write_json(work.folder / "results.json", page.results.as_json())
        self._write_report(page, work.folder)
        answer = page.results.answer
        comparison = page.results.comparison
        return Headline(
            answer=answer.headline,
            warnings=answer.main_warnings,
            verdict=comparison.verdict.result if comparison else None,
            in_words=" ".join(comparison.sentences) if comparison else None,
        )


class ResultsOnlyStep(ReportStep):
    """The step that writes results.json but no report, for a Python caller who keeps no files."""

    @property
    def part(self) -> str:
        return "results only"

    @classmethod
    def in_place_of(cls, report: ReportStep) -> Self:
        """Return the step that writes the same results.json as `report`."""
        return cls(**report._fields())

    def _write_report(self, page: Page, folder: Path) -> None:
        """Write nothing, since nobody could open the report."""


class ReleaseComparisonStep(StudyStep[ReleaseComparison]):
    version = REPORT_CODE
    key = "release_comparison"
    about = "What moved since the last results of another release."
    result_type = ReleaseComparison

    report: ReportStep
    before: ReleaseSummary | None
    """The study's latest results on another release of its data, if there are any."""

    def make(self, work: Workspace) -> ReleaseComparison:
        overview = read_overview(work[self.report].path)
        steps = [(step.asset, step.code_version) for step in ancestry([self.report], own_only=True)]
        return compare_releases(self.before, summarise_release(overview, steps))
