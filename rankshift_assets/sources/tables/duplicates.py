"""Rows that repeat, as after a join, and would put one case on both sides of a split."""

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells.table import RawTable

FEWEST_REPEATS, LEAST_SHARE, TIMES_CHANCE = 10, 0.01, 10


def _column_hashes(table: RawTable) -> list[np.ndarray]:
    """Return a random number for each cell, which equal cells of a column share. Their sum stands for the row."""
    rng = np.random.default_rng(0)
    columns = table.columns.values()
    return [rng.integers(2**64, size=len(each.values) + 1, dtype=np.uint64)[each.codes] for each in columns]


def _equal_pairs(hashes: np.ndarray) -> float:
    counts = pd.Series(hashes).value_counts(sort=False).to_numpy(float)
    return (counts * (counts - 1)).sum() / 2


def repeats(table: RawTable) -> np.ndarray:
    """Return which rows equal an earlier one in all the table's columns."""
    return pd.Series(sum(_column_hashes(table))).duplicated().to_numpy()


def refuse_copies(table: RawTable) -> None:
    """Refuse a table whose rows repeat far more often than chance allows.

    Columns that go together make rows equal by chance too. But then many more rows differ in just one column.
    """
    count, rows = repeats(table).sum(), len(table.rows)
    if count < max(FEWEST_REPEATS, LEAST_SHARE * rows):
        return
    columns, all_pairs = _column_hashes(table), rows * (rows - 1) / 2
    whole = np.sum(columns, axis=0)
    equal, by_chance = _equal_pairs(whole), all_pairs * np.prod([_equal_pairs(each) / all_pairs for each in columns])
    if equal > TIMES_CHANCE * by_chance and all(_equal_pairs(whole - each) < 1.5 * equal for each in columns):
        raise InputError(
            f"{table.place}: {count:,} of {rows:,} rows repeat another in every column of the study, far more than"
            " by chance. Copies of one case would be trained and tested on. Set 'source.duplicates' to drop if they"
            " are copies, or to keep if they are different cases."
        )
