"""One design's data as a learner may see it, and one fit on it."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import get_cached_controller

from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.interface import Diverged, Inputs, Labelled, Learner
from rankshift_assets.training.preprocessing import Preprocessor


@dataclass(frozen=True)
class Prepared:
    """The test cases' outcomes are not in here, so nothing that tunes or fits can see them."""

    preprocessor: Preprocessor
    train: Labelled
    validation: Labelled
    test: Inputs
    case_id: dict[str, np.ndarray]


def prepare(
    features: pd.DataFrame,
    hourly: np.ndarray | None,
    splits: pd.DataFrame,
    cohort: pd.DataFrame,
    *,
    indicators: bool = True,
) -> Prepared:
    """`hourly` is in the order of `features`."""
    table, outcome = features.set_index("case_id"), cohort.set_index("case_id")["outcome"]
    case_id = {split: cases.to_numpy() for split, cases in splits.groupby("split")["case_id"]}

    def raw(split: str) -> tuple[pd.DataFrame, np.ndarray | None]:
        return table.loc[case_id[split]], None if hourly is None else hourly[table.index.get_indexer(case_id[split])]

    preprocessor = Preprocessor.fit(*raw("train"), indicators=indicators)
    train, validation = (
        Labelled(preprocessor(*raw(split)), outcome.loc[case_id[split]].to_numpy()) for split in ("train", "validation")
    )
    return Prepared(preprocessor, train, validation, preprocessor(*raw("test")), case_id)


@dataclass(frozen=True)
class Fitted:
    """Use it inside `algorithm.running()`."""

    algorithm: Algorithm
    learner: Learner

    def risks(self, inputs: Inputs) -> np.ndarray:
        with get_cached_controller().limit(limits=self.learner.threads):
            risks = np.array(self.learner.predict(inputs.copy() if self.algorithm.own else inputs), float)
        if not np.isfinite(risks).all():
            raise Diverged("some risks are not finite")
        if risks.shape != (len(inputs),) or risks.min() < 0 or risks.max() > 1:
            raise ValueError(f"{type(self.learner).__name__}.predict must give one risk between 0 and 1 for each case")
        return risks


def fit(algorithm: Algorithm, params: dict[str, Any], seed: int, threads: int, data: Prepared) -> Fitted:
    """Call it inside `algorithm.running()`.

    The fits of one process share `data`. A test holds the built-in learners to leaving it alone; a user's class gets
    a copy, and global random generators that no earlier fit has drawn from.
    """
    train, validation = data.train, data.validation
    if algorithm.own:
        train, validation = train.copy(), validation.copy()
        random.seed(seed)
        np.random.seed(seed)
    learner = algorithm.build(params, seed, threads)
    # The limit reaches only libraries that are loaded, and scikit-learn brings its own.
    import sklearn.linear_model  # noqa: F401

    with get_cached_controller().limit(limits=threads):
        learner.fit(train, validation)
    return Fitted(algorithm, learner)
