"""The built-in algorithms by name, and the adapter for a scikit-learn classifier that a study names."""

from typing import Any

from rankshift_assets.learners import boosters, classic, neural, tabm
from rankshift_assets.learners.interface import Learner

BUILT_IN: dict[str, type[Learner]] = {
    "logistic_regression": classic.LogisticRegression,
    "random_forest": classic.RandomForest,
    "xgboost": boosters.XGBoost,
    "lightgbm": boosters.LightGBM,
    "catboost": boosters.CatBoost,
    "mlp": neural.MLP,
    "ft_transformer": neural.FTTransformer,
    "lstm": neural.LSTM,
    "gru_d": neural.GRUD,
    "tft": neural.TFT,
}
OPTIONAL: dict[str, type[Learner]] = {"tabm": tabm.TabM}
"""Algorithms that run only if a study names them. Each needs the pip extra of the same name."""
VARIANTS: dict[str, dict[str, type[Learner]]] = {
    "mlp": {"scikit-learn": classic.ScikitMLP},
    "tft": {"reduced": neural.ReducedTFT},
}
"""The learners that a study can choose in place of an algorithm's usual one, by algorithm and by `variant`."""
ENSEMBLE = "ensemble"


class OwnClassifier(classic.ScikitLearner):
    """Adapts the scikit-learn classifier `kind` to the `Learner` interface. The hyperparameters are its arguments."""

    version = 1

    def __init__(self, params: dict[str, Any], seed: int, threads: int, kind: type) -> None:
        super().__init__(params, seed, threads)
        self.kind = kind

    def classifier(self) -> Any:
        model = self.kind(**self.params)
        seed_arguments = [name for name in model.get_params() if name.endswith("random_state")]
        return model.set_params(**{name: self.seed for name in seed_arguments if name not in self.params})
