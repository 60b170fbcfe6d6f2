"""The summary table, with one row a case: the static predictors, and statistics of each signal."""

import fnmatch

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.features.grid import Grid, Rows, group_mean, iter_grids
from rankshift_assets.schemas import predictors_of
from rankshift_assets.sources.config import MAX_PREDICTORS
from rankshift_assets.sources.interface import Signal

MAX_CELLS = 500_000_000


def _statistics(grid: Grid) -> dict[str, np.ndarray]:
    size = grid.any_row.size

    def extreme(choose: np.ufunc, values: np.ndarray) -> np.ndarray:
        chosen = np.full(size, np.nan)
        choose.at(chosen, grid.cell, values)
        return chosen

    def mean_at(hour: np.ndarray) -> np.ndarray:
        then = grid.hour == hour[grid.cell]
        return group_mean(grid.cell[then], grid.value[then], size)

    statistics = {
        "first": mean_at(extreme(np.fmin, grid.hour)),
        "last": mean_at(extreme(np.fmax, grid.hour)),
        "min": extreme(np.fmin, grid.value),
        "max": extreme(np.fmax, grid.value),
        "mean": group_mean(grid.cell, grid.value, size),
    }
    return {name: values.reshape(grid.any_row.shape) for name, values in statistics.items()}


def predictor_names(signal: Signal) -> list[str]:
    return [f"{signal.name}_{suffix}" for suffix in (*signal.statistics, signal.flag) if suffix]


def summarise(static: pd.DataFrame, measurements: Rows, signals: list[Signal]) -> pd.DataFrame:
    """Return the static predictors and each signal's statistics. First and last average readings that share a time."""
    names = pd.Index([*static.columns, *(name for signal in signals for name in predictor_names(signal))])
    if names.has_duplicates:
        raise InputError(
            f"Two predictors would be called '{names[names.duplicated()][0]}'. Rename the column or the signal."
        )
    if len(names) - 1 > MAX_PREDICTORS or len(names) * len(static) > MAX_CELLS:
        raise InputError(
            f"{len(names) - 1:,} predictors for {len(static):,} cases are past the limits of {MAX_PREDICTORS:,}"
            f" predictors and {MAX_CELLS:,} cells. List fewer 'signals'."
        )
    table = np.empty((len(static), len(names) - len(static.columns)), order="F")
    for cases, grid in iter_grids(measurements, static["case_id"], [signal.name for signal in signals]):
        statistics = _statistics(grid)
        columns = []
        for at, signal in enumerate(signals):
            columns += [statistics[name][:, at] for name in signal.statistics]
            columns += [grid.any_row[:, at]] if signal.flag else []
        table[cases] = np.transpose(columns)
    return pd.concat([static, pd.DataFrame(table, static.index, names[len(static.columns) :], copy=False)], axis=1)


def matching_predictors(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if name != "case_id" and fnmatch.fnmatchcase(name, pattern.lower())]


def drop_predictors(table: pd.DataFrame, patterns: list[str]) -> pd.DataFrame:
    return table.drop(
        columns=[name for pattern in patterns for name in matching_predictors(list(table.columns), pattern)]
    )


def with_some_left(table: pd.DataFrame, patterns: list[str]) -> pd.DataFrame:
    """Return the table without the dropped predictors. Each pattern must match one, and one must be left."""
    for pattern in patterns:
        if not matching_predictors(list(table.columns), pattern):
            hint = nearest(pattern, predictors_of(table).columns)
            raise InputError(f"drop_predictors: '{pattern}' matches no predictor. {hint}")
    table = drop_predictors(table, patterns)
    if len(table.columns) == 1:
        raise InputError("drop_predictors: no predictor is left.")
    return table
