"""An exported model. It needs its own folder, and neither Dagster nor the study's results."""

import contextlib
import functools
import json
import os
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import duckdb
import joblib
import numpy as np
import pandas as pd

from rankshift_assets.deployed.input_drift import as_in_training, drift_warnings, refuse_renamed_signals
from rankshift_assets.deployed.recipe import MEMBERS, PICKLE, RECIPE, Member, Recipe
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import hourly_means
from rankshift_assets.features.summary import summarise
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.ensemble import Ensemble
from rankshift_assets.migrations import upgrade
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.files.typed import with_named_index
from rankshift_assets.sources.interface import NewCases, ReadContext
from rankshift_assets.sources.release import Release
from rankshift_assets.training.fitting import Fitted
from rankshift_assets.training.refitting import FittedModel

FrameOrPath: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True)
class Scored:
    risks: pd.DataFrame
    warnings: list[str]


def read_recipe(folder: Path) -> Recipe:
    try:
        return Recipe.model_validate(upgrade("recipe", json.loads((folder / RECIPE).read_bytes()), folder))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} holds no whole model. Give a folder that `rankshift export` wrote.") from None


def _other_versions(recipe: Recipe) -> str:
    """List the model's libraries of which another minor version is installed now."""
    now = recorded_versions()
    return ", ".join(
        f"{name} {then}"
        for name, then in recipe.versions.items()
        if name in now and now[name].split(".")[:2] != then.split(".")[:2]
    )


def _open(folder: Path, member: Member, recipe: Recipe) -> FittedModel:
    own = member.own_class.code(folder) if member.own_class else None
    try:
        with own.running() if own else contextlib.nullcontext():
            stored = joblib.load(folder / PICKLE)
    except InputError:
        raise
    except Exception as error:
        hint = f"It was made with {other}." if (other := _other_versions(recipe)) else "Copy or export it again."
        if isinstance(error, ModuleNotFoundError) and error.name in recipe.versions:
            hint = f"Install the package {error.name}."
        raise InputError(f"{folder / PICKLE} cannot be opened ({type(error).__name__}). {hint}") from error
    algorithm = Algorithm(member.algorithm, type(stored["learner"]), {}, own=own)
    return FittedModel(stored["preprocessor"], Fitted(algorithm, stored["learner"]))


def _risks(model: FittedModel, features: pd.DataFrame, hourly: np.ndarray | None) -> np.ndarray:
    with model.fitted.algorithm.running():
        return model.fitted.risks(model.preprocessor(features, hourly))


def _origin(name: str, table: FrameOrPath) -> Origin:
    if isinstance(table, pd.DataFrame):
        return with_named_index(table)
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"'{name}' takes a pandas data frame or a path. Give one case as a frame of one row.")
    return Path(table)


class ExportedModel:
    def __init__(self, folder: Path) -> None:
        self._recipe = recipe = read_recipe(folder)
        self.algorithm = recipe.algorithm
        self._members = [_open(folder / MEMBERS / each.algorithm, each, recipe) for each in recipe.members] or [
            _open(folder, Member(algorithm=recipe.algorithm, own_class=recipe.own_class), recipe)
        ]

    def __repr__(self) -> str:
        return f"<rankshift model: {self.algorithm}, of the study {self._recipe.study}>"

    def _score(self, new: NewCases) -> tuple[pd.Series, list[str]]:
        recipe = self._recipe
        categories = {name: known for each in self._members for name, known in each.preprocessor.categories.items()}
        features, hourly = new.static, None
        if new.rows is not None:
            features = summarise(new.static, new.rows, recipe.learnt.signals)
            if recipe.channels:
                hourly = hourly_means(features["case_id"], new.rows, recipe.channels, recipe.window_hours)
        features = features.reset_index(drop=True)
        for name, known in categories.items():
            features[name] = as_in_training(features[name], known)
        risks = (_risks(each, features[recipe.columns], hourly) for each in self._members)
        risk = pd.Series(Ensemble.average(risks), features.index)
        if recipe.recalibration:
            risk[:] = recipe.recalibration(risk)
        return risk, drift_warnings(features, recipe.profiles, categories)

    def score(self, cases: FrameOrPath, measurements: FrameOrPath | None = None) -> Scored:
        tables = {"cases": cases} | ({} if measurements is None else {"measurements": measurements})
        origins = {name: _origin(name, each) for name, each in tables.items()}
        recipe = self._recipe
        with tempfile.TemporaryDirectory() as scratch:
            engine: Json = {"temp_directory": scratch, "autoinstall_known_extensions": False}
            connect, folder = functools.partial(duckdb.connect, config=engine), Path(scratch)
            given = ReadContext(Release(label=""), connect, extract=folder, scratch=folder, origins=origins)
            new = recipe.source.new_cases(given, recipe.eras, recipe.learnt)
            refuse_renamed_signals(new, recipe.learnt, recipe.profiles)
            risk, notes = self._score(new)
        risks = new.every.assign(risk=new.row_of.map(risk)).reset_index(drop=True)
        if isinstance(cases, pd.DataFrame):
            # pandas aligns by index, so under any other `cases["risk"] = risks["risk"]` would mix up the patients.
            risks.index = cases.index.set_names([None if name in risks else name for name in cases.index.names])
        risks.attrs["synthetic"] = recipe.synthetic
        if left_out := new.row_of.isna().sum():
            notes.insert(0, f"{left_out:,} of {len(risks):,} cases do not meet the study's rules, and have no risk.")
        if other := _other_versions(recipe):
            notes.append(f"The model was made with {other}. Other versions are installed, and may give other risks.")
        return Scored(risks, [*recipe.warnings, *notes, *new.warnings])

    def predict(self, cases: FrameOrPath, measurements: FrameOrPath | None = None) -> pd.DataFrame:
        """Return `case_id` and `risk` in the order and index of `cases`, and warn of what is unlike training."""
        scored = self.score(cases, measurements)
        if scored.warnings:
            warnings.warn("\n".join(scored.warnings), stacklevel=2)
        return scored.risks


def load_model(path: str | os.PathLike[str]) -> ExportedModel:
    """Open a folder that `rankshift export` wrote. It holds a pickle, and opening one runs code: trust its source."""
    return ExportedModel(Path(path).expanduser())
