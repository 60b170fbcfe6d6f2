"""Opens an exported model and scores new cases. This needs only the model's folder, and not Dagster or the study."""

import contextlib
import functools
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import duckdb
import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.batch_drift import BatchDrift
from rankshift_assets.analysis.validation.lacking import LackingInput, lacking_in_words
from rankshift_assets.deployed import input_drift
from rankshift_assets.deployed.check_cases import TOLERANCE, read_checks
from rankshift_assets.deployed.checksums import require_intact
from rankshift_assets.deployed.explanation import Explainer
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.lacking_inputs import lacking_inputs, require_none_lacking
from rankshift_assets.deployed.other_units import other_units
from rankshift_assets.deployed.recipe import CHECKS, TYPICAL_STATISTICS, read_recipe
from rankshift_assets.deployed.runtime import complete_profiles, open_file, what_to_try
from rankshift_assets.deployed.steady_inputs import requiring_unchanged
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.errors import InputError
from rankshift_assets.features.groups import predictor_groups
from rankshift_assets.features.hourly import hourly_means
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.files.typed import with_named_index
from rankshift_assets.sources.interface import NewCases, ReadContext
from rankshift_assets.sources.release import EXTRA_COLUMNS, Release
from rankshift_assets.sources.summary import summarise
from rankshift_assets.sources.tables.config import MissingKey, listed_codes
from rankshift_assets.sources.tables.plain_tables import PlainTables
from rankshift_assets.sources.tables.source import TablesSource

FrameOrPath: TypeAlias = pd.DataFrame | str | os.PathLike[str]
NOT_SCORED = "outside the study's rules"
OPEN_WINDOW = "window not over"
NO_CAUSE = (
    "A contribution says how the model uses a value, against a made-up typical case. It is no cause, and does not say"
    " what a treatment would change."
)


@dataclass(frozen=True)
class Scored:
    """The table of risks for a batch of cases, and the warnings that must be shown with it."""

    risks: pd.DataFrame
    warnings: list[str]


@dataclass(frozen=True)
class Comparison:
    """How the inputs of a batch of cases differ from those of the model's training cases."""

    drifts: list[BatchDrift]
    """For each predictor, how its new values differ from its training values.

    Inputs that the data lack are left out.
    """
    lacking: list[LackingInput]
    other_units: dict[str, str]
    """A phrase for each input that seems to be in another unit than in training, by the input's name.

    An example is "has a median of about 90, where training had about 1".
    """


def as_origin(name: str, table: FrameOrPath) -> Origin:
    """Return a user's data frame or path in the form that the table readers take. `name` is for the error message."""
    if isinstance(table, pd.DataFrame):
        return with_named_index(table)
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"'{name}' takes a pandas data frame or a path. Give one case as a frame of one row.")
    return Path(table)


