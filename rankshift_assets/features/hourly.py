"""The hourly tensor: for each case, hour and signal, the mean of that hour's readings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.features.summary import drop_predictors, matching_predictors
from rankshift_assets.sources.grid import Rows, iter_grids, run_means, run_starts
from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.summary import predictor_names

MAX_CELLS = 250_000_000
"""The largest hourly tensor that is built, as cases times hours times signals."""


@dataclass(frozen=True)
class Hourly:
    """The hourly means of each case's signals. `values` has the shape (cases, hours, channels), and a channel is a
    signal.

    An hour without a reading is NaN.
    """

    case_id: np.ndarray
    channels: list[str]
    values: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        """A boolean array of the same shape as `values`, which is true where there was a reading."""
        return ~np.isnan(self.values)

    def save(self, path: Path) -> None:
        np.savez(path, case_id=self.case_id, channels=self.channels, values=self.values, mask=self.mask)

    @classmethod
    def read(cls, path: Path) -> "Hourly":
        with np.load(path) as arrays:
            return cls(arrays["case_id"], arrays["channels"].tolist(), arrays["values"])


def hourly_means(case_id: pd.Series, measurements: Rows, signals: list[str], window_hours: int) -> np.ndarray:
    """Return the mean of each hour's readings as (cases, hours, signals), with NaN where there is none."""
    size = len(case_id) * len(signals) * window_hours
    if size > MAX_CELLS:
        raise InputError(
            f"{len(case_id):,} cases by {window_hours} hours by {len(signals)} signals are past the limit of"
            f" {MAX_CELLS:,} cells. List fewer 'signals', shorten the window, or leave out the sequence models."
        )
    values = np.empty((len(case_id), window_hours, len(signals)), np.float32)
    for cases, grid in iter_grids(measurements, case_id, signals):
        cell_and_hour = grid.cell * window_hours + grid.hour.astype(int)
        starts = run_starts(cell_and_hour)
        means = np.full((*grid.any_row.shape, window_hours), np.nan, np.float32)
        means.put(cell_and_hour[starts], run_means(grid.value, starts))
        values[cases] = means.transpose(0, 2, 1)
    return values


def _is_dropped(signal: Signal, patterns: list[str]) -> bool:
    """Return whether the patterns of `drop_predictors` match every statistic of the signal."""
    dropped = {name for pattern in patterns for name in matching_predictors(predictor_names(signal), pattern)}
    return all(f"{signal.name}_{statistic}" in dropped for statistic in signal.statistics)


def hourly_features(
    static: pd.DataFrame, measurements: Rows, signals: list[Signal], drop: list[str], window_hours: int
) -> tuple[pd.DataFrame, Hourly]:
    """Return the inputs of the sequence models: the static predictors and the hourly tensor.

    `drop` holds patterns of predictors to leave out. A signal is left out if the patterns match all its statistics.
    """
    channels = [signal.name for signal in signals if signal.hourly and not _is_dropped(signal, drop)]
    if not channels:
        raise InputError("drop_predictors: no hourly signal is left. Leave the sequence models out of 'algorithms'.")
    values = hourly_means(static["case_id"], measurements, channels, window_hours)
    # Going through a list turns text ids into NumPy strings, which can be loaded without unpickling.
    case_id = np.array(static["case_id"].to_list())
    return drop_predictors(static, drop), Hourly(case_id, channels, values)
