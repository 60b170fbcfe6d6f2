"""The cohort of a study whose outcome has a time horizon, so that some cases may be censored.

The censoring weights depend on the predictors or on a model's risks, which can only be read once the cases are known.
So one step reads the cases, and a later step adds the weights and is the asset `cohort`.
"""

import shutil

import pandas as pd

from rankshift_assets.analysis.description import era_sizes
from rankshift_assets.engine.step import Workspace
from rankshift_assets.pipeline.steps.features import SummaryStep
from rankshift_assets.pipeline.steps.source import CohortStep, CohortSummary, ExtractStep, ReleaseStep
from rankshift_assets.schemas import COHORT, predictors_of
from rankshift_assets.sources.interface import WARNINGS, Readers
from rankshift_assets.sources.shared_risk import weighted_by_predictors


class CohortAsReadStep(CohortStep):
    version = 2
    key = "cohort_as_read"
    about = "The cases with their follow-up, before their weights allow for risk."
    published = ()


def first_cohort_step(release: ReleaseStep, readers: Readers, extract: ExtractStep | None) -> CohortStep:
    """Return the step that reads the cohort from the source."""
    kind = CohortAsReadStep if readers.has_horizon else CohortStep
    return kind(release=release, reader=readers.cohort, extract=extract if readers.cohort_reads_extract else None)


class WeightedCohortStep(CohortStep):
    """A step that adds censoring weights to the cohort which an earlier step read. Subclasses compute the weights."""

    libraries = ("numpy", "pandas", "scipy")

    as_read: CohortStep

    def weighted(self, work: Workspace) -> pd.DataFrame:
        """Return the cases with their censoring weights."""
        raise NotImplementedError

    def make(self, work: Workspace) -> CohortSummary:
        cases = self.weighted(work)
        work.save("cohort", COHORT.conform(cases))
        for name in ("attrition.csv", "exclusions.parquet", "excluded.parquet", WARNINGS):
            shutil.copyfile(work[self.as_read].path / name, work.folder / name)
        return work[self.as_read].result.model_copy(update={"eras": era_sizes(cases)})


class TrainingCohortStep(WeightedCohortStep):
    """Weights the cases for censoring by a simple model of risk, which is fitted on the training era."""

    version = 2
    about = "The cases, with outcome and era, weighted for censoring by a risk that all algorithms share."

    features: SummaryStep

    def weighted(self, work: Workspace) -> pd.DataFrame:
        cases = self.as_read.cases(work)
        features = work[self.features].frame("features")
        if cases["censored"].any():
            # Each design fits the model of risk again on its own training cases, and needs the predictors for that.
            work.save("predictors", features)
        return weighted_by_predictors(cases, predictors_of(features), cases["era"] == "train")

    def reweighted(self, work: Workspace, case_ids: pd.Series) -> pd.DataFrame:
        """Return the whole cohort, with censoring weights from a model of risk that is fitted on `case_ids` alone."""
        cases = self.cases(work)
        learn_from = cases["case_id"].isin(case_ids)
        if not cases["censored"].any() or learn_from.equals(cases["era"] == "train"):
            return cases
        return weighted_by_predictors(cases, predictors_of(work[self].frame("predictors")), learn_from)
