"""The summary table, with one row a case: the static predictors, and statistics of each signal."""

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.config import MAX_PREDICTORS
from rankshift_assets.sources.grid import Grid, Rows, iter_grids, run_means, run_starts
from rankshift_assets.sources.interface import Signal

MAX_CELLS = 500_000_000
"""The largest summary table that is built, as cases times columns."""


def _statistics(grid: Grid) -> dict[str, np.ndarray]:
    """Return the first, last, lowest, highest and mean values, each as an array of shape (cases, signals)."""
    starts = run_starts(grid.cell)
    lengths = np.diff(starts, append=len(grid.cell))

    def mean_at(hour_by_cell: np.ndarray) -> np.ndarray:
        at_that_hour = np.flatnonzero(grid.hour == np.repeat(hour_by_cell, lengths))
        return run_means(grid.value[at_that_hour], run_starts(grid.cell[at_that_hour]))

    by_cell = {
        "first": mean_at(grid.hour[starts]),
        "last": mean_at(grid.hour[starts + lengths - 1]),
        "min": np.minimum.reduceat(grid.value, starts),
        "max": np.maximum.reduceat(grid.value, starts),
        "mean": run_means(grid.value, starts),
    }
    statistics = {}
    for name, values in by_cell.items():
        statistics[name] = np.full(grid.any_row.shape, np.nan)
        statistics[name].put(grid.cell[starts], values)
    return statistics


def predictor_names(signal: Signal) -> list[str]:
    """Return the names of the summary columns that are made from a signal, such as `sodium_min`."""
    return [f"{signal.name}_{suffix}" for suffix in (*signal.statistics, signal.flag) if suffix]


def summarise(static: pd.DataFrame, measurements: Rows, signals: list[Signal]) -> pd.DataFrame:
    """Return the table of static predictors, with a further column for each statistic of each signal.

    If several readings share the first or the last time, their mean is taken as the first or last value.
    """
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
        for index, signal in enumerate(signals):
            columns += [statistics[name][:, index] for name in signal.statistics]
            if signal.flag:
                columns.append(grid.any_row[:, index])
        table[cases] = np.transpose(columns)
    summaries = pd.DataFrame(table, static.index, names[len(static.columns) :], copy=False)
    return pd.concat([static, summaries], axis=1)
