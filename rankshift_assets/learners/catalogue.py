"""The built-in algorithms, and the learner that stands in for a scikit-learn classifier."""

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
"""They run only where a study names them. Each needs the extra of its own name."""
ENSEMBLE = "ensemble"


class OwnClassifier(classic.ScikitLearner):
    """Any scikit-learn classifier, with the hyperparameters as its arguments."""

    version = 1

    def __init__(self, params: dict[str, Any], seed: int, threads: int, kind: type) -> None:
        super().__init__(params, seed, threads)
        self.kind = kind

    def classifier(self) -> Any:
        model = self.kind(**self.params)
        seeds = [name for name in model.get_params() if name.endswith("random_state") and name not in self.params]
        return model.set_params(**dict.fromkeys(seeds, self.seed))
