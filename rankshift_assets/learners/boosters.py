"""Gradient-boosted trees from XGBoost, LightGBM and CatBoost.

Each fit stops when the log loss on the validation cases has not fallen for `patience` rounds. With a patience of 0
there is no early stopping, and a fit has exactly `rounds` trees.

The libraries are given rankshift's bins of each predictor, which are fewer than their own 255 and so much faster.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rankshift_assets.learners.allowed_values import COUNT, NOT_NEGATIVE, POSITIVE, SHARE, Allowed, whole_from
from rankshift_assets.learners.bins import BinnedMatrix, cuts
from rankshift_assets.learners.interface import Inputs, Labelled, Learner, Space, between, one_of
from rankshift_assets.learners.microaggregation import microaggregated_matrix

BOOSTER_BINS = 64
"""The greatest number of bins into which a predictor is cut before boosted trees are grown."""


@contextmanager
def _file_holding(text: str) -> Iterator[str]:
    """Yield the path of a temporary file with this text. LightGBM and CatBoost take cuts only from a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cuts")
        path.write_text(text)
        yield str(path)


class Booster(Learner):
    """The search space that the three libraries of gradient-boosted trees have in common."""

    family = "boosted trees"
    cost = 3

    @classmethod
    def space(cls, quick: bool) -> Space:
        return {
            "learning_rate": between(0.03 if quick else 0.01, 0.2, 0.05, log=True),
            "rounds": one_of(600 if quick else 3000),
            "patience": one_of(30 if quick else 50),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {"learning_rate": POSITIVE, "rounds": COUNT, "patience": whole_from(0)}

    @property
    def stops_early(self) -> bool:
        return self.params["patience"] > 0

    @property
    def library_params(self) -> dict[str, Any]:
        """The hyperparameters that are passed to the model library under their own names."""
        return {name: value for name, value in self.params.items() if name not in ("rounds", "patience")}


class XGBoost(Booster):
    version = 4
    libraries = ("xgboost", "xgboost-cpu")
    weighted = True

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {
            "max_depth": between(2, 6 if quick else 8, 4),
            "min_child_weight": between(0.5, 30.0, 3.0, log=True),
            "subsample": between(0.5, 1.0, 0.8),
            "colsample_bytree": between(0.2, 1.0, 0.5),
            "reg_lambda": between(0.1, 100.0, 5.0, log=True),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {
            "max_depth": whole_from(0),
            "min_child_weight": NOT_NEGATIVE,
            "subsample": SHARE,
            "colsample_bytree": SHARE,
            "reg_lambda": NOT_NEGATIVE,
            "reg_alpha": NOT_NEGATIVE,
        }

    def fit(self, train: Labelled, validation: Labelled) -> None:
        import xgboost

        def quantised(matrix: np.ndarray, cases: Labelled, bins_of: Any = None) -> Any:
            return xgboost.QuantileDMatrix(
                matrix, cases.outcome, weight=cases.weight, ref=bins_of, nthread=self.threads
            )

        def quantised_training_set() -> Any:
            # XGBoost takes no cuts, but it gives each of a few distinct values a bin that starts at that value.
            binned = BinnedMatrix.of(microaggregated_matrix(train), train.outcome, BOOSTER_BINS)
            return quantised(binned.floored(), train)

        training_set = train.cached("xgboost", quantised_training_set)
        fixed_params = {
            "objective": "binary:logistic",
            "eval_metric": "logloss",
            "seed": self.seed,
            "nthread": self.threads,
        }
        params = self.library_params | fixed_params
        if not self.stops_early:
            self.model = xgboost.train(params, training_set, self.params["rounds"])
            return
        validation_set = quantised(validation.inputs.matrix(), validation, bins_of=training_set)
        model = xgboost.train(
            params,
            training_set,
            self.params["rounds"],
            evals=[(validation_set, "validation")],
            early_stopping_rounds=self.params["patience"],
            verbose_eval=False,
        )
        self.model = model[: model.best_iteration + 1]

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.model.inplace_predict(inputs.matrix())


class LightGBM(Booster):
    version = 4
    libraries = ("lightgbm",)
    weighted = True

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {
            "num_leaves": between(4, 48 if quick else 128, 15, log=True),
            "min_data_in_leaf": between(10, 200, 30, log=True),
            "bagging_fraction": between(0.5, 1.0, 0.8),
            "feature_fraction": between(0.2, 1.0, 0.5),
            "lambda_l2": between(0.1, 100.0, 5.0, log=True),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {
            "num_leaves": whole_from(2, 131_072),
            "min_data_in_leaf": whole_from(0),
            "bagging_fraction": SHARE,
            "feature_fraction": SHARE,
            "lambda_l2": NOT_NEGATIVE,
        }

    def fit(self, train: Labelled, validation: Labelled) -> None:
        import lightgbm

        binning = {
            # LightGBM keeps two cuts for itself, on either side of zero.
            "max_bin": BOOSTER_BINS + 2,
            "num_threads": self.threads,
            "verbosity": -1,
            "feature_pre_filter": False,
            "data_random_seed": 0,
        }

        def binned_training_set() -> Any:
            matrix = microaggregated_matrix(train)
            bounds = [
                {"feature": column, "bin_upper_bound": column_cuts}
                for column, column_cuts in enumerate(cuts(matrix, train.outcome, BOOSTER_BINS))
            ]
            with _file_holding(json.dumps(bounds)) as path:
                params = binning | {"forcedbins_filename": path}
                return lightgbm.Dataset(matrix, train.outcome, weight=train.weight, params=params).construct()

        training_set = train.cached("lightgbm", binned_training_set)
        # Without force_col_wise, LightGBM times two memory layouts and takes the faster. The load on the machine would
        # then change the last digits of the risks.
        fixed_params = {
            "objective": "binary",
            "bagging_freq": 1,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
        }
        params = self.library_params | fixed_params | binning
        if not self.stops_early:
            self.model = lightgbm.train(params, training_set, self.params["rounds"])
            return
        validation_set = training_set.create_valid(
            validation.inputs.matrix(), validation.outcome, weight=validation.weight, params=training_set.get_params()
        ).construct()
        self.model = lightgbm.train(
            params,
            training_set,
            self.params["rounds"],
            valid_sets=[validation_set],
            callbacks=[lightgbm.early_stopping(self.params["patience"], verbose=False)],
        )

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.asarray(self.model.predict(inputs.matrix(), num_threads=self.threads))


class CatBoost(Booster):
    version = 4
    libraries = ("catboost",)
    weighted = True
    cost = 5

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {
            "depth": between(3, 6 if quick else 8, 5),
            "l2_leaf_reg": between(1.0, 100.0, 5.0, log=True),
            "random_strength": between(0.1, 10.0, 1.0, log=True),
            "rsm": between(0.2, 1.0, 0.5),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {
            "learning_rate": SHARE,
            "depth": whole_from(1, 16),
            "l2_leaf_reg": NOT_NEGATIVE,
            "random_strength": NOT_NEGATIVE,
            "rsm": SHARE,
        }

    def fit(self, train: Labelled, validation: Labelled) -> None:
        import catboost

        model = catboost.CatBoostClassifier(
            **self.library_params,
            iterations=self.params["rounds"],
            early_stopping_rounds=self.params["patience"] if self.stops_early else None,
            random_seed=self.seed,
            thread_count=self.threads,
            allow_writing_files=False,
            verbose=False,
        )

        def pool(matrix: np.ndarray, cases: Labelled) -> Any:
            return catboost.Pool(matrix, cases.outcome, weight=cases.weight, thread_count=self.threads)

        def quantised_training_pool() -> Any:
            matrix = microaggregated_matrix(train)
            borders = [
                f"{column}\t{cut}\n"
                for column, column_cuts in enumerate(cuts(matrix, train.outcome, BOOSTER_BINS))
                for cut in column_cuts
            ]
            training_pool = pool(matrix, train)
            with _file_holding("".join(borders)) as path:
                training_pool.quantize(input_borders=path, border_count=BOOSTER_BINS - 1, random_seed=0)
            return training_pool

        training_set = train.cached("catboost", quantised_training_pool)
        validation_set = pool(validation.inputs.matrix(), validation) if self.stops_early else None
        model.fit(training_set, eval_set=validation_set)
        # A fitted CatBoostClassifier keeps every validation case's log odds, which must not reach an export.
        # `sum_models` returns a model that holds only the trees.
        self.model = catboost.sum_models([model])

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.model.predict(inputs.matrix(), prediction_type="Probability", thread_count=self.threads)[:, 1]
