"""The steps that give the cohort the risks of models that already exist: exported models, or columns of risks."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import BaseModel

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import ChosenAlert
from rankshift_assets.analysis.clinical.points import observed_risks
from rankshift_assets.analysis.monitoring.stream import scores_with_new_outcomes
from rankshift_assets.analysis.validation.calendar import periods_by
from rankshift_assets.analysis.validation.figures import as_predictions
from rankshift_assets.analysis.validation.late_outcomes import LateOutcomes, suspect_late_outcomes
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.analysis.validation.versions import version_history
from rankshift_assets.config.study import PeriodLength
from rankshift_assets.deployed.recipe import RECIPE, read_recipe
from rankshift_assets.engine.files import sha256
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.steps.base import ANALYSIS_CODE, AnalysisStep
from rankshift_assets.pipeline.steps.source import CohortColumnsStep
from rankshift_assets.pipeline.steps.weighted_cohort import WeightedCohortStep
from rankshift_assets.sources.censoring import SHARED_RISK, has_horizon, weighted_by_risk
from rankshift_assets.sources.eras import are_later
from rankshift_assets.sources.files.opening import origin_in
from rankshift_assets.sources.interface import Reader
from rankshift_assets.sources.pending import AFTER_EVENT
from rankshift_assets.sources.tables.readers import RiskReader
from rankshift_assets.sources.tables.versions import UNLABELLED, VersionColumn

if TYPE_CHECKING:
    from rankshift_assets.deployed.model import ExportedModel


class ModelFolder(BaseModel):
    """The folder of an exported model, with the checksums of the files on which the model's risks depend."""

    path: Path
    checksums: dict[str, str]

    @classmethod
    def at(cls, path: Path) -> "ModelFolder":
        """Return the model folder at `path`, with the checksums that its files have now."""
        model_files = [path / file.path for file in read_recipe(path).files]
        files = [path / RECIPE, *model_files, *path.glob("**/code/**/*.py")]
        return cls(path=path, checksums={str(file.relative_to(path)): sha256(file) for file in files if file.exists()})


