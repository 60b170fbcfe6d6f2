"""Preprocesses the cases of one train, validation and test split, and fits a learner to them."""

import random
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import get_cached_controller

from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.interface import Diverged, Inputs, Labelled, Learner
from rankshift_assets.training.preprocessing import Preprocessor, ScalingName


@dataclass(frozen=True)
class Predictors:
    """The predictors of some cases, before imputation and scaling.

    `hourly` has the shape (cases, hours, signals), with the cases in the order of the rows of `table`.
    """

    table: pd.DataFrame
    hourly: np.ndarray | None = None

    def at(self, positions: np.ndarray) -> "Predictors":
        """Return the predictors of the cases at these row positions."""
        return Predictors(self.table.iloc[positions], None if self.hourly is None else self.hourly[positions])


@dataclass(frozen=True)
class Preprocessing:
    """The options for preparing one algorithm's predictors: missing-value indicators, scaling, and use of the table."""

    indicators: bool = True
    """Whether columns are added that say which numbers were missing."""
    scaling: ScalingName = "robust"
    reads_table: bool = True
    """False if the table of predictors is left out, so that only the hourly tensor remains."""


DEFAULT_PREPROCESSING = Preprocessing()


@dataclass(frozen=True)
class Prepared:
    """The preprocessed cases of one split. The test outcomes are left out, so that no tuning or fit can see them."""

    preprocessor: Preprocessor
    train: Labelled
    validation: Labelled
    held_out: dict[str, Inputs] = field(default_factory=dict)
    """The preprocessed predictors of all validation cases and all test cases, under the keys "validation" and "test".

    They include censored cases, and the cases of patients who are also in training.
    """
    case_id: dict[str, np.ndarray] = field(default_factory=dict)
    """The ids of the "validation" and the "test" cases, under those two keys, in the row order of `held_out`."""


def prepare_training(
    predictors: Predictors, train: pd.DataFrame, validation: pd.DataFrame, preprocessing: Preprocessing
) -> Prepared:
    """Fit the preprocessing to the training cases, and apply it to the training and validation cases.

    The index of each frame holds its cases' row positions in `predictors`. Censored cases, whose weight is 0, are
    dropped. So are the validation cases of patients who are also in training, because these would reward a model for
    memorising patients.
    """
    is_new_patient = ~validation["patient_id"].isin(train["patient_id"])
    validation = validation[(validation["weight"] > 0) & is_new_patient]
    train = train[train["weight"] > 0]
    training = predictors.at(train.index.to_numpy())
    preprocessor = Preprocessor.fit(
        training.table if preprocessing.reads_table else training.table[[]],
        training.hourly,
        indicators=preprocessing.indicators,
        scaling=preprocessing.scaling,
        patient=train["patient_id"].to_numpy(),
    )

    def labelled(cases: pd.DataFrame) -> Labelled:
        raw = predictors.at(cases.index.to_numpy())
        weight = cases["weight"].to_numpy()
        patient_numbers, _ = pd.factorize(cases["patient_id"])
        return Labelled(
            inputs=preprocessor(raw.table, raw.hourly),
            outcome=cases["outcome"].to_numpy(),
            weight=None if (weight == 1).all() else weight,
            patient=patient_numbers,
        )

    return Prepared(preprocessor, labelled(train), labelled(validation))


def prepare(
    features: pd.DataFrame,
    hourly: np.ndarray | None,
    splits: pd.DataFrame,
    cohort: pd.DataFrame,
    preprocessing: Preprocessing = DEFAULT_PREPROCESSING,
) -> Prepared:
    """Preprocess the training, validation and test cases of `splits`. `hourly` is in the row order of `features`."""
    predictors = Predictors(features.set_index("case_id"), hourly)
    cases = splits.merge(cohort[["case_id", "patient_id", "outcome"]])
    cases = cases.set_axis(predictors.table.index.get_indexer(cases["case_id"]))
    by_split = dict(list(cases.groupby("split")))
    data = prepare_training(predictors, by_split["train"], by_split["validation"], preprocessing)
    for split in ("validation", "test"):
        raw = predictors.at(by_split[split].index.to_numpy())
        data.held_out[split] = data.preprocessor(raw.table, raw.hourly)
        data.case_id[split] = by_split[split]["case_id"].to_numpy()
    return data


@dataclass(frozen=True)
class Fitted:
    """A fitted learner with its algorithm. It must be used inside `algorithm.running()`."""

    algorithm: Algorithm
    learner: Learner

    def risks(self, inputs: Inputs) -> np.ndarray:
        """Return each case's risk, and raise an error unless the learner gives one probability for each case."""
        if self.algorithm.user_code:
            inputs = inputs.copy()
        with get_cached_controller().limit(limits=self.learner.threads):
            risks = np.array(self.learner.predict(inputs), float)
        if not np.isfinite(risks).all():
            raise Diverged("some risks are not finite")
        if risks.shape != (len(inputs),) or risks.min() < 0 or risks.max() > 1:
            raise ValueError(f"{type(self.learner).__name__}.predict must give one risk between 0 and 1 for each case")
        return risks


def fit(algorithm: Algorithm, params: dict[str, Any], seed: int, threads: int, data: Prepared) -> Fitted:
    """Fit one learner with the hyperparameters `params`. This must be called inside `algorithm.running()`.

    All fits in a process share `data`, which the built-in learners never change. A user's class might, so it gets a
    copy. The global random generators are seeded for a user's class too, so that earlier fits cannot affect it.
    """
    train = data.train
    validation = data.validation
    if algorithm.class_weights:
        # The validation cases get the same weights, so that early stopping watches the loss that is minimised.
        class_weights = train.balancing_weights()
        train = train.cached("with class weights", lambda: data.train.with_class_weights(class_weights))
        validation = validation.with_class_weights(class_weights)
    if algorithm.user_code:
        train = train.copy()
        validation = validation.copy()
        random.seed(seed)
        np.random.seed(seed)
    learner = algorithm.build(params, seed, threads)
    has_weights = train.weight is not None or validation.weight is not None
    if has_weights and not learner.takes_weights():
        train = train.resampled(seed)
        validation = validation.resampled(seed)
    # A thread limit applies only to libraries that are already loaded, so scikit-learn's OpenMP is loaded first.
    import sklearn.linear_model  # noqa: F401

    with get_cached_controller().limit(limits=threads):
        learner.fit(train, validation)
    return Fitted(algorithm, learner)
