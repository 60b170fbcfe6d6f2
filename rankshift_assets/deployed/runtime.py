"""Running an exported model's files: ONNX by ONNX Runtime, and a pickle by its own libraries."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from rankshift_assets.deployed.inputs import MASK, RISK, VALUES, ModelInputs, input_names
from rankshift_assets.deployed.recipe import ModelFile, Recipe
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.errors import InputError
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.training.fitting import Fitted
from rankshift_assets.training.preprocessing import Preprocessor, rounded

CASES_AT_ONCE = 512
ERRORS_ONLY = 3


def as_feeds(inputs: ModelInputs, names: dict[str, str]) -> dict[str, np.ndarray]:
    """Return the inputs as the ONNX file takes them. `names` is from `input_names`."""
    columns = {in_file: inputs.columns[name][:, None] for name, in_file in names.items()}
    feeds = {name: values if values.dtype == object else rounded(values) for name, values in columns.items()}
    if inputs.hourly is not None:
        feeds |= {VALUES: inputs.hourly, MASK: ~np.isnan(inputs.hourly)}
    return feeds


class OnnxModel:
    def __init__(self, file: bytes, predictors: Sequence[str]) -> None:
        options = onnxruntime.SessionOptions()
        # Threads would add up the trees in an order that depends on the size of the batch.
        options.intra_op_num_threads = 1
        options.log_severity_level = ERRORS_ONLY
        self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._names = input_names(predictors)

    def risks(self, inputs: ModelInputs) -> np.ndarray:
        feeds = as_feeds(inputs, self._names)
        starts = range(0, len(inputs), CASES_AT_ONCE)
        pieces = ({name: values[at : at + CASES_AT_ONCE] for name, values in feeds.items()} for at in starts)
        return np.concatenate([self._session.run([RISK], piece)[0] for piece in pieces])


class PickledModel:
    def __init__(self, path: Path, file: ModelFile) -> None:
        import joblib

        own = file.own_class.code(path.parent) if file.own_class else None
        with own.running() if own else contextlib.nullcontext():
            stored = joblib.load(path)
        self.preprocessor: Preprocessor = stored["preprocessor"]
        self._fitted = Fitted(Algorithm(file.algorithm, type(stored["learner"]), {}, user_code=own), stored["learner"])

    def risks(self, inputs: ModelInputs) -> np.ndarray:
        with self._fitted.algorithm.running():
            return self._fitted.risks(self.preprocessor(inputs.table(), inputs.hourly))


def what_to_try(recipe: Recipe) -> str:
    """Return advice for a model that does not run as it did: the libraries that have another minor version now."""
    now = recorded_versions()
    other = [
        f"{name} {then}"
        for name, then in recipe.versions.items()
        if name in now and now[name].split(".")[:2] != then.split(".")[:2]
    ]
    return "Copy or export it again." + (f" It was made with {', '.join(other)}." if other else "")


def open_file(folder: Path, file: ModelFile, recipe: Recipe) -> OnnxModel | PickledModel:
    path = folder / file.path
    try:
        return PickledModel(path, file) if file.is_pickle else OnnxModel(path.read_bytes(), recipe.inputs)
    except InputError:
        raise
    except Exception as error:
        is_lacking = isinstance(error, ModuleNotFoundError) and error.name in recipe.versions
        hint = f"Install the package {getattr(error, 'name', '')}." if is_lacking else what_to_try(recipe)
        raise InputError(f"{path} cannot be opened ({type(error).__name__}). {hint}") from error
