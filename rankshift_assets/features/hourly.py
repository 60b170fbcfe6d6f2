"""The hourly tensor: for each case, hour and signal, the mean of that hour's readings."""

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.features.grid import mean_by, place

MAX_CELLS = 250_000_000


def hourly_means(case_id: pd.Series, measurements: pd.DataFrame, signals: list[str], window_hours: int) -> np.ndarray:
    """(cases, hours, signals). An hour without a reading is NaN, which is the mask; nothing is filled in."""
    size = len(case_id) * len(signals) * window_hours
    if size > MAX_CELLS:
        raise InputError(
            f"{len(case_id):,} cases by {window_hours} hours by {len(signals)} signals are past the limit of"
            f" {MAX_CELLS:,} cells. List fewer 'signals', shorten the window, or leave out the sequence models."
        )
    grid = place(measurements, case_id, signals)
    means = mean_by(grid.cell * window_hours + grid.hour.astype(int), grid.value, size)
    return np.ascontiguousarray(means.reshape(len(case_id), len(signals), window_hours).transpose(0, 2, 1), np.float32)
