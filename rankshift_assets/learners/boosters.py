"""The three boosted-tree libraries. Each stops when the validation log loss has not fallen for `patience` rounds."""

from typing import Any

import numpy as np

from rankshift_assets.learners.interface import Inputs, Labelled, Learner, Space, between, one_of
from rankshift_assets.learners.microaggregation import microaggregated_matrix


class Booster(Learner):
    family = "boosted trees"
    cost = 3

    @classmethod
    def space(cls, quick: bool) -> Space:
        return {
            "learning_rate": between(0.03 if quick else 0.01, 0.2, 0.05, log=True),
            "rounds": one_of(600 if quick else 3000),
            "patience": one_of(30 if quick else 50),
        }

    @property
    def library_params(self) -> dict[str, Any]:
        return {name: value for name, value in self.params.items() if name not in ("rounds", "patience")}


class XGBoost(Booster):
    version = 2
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

    def fit(self, train: Labelled, validation: Labelled) -> None:
        import xgboost

        def quantised(matrix: np.ndarray, part: Labelled, like: Any = None) -> Any:
            return xgboost.QuantileDMatrix(matrix, part.outcome, weight=part.weight, ref=like, nthread=self.threads)

        binned = train.cached("xgboost", lambda: quantised(microaggregated_matrix(train), train))
        held_out = quantised(validation.inputs.matrix(), validation, like=binned)
        fixed = {"objective": "binary:logistic", "eval_metric": "logloss", "seed": self.seed, "nthread": self.threads}
        model = xgboost.train(
            self.library_params | fixed,
            binned,
            self.params["rounds"],
            evals=[(held_out, "validation")],
            early_stopping_rounds=self.params["patience"],
            verbose_eval=False,
        )
        self.model = model[: model.best_iteration + 1]

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.model.inplace_predict(inputs.matrix())


class LightGBM(Booster):
    version = 2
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

    def fit(self, train: Labelled, validation: Labelled) -> None:
        import lightgbm

        common = {"num_threads": self.threads, "verbosity": -1}
        binning = common | {"feature_pre_filter": False, "data_random_seed": 0}
        binned = train.cached(
            "lightgbm",
            lambda: lightgbm.Dataset(
                microaggregated_matrix(train), train.outcome, weight=train.weight, params=binning
            ).construct(),
        )
        held_out = binned.create_valid(
            validation.inputs.matrix(), validation.outcome, weight=validation.weight, params=binning
        ).construct()
        # Left to choose its layout, LightGBM times both, and a busy machine would change the last digits.
        fixed = {
            "objective": "binary",
            "bagging_freq": 1,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
        }
        self.model = lightgbm.train(
            self.library_params | fixed | binning,
            binned,
            self.params["rounds"],
            valid_sets=[held_out],
            callbacks=[lightgbm.early_stopping(self.params["patience"], verbose=False)],
        )

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.asarray(self.model.predict(inputs.matrix(), num_threads=self.threads))


class CatBoost(Booster):
    version = 2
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

    def fit(self, train: Labelled, validation: Labelled) -> None:
        import catboost

        model = catboost.CatBoostClassifier(
            **self.library_params,
            iterations=self.params["rounds"],
            early_stopping_rounds=self.params["patience"],
            random_seed=self.seed,
            thread_count=self.threads,
            allow_writing_files=False,
            verbose=False,
        )

        def pool(matrix: np.ndarray, part: Labelled) -> Any:
            return catboost.Pool(matrix, part.outcome, weight=part.weight, thread_count=self.threads)

        def binned() -> Any:
            rows = pool(microaggregated_matrix(train), train)
            rows.quantize(random_seed=0)
            return rows

        model.fit(train.cached("catboost", binned), eval_set=pool(validation.inputs.matrix(), validation))
        # The fitted object keeps every validation case's log odds. A sum of one model is its trees alone.
        self.model = catboost.sum_models([model])

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.model.predict(inputs.matrix(), prediction_type="Probability", thread_count=self.threads)[:, 1]
