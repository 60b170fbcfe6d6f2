"""An exported model. It needs its own folder, and neither Dagster nor the study's results."""

import contextlib
import functools
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import duckdb
import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.batch_drift import BatchDrift, TrainingProfile
from rankshift_assets.deployed import input_drift
from rankshift_assets.deployed.check_cases import TOLERANCE, read_checks
from rankshift_assets.deployed.checksums import require_intact
from rankshift_assets.deployed.explanation import Explainer
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import CHECKS, read_recipe
from rankshift_assets.deployed.runtime import PickledModel, open_file, what_to_try
from rankshift_assets.deployed.steady_inputs import requiring_unchanged
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.errors import InputError
from rankshift_assets.features.groups import predictor_groups
from rankshift_assets.features.hourly import hourly_means
from rankshift_assets.features.summary import summarise
from rankshift_assets.learners.ensemble import Ensemble
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.files.typed import with_named_index
from rankshift_assets.sources.interface import NewCases, ReadContext
from rankshift_assets.sources.release import Release

FrameOrPath: TypeAlias = pd.DataFrame | str | os.PathLike[str]
NOT_SCORED = "outside the study's rules"
OPEN_WINDOW = "window not over"
NO_CAUSE = (
    "A contribution says how the model uses a value, against a made-up typical case. It is no cause, and does not say"
    " what a treatment would change."
)


@dataclass(frozen=True)
class Scored:
    risks: pd.DataFrame
    warnings: list[str]


def as_origin(name: str, table: FrameOrPath) -> Origin:
    if isinstance(table, pd.DataFrame):
        return with_named_index(table)
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"'{name}' takes a pandas data frame or a path. Give one case as a frame of one row.")
    return Path(table)


