"""Leaves the predictors that a study lists under `drop_predictors` out of the summary table."""

import fnmatch

import pandas as pd

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.schemas import predictors_of


def matching_predictors(names: list[str], pattern: str) -> list[str]:
    """Return the names that match a shell-style pattern, such as `sodium_*`. `case_id` never matches."""
    return [name for name in names if name != "case_id" and fnmatch.fnmatchcase(name, pattern.lower())]


def drop_predictors(table: pd.DataFrame, patterns: list[str]) -> pd.DataFrame:
    """Return the table without the predictors that match any of the shell-style patterns."""
    dropped = [name for pattern in patterns for name in matching_predictors(list(table.columns), pattern)]
    return table.drop(columns=dropped)


def with_some_left(table: pd.DataFrame, patterns: list[str]) -> pd.DataFrame:
    """Return the table without the predictors that match the patterns.

    Raise an `InputError` if a pattern matches no predictor, or if no predictor is left.
    """
    for pattern in patterns:
        if not matching_predictors(list(table.columns), pattern):
            hint = nearest(pattern, predictors_of(table).columns)
            raise InputError(f"drop_predictors: '{pattern}' matches no predictor. {hint}")
    table = drop_predictors(table, patterns)
    if len(table.columns) == 1:
        raise InputError("drop_predictors: no predictor is left.")
    return table
