"""Runs the files of an exported model: an ONNX file with ONNX Runtime, and a pickle with the libraries that made it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

from rankshift_assets import migrations
from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.deployed.inputs import MASK, RISK, VALUES, ModelInputs, input_names
from rankshift_assets.deployed.recipe import ModelFile, Recipe
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.errors import InputError
from rankshift_assets.training.rounding import rounded

CASES_AT_ONCE = 512
ERRORS_ONLY = 3
"""The log level at which ONNX Runtime reports errors and no warnings."""


def as_feeds(inputs: ModelInputs, names: dict[str, str]) -> dict[str, np.ndarray]:
    """Return the arrays to feed to an ONNX file, by input name. `names` holds each predictor's input name."""
    columns = {input_name: inputs.columns[name][:, None] for name, input_name in names.items()}
    feeds = {name: values if values.dtype == object else rounded(values) for name, values in columns.items()}
    if inputs.hourly is not None:
        feeds |= {VALUES: inputs.hourly, MASK: ~np.isnan(inputs.hourly)}
    return feeds


class OpenFile(Protocol):
    """One file of an exported model, ready to give risks."""

    categories: dict[str, list[str]]
    """Each categorical predictor's categories in training, by the predictor's name. Only a pickle lists them."""

    def risks(self, inputs: ModelInputs) -> np.ndarray: ...


class OnnxModel:
    def __init__(self, file: bytes, predictors: Sequence[str]) -> None:
        options = onnxruntime.SessionOptions()
        # With several threads, the order in which trees are summed, and so a risk, would depend on the batch's size.
        options.intra_op_num_threads = 1
        options.log_severity_level = ERRORS_ONLY
        self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._names = input_names(predictors)
        self.categories: dict[str, list[str]] = {}

    def risks(self, inputs: ModelInputs) -> np.ndarray:
        feeds = as_feeds(inputs, self._names)
        starts = range(0, len(inputs), CASES_AT_ONCE)
        pieces = ({name: values[start : start + CASES_AT_ONCE] for name, values in feeds.items()} for start in starts)
        return np.concatenate([self._session.run([RISK], piece)[0] for piece in pieces])


def what_to_try(recipe: Recipe) -> str:
    """Return advice for a model that no longer runs as it did, naming any library whose minor version has changed."""
    installed = recorded_versions()
    changed = []
    for name, version in recipe.versions.items():
        if name in installed and installed[name].split(".")[:2] != version.split(".")[:2]:
            changed.append(f"{name} {version}")
    if not changed:
        return "Copy or export it again."
    return f"Copy or export it again. It was made with {', '.join(changed)}."


def complete_profiles(recipe: Recipe, files: Sequence[OpenFile]) -> list[TrainingProfile]:
    """Return the summary of each predictor's training values, with categories added where the recipe lacks them.

    Exports of the oldest format kept a predictor's categories only in their pickles, which are among `files`.
    """
    categories: dict[str, list[str]] = {}
    for file in files:
        for name, levels in file.categories.items():
            categories.setdefault(name, levels)
    migrated = (migrations.training_profile(profile.model_dump(), categories) for profile in recipe.profiles)
    return [TrainingProfile.model_validate(profile) for profile in migrated]


def open_file(folder: Path, file: ModelFile, recipe: Recipe) -> OpenFile:
    """Open one file of the model in `folder`, or raise an InputError that says what to try."""
    path = folder / file.path
    try:
        if not file.is_pickle:
            return OnnxModel(path.read_bytes(), recipe.inputs)
        # The training code is slow to import, and only a pickle needs it.
        from rankshift_assets.deployed.pickled import PickledModel

        return PickledModel(path, file)
    except InputError:
        raise
    except Exception as error:
        is_package_missing = isinstance(error, ModuleNotFoundError) and error.name in recipe.versions
        hint = f"Install the package {getattr(error, 'name', '')}." if is_package_missing else what_to_try(recipe)
        raise InputError(f"{path} cannot be opened ({type(error).__name__}). {hint}") from error