class ExportedModel:
    def __init__(self, folder: Path) -> None:
        self.recipe = recipe = read_recipe(folder)
        require_intact(folder, recipe)
        self.algorithm = recipe.algorithm
        self._files = [open_file(folder, file, recipe) for file in recipe.files]
        self.profiles = list(map(self._with_levels, recipe.profiles))
        levels = {each.predictor: frozenset(each.levels) - {""} for each in self.profiles if each.levels is not None}
        self._learnt = recipe.learnt.model_copy(update={"levels": levels})
        self._groups = predictor_groups([each.predictor for each in recipe.profiles], recipe.learnt.signals, [])
        if recipe.has_checks:
            self._check(folder)

    def __repr__(self) -> str:
        return f"<rankshift model: {self.algorithm}, of the study {self.recipe.study}>"

    def _with_levels(self, profile: TrainingProfile) -> TrainingProfile:
        """A pickle holds its categories itself."""
        for file in self._files:
            if isinstance(file, PickledModel) and profile.predictor in file.preprocessor.categories:
                return profile.model_copy(update={"levels": list(file.preprocessor.categories[profile.predictor])})
        return profile

    def _check(self, folder: Path) -> None:
        try:
            cases, expected = read_checks(folder, self.recipe)
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(f"{folder / CHECKS} is missing or damaged. Copy or export the model again.") from None
        if not (error := np.abs(self.risks(cases) - expected).max()) <= TOLERANCE:
            raise InputError(
                f"{folder} does not give the risks that it was exported with: its check cases are off by {error:.2g}."
                f" {what_to_try(self.recipe)}"
            )

    def risks(self, inputs: ModelInputs) -> np.ndarray:
        risks = Ensemble.average(file.risks(inputs) for file in self._files)
        for each in [] if self.recipe.is_portable else self.recipe.recalibrations:
            risks = each.line(risks)
        return risks

    def read(self, origins: dict[str, Origin], *, skips_repeated_ids: bool = False) -> tuple[NewCases, ModelInputs]:
        """Read raw tables by the study's rules. The inputs are those of the cases that meet them."""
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
            given = ReadContext(
                Release(label=""),
                connect,
                extract=folder,
                scratch=folder,
                origins=origins,
                skips_repeated_ids=skips_repeated_ids,
            )
            new = recipe.source.new_cases(given, recipe.eras, self._learnt)
            features = new.static
            if new.rows is not None:
                features = summarise(new.static, new.rows, recipe.learnt.signals)
                if recipe.channels:
                    hourly = hourly_means(features["case_id"], new.rows, recipe.channels, recipe.window_hours)
        inputs = ModelInputs.of(features, hourly)
        del inputs.columns["case_id"]
        for each in self.profiles:
            if each.levels is not None:
                inputs.columns[each.predictor] = input_drift.as_in_training(inputs.columns[each.predictor], each.levels)
        return new, inputs

    def drift(self, inputs: ModelInputs) -> list[BatchDrift]:
        return [each.compare(inputs.columns[each.predictor]) for each in self.profiles]

    def _explainer(self) -> Explainer:
        if self.recipe.baseline is None:
            raise InputError("This model has no baseline to explain its risks by. Export it again.")
        return Explainer(self.risks, self.recipe.baseline, self.recipe.groups)

    def _table(self, new: NewCases, inputs: ModelInputs, drifts: list[BatchDrift], *, explain: bool) -> pd.DataFrame:
        """Return a row for every case of the input."""
        at = new.row_of.to_numpy(int, na_value=-1)
        risk = np.append(self.risks(inputs), np.nan)[at]
        columns = {name: column.array for name, column in new.ids.items()} | {"risk": risk}
        if alert := self.recipe.alert:
            columns["alert"] = pd.arrays.BooleanArray(risk >= alert.threshold, at < 0)
        flags = input_drift.row_flags(drifts, self._groups, len(inputs))
        for row in new.open_windows:
            flags[row] = f"{OPEN_WINDOW}; {flags[row]}" if flags[row] else OPEN_WINDOW
        columns["flagged"] = np.append(flags, NOT_SCORED)[at]
        table = pd.DataFrame(columns)
        return table.join(self._explainer()(inputs).reindex(at).reset_index(drop=True)) if explain else table

    def score(
        self,
        cases: FrameOrPath,
        measurements: FrameOrPath | None = None,
        *,
        explain: bool = False,
        accept_drift: bool = False,
    ) -> Scored:
        tables = {"cases": cases} | ({} if measurements is None else {"measurements": measurements})
        new, inputs = self.read({name: as_origin(name, each) for name, each in tables.items()})
        drifts = self.drift(inputs)
        renamed = input_drift.renamed_signals(new, self.recipe.learnt, self.profiles)
        if not accept_drift and (reasons := renamed or input_drift.reasons_to_refuse(drifts)):
            cure = "The model cannot judge this batch. Mend it, or pass --accept-drift (accept_drift=True in Python)."
            raise InputError("\n".join([*reasons, cure]))
        risks = self._table(new, inputs, drifts, explain=explain)
        notes = renamed + input_drift.drift_warnings(drifts)
        if isinstance(cases, pd.DataFrame):
            # pandas aligns by index, so under any other `cases["risk"] = risks["risk"]` would mix up the patients.
            risks.index = cases.index.set_names([None if name in risks else name for name in cases.index.names])
        risks.attrs["synthetic"] = self.recipe.synthetic
        if new.open_windows:
            notes.insert(
                0,
                f"Cases whose window of {self.recipe.window_hours} hours is not over: {len(new.open_windows):,}. The"
                f" model learnt from whole windows, so do not rely on the risks that are flagged '{OPEN_WINDOW}'."
                " Score them again later.",
            )
        if left_out := len(risks) - new.row_of.count():
            notes.insert(0, f"{left_out:,} of {len(risks):,} cases do not meet the study's rules, and have no risk.")
        return Scored(risks, [*self.recipe.warnings, *notes, *new.warnings])

    def predict(
        self,
        cases: FrameOrPath,
        measurements: FrameOrPath | None = None,
        *,
        explain: bool = False,
        accept_drift: bool = False,
    ) -> pd.DataFrame:
        """Return `case_id`, `risk`, any `alert`, and `flagged`, in the order and index of `cases`.

        `explain` adds each predictor's contribution to the log odds, which is no cause. A batch that is clearly
        unlike training is refused, unless `accept_drift` is set.
        """
        scored = self.score(cases, measurements, explain=explain, accept_drift=accept_drift)
        if scored.warnings:
            warnings.warn("\n".join(scored.warnings), stacklevel=2)
        return scored.risks


def load_model(path: str | os.PathLike[str]) -> ExportedModel:
    """Open a folder that `rankshift export` wrote, and check it. If it holds a pickle, opening it runs code."""
    return ExportedModel(Path(path).expanduser())
