"""Penalised logistic regression and the random forest, from scikit-learn."""

from abc import abstractmethod
from typing import Any

import numpy as np

from rankshift_assets.learners.interface import Inputs, Labelled, Learner, Space, between, one_of
from rankshift_assets.learners.microaggregation import microaggregated_matrix

FOREST_BINS = 32


class ScikitLearner(Learner):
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
            # Threads would add up the trees' votes in any order, and change the last digits.
            self.model.set_params(n_jobs=None)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.model.predict_proba(inputs.matrix().astype(float))[:, 1]


class LogisticRegression(ScikitLearner):
    version = 1
    family = "logistic regression"

    @classmethod
    def space(cls, quick: bool) -> Space:
        # Any L1 share needs the SAGA solver, which takes ten times as long.
        l1_ratio = one_of(0.0) if quick else one_of(0.0, 0.5, 1.0)
        return {"C": between(1e-3, 10.0, 0.03, log=True), "l1_ratio": l1_ratio}

    def classifier(self) -> Any:
        from sklearn import linear_model

        solver = {"solver": "saga", "tol": 1e-3} if self.params["l1_ratio"] else {"solver": "lbfgs"}
        params = dict(self.params)
        # From version 1.10 on, scikit-learn takes the penalty as alpha, and warns of C.
        if "C" in params and "alpha" in linear_model.LogisticRegression().get_params():
            params["alpha"] = 1 / params.pop("C")
        return linear_model.LogisticRegression(**params, **solver, max_iter=2000, random_state=self.seed)


def binned(column: np.ndarray) -> np.ndarray:
    """Replace each value by the mean of its quantile bin. A common value has a bin to itself."""
    values, which, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) <= FOREST_BINS:
        return column
    common = counts > len(column) / FOREST_BINS
    rare_so_far = np.cumsum(np.where(common, 0, counts))
    by_share = np.ceil(FOREST_BINS * rare_so_far / rare_so_far[-1])
    starts_a_bin = (np.diff(by_share, prepend=0) > 0) | common | np.roll(common, 1)
    bins = np.cumsum(starts_a_bin)[which]
    return np.bincount(bins, column)[bins] / np.bincount(bins)[bins]


class RandomForest(ScikitLearner):
    """A random forest that is grown on binned values, which split faster, and predicts from the raw ones."""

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
        # scikit-learn keeps every case's weight, which tells of its follow-up, and has no public way to forget them.
        self.model._sample_weight = None

    def classifier(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(**self.params, criterion="log_loss", n_jobs=self.threads, random_state=self.seed)
