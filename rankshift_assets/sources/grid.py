"""Reads measurements as sorted arrays, one batch of cases at a time.

Sorting makes floating-point sums the same whatever the order of the input rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

ROWS_PER_BATCH = 2_000_000
CASES_PER_BATCH = 20_000
Rows: TypeAlias = pd.DataFrame | Path
"""A long table of measurements (case_id, hour, signal and value), in memory or as the path of a Parquet file."""


@dataclass(frozen=True)
class Grid:
    """The measurements of a batch of cases, as the arrays `cell`, `hour` and `value` with one entry for each reading.

    `cell` numbers the reading's pair of case and signal. The readings are sorted by case, then signal, then hour, then
    value. No value is NaN.
    """

    cell: np.ndarray
    """The case and signal of each measurement as one number: case index * number of signals + signal index."""
    hour: np.ndarray
    value: np.ndarray
    any_row: np.ndarray
    """Whether each case had a row of each signal, even a row without a value. The shape is (cases, signals)."""


def _is_in_order(cell: np.ndarray, hour: np.ndarray, value: np.ndarray) -> bool:
    """Return whether readings are sorted by `cell` (a number for case and signal), then `hour`, then `value`."""
    by_hour = (hour[1:] > hour[:-1]) | ((hour[1:] == hour[:-1]) & (value[1:] >= value[:-1]))
    by_cell = (cell[1:] > cell[:-1]) | ((cell[1:] == cell[:-1]) & by_hour)
    return bool(by_cell.all())


def _to_grid(measurements: pd.DataFrame, case_id: pd.Series, signals: list[str]) -> Grid:
    """Return the readings of the given cases and signals as arrays, sorted by case, signal, hour and value.

    Readings of other cases or signals are ignored. A reading without a value counts only in the result's `any_row`.
    """
    case = pd.Index(case_id).get_indexer(measurements["case_id"])
    names = measurements["signal"].astype("category").cat
    signal = pd.Index(signals).get_indexer(names.categories)[names.codes]
    wanted = (case >= 0) & (signal >= 0)
    cell = case * len(signals) + signal
    any_row = np.bincount(cell[wanted], minlength=len(case_id) * len(signals)) > 0
    hour = measurements["hour"].to_numpy(float)
    value = measurements["value"].to_numpy(float)
    usable = wanted & ~np.isnan(value)
    cell = cell[usable]
    hour = hour[usable]
    value = value[usable]
    if not _is_in_order(cell, hour, value):
        table = pa.table({"cell": cell, "hour": hour, "value": value})
        order = pa.compute.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
        cell = cell[order]
        hour = hour[order]
        value = value[order]
    return Grid(cell, hour, value, any_row.reshape(len(case_id), len(signals)))


def iter_grids(measurements: Rows, case_id: pd.Series, signals: list[str]) -> Iterator[tuple[slice, Grid]]:
    """Yield the measurements in batches of cases: each batch's slice of `case_id`, and the batch's sorted arrays.

    A Parquet file is read fastest if its rows are sorted by case.
    """
    if isinstance(measurements, pd.DataFrame):
        yield slice(None), _to_grid(measurements, case_id, signals)
        return
    rows = pyarrow.parquet.read_metadata(measurements).num_rows
    cases_that_fit = len(case_id) * ROWS_PER_BATCH // max(rows, 1)
    batch_size = min(max(cases_that_fit, 1), CASES_PER_BATCH)
    for start in range(0, len(case_id), batch_size):
        batch_ids = case_id.iloc[start : start + batch_size]
        id_range = [("case_id", ">=", batch_ids.min()), ("case_id", "<=", batch_ids.max())]
        part = pyarrow.parquet.read_table(measurements, filters=id_range, read_dictionary=["signal"], partitioning=None)
        yield slice(start, start + batch_size), _to_grid(part.to_pandas(), batch_ids, signals)


def group_mean(cell: np.ndarray, value: np.ndarray, size: int) -> np.ndarray:
    """Return the mean of the values in each of `size` groups, or NaN for an empty group.

    `cell` is each value's group.
    """
    count = np.bincount(cell, minlength=size)
    return np.divide(np.bincount(cell, value, size), count, out=np.full(size, np.nan), where=count > 0)
