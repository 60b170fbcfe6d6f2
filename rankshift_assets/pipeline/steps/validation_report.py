"""The report of a study that only validates existing models."""

import pandas as pd

from rankshift_assets.analysis import description
from rankshift_assets.engine.results import Result, frame_of, write_json
from rankshift_assets.engine.step import Workspace
from rankshift_assets.pipeline.steps.base import REPORT_CODE, StudyStep
from rankshift_assets.pipeline.steps.description import data_warnings
from rankshift_assets.pipeline.steps.report import ReportStep, provenance_of
from rankshift_assets.pipeline.steps.source import CohortStep, ReleaseStep, SubgroupsStep
from rankshift_assets.pipeline.steps.validation import ValidationStep
from rankshift_assets.report.results import StudySummary
from rankshift_assets.report.sections.caveats import data_caveats
from rankshift_assets.report.sections.methods import cohort_in_words
from rankshift_assets.report.validation import results as validation
from rankshift_assets.schemas import SMALLEST_COUNT, predictors_of
from rankshift_assets.sources.censoring import rarer_class


class ValidationHeadline(Result):
    answer: str
    warnings: list[str]


class ValidationReportStep(StudyStep[ValidationHeadline]):
    version = REPORT_CODE
    key = ReportStep.key
    about = ReportStep.about
    published = ReportStep.published
    result_type = ValidationHeadline

    release: ReleaseStep
    cohort: CohortStep
    subgroups: SubgroupsStep
    validation: ValidationStep
    study: StudySummary

    def _described(self, work: Workspace) -> description.CohortDescription | None:
        """Describe the cases that count for any of the models."""
        cases = self.cohort.cases(work)
        attrition = frame_of(work[self.cohort].result.attrition)
        counts = cases["case_id"].isin(work[self.validation].frame("existing_risks")["case_id"])
        if not counts.any() or rarer_class(cases[counts]) < SMALLEST_COUNT:
            return None
        if not counts.all():
            attrition.loc[len(attrition)] = {"step": "Has a risk, and was not learnt from", "cases": counts.sum()}
        groups = predictors_of(self.subgroups.rows(work))[counts]
        no_predictors = pd.DataFrame(index=cases.index[counts])
        warnings = data_warnings(work[step] for step in (self.cohort, self.subgroups))
        return description.describe(cases[counts], attrition, no_predictors, dict(groups.items()), warnings)

    def make(self, work: Workspace) -> ValidationHeadline:
        from rankshift_assets.report.page import write_report

        found = work[self.validation].result.validation
        cohort = self._described(work)
        whom = self.study.description + (cohort_in_words(cohort) if cohort else "")
        results = validation.ValidationResults(
            validation=found,
            study=self.study,
            source=work[self.release].result,
            cohort=cohort,
            provenance=provenance_of(work),
            answer=validation.answer_of(found),
            methods=f"{whom}\n\n{validation.methods_of(found, self.validation.resamples)}",
            caveats=[*validation.caveats_of(found), *data_caveats(cohort)],
        )
        write_json(work.folder / "results.json", results)
        write_report(validation.page(results), work.folder)
        return ValidationHeadline(
            answer=results.answer.headline, warnings=[each.text for each in results.answer.warnings]
        )
