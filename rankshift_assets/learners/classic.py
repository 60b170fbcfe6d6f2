"""Penalised logistic regression, the random forest and a variant of the MLP, all from scikit-learn."""

import re
import warnings
from abc import abstractmethod
from typing import Any

import numpy as np

from rankshift_assets.learners.allowed_values import (
    COUNT,
    NOT_NEGATIVE,
    NULL,
    POSITIVE,
    SHARE,
    TRUE_OR_FALSE,
    ZERO_TO_ONE,
    Allowed,
    among,
)
from rankshift_assets.learners.interface import Inputs, Labelled, Learner, Space, between, one_of
from rankshift_assets.learners.microaggregation import microaggregated_matrix

FOREST_BINS = 32
"""The number of quantile bins into which each predictor is cut before a random forest is grown."""


class ScikitLearner(Learner):
    """A learner that fits a scikit-learn classifier to the matrix of predictors."""

    libraries = ("scikit-learn",)
    weighted = True

    @abstractmethod
    def classifier(self) -> Any:
        """Return an unfitted classifier with `predict_proba`."""

    def training_matrix(self, train: Labelled) -> np.ndarray:
        return train.inputs.matrix().astype(float)

    def takes_weights(self) -> bool:
        from sklearn.utils.validation import has_fit_parameter

        return super().takes_weights() and has_fit_parameter(self.classifier(), "sample_weight")

    def fit(self, train: Labelled, validation: Labelled) -> None:
        weights = {} if train.weight is None else {"sample_weight": train.weight}
        self.model = self.classifier().fit(self.training_matrix(train), train.outcome, **weights)
        if "n_jobs" in self.model.get_params(deep=False):
            # Predict on one thread: several would add the trees' votes in varying order, and change the last digits.
            self.model.set_params(n_jobs=None)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.model.predict_proba(inputs.matrix().astype(float))[:, 1]


class LogisticRegression(ScikitLearner):
    version = 1
    family = "logistic regression"

    @classmethod
    def space(cls, quick: bool) -> Space:
        # The quick search has no L1 penalty, because that needs the SAGA solver, which takes ten times as long.
        l1_ratio = one_of(0.0) if quick else one_of(0.0, 0.5, 1.0)
        return {"C": between(1e-3, 10.0, 0.03, log=True), "l1_ratio": l1_ratio}

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {"C": POSITIVE, "l1_ratio": ZERO_TO_ONE}

    def classifier(self) -> Any:
        from sklearn import linear_model

        solver = {"solver": "saga", "tol": 1e-3} if self.params["l1_ratio"] else {"solver": "lbfgs"}
        params = dict(self.params)
        # From version 1.10 on, scikit-learn takes the penalty's strength as `alpha`, and warns if it is given `C`.
        if "C" in params and "alpha" in linear_model.LogisticRegression().get_params():
            params["alpha"] = 1 / params.pop("C")
        return linear_model.LogisticRegression(**params, **solver, max_iter=2000, random_state=self.seed)


def binned(column: np.ndarray) -> np.ndarray:
    """Return the column with each value replaced by the mean of its quantile bin.

    A value that alone fills more than a bin gets a bin of its own. A column with few distinct values is unchanged.
    """
    values, value_of_row, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) <= FOREST_BINS:
        return column
    is_common = counts > len(column) / FOREST_BINS
    rare_rows_so_far = np.cumsum(np.where(is_common, 0, counts))
    quantile_bin = np.ceil(FOREST_BINS * rare_rows_so_far / rare_rows_so_far[-1])
    follows_a_common_value = np.roll(is_common, 1)
    starts_a_bin = (np.diff(quantile_bin, prepend=0) > 0) | is_common | follows_a_common_value
    bin_of_row = np.cumsum(starts_a_bin)[value_of_row]
    return np.bincount(bin_of_row, column)[bin_of_row] / np.bincount(bin_of_row)[bin_of_row]


class RandomForest(ScikitLearner):
    """A random forest. Unless `binned` is false, it is grown on binned predictors, which is faster."""

    version = 3
    family = "random forest"
    weighted = True
    cost = 5

    @classmethod
    def space(cls, quick: bool) -> Space:
        return {
            "n_estimators": one_of(200 if quick else 500),
            "min_samples_leaf": between(2, 40, 5, log=True),
            "max_features": between(0.03, 0.2 if quick else 0.4, 0.08, log=True),
            "max_samples": between(0.2, 0.8, 0.4, log=True),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {
            "n_estimators": COUNT,
            "min_samples_leaf": COUNT | SHARE,
            "max_features": SHARE | COUNT | among("sqrt", "log2") | NULL,
            "max_samples": POSITIVE | NULL,
            "max_depth": COUNT | NULL,
            "criterion": among("log_loss", "entropy", "gini"),
            "binned": TRUE_OR_FALSE,
        }

    def training_matrix(self, train: Labelled) -> np.ndarray:
        if not self.params.get("binned", True):
            return train.cached("forest without bins", lambda: np.asfortranarray(microaggregated_matrix(train)))

        def matrix() -> np.ndarray:
            return np.array([binned(column) for column in microaggregated_matrix(train).T], np.float32).T

        return train.cached("forest", matrix)

    def fit(self, train: Labelled, validation: Labelled) -> None:
        super().fit(train, validation)
        # The fitted forest keeps every training case's weight, which reveals the length of that patient's follow-up.
        # scikit-learn has no public way to remove the weights.
        self.model._sample_weight = None

    def classifier(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        params = {"criterion": "log_loss"} | self.params
        params.pop("binned", None)
        return RandomForestClassifier(**params, n_jobs=self.threads, random_state=self.seed)


LAYER_WIDTHS = Allowed(
    "the widths of the hidden layers, such as 256 or 256x128",
    lambda value: bool(re.fullmatch(r"[1-9]\d*(x[1-9]\d*)*", str(value))),
)


class ScikitMLP(ScikitLearner):
    """scikit-learn's multilayer perceptron, with that library's own early stopping.

    A fit holds out a tenth of the training cases, and stops when its accuracy on them has not risen for `patience`
    epochs. The study's validation cases are not used.
    """

    version = 1
    family = "tabular networks"
    weighted = True
    cost = 2

    @classmethod
    def space(cls, quick: bool) -> Space:
        return {
            "hidden_layers": one_of(128, 64) if quick else one_of(128, 256, "128x64", "256x128"),
            "alpha": between(1e-5, 0.1, 1e-4, log=True),
            "learning_rate": between(1e-4, 0.01, 1e-3, log=True),
            "epochs": one_of(50 if quick else 300),
            "patience": one_of(5 if quick else 15),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {
            "hidden_layers": LAYER_WIDTHS,
            "alpha": NOT_NEGATIVE,
            "learning_rate": POSITIVE,
            "epochs": COUNT,
            "patience": COUNT,
        }

    def classifier(self) -> Any:
        from sklearn.neural_network import MLPClassifier

        return MLPClassifier(
            hidden_layer_sizes=[int(width) for width in str(self.params["hidden_layers"]).split("x")],
            alpha=self.params["alpha"],
            learning_rate_init=self.params["learning_rate"],
            max_iter=self.params["epochs"],
            early_stopping=True,
            n_iter_no_change=self.params["patience"],
            random_state=self.seed,
        )

    def fit(self, train: Labelled, validation: Labelled) -> None:
        from sklearn.exceptions import ConvergenceWarning

        # scikit-learn warns when a fit uses all its epochs, but that limit is part of the stopping rule.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            super().fit(train, validation)
