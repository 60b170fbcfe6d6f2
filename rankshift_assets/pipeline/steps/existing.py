"""The assets that score the cohort with models that already exist, and judge them."""

from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from rankshift_assets.analysis.clinical.alerts import ChosenAlert
from rankshift_assets.analysis.validation import alarm as monitoring
from rankshift_assets.analysis.validation.calendar import periods_by
from rankshift_assets.analysis.validation.existing import (
    MOST_LOST,
    Figures,
    ModelFacts,
    ModelValidation,
    Validations,
    ValidationSettings,
    as_predictions,
    measure,
    with_alarm,
)
from rankshift_assets.analysis.validation.retraining import AgainstRetraining, against_retraining
from rankshift_assets.config.study import MonitorConfig, PeriodLength
from rankshift_assets.deployed.recipe import RECIPE, read_recipe
from rankshift_assets.engine.files import sha256
from rankshift_assets.engine.results import Json, write_json
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.steps.base import ANALYSIS_CODE, AnalysisStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.source import CohortColumnsStep, CohortStep, ReferenceScoresStep, SubgroupsStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.pipeline.steps.weighted_cohort import WeightedCohortStep
from rankshift_assets.schemas import target_in
from rankshift_assets.sources.censoring import SHARED_RISK, weighted_by_risk
from rankshift_assets.sources.eras import are_later
from rankshift_assets.sources.files.opening import origin_in
from rankshift_assets.sources.interface import Reader
from rankshift_assets.sources.tables.readers import RiskReader

ALARMS = "alarms.json"


class ModelFolder(BaseModel):
    """An exported model, known by the checksums of the files that give its risks."""

    path: Path
    checksums: dict[str, str]

    @classmethod
    def at(cls, path: Path) -> "ModelFolder":
        files = [path / RECIPE, *(path / file.path for file in read_recipe(path).files), *path.glob("**/code/**/*.py")]
        return cls(path=path, checksums={str(file.relative_to(path)): sha256(file) for file in files if file.exists()})


class Alarms(BaseModel):
    """By model: the alarms that a validation was given from earlier data, and those that stand after it."""

    given: dict[str, monitoring.RaisedAlarm] = {}
    raised: dict[str, monitoring.RaisedAlarm] = {}


class ExistingRisksStep(CohortColumnsStep[ModelFacts], AnalysisStep[ModelFacts]):
    """Its table has the cohort's cases that count for the model, with their risks."""

    key = "existing"
    table = "risks"
    about = "An existing model's risks, for the cases that it did not learn from."
    result_type = ModelFacts
    facts = ("id", "learnt_until")

    name: str
    reader: Reader[pd.Series]
    """It gives the risks or, for an exported model, each case's row in the file."""
    model: ModelFolder | None
    is_test_era_only: bool

    @property
    def asset(self) -> str:
        return f"{self.key}/{self.name}"

    def settings(self) -> Json:
        return super().settings() | {"model": self.model and self.model.checksums}

    def make(self, work: Workspace) -> ModelFacts:
        with self.read_context(work) as context:
            cases = context.cohort
            read = self.reader.read(context)
            if self.is_test_era_only:
                cases = cases[cases["era"] == "test"]
            if self.model:
                origins = {name: origin_in(context.release, name) for name in context.release.tables}
                cases, facts = self._scored(self.model, cases, read, origins)
            else:
                cases = cases.assign(risk=read)
                facts = ModelFacts()
        work.save("risks", cases[["case_id", "risk"]].dropna())
        return facts.model_copy(update={"without_risk": int(cases["risk"].isna().sum())})

    def _scored(
        self, folder: ModelFolder, cases: pd.DataFrame, row: pd.Series, origins: Json
    ) -> tuple[pd.DataFrame, ModelFacts]:
        from rankshift_assets.deployed.input_drift import summary_over_time, unit_steps
        from rankshift_assets.deployed.model import ExportedModel

        if ModelFolder.at(folder.path) != folder:
            raise InputError(f"existing_models.{self.name}: {folder.path} changed during the run. Run it again.")
        model = ExportedModel(folder.path)
        recipe = model.recipe
        until = model.recipe.training.until
        if recipe.source.kind != "tables":
            raise InputError(
                f"existing_models.{self.name}: only a model of a study with 'kind: tables' can be validated."
            )
        if until is not None and "time" not in cases:
            raise InputError(f"existing_models.{self.name} needs 'source.time', to tell which cases it learnt from.")
        later = cases if until is None else cases[are_later(cases["time"], until, recipe.eras)]
        tables = {name: origins[name] for name in origins if name == "cases" or recipe.learnt.signals}
        # Under the model's own ids, the cohort has already refused or dropped those that repeat.
        has_same_ids = isinstance(self.reader, RiskReader) and self.reader.rules.id == recipe.source.id
        new, inputs = model.read(tables, skips_repeated_ids=has_same_ids)
        at = row[later.index].map(new.row_of).dropna().astype(int)
        inputs = inputs[at.to_numpy()]
        alert = recipe.alert
        steps = {}
        if "time" in later and len(at):
            steps = unit_steps(inputs, later["time"][at.index], recipe.learnt, recipe.source.same_unit)
        drifts = model.drift(inputs) if len(at) else []
        facts = ModelFacts(
            learnt_from=len(cases) - len(later),
            is_export=True,
            id=recipe.id,
            learnt_until=until,
            promised=dict(recipe.tested.figures.items()) if recipe.tested else {},
            is_promise_its_own=recipe.training.is_tested,
            alert=ChosenAlert(algorithm=self.name, **dict(alert)) if alert else None,
            drift=[summary_over_time(drift, has_step=drift.profile.predictor in steps) for drift in drifts],
            unit_steps=steps or None,
            cautions=recipe.standing_warnings,
        )
        return later.assign(risk=pd.Series(model.risks(inputs) if len(at) else [], at.index, float)), facts

    def cases(self, work: Workspace, by: PeriodLength | None = None) -> pd.DataFrame:
        """Return its cases as rows of predictions. Censoring is weighted within each period, where it can be.

        The weights go by the model's own risks or, in a study that trains, by the risk that the algorithms share.
        """
        cases = self.cohort.cases(work).drop(columns="period", errors="ignore").merge(work[self].frame("risks"))
        if "time" in cases and len(cases):
            period = periods_by(cases["time"], by, cases["outcome"].sum())
            cases = cases.assign(period=period, era=period.cat.codes)
        return as_predictions(weighted_by_risk(cases, cases.get(SHARED_RISK, cases["risk"])), self.name)


