"""Further fits of an algorithm that is already tuned, on cases of the caller's choosing."""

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
from rankshift_assets.training.fitting import Predictors
from rankshift_assets.training.preprocessing import Preprocessor

SEED = 0


class FitFailed(Exception):
    """A refit failed. The message names only the kind of error, as a library's own may quote a patient's values."""

    def __init__(self, algorithm: str, kind: str) -> None:
        super().__init__(f"{algorithm} failed on a part of the cases, with {kind}")
        self.kind = kind


@contextmanager
def _wrapping_errors(algorithm: Algorithm) -> Iterator[None]:
    """Raise a learner's errors as FitFailed, but not the machine's. A user's class may refuse a smaller sample."""
    try:
        with algorithm.running():
            yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise FitFailed(algorithm.name, type(error).__name__) from error


@dataclass(frozen=True)
class FittedModel:
    """A preprocessor and its learner. It reads only the columns, and the tensor, that it was fitted on."""

    preprocessor: Preprocessor
    fitted: fitting.Fitted

    def risks(self, predictors: Predictors) -> np.ndarray:
        inputs = self.preprocessor(predictors.table, predictors.hourly)
        with _wrapping_errors(self.fitted.algorithm):
            return self.fitted.risks(inputs)


@dataclass(frozen=True)
class AveragedModel:
    members: tuple[FittedModel, ...]

    def risks(self, predictors: Predictors) -> np.ndarray:
        return Ensemble.average(member.risks(predictors) for member in self.members)


@dataclass(frozen=True)
class SingleRefitter:
    """Refits one tuned algorithm. `predictors` are in the cohort's order, and the cohort's index counts from 0."""

    algorithm: Algorithm
    params: dict[str, Any]
    predictors: Predictors
    threads: int = 1
    indicators: bool = True

    def fit(self, cases: pd.DataFrame, splits: pd.Series) -> FittedModel:
        """Fit on those of `cases`, rows of the cohort, whose split is train or validation."""
        train, validation = (cases[splits == split] for split in ("train", "validation"))
        data = fitting.prepare_training(self.predictors, train, validation, indicators=self.indicators)
        with _wrapping_errors(self.algorithm):
            return FittedModel(data.preprocessor, fitting.fit(self.algorithm, self.params, SEED, self.threads, data))


@dataclass(frozen=True)
class AverageRefitter:
    algorithm: Algorithm
    members: tuple[SingleRefitter, ...]

    @functools.cached_property
    def predictors(self) -> Predictors:
        """Return all that any member reads. A sequence model's table is a part of the summary table."""
        each = [member.predictors for member in self.members]
        hourly = next((own.hourly for own in each if own.hourly is not None), None)
        return Predictors(max((own.table for own in each), key=lambda table: table.shape[1]), hourly)

    def fit(self, cases: pd.DataFrame, splits: pd.Series) -> AveragedModel:
        return AveragedModel(tuple(member.fit(cases, splits) for member in self.members))


AnyModel = FittedModel | AveragedModel
Refitter = SingleRefitter | AverageRefitter
