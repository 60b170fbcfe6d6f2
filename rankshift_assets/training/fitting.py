"""Preprocessing one design's data, and fitting a learner on it."""

import random
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import get_cached_controller

from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.interface import Diverged, Inputs, Labelled, Learner
from rankshift_assets.training.preprocessing import Preprocessor


@dataclass(frozen=True)
class Predictors:
    """An algorithm's raw predictors, before imputation and scaling. `hourly` is in the order of `table`."""

    table: pd.DataFrame
    hourly: np.ndarray | None = None

    def at(self, positions: np.ndarray) -> "Predictors":
        return Predictors(self.table.iloc[positions], None if self.hourly is None else self.hourly[positions])


@dataclass(frozen=True)
class Prepared:
    """One design's preprocessed data. It holds no test outcome, so nothing that tunes or fits can see one."""

    preprocessor: Preprocessor
    train: Labelled
    validation: Labelled
    held_out: dict[str, Inputs] = field(default_factory=dict)
    """By split: all the validation and test cases, the censored and the returning too."""
    case_id: dict[str, np.ndarray] = field(default_factory=dict)


def prepare_training(
    predictors: Predictors, train: pd.DataFrame, validation: pd.DataFrame, *, indicators: bool
) -> Prepared:
    """Preprocess the training and validation cases. Each frame's index holds its cases' positions in `predictors`.

    Censored cases are left to their weights. Patients who were trained on do not decide when to stop, or which trial
    wins, as that would reward memory.
    """
    validation = validation[(validation["weight"] > 0) & ~validation["patient_id"].isin(train["patient_id"])]
    train = train[train["weight"] > 0]
    raw = predictors.at(train.index.to_numpy())
    preprocessor = Preprocessor.fit(
        raw.table, raw.hourly, indicators=indicators, patient=train["patient_id"].to_numpy()
    )

    def labelled(cases: pd.DataFrame) -> Labelled:
        raw = predictors.at(cases.index.to_numpy())
        weight = cases["weight"].to_numpy()
        inputs = preprocessor(raw.table, raw.hourly)
        return Labelled(
            inputs,
            cases["outcome"].to_numpy(),
            None if (weight == 1).all() else weight,
            pd.factorize(cases["patient_id"])[0],
        )

    return Prepared(preprocessor, labelled(train), labelled(validation))


def prepare(
    features: pd.DataFrame,
    hourly: np.ndarray | None,
    splits: pd.DataFrame,
    cohort: pd.DataFrame,
    *,
    indicators: bool = True,
) -> Prepared:
    """Preprocess one design's training, validation and test cases. `hourly` is in the order of `features`."""
    predictors = Predictors(features.set_index("case_id"), hourly)
    cases = splits.merge(cohort[["case_id", "patient_id", "outcome"]])
    parts = dict(list(cases.set_axis(predictors.table.index.get_indexer(cases["case_id"])).groupby("split")))
    data = prepare_training(predictors, parts["train"], parts["validation"], indicators=indicators)
    for split in ("validation", "test"):
        raw = predictors.at(parts[split].index.to_numpy())
        data.held_out[split] = data.preprocessor(raw.table, raw.hourly)
        data.case_id[split] = parts[split]["case_id"].to_numpy()
    return data


@dataclass(frozen=True)
class Fitted:
    """A fitted learner whose risks are checked. Use it inside `algorithm.running()`."""

    algorithm: Algorithm
    learner: Learner

    def risks(self, inputs: Inputs) -> np.ndarray:
        with get_cached_controller().limit(limits=self.learner.threads):
            risks = np.array(self.learner.predict(inputs.copy() if self.algorithm.user_code else inputs), float)
        if not np.isfinite(risks).all():
            raise Diverged("some risks are not finite")
        if risks.shape != (len(inputs),) or risks.min() < 0 or risks.max() > 1:
            raise ValueError(f"{type(self.learner).__name__}.predict must give one risk between 0 and 1 for each case")
        return risks


def fit(algorithm: Algorithm, params: dict[str, Any], seed: int, threads: int, data: Prepared) -> Fitted:
    """Fit one learner. Call it inside `algorithm.running()`.

    The fits of one process share `data`. A test holds the built-in learners to leaving it alone; a user's class gets
    a copy, and global random generators that no earlier fit has drawn from.
    """
    train = data.train
    validation = data.validation
    if algorithm.user_code:
        train = train.copy()
        validation = validation.copy()
        random.seed(seed)
        np.random.seed(seed)
    learner = algorithm.build(params, seed, threads)
    if (train.weight is not None or validation.weight is not None) and not learner.takes_weights():
        train = train.resampled(seed)
        validation = validation.resampled(seed)
    # The limit reaches only libraries that are loaded, and scikit-learn brings its own.
    import sklearn.linear_model  # noqa: F401

    with get_cached_controller().limit(limits=threads):
        learner.fit(train, validation)
    return Fitted(algorithm, learner)
