"""Reads measurements as sorted arrays, one batch of cases at a time.

Sorting makes floating-point sums the same whatever the order of the input rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

GROUPS_PER_BATCH = 8
"""The size of a batch, in row groups of the Parquet file.

Small batches stay in the processor's cache, but the row group at the border of two batches is read for both.
"""
MOST_ROWS_PER_BATCH = 2_000_000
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
    signal = pd.Index(signals).get_indexer(names.categories).take(names.codes)
    wanted = (case >= 0) & (signal >= 0)
    cell = case * len(signals) + signal
    any_row = np.zeros(len(case_id) * len(signals), bool)
    any_row[cell[wanted]] = True
    hour = measurements["hour"].to_numpy(float)
    value = measurements["value"].to_numpy(float)
    usable = wanted & ~np.isnan(value)
    cell = cell[usable]
    hour = hour[usable]
    value = value[usable]
    if not _is_in_order(cell, hour, value):
        table = pa.table({"cell": cell, "hour": hour, "value": value})
        order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
        cell = cell[order]
        hour = hour[order]
        value = value[order]
    return Grid(cell, hour, value, any_row.reshape(len(case_id), len(signals)))


@dataclass(frozen=True)
class _RowGroup:
    """A row group of a Parquet file of measurements, with the range of its case ids if the file records that."""

    number: int
    rows: int
    lowest_id: Any
    highest_id: Any

    def may_hold(self, lowest_id: Any, highest_id: Any) -> bool:
        """Return whether the row group may have rows of the cases from `lowest_id` to `highest_id`."""
        return self.lowest_id is None or (self.lowest_id <= highest_id and self.highest_id >= lowest_id)


def _row_groups(file: pyarrow.parquet.ParquetFile) -> list[_RowGroup]:
    """Return the row groups of the file that have any rows.

    PyArrow's own filters would go through the file's metadata again for each batch, which is slow for a large file.
    """
    id_column = file.schema.names.index("case_id")
    groups = []
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        if group.num_rows:
            ids = group.column(id_column).statistics
            groups.append(_RowGroup(number, group.num_rows, ids.min, ids.max))
    return groups


def iter_grids(measurements: Rows, case_id: pd.Series, signals: list[str]) -> Iterator[tuple[slice, Grid]]:
    """Yield the measurements in batches of cases: each batch's slice of `case_id`, and the batch's sorted arrays.

    A Parquet file is read fastest if its rows are sorted by case.
    """
    if isinstance(measurements, pd.DataFrame):
        yield slice(None), _to_grid(measurements, case_id, signals)
        return
    with pyarrow.parquet.ParquetFile(measurements, read_dictionary=["signal"]) as file:
        groups = _row_groups(file)
        rows_per_group = max((group.rows for group in groups), default=1)
        rows_per_batch = min(GROUPS_PER_BATCH * rows_per_group, MOST_ROWS_PER_BATCH)
        cases_that_fit = len(case_id) * rows_per_batch // max(file.metadata.num_rows, 1)
        batch_size = min(max(cases_that_fit, 1), CASES_PER_BATCH)
        for start in range(0, len(case_id), batch_size):
            batch_ids = case_id.iloc[start : start + batch_size]
            lowest_id, highest_id = batch_ids.agg(["min", "max"])
            # These row groups also hold rows of other cases, which `_to_grid` ignores.
            wanted = [group.number for group in groups if group.may_hold(lowest_id, highest_id)]
            part = file.read_row_groups(wanted, use_threads=False).to_pandas(use_threads=False)
            yield slice(start, start + batch_size), _to_grid(part, batch_ids, signals)


def run_starts(key: np.ndarray) -> np.ndarray:
    """Return the position at which each run of equal, adjacent entries of `key` starts."""
    is_start = np.ones(len(key), bool)
    is_start[1:] = key[1:] != key[:-1]
    return np.flatnonzero(is_start)


def run_means(value: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the mean of each run of adjacent values, given the positions at which the runs start."""
    lengths = np.diff(starts, append=len(value))
    # np.add.reduceat adds in another order, which would change the last digit of the inputs of stored models.
    return np.bincount(np.repeat(np.arange(len(starts)), lengths), value) / lengths
