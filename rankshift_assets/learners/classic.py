"""Penalised logistic regression and the random forest, from scikit-learn."""

from abc import abstractmethod
from typing import Any

import numpy as np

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
    """A random forest. It is grown on binned predictors, which is faster, and predicts from unbinned ones."""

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

    def training_matrix(self, train: Labelled) -> np.ndarray:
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

        return RandomForestClassifier(**self.params, criterion="log_loss", n_jobs=self.threads, random_state=self.seed)
