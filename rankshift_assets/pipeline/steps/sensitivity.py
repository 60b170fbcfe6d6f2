"""The step that sets a study's sensitivity analyses beside the main study."""

import functools
import shutil

from rankshift_assets.analysis.selection.comparability import AnalysisData, data_differences
from rankshift_assets.analysis.selection.sensitivity import AnalysisSummary, SensitivityAnalyses, summarise_analysis
from rankshift_assets.config.variants import MAIN, OUTCOME_KEYS, SENSITIVITY
from rankshift_assets.engine.step import Step, Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep, StudyStep
from rankshift_assets.pipeline.steps.description import DescriptionStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep


def variant_asset(name: str, asset: str) -> str:
    """Return the key of an asset of the sensitivity analysis `name`, such as `sensitivity/short_window/cohort`."""
    return f"{SENSITIVITY}/{name}/{asset}"


def _steps_read_with(verdict: VerdictStep, description: DescriptionStep) -> list[StudyStep]:
    """Return the steps of one analysis from which its row of the comparison is made."""
    assert verdict.cohort
    return [verdict.cohort, description, verdict.ranking, verdict]


def _data_of(work: Workspace, verdict: VerdictStep, description: DescriptionStep) -> AnalysisData:
    """Return the size of one analysis's cohort, and the warnings about its data."""
    assert verdict.cohort
    cohort = work[description].result
    return AnalysisData(
        cases=cohort.cases,
        test_era_cases=sum(era.cases for era in cohort.eras if era.era == "test"),
        warnings=[problem for warning in cohort.warnings for problem in warning.problems],
        cohort_warnings=[problem for problems in work[verdict.cohort].problems.values() for problem in problems],
    )


class SensitivityStep(AnalysisStep[SensitivityAnalyses]):
    key = "sensitivity_analyses"
    about = "The main study beside each of its sensitivity analyses, and whether its answer held in them."
    result_type = SensitivityAnalyses
    published = ("shareable",)

    verdict: VerdictStep
    """The main study's verdict."""
    description: DescriptionStep
    """The description of the main study's cohort, which holds the warnings about its data."""
    changes: list[tuple[str, list[tuple[str, str]]]]
    """Each sensitivity analysis's name, with the keys that it changes and their new values in words."""
    verdicts: tuple[VerdictStep, ...]
    """The verdict of each sensitivity analysis, in the order of `changes`."""
    descriptions: tuple[DescriptionStep, ...]
    """The description of each sensitivity analysis's cohort, in the order of `changes`."""
    reports: tuple[StudyStep, ...]
    """The report of each sensitivity analysis, in the order of `changes`."""

    @property
    def reports_by_name(self) -> dict[str, StudyStep]:
        return {name: report for (name, _), report in zip(self.changes, self.reports, strict=True)}

    @property
    def _steps_by_name(self) -> dict[str, tuple[VerdictStep, DescriptionStep]]:
        """The verdict and the cohort's description of the main study and of each sensitivity analysis, by name."""
        steps = {MAIN: (self.verdict, self.description)}
        for (name, _), verdict, description in zip(self.changes, self.verdicts, self.descriptions, strict=True):
            steps[name] = (verdict, description)
        return steps

    @property
    def own_inputs(self) -> dict[str, Step]:
        return {step.asset: step for step in _steps_read_with(self.verdict, self.description)}

    @functools.cached_property
    def inputs(self) -> dict[str, Step]:
        """The steps that this one reads, by name.

        Those of a sensitivity analysis are named like `sensitivity/short_window/cohort`, to keep the analyses apart.
        """
        inputs = self.own_inputs
        for name, report in self.reports_by_name.items():
            steps = [*_steps_read_with(*self._steps_by_name[name]), report]
            inputs |= {variant_asset(name, step.asset): step for step in steps}
        return inputs

    def _summary(
        self, work: Workspace, name: str, changes: dict[str, str], main: AnalysisSummary | None
    ) -> AnalysisSummary:
        verdict, description = self._steps_by_name[name]
        cohort = work[description].result
        has_same_eras = not any(key.split(".")[0] == "eras" for key in changes)
        differences = data_differences(
            _data_of(work, self.verdict, self.description),
            _data_of(work, verdict, description),
            has_same_eras=has_same_eras,
        )
        changed_in_the_source = [key.split(".")[1] for key in changes if key.startswith("source.")]
        return summarise_analysis(
            name,
            work[verdict].result.findings,
            work[verdict].result.verdict,
            work[verdict.ranking].result,
            cases=cohort.cases,
            positives=cohort.positives,
            changes=changes,
            has_other_outcome=any(key in OUTCOME_KEYS for key in changed_in_the_source),
            main=main,
            main_checks=work[self.verdict].result.findings.fitness[0],
            data_differences=differences,
        )

    def make(self, work: Workspace) -> SensitivityAnalyses:
        # The main study's `shareable` folder gets a copy of each variant's, so that its report can link to them.
        for name, report in self.reports_by_name.items():
            shutil.copytree(work[report].path / "shareable", work.folder / "shareable" / SENSITIVITY / name)
        main = self._summary(work, MAIN, {}, None)
        summaries = [self._summary(work, name, dict(changes), main) for name, changes in self.changes]
        return SensitivityAnalyses(main_analysis=main, sensitivity_analyses=summaries)
