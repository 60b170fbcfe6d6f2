"""The step that compares each existing model's risks with the outcomes, and judges whether the model still holds."""

import pandas as pd
from pydantic import BaseModel

from rankshift_assets.analysis.description import flow
from rankshift_assets.analysis.monitoring.stream import Time, scores_with_new_outcomes
from rankshift_assets.analysis.validation.check_findings import alarm_or_blind_spot, why_not_passed
from rankshift_assets.analysis.validation.data_checks import TableSize, scores_stopped_at
from rankshift_assets.analysis.validation.figures import Figures, ValidationSettings, measure
from rankshift_assets.analysis.validation.judging import (
    ModelValidation,
    TableFacts,
    Validations,
    Watched,
    validation_of,
    watch,
)
from rankshift_assets.analysis.validation.retraining import AgainstRetraining, against_retraining
from rankshift_assets.config.study import AlertConfig, MonitorConfig, PeriodLength
from rankshift_assets.engine.results import frame_of, write_json
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.existing import ExistingRisksStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.resamples import tested_rows
from rankshift_assets.pipeline.steps.source import CohortStep, ReferenceScoresStep, SubgroupsStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.schemas import target_in
from rankshift_assets.sources.pending import OUTCOME_MISSING, OUTCOME_OVERDUE

PROBLEMS = "problems.json"
PUBLISHED_COLUMNS = ["case_id", "patient_id", "encounter_id", "time", "outcome", "weight", "risk"]
"""The columns of each model's cases that go into `existing_risks.parquet`, where the cases have them."""


class Problems(BaseModel):
    """The messages of the two Dagster checks on a validation, with one for each existing model that fails the check.

    `model_holds` lists the models that were not found to hold. `no_alarm` lists those with an ongoing change, or in
    which a change could have gone unseen.
    """

    model_holds: list[str] = []
    no_alarm: list[str] = []

    @classmethod
    def saved_in(cls, work: Workspace) -> "Problems":
        return cls.model_validate_json((work.folder / PROBLEMS).read_bytes())


class ValidationStep(AnalysisStep[Validations]):
    key = "validation"
    table = "existing_risks"
    libraries = (*AnalysisStep.libraries, "statsmodels")
    about = "Whether each existing model holds as it is now, what changed and when, and what to do."
    result_type = Validations
    published = ("existing_risks.parquet",)

    cohort: CohortStep
    models: tuple[ExistingRisksStep, ...]
    subgroups: SubgroupsStep
    reference_scores: ReferenceScoresStep
    predictions: Predictions | None
    verdict: VerdictStep | None
    by: PeriodLength | None
    thresholds: list[float] | None
    alert: AlertConfig | None
    thresholds_are_points: bool
    """Whether `thresholds` and a fixed threshold in `alert` are in points. Otherwise they are risks."""
    resamples: int
    monitor: MonitorConfig
    earlier_tables: dict[str, TableSize]
    """For each existing model, by name, the number of rows and the latest time of its table in the last published run
    on other data. They serve to notice a table that has shrunk."""

    def _figures(self, work: Workspace, model: ExistingRisksStep, rows: pd.DataFrame, watched: Watched) -> Figures:
        """Measure one model on all its `rows`, and in detail on those since its last change."""
        subgroups = self.subgroups.rows(work)
        if "site" in rows:
            subgroups = subgroups.assign(Site=self.cohort.cases(work)["site"])
        subgroups = subgroups[subgroups["case_id"].isin(rows["case_id"])]
        settings = ValidationSettings(self.thresholds, self.alert, self.resamples, self.thresholds_are_points)
        references = self.reference_scores.rows(work)
        return measure(rows, subgroups, references, settings, work[model].result, watched.current_since)

    def _retraining(self, work: Workspace, rows: pd.DataFrame, figures: Figures) -> AgainstRetraining | None:
        """Compare one existing model with the recommended algorithm, if the study trains any algorithm."""
        if not (self.predictions and self.verdict and figures.auroc and figures.observed_over_expected):
            return None
        predictions = self.predictions.rows(work)
        test = tested_rows(predictions, target_in(predictions))
        result = work[self.verdict].result
        retrained = test[test["algorithm"] == result.findings.recommended]
        verdict = result.verdict
        return against_retraining(rows, retrained, figures.auroc, verdict.metric, verdict.margin, self.resamples)

    def _scores_stopped(self, work: Workspace, model: ExistingRisksStep, rows: pd.DataFrame) -> Time | None:
        """Return the time from which this model scored under half of its usual share of the cases, up to the last case.

        The result is None if scores still arrive as usual, or if the latest ones were left out as stuck at one value.
        """
        facts = work[model].result
        if not facts.without_risk or facts.scores_stuck is not None or "time" not in rows or rows.empty:
            return None
        cases = self.cohort.cases(work)
        cases = cases[cases["time"] >= rows["time"].min()]
        if model.is_test_era_only:
            cases = cases[cases["era"] == "test"]
        if "encounter_id" in cases:
            cases = scores_with_new_outcomes(cases, facts.horizon_hours)
        return scores_stopped_at(cases["time"], cases["case_id"].isin(rows["case_id"]))

    def _validate(self, work: Workspace, model: ExistingRisksStep, rows: pd.DataFrame) -> ModelValidation:
        cohort = work[self.cohort].result
        facts = work[model].result
        watched = watch(rows, facts, self.monitor, cohort.share_lost)
        figures = self._figures(work, model, rows, watched)
        table = TableFacts(
            # The flow chart's first box leaves out a few excluded cases whose number would otherwise follow from it.
            rows=flow(frame_of(cohort.attrition))[0].cases,
            pending=cohort.pending,
            share_lost=cohort.share_lost,
            lost=cohort.counts.get(OUTCOME_MISSING, 0),
            overdue=cohort.counts.get(OUTCOME_OVERDUE, 0),
            scores_stopped=self._scores_stopped(work, model, rows),
            earlier=self.earlier_tables.get(model.name),
        )
        return validation_of(watched, figures, facts, table, self.monitor, self._retraining(work, rows, figures))

    def make(self, work: Workspace) -> Validations:
        validations = {}
        tables = []
        problems = Problems()
        for model in self.models:
            rows = model.cases(work, self.by)
            validation = self._validate(work, model, rows)
            validations[model.name] = validation
            tables.append(rows.filter(PUBLISHED_COLUMNS).assign(model=model.name))
            if finding := why_not_passed(validation):
                problems.model_holds.append(f"{model.name}: {finding}")
            if finding := alarm_or_blind_spot(validation):
                problems.no_alarm.append(f"{model.name}: {finding}")
        work.save("existing_risks", pd.concat(tables, ignore_index=True))
        write_json(work.folder / PROBLEMS, problems)
        return Validations(validation=validations)

    def checks(self) -> tuple[Check, ...]:
        return (
            Check(
                "model_holds",
                "Every existing model holds: its current figures are clearly within their limits.",
                lambda work: Problems.saved_in(work).model_holds,
            ),
            Check(
                "no_alarm",
                "Every existing model was watched up to its latest cases, and none has an active change.",
                lambda work: Problems.saved_in(work).no_alarm,
            ),
        )
