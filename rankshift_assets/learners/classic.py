"""Penalised logistic regression, the random forest and scikit-learn's multilayer perceptron."""

import math
import re
import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit

from rankshift_assets import migrations
from rankshift_assets.learners.allowed_values import (
    COUNT,
    NOT_NEGATIVE,
    NULL,
    POSITIVE,
    SHARE,
    ZERO_TO_ONE,
    Allowed,
    among,
)
from rankshift_assets.learners.bins import BinnedMatrix, entropy
from rankshift_assets.learners.elastic_net import fit_elastic_net
from rankshift_assets.learners.forest.growing import Grower
from rankshift_assets.learners.forest.splits import FOREST_BINS, Splitter, gini
from rankshift_assets.learners.forest.trees import Forest
from rankshift_assets.learners.interface import Inputs, Labelled, Learner, Space, between, one_of
from rankshift_assets.learners.microaggregation import microaggregated_matrix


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


def _case_weights(cases: Labelled) -> np.ndarray:
    return np.ones(len(cases.outcome)) if cases.weight is None else cases.weight.astype(float)


class LogisticRegression(Learner):
    """Logistic regression with an elastic-net penalty. `C` and `l1_ratio` mean what they mean in scikit-learn."""

    version = 2
    family = "logistic regression"
    weighted = True

    @classmethod
    def space(cls, quick: bool) -> Space:
        l1_ratio = one_of(0.0) if quick else one_of(0.0, 0.5, 1.0)
        return {"C": between(1e-3, 10.0, 0.03, log=True), "l1_ratio": l1_ratio}

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {"C": POSITIVE, "l1_ratio": ZERO_TO_ONE}

    def fit(self, train: Labelled, validation: Labelled) -> None:
        l1 = self.params["l1_ratio"] / self.params["C"]
        l2 = (1 - self.params["l1_ratio"]) / self.params["C"]
        self.model = fit_elastic_net(train.inputs.matrix(), train.outcome, _case_weights(train), l1, l2)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return expit(inputs.matrix().astype(float) @ self.model.coef_[0] + self.model.intercept_[0])


SAMPLE_SIZE = Allowed(
    "a share of the cases with a decimal point, such as 0.5 or 1.0, or a number of cases, 2 or more",
    lambda value: POSITIVE.includes(value) and not (type(value) is int and value == 1),
)


class RandomForest(Learner):
    """Breiman's random forest, whose hyperparameters mean what they mean in scikit-learn's `RandomForestClassifier`.

    Each tree grows on cases drawn with replacement, in proportion to their weights. Each split is the best among
    columns drawn for that node, and a leaf predicts the share of its draws that had the outcome.

    The forest departs from scikit-learn's in three ways. A tree splits only between a predictor's bins, of which there
    are at most 32. A node whose drawn columns are all constant draws as many again, where scikit-learn draws one at a
    time. And the same seed gives other random draws.
    """

    version = 5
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
            "max_samples": SAMPLE_SIZE | NULL,
            "max_depth": COUNT | NULL,
            "criterion": among("log_loss", "entropy", "gini"),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrations.forest_state(state, Forest))

    def _columns_per_split(self, columns: int) -> int:
        match self.params["max_features"]:
            case None:
                wanted: float = columns
            case "sqrt":
                wanted = math.sqrt(columns)
            case "log2":
                wanted = math.log2(columns)
            case int(count):
                wanted = count
            case share:
                wanted = share * columns
        return max(1, int(wanted))

    def _sample_size(self, weight: np.ndarray) -> int:
        match self.params["max_samples"]:
            case None:
                return len(weight)
            case int(count):
                return count
            case share:
                return max(1, int(share * weight.sum()))

    def _min_leaf_cases(self, cases: int) -> int:
        count_or_share = self.params["min_samples_leaf"]
        return count_or_share if isinstance(count_or_share, int) else math.ceil(count_or_share * cases)

    def fit(self, train: Labelled, validation: Labelled) -> None:
        matrix = train.cached(
            "forest", lambda: BinnedMatrix.of(microaggregated_matrix(train), train.outcome, FOREST_BINS)
        )
        columns, cases = matrix.bins.shape
        impurity = gini if self.params.get("criterion") == "gini" else entropy
        splitter = Splitter(matrix.bins, impurity, self._columns_per_split(columns), self._min_leaf_cases(cases))
        grower = Grower(matrix, train.outcome, splitter, self.params.get("max_depth"))
        weight = _case_weights(train)
        self.model = grower.forest(
            self.params["n_estimators"], weight, self._sample_size(weight), self.seed, self.threads
        )

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.model.risks(inputs.matrix())


LAYER_WIDTHS = Allowed(
    "the widths of the hidden layers, such as 256 or 256x128",
    lambda value: bool(re.fullmatch(r"[1-9]\d*(x[1-9]\d*)*", str(value))),
)


class ScikitMLP(ScikitLearner):
    """scikit-learn's multilayer perceptron, with that library's own early stopping.

    A fit holds out a tenth of the training cases, and stops when its accuracy on them has not risen for `patience`
    epochs. The study's validation cases are not used. The network is trained in single precision, which is faster.
    """

    version = 2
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

    def training_matrix(self, train: Labelled) -> np.ndarray:
        return train.inputs.matrix()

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
