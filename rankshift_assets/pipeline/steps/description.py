"""The step that describes the cohort in aggregates."""

from collections.abc import Iterable

from rankshift_assets.analysis import description, exclusions
from rankshift_assets.engine.results import frame_of
from rankshift_assets.engine.step import Entry, Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.features import SummaryStep
from rankshift_assets.pipeline.steps.source import (
    CohortStep,
    MeasurementsStep,
    ReferenceScoresStep,
    StaticPredictorsStep,
    SubgroupsStep,
)
from rankshift_assets.schemas import (
    predictors_of,
)
from rankshift_assets.sources.cohort import EXCLUDED_COLUMNS


def data_warnings(entries: Iterable[Entry]) -> list[description.DataWarning]:
    """Return a warning for each check of the stored steps that found a problem."""
    return [
        description.DataWarning(check=check, problems=problems)
        for entry in entries
        for check, problems in entry.problems.items()
        if problems
    ]


class DescriptionStep(AnalysisStep[description.CohortDescription]):
    key = "cohort_description"
    about = "Flow, Table 1, drift and missingness by era, with small counts masked."
    result_type = description.CohortDescription
    facts = ("cases", "positives", "predictors")

    cohort: CohortStep
    static: StaticPredictorsStep
    subgroups: SubgroupsStep
    measurements: MeasurementsStep | None
    features: SummaryStep
    reference_scores: ReferenceScoresStep
    """The reference scores are an input only so that the warnings of their checks are reported."""

    def make(self, work: Workspace) -> description.CohortDescription:
        static = predictors_of(self.static.rows(work))
        subgroups = predictors_of(self.subgroups.rows(work))
        cases = self.cohort.cases(work)
        described = description.describe(
            cases,
            frame_of(work[self.cohort].result.attrition),
            predictors_of(work[self.features].frame("features")),
            dict(subgroups.items()) | {name: static[name] for name in static if name not in subgroups},
            data_warnings(work.inputs.values()),
        )
        excluded = self.cohort.excluded(work)
        excluded_tables = [excluded.drop(columns=EXCLUDED_COLUMNS).assign(case_id=excluded["case_id"])]
        for step in (self.subgroups, self.static):
            table = step.excluded_rows(work)
            if table is not None:
                excluded_tables.append(table)
        losses = exclusions.losses_by_era(cases, excluded, described.flow)
        compared = exclusions.included_and_excluded(
            cases, excluded, described.flow, [subgroups, static], excluded_tables
        )
        uneven = exclusions.uneven_losses(cases, excluded)
        return described.model_copy(
            update={"losses_by_era": losses, "uneven_losses": uneven or None, "included_and_excluded": compared}
        )
