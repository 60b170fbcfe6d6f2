"""Gives a study's cases the risks of an exported model, after leaving out the cases that the model learnt from."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd
from pydantic import BaseModel

from rankshift_assets.analysis.clinical.alerts import ChosenAlert
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.config.study import ExistingModelConfig
from rankshift_assets.deployed.recipe import RECIPE, Recipe, read_recipe
from rankshift_assets.engine.files import sha256
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.learnt_cases import require_other_files, untraceable_cases
from rankshift_assets.pipeline.learnt_patients import LearntPatients, learnt_patients, model_lineage
from rankshift_assets.sources.eras import NO_ERAS, STUDY_ERAS, Bound, Eras, are_later, date_span
from rankshift_assets.sources.interface import NewCases, ReadContext, Reader
from rankshift_assets.sources.kinds import AnySource
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.tables.plain_tables import PlainTables
from rankshift_assets.sources.tables.source import TablesSource
from rankshift_assets.sources.units import is_vouched

if TYPE_CHECKING:
    from rankshift_assets.deployed.inputs import ModelInputs
    from rankshift_assets.deployed.model import ExportedModel

HOW_TO_ACCEPT = "pass --accept-missing, or in a study file set the model's 'accept_missing: true'"


def model_checksums(path: Path) -> dict[str, str]:
    """Return the checksums of the files on which the risks of the model in the folder `path` depend."""
    model_files = [path / file.path for file in read_recipe(path).files]
    files = [path / RECIPE, *model_files, *path.glob("**/code/**/*.py")]
    return {str(file.relative_to(path)): sha256(file) for file in files if file.exists()}


def _require_readable(recipe: Recipe, source: AnySource, trained_on: Path | Literal["none"] | None) -> None:
    """Raise an `InputError` if the recipe's model cannot be validated on this source.

    The source must be tables, or of the kind that the model was trained on. If `trained_on` is a folder of results,
    whose patients are to be left out, tables must also name a column of patient ids.
    """
    if source.kind not in (recipe.source.kind, "tables"):
        raise InputError(
            f"A model of a '{recipe.source.kind}' study cannot read a source of the kind '{source.kind}'. Give it"
            " tables of the inputs that its card lists."
        )
    has_no_patients = isinstance(source, TablesSource) and not source.patient
    if isinstance(trained_on, Path) and has_no_patients and source.kind != recipe.source.kind:
        raise InputError(
            "--trained-on: the study's patients are found by their subject_id. Name that column of the cases as"
            " --patient. For another hospital's patients, give --trained-on none."
        )


class ModelFolder(BaseModel):
    """An exported model that a study validates: its folder, its checksums, and the patients that it learnt from."""

    path: Path
    checksums: dict[str, str]
    learnt: LearntPatients | None = None
    """The patients to leave out by id, if the study gives the results that the model came from."""
    is_vouched: bool = False
    """Whether the user vouches that the model learnt from none of the study's cases."""
    has_untraceable_recalibration: bool = False
    """Whether the model was recalibrated on cases that the study can leave out by neither date nor id."""
    accept_missing: bool = False

    @classmethod
    def of(cls, config: ExistingModelConfig, source: AnySource, release: Release) -> "ModelFolder":
        """Return the model as it is now. Raise an `InputError` if it cannot be validated on `release` of `source`."""
        assert config.path
        recipe = read_recipe(config.path)
        _require_readable(recipe, source, config.trained_on)
        learnt = learnt_patients(config.path, recipe, config.trained_on, source.kind)
        is_vouched = config.trained_on == "none"
        untraceable = untraceable_cases(
            recipe,
            model_lineage(config.path),
            has_times=isinstance(source, TablesSource) and source.time is not None,
            has_results=learnt is not None,
            is_vouched=is_vouched,
        )
        require_other_files(untraceable, release)
        return cls(
            path=config.path,
            checksums=model_checksums(config.path),
            learnt=learnt,
            is_vouched=is_vouched,
            has_untraceable_recalibration=any(cases.is_recalibration for cases in untraceable),
            accept_missing=config.accept_missing,
        )

    def settings(self) -> Json:
        """Return the values that decide whether stored risks can be reused, such as the checksums of the model's files.

        No path is among them, so that moving the model's folder outdates nothing.
        """
        trained_on = self.learnt.checksums if self.learnt else self.is_vouched
        return {"model": self.checksums, "trained_on": trained_on, "accept_missing": self.accept_missing}


class CaseIdsReader(Reader[pd.Series]):
    """Gives the cohort's case ids, by which a model that reads a source's own files is matched to the cases."""

    version = 1
    reads_release = True
    reads_extract = True

    def read(self, context: ReadContext) -> pd.Series:
        return context.cohort["case_id"]


