"""One design's data as a learner may see it, and one fit on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rankshift_assets.learners.catalogue import Contender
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


def prepare(features: pd.DataFrame, hourly: np.ndarray | None, splits: pd.DataFrame, cohort: pd.DataFrame) -> Prepared:
    """`hourly` is in the order of `features`."""
    table, outcome = features.set_index("case_id"), cohort.set_index("case_id")["outcome"]
    case_id = {split: cases.to_numpy() for split, cases in splits.groupby("split")["case_id"]}

    def raw(split: str) -> tuple[pd.DataFrame, np.ndarray | None]:
        return table.loc[case_id[split]], None if hourly is None else hourly[table.index.get_indexer(case_id[split])]

    preprocessor = Preprocessor.fit(*raw("train"))
    train, validation = (
        Labelled(preprocessor(*raw(split)), outcome.loc[case_id[split]].to_numpy()) for split in ("train", "validation")
    )
    return Prepared(preprocessor, train, validation, preprocessor(*raw("test")), case_id)


def fit(contender: Contender, params: dict[str, Any], seed: int, threads: int, data: Prepared) -> Learner:
    learner = contender.build(params, seed, threads)
    # The limit reaches only libraries that are loaded, and scikit-learn brings its own.
    import sklearn.linear_model  # noqa: F401

    with threadpool_limits(threads):
        learner.fit(data.train, data.validation)
    return learner


def predict(learner: Learner, inputs: Inputs) -> np.ndarray:
    with threadpool_limits(learner.threads):
        risks = np.asarray(learner.predict(inputs), float)
    if not np.isfinite(risks).all():
        raise Diverged("some risks are not finite")
    if risks.shape != (len(inputs),) or risks.min() < 0 or risks.max() > 1:
        raise ValueError(f"{type(learner).__name__}.predict must give one risk between 0 and 1 for each case")
    return risks
