"""Further fits of an algorithm that is already tuned, on cases of the caller's choosing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.training import fitting
from rankshift_assets.training.preprocessing import Preprocessor

SEED = 0


class FitFailed(Exception):
    """Its message names the kind of error alone, as a library's own may quote a patient's values."""


@contextmanager
def _failing_softly(algorithm: Algorithm) -> Iterator[None]:
    """A user's class may refuse fewer cases than it was tuned on. A fault of the machine is not the learner's."""
    try:
        with algorithm.running():
            yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise FitFailed(f"{algorithm.name} failed on a part of the cases, with {type(error).__name__}") from error


@dataclass(frozen=True)
class Predictors:
    """What an algorithm reads, before imputation and scaling. `hourly` is in the order of `table`."""

    table: pd.DataFrame
    hourly: np.ndarray | None = None

    def at(self, positions: np.ndarray) -> "Predictors":
        return Predictors(self.table.iloc[positions], None if self.hourly is None else self.hourly[positions])


@dataclass(frozen=True)
class Model:
    preprocessor: Preprocessor
    fitted: fitting.Fitted

    def risks(self, predictors: Predictors) -> np.ndarray:
        inputs = self.preprocessor(predictors.table, predictors.hourly)
        with _failing_softly(self.fitted.algorithm):
            return self.fitted.risks(inputs)


@dataclass(frozen=True)
class Refitter:
    """`predictors` are in the cohort's order, and the cohort's index counts from 0."""

    algorithm: Algorithm
    params: dict[str, Any]
    predictors: Predictors
    threads: int = 1
    indicators: bool = True

    def fit(self, cases: pd.DataFrame, sides: pd.Series) -> Model:
        """`cases` are rows of the cohort. Only those whose side is train or validation are read."""
        train, validation = (cases[sides == split] for split in ("train", "validation"))
        raw = self.predictors.at(train.index.to_numpy())
        preprocessor = Preprocessor.fit(raw.table, raw.hourly, indicators=self.indicators)

        def labelled(rows: pd.DataFrame) -> Labelled:
            raw = self.predictors.at(rows.index.to_numpy())
            return Labelled(preprocessor(raw.table, raw.hourly), rows["outcome"].to_numpy())

        learnt, stopped_on = labelled(train), labelled(validation)
        data = fitting.Prepared(preprocessor, learnt, stopped_on, test=stopped_on.inputs[:0], case_id={})
        with _failing_softly(self.algorithm):
            return Model(preprocessor, fitting.fit(self.algorithm, self.params, SEED, self.threads, data))