class ExportedModel:
    """An exported model, as `load_model` returns it. Opening it verifies its checksums and its check cases' risks.

    Args:
        folder: The folder that `export` or `recalibrate` wrote.

    Example:
        >>> risks = rankshift.load_model("model").predict(cases, measurements, explain=True)
    """

    def __init__(self, folder: Path) -> None:
        recipe = read_recipe(folder)
        require_intact(folder, recipe)
        self.recipe = recipe
        self.algorithm = recipe.algorithm
        self._files = [open_file(folder, file, recipe) for file in recipe.files]
        self.profiles = complete_profiles(recipe, self._files)
        levels = {
            profile.predictor: frozenset(profile.levels) - {""}
            for profile in self.profiles
            if profile.levels is not None
        }
        self._learnt = recipe.learnt.model_copy(update={"levels": levels})
        self._groups = predictor_groups([profile.predictor for profile in self.profiles], recipe.learnt.signals, [])
        if recipe.has_checks:
            self._require_same_risks(folder)

    def __repr__(self) -> str:
        return f"<rankshift model: {self.algorithm}, of the study {self.recipe.study}>"

    def _require_same_risks(self, folder: Path) -> None:
        try:
            cases, expected = read_checks(folder, self.recipe)
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(f"{folder / CHECKS} is missing or damaged. Copy or export the model again.") from None
        error = np.abs(self.risks(cases) - expected).max()
        if np.isnan(error) or error > TOLERANCE:
            raise InputError(
                f"{folder} does not give the risks that it was exported with: its check cases are off by {error:.2g}."
                f" {what_to_try(self.recipe)}"
            )

    def risks(self, inputs: ModelInputs) -> np.ndarray:
        risks = np.mean([file.risks(inputs) for file in self._files], axis=0)
        # A model that is a single ONNX file has its recalibrations inside that file.
        if not self.recipe.is_portable:
            for recalibration in self.recipe.recalibrations:
                risks = recalibration.line(risks)
        return risks

    def _new_cases(
        self,
        context: ReadContext,
        layout: PlainTables | None,
        missing: MissingKey | None,
        derive: dict[str, str] | None,
    ) -> NewCases:
        recipe = self.recipe
        if layout:
            rules = recipe.input_rules
            assert rules
            return layout.with_missing(missing or []).read_inputs(context, self._learnt, rules, recipe.window_hours)
        source = recipe.source
        if missing:
            if not isinstance(source, TablesSource):
                raise InputError("--missing is for a table of cases. These files are read by the model's own rules.")
            source = source.with_missing(missing)
        if derive and isinstance(source, TablesSource):
            source = source.with_rules(derive)
        return source.new_cases(context, recipe.eras, self._learnt)

    def read(
        self,
        origins: dict[str, Origin],
        *,
        skips_repeated_ids: bool = False,
        layout: PlainTables | None = None,
        extracted: ReadContext | None = None,
        missing: MissingKey | None = None,
        derive: dict[str, str] | None = None,
    ) -> tuple[NewCases, ModelInputs]:
        """Read new cases by the rules of the model's study, and return the parsed cases and the model's input arrays.

        `origins` holds a file or data frame for "cases" and perhaps "measurements". The arrays cover only the cases
        that meet the inclusion rules. `layout` is given if a MIMIC-IV or MEDS model is to read another hospital's plain
        tables, and names their columns. `extracted` is given if a running study has already filtered the large files,
        so that its copies are reused. `missing` holds codes for a missing value, beyond those of the model's study.
        `derive` holds a validating study's rules, which a model that was trained on tables applies to its predictors.
        """
        recipe = self.recipe
        hourly = None
        is_one_table = recipe.source.kind == "tables" and "measurements" not in origins
        with (
            requiring_unchanged([origin for origin in origins.values() if isinstance(origin, Path)]),
            contextlib.nullcontext("") if is_one_table else scratch_folder() as scratch,
        ):
            engine: Json = {"temp_directory": str(scratch), "autoinstall_known_extensions": False}
            connect = functools.partial(duckdb.connect, config=engine)
            folder = Path(scratch)
            context = ReadContext(
                Release(label=""),
                connect,
                extract=folder,
                scratch=folder,
                origins=origins,
                skips_repeated_ids=skips_repeated_ids,
            )
            if extracted:
                context = replace(context, release=extracted.release, extract=extracted.extract, has_extract=True)
            new = self._new_cases(context, layout, missing, derive)
            features = new.static
            if new.rows is not None:
                features = summarise(new.static, new.rows, recipe.learnt.signals)
                if recipe.channels:
                    hourly = hourly_means(features["case_id"], new.rows, recipe.channels, recipe.window_hours)
        inputs = ModelInputs.of(features, hourly)
        del inputs.columns["case_id"]
        for profile in self.profiles:
            if profile.levels is not None:
                name = profile.predictor
                inputs.columns[name] = input_drift.as_in_training(inputs.columns[name], profile.levels)
        return new, inputs

    def drift(self, inputs: ModelInputs) -> list[BatchDrift]:
        """Compare each predictor's values in `inputs` with its values in training."""
        return [profile.compare(inputs.columns[profile.predictor]) for profile in self.profiles]

    def true_values(self, *sources: object) -> dict[str, list[float]]:
        """Return the predictors that could hold a code for missing, each with the numbers that are known to be true.

        Those numbers are under `not_missing` in the model's study, or in any of the further `sources`.
        """
        tables = [source for source in (self.recipe.source, *sources) if isinstance(source, TablesSource)]
        true_values = {}
        for group in self._groups:
            listed = [text for source in tables for text in source.true_values(group.name)]
            numbers = pd.to_numeric(pd.Series(listed, dtype="str"), errors="coerce").to_list() if listed else []
            for column in [group.name, *(f"{group.name}_{statistic}" for statistic in TYPICAL_STATISTICS)]:
                if column in group.columns:
                    true_values[column] = numbers
        return true_values

    def compare(self, new: NewCases, inputs: ModelInputs) -> Comparison:
        """Return how the new cases' predictors differ from those of the model's training cases.

        For a model trained on MIMIC-IV or MEDS, the result also lists the inputs that the new data lack, and those that
        seem to be in another unit.
        """
        drifts = self.drift(inputs)
        rules = self.recipe.input_rules
        if rules is None:
            return Comparison(drifts, [], {})
        lacking = lacking_inputs(self.recipe, new, inputs)
        not_given = {*(lacking_input.name for lacking_input in lacking), *new.absent_columns}
        skipped = {column for group in self._groups if group.name in not_given for column in group.columns}
        drifts = [drift for drift in drifts if drift.profile.predictor not in skipped]
        return Comparison(drifts, lacking, other_units(self.recipe, rules, new, inputs))

    def _explainer(self) -> Explainer:
        recipe = self.recipe
        if recipe.baseline is None:
            raise InputError("This model has no baseline to explain its risks by. Export it again.")
        return Explainer(self.risks, recipe.baseline, recipe.groups, recipe.explained_risks or (0, 1))

    def _table(self, new: NewCases, inputs: ModelInputs, drifts: list[BatchDrift], *, explain: bool) -> pd.DataFrame:
        """Return the risk, alert and flags of every case that was read. An ineligible case has no risk."""
        # An ineligible case has the position -1, which selects the placeholder that is appended to each array.
        positions = new.row_of.to_numpy(int, na_value=-1)
        risk = np.append(self.risks(inputs), np.nan)[positions]
        columns = {name: column.array for name, column in new.ids.items()} | {"risk": risk}
        if alert := self.recipe.alert:
            columns["alert"] = pd.arrays.BooleanArray(risk >= alert.threshold, positions < 0)
        flags = input_drift.row_flags(drifts, self._groups, len(inputs))
        for row in new.open_windows:
            flags[row] = f"{OPEN_WINDOW}; {flags[row]}" if flags[row] else OPEN_WINDOW
        columns["flagged"] = np.append(flags, NOT_SCORED)[positions]
        if new.failed_rules is not None:
            reasons = (f"{NOT_SCORED}: " + new.failed_rules).to_numpy(object, na_value=NOT_SCORED)
            columns["flagged"] = np.where(positions < 0, reasons, columns["flagged"])
        table = pd.DataFrame(columns)
        if not explain:
            return table
        contributions = self._explainer()(inputs)
        return table.join(contributions.reindex(positions).reset_index(drop=True))

    def score(
        self,
        cases: FrameOrPath,
        measurements: FrameOrPath | None = None,
        *,
        extra_columns: FrameOrPath | None = None,
        explain: bool = False,
        accept_drift: bool = False,
        accept_missing: bool = False,
        missing: str | Sequence[str] = (),
    ) -> Scored:
        """Return the same table as `predict`, together with the warnings, which this method does not raise."""
        origins = {"cases": as_origin("cases", cases)}
        if measurements is not None:
            origins["measurements"] = as_origin("measurements", measurements)
        layout = None if self.recipe.source.is_own_format(origins) else PlainTables.standard(self.recipe.window_hours)
        if extra_columns is not None:
            if layout or not getattr(self.recipe.source, EXTRA_COLUMNS, None):
                raise InputError("Extra columns are only for a release, and a model whose study had 'extra_columns'.")
            origins[EXTRA_COLUMNS] = as_origin(EXTRA_COLUMNS, extra_columns)
        new, inputs = self.read(origins, layout=layout, missing=listed_codes(missing))
        comparison = self.compare(new, inputs)
        drifts = comparison.drifts
        doubts = input_drift.other_unit_reasons(comparison.other_units)
        is_table = layout or self.recipe.source.kind == "tables"
        codes = input_drift.suspected_codes(drifts, self.true_values()) if is_table else {}
        grave_codes = {name: code for name, code in codes.items() if code.is_grave}
        if layout:
            if not accept_missing:
                require_none_lacking(comparison.lacking, "pass --accept-missing (accept_missing=True in Python)")
            reasons = doubts + input_drift.reasons_to_refuse(drifts, grave_codes)
        else:
            renamed = input_drift.renamed_signals(new, self.recipe.learnt, self.profiles)
            doubts += renamed
            # In the source's own files, an input that nearly all training cases had is refused as having vanished.
            checked_drifts = drifts
            if len(drifts) < len(self.profiles) and not accept_missing:
                checked_drifts = self.drift(inputs)
            reasons = renamed or input_drift.reasons_to_refuse(checked_drifts, grave_codes)
        reasons = input_drift.code_messages(grave_codes) + reasons
        if reasons and not accept_drift:
            hint = "The model cannot judge this batch. Mend it, or pass --accept-drift (accept_drift=True in Python)."
            raise InputError("\n".join([*reasons, hint]))
        risks = self._table(new, inputs, drifts, explain=explain)
        notes = doubts + input_drift.outside_limits_warning(new) + input_drift.drift_warnings(drifts, codes)
        if comparison.lacking:
            notes.insert(0, lacking_in_words(comparison.lacking))
        if isinstance(cases, pd.DataFrame):
            # Without the index of `cases`, `cases["risk"] = risks["risk"]` would give patients the wrong risks.
            risks.index = cases.index.set_names([None if name in risks else name for name in cases.index.names])
        risks.attrs["synthetic"] = self.recipe.synthetic
        if new.open_windows:
            notes.insert(
                0,
                f"Cases whose window of {self.recipe.window_hours} hours is not over: {len(new.open_windows):,}. The"
                f" model learnt from whole windows, so do not rely on the risks that are flagged '{OPEN_WINDOW}'."
                " Score them again later.",
            )
        left_out = len(risks) - new.row_of.count()
        if left_out:
            notes.insert(0, f"{left_out:,} of {len(risks):,} cases do not meet the study's rules, and have no risk.")
        return Scored(risks, [*self.recipe.warnings, *notes, *new.warnings])

    def predict(
        self,
        cases: FrameOrPath,
        measurements: FrameOrPath | None = None,
        *,
        extra_columns: FrameOrPath | None = None,
        explain: bool = False,
        accept_drift: bool = False,
        accept_missing: bool = False,
        missing: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Return the columns `case_id`, `risk`, `flagged` and any `alert`, in the order and with the index of `cases`.

        `explain` adds each predictor's contribution to the log odds, which is not a causal effect. A batch that clearly
        differs from the training cases is refused, unless `accept_drift` is set. Another hospital's tables that lack
        some of the inputs of a MIMIC-IV or MEDS model are refused, unless `accept_missing` is set. `extra_columns`
        takes the place of the file that a study of MIMIC-IV joined to its release. `missing` lists texts that mean
        "unknown" in any column, such as "clotted", beyond those that the model's study listed.
        """
        scored = self.score(
            cases,
            measurements,
            extra_columns=extra_columns,
            explain=explain,
            accept_drift=accept_drift,
            accept_missing=accept_missing,
            missing=missing,
        )
        if scored.warnings:
            warnings.warn("\n".join(scored.warnings), stacklevel=2)
        return scored.risks


def load_model(path: str | os.PathLike[str]) -> ExportedModel:
    """Open and verify a model that `export` or `recalibrate` wrote.

    Args:
        path: The model's folder, or what `export` or `recalibrate` returned. Opening a pickle in it runs code.

    Example:
        >>> model = rankshift.load_model("model")
        >>> cases["risk"] = model.predict(cases)["risk"]
    """
    return ExportedModel(Path(path).expanduser())
