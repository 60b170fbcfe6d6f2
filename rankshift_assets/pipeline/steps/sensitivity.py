"""The step that sets a study's sensitivity analyses beside the main study."""

import functools
import shutil

from rankshift_assets.analysis.selection.sensitivity import AnalysisSummary, SensitivityAnalyses, summarise_analysis
from rankshift_assets.config.variants import MAIN, OUTCOME_KEYS, SENSITIVITY
from rankshift_assets.engine.step import Step, Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep, StudyStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep


def variant_asset(name: str, asset: str) -> str:
    """Return the key of an asset of the sensitivity analysis `name`, such as `sensitivity/short_window/cohort`."""
    return f"{SENSITIVITY}/{name}/{asset}"


def _steps_read_with(verdict: VerdictStep) -> list[StudyStep]:
    """Return the cohort, ranking and verdict steps of one analysis, from which its row of the comparison is made."""
    assert verdict.cohort
    return [verdict.cohort, verdict.ranking, verdict]


class SensitivityStep(AnalysisStep[SensitivityAnalyses]):
    key = "sensitivity_analyses"
    about = "The main study beside each of its sensitivity analyses, and whether its answer held in them."
    result_type = SensitivityAnalyses
    published = ("shareable",)

    verdict: VerdictStep
    """The main study's verdict."""
    changes: list[tuple[str, list[tuple[str, str]]]]
    """Each sensitivity analysis's name, with the keys that it changes and their new values in words."""
    verdicts: tuple[VerdictStep, ...]
    """The verdict of each sensitivity analysis, in the order of `changes`."""
    reports: tuple[StudyStep, ...]
    """The report of each sensitivity analysis, in the order of `changes`."""

    @property
    def reports_by_name(self) -> dict[str, StudyStep]:
        return {name: report for (name, _), report in zip(self.changes, self.reports, strict=True)}

    @property
    def own_inputs(self) -> dict[str, Step]:
        return {step.asset: step for step in _steps_read_with(self.verdict)}

    @functools.cached_property
    def inputs(self) -> dict[str, Step]:
        """The steps that this one reads, by name.

        Those of a sensitivity analysis are named like `sensitivity/short_window/cohort`, to keep the analyses apart.
        """
        inputs = self.own_inputs
        for (name, report), verdict in zip(self.reports_by_name.items(), self.verdicts, strict=True):
            inputs |= {variant_asset(name, step.asset): step for step in [*_steps_read_with(verdict), report]}
        return inputs

    def _summary(
        self, work: Workspace, name: str, changes: dict[str, str], verdict: VerdictStep, main: AnalysisSummary | None
    ) -> AnalysisSummary:
        assert verdict.cohort
        cohort = work[verdict.cohort].result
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
        )

    def make(self, work: Workspace) -> SensitivityAnalyses:
        # The main study's `shareable` folder gets a copy of each variant's, so that its report can link to them.
        for name, report in self.reports_by_name.items():
            shutil.copytree(work[report].path / "shareable", work.folder / "shareable" / SENSITIVITY / name)
        main = self._summary(work, MAIN, {}, self.verdict, None)
        summaries = [
            self._summary(work, name, dict(changes), verdict, main)
            for (name, changes), verdict in zip(self.changes, self.verdicts, strict=True)
        ]
        return SensitivityAnalyses(main_analysis=main, sensitivity_analyses=summaries)
