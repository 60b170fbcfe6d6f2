"""Fits an already tuned algorithm again, on cases that the caller chooses."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.ensemble import Ensemble
from rankshift_assets.training import fitting
from rankshift_assets.training.fitting import DEFAULT_PREPROCESSING, Predictors, Preprocessing
from rankshift_assets.training.preprocessing import Preprocessor

SEED = 0


class FitFailed(Exception):
    """Raised when a refit fails. The message names only the type of error, whose own text may quote patient data."""

    def __init__(self, algorithm: str, kind: str) -> None:
        super().__init__(f"{algorithm} failed on a part of the cases, with {kind}")
        self.kind = kind


@contextmanager
def _wrapping_errors(algorithm: Algorithm) -> Iterator[None]:
    """Run the block inside `algorithm.running()`, and turn an error of the learner into `FitFailed`.

    A user's class may refuse a smaller sample, for example. Errors of the disk or of memory are raised unchanged.
    """
    try:
        with algorithm.running():
            yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise FitFailed(algorithm.name, type(error).__name__) from error


@dataclass(frozen=True)
class FittedModel:
    """A fitted preprocessor and learner, which turn raw predictors into risks. Extra predictors are ignored."""

    preprocessor: Preprocessor
    fitted: fitting.Fitted

    def risks(self, predictors: Predictors) -> np.ndarray:
        inputs = self.preprocessor(predictors.table, predictors.hourly)
        with _wrapping_errors(self.fitted.algorithm):
            return self.fitted.risks(inputs)


@dataclass(frozen=True)
class AveragedModel:
    """A fitted ensemble, whose risk is the mean of its members' risks."""

    members: tuple[FittedModel, ...]

    def risks(self, predictors: Predictors) -> np.ndarray:
        return Ensemble.average(member.risks(predictors) for member in self.members)


@dataclass(frozen=True)
class SingleRefitter:
    """Refits one algorithm with its tuned hyperparameters.

    `predictors` has a row for every case of the cohort, at the position that is the case's label in the cohort's index.
    """

    algorithm: Algorithm
    params: dict[str, Any]
    predictors: Predictors
    threads: int = 1
    preprocessing: Preprocessing = DEFAULT_PREPROCESSING

    def fit(self, cases: pd.DataFrame, splits: pd.Series) -> FittedModel:
        """Fit on `cases`, which are rows of the cohort. `splits` marks the cases for "train" and for "validation"."""
        train = cases[splits == "train"]
        validation = cases[splits == "validation"]
        data = fitting.prepare_training(self.predictors, train, validation, self.preprocessing)
        with _wrapping_errors(self.algorithm):
            return FittedModel(data.preprocessor, fitting.fit(self.algorithm, self.params, SEED, self.threads, data))


@dataclass(frozen=True)
class AverageRefitter:
    """Refits an ensemble by refitting each of its members."""

    algorithm: Algorithm
    members: tuple[SingleRefitter, ...]

    @functools.cached_property
    def predictors(self) -> Predictors:
        """The predictors that serve every member: the widest table, and the hourly tensor if any member reads it.

        The widest table suffices because a sequence model's static predictors are columns of the summary table too.
        """
        tables = [member.predictors.table for member in self.members]
        tensors = [member.predictors.hourly for member in self.members if member.predictors.hourly is not None]
        return Predictors(max(tables, key=lambda table: table.shape[1]), tensors[0] if tensors else None)

    def fit(self, cases: pd.DataFrame, splits: pd.Series) -> AveragedModel:
        return AveragedModel(tuple(member.fit(cases, splits) for member in self.members))


AnyModel = FittedModel | AveragedModel
Refitter = SingleRefitter | AverageRefitter