class ExistingRisksStep(CohortColumnsStep[ModelFacts], AnalysisStep[ModelFacts]):
    """Stores one existing model's risk for each case of the cohort that the model was not trained on."""

    key = "existing"
    table = "risks"
    about = "An existing model's risks, for the cases that it did not learn from."
    result_type = ModelFacts
    facts = ("id", "learnt_until")

    name: str
    reader: Reader[pd.Series]
    """Reads each case's risk from a column or, for an exported model, the number of the case's row in the table."""
    model: ModelFolder | None
    """The exported model, or None if the risks are a column of the table."""
    is_test_era_only: bool
    versions: VersionColumn | None = None
    horizon_hours: float | None = None
    looks_for_late_outcomes: bool = False

    @property
    def asset(self) -> str:
        return f"{self.key}/{self.name}"

    @property
    def is_probability(self) -> bool:
        """Whether the model gives risks, and not points or another score."""
        return not isinstance(self.reader, RiskReader) or self.reader.is_probability

    def settings(self) -> Json:
        return super().settings() | {"model": self.model.checksums if self.model else None}

    def make(self, work: Workspace) -> ModelFacts:
        with self.read_context(work) as context:
            cases = context.cohort
            column = self.reader.read(context)
            if self.is_test_era_only:
                cases = cases[cases["era"] == "test"]
            if self.model:
                origins = {name: origin_in(context.release, name) for name in context.release.tables}
                cases, facts = self._predict(self._open(self.model, cases), cases, column, origins)
            else:
                cases = cases.assign(risk=column)
                facts = ModelFacts(column=self.reader.column if isinstance(self.reader, RiskReader) else None)
            versions = self.versions.read(context) if self.versions else None
        has_risk = cases["risk"].notna()
        after_event = work[self.cohort].result.counts.get(AFTER_EVENT, 0)
        more_facts: Json = {
            "is_probability": self.is_probability,
            "horizon_hours": self.horizon_hours,
            "scores_after_event": None if masking.is_small(after_event) else after_event,
            "late_outcomes": self._late_outcomes(cases[has_risk]),
        }
        if versions:
            cases = cases.assign(version=versions.of_case)
            more_facts["live_version"] = versions.live
            more_facts["versions"] = version_history(cases[has_risk], is_probability=self.is_probability)
            # A case without a score may have no version either, and is the live version's failure if it is recent.
            is_live = cases["version"] == versions.live
            is_recent = cases["time"] >= cases["time"][is_live].min()
            cases = cases[is_live | (is_recent & ~has_risk & (cases["version"] == UNLABELLED))]
        more_facts["without_risk"] = int(cases["risk"].isna().sum())
        work.save("risks", cases[["case_id", "risk"]].dropna())
        return facts.model_copy(update=more_facts)

    def _late_outcomes(self, cases: pd.DataFrame) -> LateOutcomes | None:
        """Return the shortfall of events that suggests late outcomes. Cases with a follow-up time are not examined."""
        if not self.looks_for_late_outcomes or has_horizon(cases):
            return None
        cases = cases.filter(["encounter_id", "time", "risk", "outcome"])
        if "encounter_id" in cases:
            cases = scores_with_new_outcomes(cases, self.horizon_hours)
        return suspect_late_outcomes(cases, is_probability=self.is_probability)

    def _open(self, folder: ModelFolder, cases: pd.DataFrame) -> "ExportedModel":
        """Open the exported model, and refuse it if it has changed or cannot be validated on these cases."""
        from rankshift_assets.deployed.model import ExportedModel

        key = f"existing_models.{self.name}"
        if ModelFolder.at(folder.path) != folder:
            raise InputError(f"{key}: {folder.path} changed during the run. Run it again.")
        model = ExportedModel(folder.path)
        if model.recipe.source.kind != "tables":
            raise InputError(f"{key}: only a model of a study with 'kind: tables' can be validated.")
        if model.recipe.training.until is not None and "time" not in cases:
            raise InputError(f"{key} needs 'source.time', to tell which cases it learnt from.")
        return model

    def _predict(
        self, model: "ExportedModel", cases: pd.DataFrame, row_in_table: pd.Series, origins: Json
    ) -> tuple[pd.DataFrame, ModelFacts]:
        """Return the cases that are later than the model's training cases, with their risks, and the model's facts."""
        from rankshift_assets.deployed.input_drift import summary_over_time, unit_steps

        recipe = model.recipe
        assert recipe.source.kind == "tables"
        until = recipe.training.until
        later = cases if until is None else cases[are_later(cases["time"], until, recipe.eras)]
        tables = {name: origins[name] for name in origins if name == "cases" or recipe.learnt.signals}
        # If the study and the model use the same id column, the cohort has already refused or dropped repeated ids.
        has_same_ids = isinstance(self.reader, RiskReader) and self.reader.rules.id == recipe.source.id
        new_cases, all_inputs = model.read(tables, skips_repeated_ids=has_same_ids)
        input_row = row_in_table[later.index].map(new_cases.row_of).dropna().astype(int)
        inputs = all_inputs[input_row.to_numpy()]
        risk = pd.Series(index=input_row.index, dtype=float)
        drifts = []
        steps = {}
        if not input_row.empty:
            risk = pd.Series(model.risks(inputs), input_row.index, float)
            drifts = model.drift(inputs)
            if "time" in later:
                steps = unit_steps(inputs, later["time"][input_row.index], recipe.learnt, recipe.source.same_unit)
        facts = ModelFacts(
            learnt_from=len(cases) - len(later),
            is_export=True,
            id=recipe.id,
            parent=recipe.origin.parent,
            learnt_until=until,
            promised=dict(recipe.tested.figures.items()) if recipe.tested else {},
            is_promise_its_own=recipe.training.is_tested,
            alert=ChosenAlert(algorithm=self.name, **dict(recipe.alert)) if recipe.alert else None,
            drift=[summary_over_time(drift, has_step=drift.profile.predictor in steps) for drift in drifts],
            unit_steps=steps or None,
            cautions=recipe.standing_warnings,
        )
        return later.assign(risk=risk), facts

    def cases(self, work: Workspace, by: PeriodLength | None = None) -> pd.DataFrame:
        """Return the cases that have a risk from this model, as test predictions with a column `period`.

        Censoring is weighted within each period, where a period has enough follow-up. The weights depend on the
        model's own risks or, in a study that trains, on the risk that all the algorithms share.
        """
        cases = self.cohort.cases(work).drop(columns="period", errors="ignore")
        risks = work[self].frame("risks")
        # Both tables are in the cohort's order, so a large log is spared the memory of a join.
        if len(risks) < len(cases):
            cases = cases[cases["case_id"].isin(risks["case_id"])].reset_index(drop=True)
        cases = cases.assign(risk=risks["risk"])
        if "time" in cases and len(cases):
            period = periods_by(cases["time"], by, cases["outcome"].sum())
            cases = cases.assign(period=period, era=period.cat.codes)
        if has_horizon(cases):
            risk = cases["risk"] if self.is_probability or cases.empty else observed_risks(cases)
            cases = weighted_by_risk(cases, cases.get(SHARED_RISK, risk))
        return as_predictions(cases, self.name)


def refuse_late_outcomes(models: Iterable[ExistingRisksStep], store: Store) -> None:
    """Raise an InputError if the stored risks of any of the models suggest that outcomes are recorded late.

    A person can state the delay and run again. A scheduled run does not call this, and publishes the suspicion instead.
    """
    for model in models:
        entry = store.find(model)
        late = entry.result.late_outcomes if entry else None
        if late:
            unit = " days" if isinstance(late.since, str) else ""
            raise InputError(
                f"{late.in_words} Counting those cases as free of the event would make a sound model look wrong. Say"
                " how long it takes until every outcome is known with --outcome-delay (in a study file,"
                f" analysis.outcome_delay): the shortfall spans about {late.length:,.0f}{unit}. If the outcomes are"
                " complete, give 0."
            )


class ValidatedCohortStep(WeightedCohortStep):
    """The cohort of a study that trains nothing, with censoring weights that depend on the existing models' risks.

    Each case takes its weight from the first of the models that gives the case a risk.
    """

    version = ANALYSIS_CODE
    about = "The cases, with their outcomes, weighted for censoring by an existing model's risks."

    models: tuple[ExistingRisksStep, ...]
    by: PeriodLength | None

    def weighted(self, work: Workspace) -> pd.DataFrame:
        cases = self.as_read.cases(work)
        predictions = pd.concat(model.cases(work, self.by) for model in self.models)
        first = predictions.drop_duplicates("case_id").set_index("case_id")
        weight = cases["case_id"].map(first["weight"]).fillna(cases["weight"])
        return cases.assign(weight=weight, **{SHARED_RISK: cases["case_id"].map(first[SHARED_RISK])})