def _eras_like(bound: Bound) -> Eras:
    """Return placeholder eras that tell how to read times like `bound`: as calendar time, or as plain numbers.

    A text, or a number from 1900 to 2300, is taken for calendar time.
    """
    is_calendar = isinstance(bound, str) or 1900 <= bound <= 2300
    return STUDY_ERAS if is_calendar else NO_ERAS


def _latest(bounds: list[Bound]) -> Bound | None:
    """Return the latest of some numbers, or of some years, months and days, or None if there are no bounds."""
    if all(isinstance(bound, float) for bound in bounds):
        return max(bounds, default=None)
    return max(bounds, key=lambda bound: date_span(bound if isinstance(bound, str) else bound // 1)[1])


@dataclass(frozen=True)
class ExportedRisks:
    """Scores the cases of one study with one exported model."""

    name: str
    """The model's name in the study."""
    folder: ModelFolder
    source: AnySource
    """The source of the study that validates the model."""
    eras: Eras = NO_ERAS
    study_trains: bool = False
    """Whether the study also trains algorithms, for which its `derive` rules may be meant."""

    def _open(self) -> "ExportedModel":
        from rankshift_assets.deployed.model import ExportedModel

        if model_checksums(self.folder.path) != self.folder.checksums:
            raise InputError(f"existing_models.{self.name}: {self.folder.path} changed during the run. Run it again.")
        return ExportedModel(self.folder.path)

    def _time_bounds(self, recipe: Recipe, cases: pd.DataFrame) -> list[tuple[Bound, Eras]]:
        """Return the latest time of the model's training cases, and of each recalibration's, where these apply.

        The caller leaves out the `cases` up to those times. Each time comes with eras that tell whether it is calendar
        time or a plain number. The list is empty unless the study reads plain tables with times.
        """
        if self.source.kind != "tables":
            return []
        bounds = [(record.until, _eras_like(record.until)) for record in recipe.recalibrations if record.until]
        if recipe.source.kind == "tables" and recipe.training.until is not None and not self.folder.is_vouched:
            bounds.append((recipe.training.until, recipe.eras))
        if "time" in cases:
            return bounds
        if bounds and not self.folder.is_vouched:
            raise InputError(f"existing_models.{self.name} needs 'source.time', to tell which cases it learnt from.")
        return []

    def _read(
        self, model: "ExportedModel", context: ReadContext, derive: dict[str, str] | None = None
    ) -> tuple[NewCases, "ModelInputs"]:
        source = self.source
        trained = model.recipe.source
        context = source.for_model(context, trained)
        if not isinstance(source, TablesSource):
            return model.read(dict(context.origins), extracted=context if context.has_extract else None)
        if not isinstance(trained, TablesSource):
            layout = PlainTables.laid_out_as(source)
            return model.read(dict(context.origins), skips_repeated_ids=True, layout=layout)
        has_signals = bool(model.recipe.learnt.signals)
        tables = {name: origin for name, origin in context.origins.items() if name == "cases" or has_signals}
        # If the study and the model use the same id column, the cohort has already refused or dropped repeated ids.
        return model.read(tables, skips_repeated_ids=source.id == trained.id, missing=source.missing, derive=derive)

    def _read_with_repairs(
        self, model: "ExportedModel", context: ReadContext
    ) -> tuple[NewCases, "ModelInputs", list[str]]:
        """Read the cases, and also return the names of the inputs that the study's own `derive` rules repaired.

        Rules that rewrite sound values do not reach the model. They are refused, unless the study trains algorithms.
        """
        from rankshift_assets.deployed.repaired_inputs import changed_inputs

        source = self.source
        trained = model.recipe.source
        rewritten = []
        if isinstance(source, TablesSource) and isinstance(trained, TablesSource):
            rules = trained.with_rules(source.derive).derive
            rewritten = [name for name, expression in rules.items() if trained.derive.get(name) != expression]
        if not rewritten:
            return *self._read(model, context), []
        try:
            plain = self._read(model, context)
        except InputError:
            return *self._read(model, context, rules), rewritten
        is_repair = dict.fromkeys(rewritten, False)
        with contextlib.suppress(InputError):
            derived = self._read(model, context, rules)
            is_repair = changed_inputs(model.profiles, plain, derived, may_fill_blanks=not self.study_trains)
        distorted = [f"'{name}'" for name in is_repair if not is_repair[name]]
        if not distorted:
            return *derived, list(is_repair)
        if self.study_trains:
            return *plain, []
        raise InputError(
            f"source.derive: the rules change {', '.join(distorted)}, which existing_models.{self.name} reads, but do"
            " not bring faulty values back to those of training. If a rule is meant for subgroups or tables, give its"
            " column a new name. If the model is to get the changed values, change them in the file or the query."
        )

    def _input_facts(self, model: "ExportedModel", new: NewCases, inputs: "ModelInputs", cases: pd.DataFrame) -> Json:
        """Return the fields of `ModelFacts` that say how the `inputs` of the `cases` differ from those of training."""
        from rankshift_assets.deployed.drift_over_time import InputChecks, Timeline, summary_over_time
        from rankshift_assets.deployed.input_drift import unit_steps
        from rankshift_assets.deployed.lacking_inputs import require_none_lacking

        comparison = model.compare(new, inputs)
        if not self.folder.accept_missing:
            require_none_lacking(comparison.lacking, HOW_TO_ACCEPT)
        recipe = model.recipe
        by_input = recipe.profiles_by_input
        other_units = {by_input[name].predictor: text for name, text in comparison.other_units.items()}
        time = cases.get("time")
        same_unit = [*getattr(recipe.source, "same_unit", ()), *getattr(self.source, "same_unit", ())]
        steps = {} if time is None else unit_steps(inputs, time, recipe.learnt, same_unit)
        timeline = Timeline.of(cases["patient_id"], time)
        true_values = model.true_values(self.source) if self.source.kind == "tables" else {}
        input_of = {column: group.name for group in recipe.groups for column in group.columns}
        is_elsewhere = self.folder.is_vouched or recipe.source.kind != self.source.kind
        summaries = []
        for drift in comparison.drifts:
            predictor = drift.profile.predictor
            name = input_of.get(predictor, predictor)
            checks = InputChecks(
                stands_for_input=name in by_input and by_input[name].predictor == predictor,
                true_values=true_values.get(predictor),
                has_step=predictor in steps,
                has_other_unit=predictor in other_units,
                is_unit_vouched=is_vouched(name, same_unit),
                may_be_rarer=is_elsewhere or self.folder.accept_missing,
            )
            summary = summary_over_time(drift, timeline, checks)
            summaries.append(summary if name == predictor else summary.model_copy(update={"input_name": name}))
        return {"drift": summaries, "unit_steps": other_units | steps or None, "lacking": comparison.lacking or None}

    def _facts(self, recipe: Recipe, bounds: list[tuple[Bound, Eras]]) -> ModelFacts:
        """Return the facts about the model that do not depend on the cases."""
        trained_on: Literal["results", "none"] | None = None
        if self.folder.learnt:
            trained_on = "results"
        elif self.folder.is_vouched:
            trained_on = "none"
        return ModelFacts(
            is_export=True,
            id=recipe.id,
            parent=recipe.origin.parent,
            learnt_until=_latest([bound for bound, _ in bounds]),
            trained_on=trained_on,
            has_untraceable_recalibration=self.folder.has_untraceable_recalibration or None,
            other_source=recipe.description if recipe.source.kind != self.source.kind else None,
            promised=dict(recipe.tested.figures.items()) if recipe.tested else {},
            is_promise_its_own=recipe.training.is_tested,
            alert=ChosenAlert(algorithm=self.name, **dict(recipe.alert)) if recipe.alert else None,
            cautions=recipe.standing_warnings,
        )

    def predict(self, context: ReadContext, cases: pd.DataFrame, keys: pd.Series) -> tuple[pd.DataFrame, ModelFacts]:
        """Return the `cases` that the model has not learnt from, with their risks, and the facts about the model.

        `keys` holds each case's row number in the study's table or, for any other kind of source, the case's id.
        """
        model = self._open()
        bounds = self._time_bounds(model.recipe, cases)
        later = cases
        for bound, eras in bounds:
            later = later[are_later(later["time"], bound, eras)]
        counts: Json = {"learnt_from": len(cases) - len(later)}
        if self.folder.learnt:
            is_known = later["patient_id"].astype("str").isin(self.folder.learnt.ids())
            counts["of_known_patients"] = int(is_known.sum())
            later = later[~is_known]
        new, all_inputs, repaired = self._read_with_repairs(model, context)
        row_of = new.row_of if self.source.kind == "tables" else new.row_of.set_axis(new.ids["case_id"])
        input_row = keys[later.index].map(row_of).dropna().astype(int)
        facts = self._facts(model.recipe, bounds).model_copy(update=counts | {"repaired": repaired or None})
        if input_row.empty:
            return later.assign(risk=float("nan")), facts
        inputs = all_inputs[input_row.to_numpy()]
        checked = later.loc[input_row.index].filter(["patient_id", "time"]).assign(row=input_row)
        if self.source.kind == "tables" and "time" in cases and not self.study_trains:
            # The newest cases have no outcome yet, but a fault of the feed shows in their inputs first.
            pending = self.source.cases_after(context, self.eras, cases["time"].max())
            pending = pending.assign(row=row_of).dropna()
            if len(pending):
                checked = pd.concat([checked, pending.astype({"row": int})]).astype({"patient_id": "str"})
        checked_inputs = all_inputs[checked["row"].to_numpy()]
        facts = facts.model_copy(update=self._input_facts(model, new, checked_inputs, checked))
        return later.assign(risk=pd.Series(model.risks(inputs), input_row.index, float)), facts