class ValidatedCohortStep(WeightedCohortStep):
    """Each case has the weight that the first model for which it counts has given it."""

    version = ANALYSIS_CODE
    about = "The cases, with their outcomes, weighted for censoring by an existing model's risks."

    models: tuple[ExistingRisksStep, ...]
    by: PeriodLength | None

    def weighted(self, work: Workspace) -> pd.DataFrame:
        cases = self.as_read.cases(work)
        rows = pd.concat(model.cases(work, self.by) for model in self.models)
        used = rows.drop_duplicates("case_id").set_index("case_id")
        weight = cases["case_id"].map(used["weight"]).fillna(cases["weight"])
        return cases.assign(weight=weight, **{SHARED_RISK: cases["case_id"].map(used["risk"])})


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
    alert_threshold: float | None
    resamples: int
    monitor: MonitorConfig
    earlier_alarms: dict[str, monitoring.RaisedAlarm]

    def settings(self) -> Json:
        return super().settings() | {"earlier_alarms": {name: each.alarm for name, each in self.earlier_alarms.items()}}

    def _figures(self, work: Workspace, model: ExistingRisksStep, rows: pd.DataFrame) -> Figures:
        alert = work[model].result.alert
        groups = self.subgroups.rows(work)
        if fixed := self.alert_threshold:
            alert = ChosenAlert(algorithm=model.name, aim="threshold", target=fixed, threshold=fixed)
        if "site" in rows:
            groups = groups.assign(Site=self.cohort.cases(work)["site"])
        groups = groups[groups["case_id"].isin(rows["case_id"])]
        settings = ValidationSettings(self.thresholds, alert, self.resamples)
        return measure(rows, groups, self.reference_scores.rows(work), settings)

    def _retraining(self, work: Workspace, rows: pd.DataFrame, figures: Figures) -> AgainstRetraining | None:
        if not (self.predictions and self.verdict and figures.checks):
            return None
        every = self.predictions.rows(work)
        found = work[self.verdict].result
        is_tested = (every["design"] == target_in(every)) & (every["split"] == "test")
        retrained = every[is_tested & (every["algorithm"] == found.findings.recommended)]
        verdict = found.verdict
        return against_retraining(rows, retrained, figures.checks, verdict.metric, verdict.margin, self.resamples)

    def _alarm(
        self, name: str, rows: pd.DataFrame, share_lost: float
    ) -> tuple[monitoring.RaisedAlarm | None, monitoring.NotMonitored | None]:
        """Return the alarm that stands, if any, and why the cases cannot be monitored, if they cannot."""
        earlier = self.earlier_alarms.get(name)
        standing = earlier if monitoring.still_stands(earlier, rows, self.monitor) else None
        if share_lost > MOST_LOST:
            return standing, "incomplete"
        if not isinstance(stream := monitoring.stream_of(rows), pd.DataFrame):
            return standing, stream
        return standing or monitoring.watch(stream, self.monitor), None

    def make(self, work: Workspace) -> Validations:
        cohort = work[self.cohort].result
        found = {}
        raised = {}
        tables = []
        for model in self.models:
            name = model.name
            rows = model.cases(work, self.by)
            (alarm, not_monitored) = self._alarm(name, rows, cohort.share_lost)
            figures = self._figures(work, model, rows)
            if alarm:
                raised[name] = alarm
                figures = figures.model_copy(update={"periods": with_alarm(figures.periods, rows, alarm.alarm)})
            found[name] = ModelValidation(
                **dict(figures),
                model=work[model].result,
                pending=cohort.pending,
                share_lost=round(cohort.share_lost, 3),
                alarm=alarm.alarm if alarm else None,
                monitor=self.monitor,
                not_monitored=not_monitored,
                retraining=self._retraining(work, rows, figures),
            ).judged()
            tables.append(
                rows.filter(["case_id", "patient_id", "time", "outcome", "weight", "risk"]).assign(model=name)
            )
        work.save("existing_risks", pd.concat(tables, ignore_index=True))
        write_json(work.folder / ALARMS, Alarms(given=self.earlier_alarms, raised=raised))
        return Validations(validation=found)

    def checks(self) -> tuple[Check, ...]:
        def alarms(work: Workspace) -> list[str]:
            raised = Alarms.model_validate_json((work.folder / ALARMS).read_bytes()).raised
            return [f"{name}: {each.alarm.in_words}" for name, each in raised.items()]

        return (Check("no_alarm", "No existing model has raised the alarm on its calibration.", alarms),)
