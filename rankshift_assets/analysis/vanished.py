"""Predictors that the model learnt from, and that the latest patients no longer have."""

import pandas as pd

LEAST_SHARE, LEAST_EXPECTED, MOST_LEFT = 0.05, 20, 0.2


def _has_gone(present: pd.Series, train: pd.Series, test: pd.Series) -> bool:
    before = present[train].mean()
    return (
        before >= LEAST_SHARE and before * test.sum() >= LEAST_EXPECTED and present[test].mean() <= MOST_LEFT * before
    )


def vanished(features: pd.DataFrame, era: pd.Series) -> list[str]:
    """Those that became missing, that changed to codes which training never saw, or that stopped varying."""
    train, test, names = era == "train", era == "test", []
    for name, column in features.items():
        usable = column.notna()
        if not pd.api.types.is_numeric_dtype(column):
            usable &= column.isin(column[train])
        stuck = column[test].nunique() == 1 and _has_gone(usable & ~column.isin(column[test]), train, test)
        if stuck or _has_gone(usable, train, test):
            names.append(str(name))
    return names
