"""Runs a pickle in an exported model. Unlike an ONNX file, a pickle needs the code and libraries that trained it."""

import contextlib
from pathlib import Path

import joblib
import numpy as np

from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import ModelFile
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.training.fitting import Fitted
from rankshift_assets.training.preprocessing import Preprocessor


class PickledModel:
    """A fitted model and its preprocessing, unpickled from the file at `path` in an export."""

    def __init__(self, path: Path, file: ModelFile) -> None:
        code = file.own_class.code(path.parent) if file.own_class else None
        with code.running() if code else contextlib.nullcontext():
            stored = joblib.load(path)
        self._preprocessor: Preprocessor = stored["preprocessor"]
        self.categories = {name: list(levels) for name, levels in self._preprocessor.categories.items()}
        self._fitted = Fitted(Algorithm(file.algorithm, type(stored["learner"]), {}, user_code=code), stored["learner"])

    def risks(self, inputs: ModelInputs) -> np.ndarray:
        with self._fitted.algorithm.running():
            return self._fitted.risks(self._preprocessor(inputs.table(), inputs.hourly))
