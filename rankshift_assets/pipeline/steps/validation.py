"""The step that compares each existing model's risks with the outcomes, and judges whether the model still holds."""

import pandas as pd
from pydantic import BaseModel

from rankshift_assets.analysis.validation import alarm as monitoring
from rankshift_assets.analysis.validation.figures import Figures, ValidationSettings, measure
from rankshift_assets.analysis.validation.judging import MOST_LOST, ModelValidation, Validations, with_alarm
from rankshift_assets.analysis.validation.retraining import AgainstRetraining, against_retraining
from rankshift_assets.config.study import AlertConfig, MonitorConfig, PeriodLength
from rankshift_assets.engine.results import Json, write_json
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.existing import ExistingRisksStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.resamples import tested_rows
from rankshift_assets.pipeline.steps.source import CohortStep, ReferenceScoresStep, SubgroupsStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.schemas import target_in

ALARMS = "alarms.json"
PUBLISHED_COLUMNS = ["case_id", "patient_id", "encounter_id", "time", "outcome", "weight", "risk"]
"""The columns of each model's cases that go into `existing_risks.parquet`, where the cases have them."""


class Alarms(BaseModel):
    """The monitoring alarms before and after one validation, by the model's name."""

    given: dict[str, monitoring.RaisedAlarm] = {}
    """The alarms that earlier runs of the study had raised."""
    raised: dict[str, monitoring.RaisedAlarm] = {}
    """The alarms that stand after this validation, whether old or new."""


class ValidationStep(AnalysisStep[Validations]):
    key = "validation"
    table = "existing_risks"
    libraries = (*AnalysisStep.libraries, "statsmodels")
    about = "Whether each existing model holds, overall and by period, with the alarm on its calibration."
    result_type = Validations
    published = ("existing_risks.parquet", ALARMS)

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
    earlier_alarms: dict[str, monitoring.RaisedAlarm]

    def settings(self) -> Json:
        alarms = {name: raised.alarm for name, raised in self.earlier_alarms.items()}
        return super().settings() | {"earlier_alarms": alarms}

    def _figures(self, work: Workspace, model: ExistingRisksStep, rows: pd.DataFrame) -> Figures:
        """Measure one model on its `rows`."""
        subgroups = self.subgroups.rows(work)
        if "site" in rows:
            subgroups = subgroups.assign(Site=self.cohort.cases(work)["site"])
        subgroups = subgroups[subgroups["case_id"].isin(rows["case_id"])]
        settings = ValidationSettings(self.thresholds, self.alert, self.resamples, self.thresholds_are_points)
        return measure(rows, subgroups, self.reference_scores.rows(work), settings, work[model].result)

    def _retraining(self, work: Workspace, rows: pd.DataFrame, figures: Figures) -> AgainstRetraining | None:
        """Compare one existing model with the recommended algorithm, if the study trains any algorithm."""
        if not (self.predictions and self.verdict and figures.checks):
            return None
        predictions = self.predictions.rows(work)
        test = tested_rows(predictions, target_in(predictions))
        result = work[self.verdict].result
        retrained = test[test["algorithm"] == result.findings.recommended]
        verdict = result.verdict
        return against_retraining(rows, retrained, figures.checks, verdict.metric, verdict.margin, self.resamples)

    def _alarm(
        self, name: str, rows: pd.DataFrame, share_lost: float
    ) -> tuple[monitoring.RaisedAlarm | None, monitoring.NotMonitored | None]:
        """Return the model's standing alarm, if any, and the reason why its cases cannot be monitored, if any."""
        earlier = self.earlier_alarms.get(name)
        standing = earlier if monitoring.still_stands(earlier, rows, self.monitor) else None
        if share_lost > MOST_LOST:
            return standing, "incomplete"
        stream = monitoring.stream_of(rows)
        if not isinstance(stream, pd.DataFrame):
            return standing, stream
        return standing or monitoring.watch(stream, self.monitor), None

    def make(self, work: Workspace) -> Validations:
        cohort = work[self.cohort].result
        validations = {}
        alarms = {}
        tables = []
        for model in self.models:
            rows = model.cases(work, self.by)
            raised, not_monitored = self._alarm(model.name, rows, cohort.share_lost)
            figures = self._figures(work, model, rows)
            if raised:
                alarms[model.name] = raised
                figures = figures.model_copy(update={"periods": with_alarm(figures.periods, rows, raised.alarm)})
            validations[model.name] = ModelValidation(
                **dict(figures),
                model=work[model].result,
                pending=cohort.pending,
                share_lost=round(cohort.share_lost, 3),
                alarm=raised.alarm if raised else None,
                monitor=self.monitor,
                not_monitored=not_monitored,
                retraining=self._retraining(work, rows, figures),
            ).judged()
            tables.append(rows.filter(PUBLISHED_COLUMNS).assign(model=model.name))
        work.save("existing_risks", pd.concat(tables, ignore_index=True))
        write_json(work.folder / ALARMS, Alarms(given=self.earlier_alarms, raised=alarms))
        return Validations(validation=validations)

    def checks(self) -> tuple[Check, ...]:
        def standing_alarms(work: Workspace) -> list[str]:
            alarms = Alarms.model_validate_json((work.folder / ALARMS).read_bytes()).raised
            return [f"{name}: {raised.alarm.in_words}" for name, raised in alarms.items()]

        return (Check("no_alarm", "No existing model has raised the alarm on its calibration.", standing_alarms),)
