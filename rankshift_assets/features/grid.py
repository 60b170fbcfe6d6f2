"""Measurements as sorted arrays, in batches of cases. The fixed order makes sums independent of the rows' order."""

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
"""Measurements, or their Parquet file."""


@dataclass(frozen=True)
class Grid:
    """A batch of measurements, sorted by cell, hour and value. `cell` is case * signals + signal; no value is NaN."""

    cell: np.ndarray
    hour: np.ndarray
    value: np.ndarray
    any_row: np.ndarray
    """(cases, signals): whether there was a row, even one without a value."""


def _is_in_order(cell: np.ndarray, hour: np.ndarray, value: np.ndarray) -> bool:
    by_hour = (hour[1:] > hour[:-1]) | ((hour[1:] == hour[:-1]) & (value[1:] >= value[:-1]))
    return bool(((cell[1:] > cell[:-1]) | ((cell[1:] == cell[:-1]) & by_hour)).all())


def _to_grid(measurements: pd.DataFrame, case_id: pd.Series, signals: list[str]) -> Grid:
    case = pd.Index(case_id).get_indexer(measurements["case_id"])
    names = measurements["signal"].astype("category").cat
    signal = pd.Index(signals).get_indexer(names.categories)[names.codes]
    wanted = (case >= 0) & (signal >= 0)
    cell = case * len(signals) + signal
    any_row = np.bincount(cell[wanted], minlength=len(case_id) * len(signals)) > 0
    hour, value = (measurements[name].to_numpy(float) for name in ("hour", "value"))
    usable = wanted & ~np.isnan(value)
    keys = {"cell": cell[usable], "hour": hour[usable], "value": value[usable]}
    if not _is_in_order(**keys):
        order = pa.compute.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]).to_numpy()
        keys = {name: column[order] for name, column in keys.items()}
    return Grid(**keys, any_row=any_row.reshape(len(case_id), len(signals)))


def iter_grids(measurements: Rows, case_id: pd.Series, signals: list[str]) -> Iterator[tuple[slice, Grid]]:
    """Yield each batch of cases as its slice of `case_id` and its grid. A file in the cases' order is read fastest."""
    if isinstance(measurements, pd.DataFrame):
        yield slice(None), _to_grid(measurements, case_id, signals)
        return
    rows = pyarrow.parquet.read_metadata(measurements).num_rows
    step = min(max(len(case_id) * ROWS_PER_BATCH // max(rows, 1), 1), CASES_PER_BATCH)
    for start in range(0, len(case_id), step):
        own = case_id.iloc[start : start + step]
        within = [("case_id", ">=", own.min()), ("case_id", "<=", own.max())]
        part = pyarrow.parquet.read_table(measurements, filters=within, read_dictionary=["signal"], partitioning=None)
        yield slice(start, start + step), _to_grid(part.to_pandas(), own, signals)


def group_mean(cell: np.ndarray, value: np.ndarray, size: int) -> np.ndarray:
    count = np.bincount(cell, minlength=size)
    return np.divide(np.bincount(cell, value, size), count, out=np.full(size, np.nan), where=count > 0)
