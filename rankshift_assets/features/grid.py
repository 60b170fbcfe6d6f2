"""Measurements by position, in one fixed order, so that no sum depends on the order of the rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute


@dataclass(frozen=True)
class Grid:
    """`cell` is case * signals + signal. Rows are sorted by cell, hour and value, and all have a value."""

    cell: np.ndarray
    hour: np.ndarray
    value: np.ndarray
    any_row: np.ndarray
    """(cases, signals): whether there was a row, even one without a value."""


def place(measurements: pd.DataFrame, case_id: pd.Series, signals: list[str]) -> Grid:
    case = pd.Index(case_id).get_indexer(measurements["case_id"])
    names = measurements["signal"].astype("category").cat
    signal = pd.Index(signals).get_indexer(names.categories)[names.codes]
    wanted = (case >= 0) & (signal >= 0)
    cell = (case * len(signals) + signal)[wanted]
    any_row = np.bincount(cell, minlength=len(case_id) * len(signals)) > 0
    hour, value = (measurements[name].to_numpy(float)[wanted] for name in ("hour", "value"))
    # Arrow's sort is the quicker by far on rows that are nearly in order, as a source's are.
    keys = pa.table({"cell": cell, "hour": hour, "value": value})
    order = pa.compute.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    order = order[~np.isnan(value[order])]
    return Grid(cell[order], hour[order], value[order], any_row.reshape(len(case_id), len(signals)))


def mean_by(cell: np.ndarray, value: np.ndarray, size: int) -> np.ndarray:
    count = np.bincount(cell, minlength=size)
    return np.divide(np.bincount(cell, value, size), count, out=np.full(size, np.nan), where=count > 0)
