"""Predictors that deserve a warning."""

import numpy as np
import pandas as pd

NEAR_PERFECT_AUROC = 0.95


def _auroc(score: pd.Series, outcome: pd.Series) -> float:
    positives, negatives = outcome.sum(), (1 - outcome).sum()
    if min(positives, negatives) < 10:
        return 0.5
    area = (score.rank()[outcome == 1].sum() - positives * (positives + 1) / 2) / (positives * negatives)
    return max(area, 1 - area)


def near_perfect_predictors(features: pd.DataFrame, outcome: pd.Series) -> list[str]:
    """Predictors that give the outcome away, by their value or by being missing."""
    problems = []
    for name, column in features.items():
        known = column.notna()
        if pd.api.types.is_numeric_dtype(column):
            # Missing values rank first, then last, so that a rare test is not judged on its few cases alone.
            scores = [known, column.fillna(-np.inf), column.fillna(np.inf)]
        else:
            # Rare categories are pooled: each would otherwise predict its own few cases.
            level = column.fillna("").where(lambda text: text.map(text.value_counts()) >= 10, "")
            scores = [known, outcome.groupby(level).transform("mean")]
        if (area := max(_auroc(score, outcome) for score in scores)) >= NEAR_PERFECT_AUROC:
            problems.append(f"'{name}' alone nearly gives the outcome (AUROC {area:.3f}); is it known in time?")
    return problems
