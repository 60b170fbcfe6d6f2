"""Finds duplicate rows, as left by a faulty join or a second load, which would put one case in both train and test."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import dates
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.files.typed import as_arrow

FEWEST_REPEATS = 10
"""A table with fewer duplicate rows than this is never refused."""
LEAST_SHARE = 0.01
"""A table in which a smaller share of the rows are duplicates is never refused."""
TIMES_CHANCE = 10
"""How many times more pairs of identical rows than chance predicts a table must have to be suspected of duplicates."""
RARELY_SHARED = 0.01
"""A column counts as nearly unique if two random rows agree in it with a lower probability than this."""


def _column_hashes(table: RawTable) -> list[np.ndarray]:
    """Return, for each column, a random 64-bit hash of each row's cell. The sum over the columns hashes a row."""
    rng = np.random.default_rng(0)
    hashes = []
    for column in table.columns.values():
        # The extra last number is the hash of a missing cell, whose code is -1.
        by_value = rng.integers(2**64, size=len(column.values) + 1, dtype=np.uint64)
        hashes.append(by_value[column.codes])
    return hashes


def _equal_pairs(hashes: np.ndarray) -> float:
    """Return the number of pairs of rows that have the same hash."""
    counts = pd.Series(hashes).value_counts(sort=False).to_numpy(float)
    return (counts * (counts - 1)).sum() / 2


def repeats(table: RawTable) -> np.ndarray:
    """Return which rows equal an earlier one in all the table's columns."""
    return pd.Series(sum(_column_hashes(table))).duplicated().to_numpy()


def _are_beyond_chance(table: RawTable) -> bool:
    """Return whether the table has far more duplicate rows than chance would give.

    Correlated columns also make rows equal, but then many more rows are equal in all columns but one, which true copies
    do not cause. In a table with dates, rows that differ only in a nearly unique column, such as the date, explain only
    as many duplicates as would agree in that column by chance.
    """
    rows = len(table.rows)
    if repeats(table).sum() < max(FEWEST_REPEATS, LEAST_SHARE * rows):
        return False
    column_hashes = _column_hashes(table)
    row_hashes = np.sum(column_hashes, axis=0)
    all_pairs = rows * (rows - 1) / 2
    equal_pairs = _equal_pairs(row_hashes)
    chances = [_equal_pairs(column) / all_pairs for column in column_hashes]
    if equal_pairs <= TIMES_CHANCE * all_pairs * np.prod(chances):
        return False
    is_dated = any(dates.looks_like_dates(column) for column in table.columns.values())
    for hashes, chance in zip(column_hashes, chances, strict=True):
        pairs_ignoring_column = _equal_pairs(row_hashes - hashes)
        is_explained = pairs_ignoring_column >= 1.5 * equal_pairs
        if chance < RARELY_SHARED and is_dated:
            is_explained &= TIMES_CHANCE * chance * pairs_ignoring_column >= equal_pairs
        if is_explained:
            return False
    return True


def _select_columns(table: RawTable, names: list[str]) -> RawTable:
    return replace(table, columns={name: column for name, column in table.columns.items() if name in names})


def copies(table: RawTable, compared: list[str], patient_columns: list[str]) -> pd.Index:
    """Return the numbers of the rows that repeat an earlier row in the `compared` columns, if chance cannot explain
    them.

    Rows that are also equal in `patient_columns` do not count as copies. Callers pass those columns when times are
    coarser than dates, because one patient may well have several similar cases in a year.
    """
    if patient_columns:
        table = table.take(np.flatnonzero(~repeats(_select_columns(table, [*compared, *patient_columns]))))
    table = _select_columns(table, compared)
    if table.columns and _are_beyond_chance(table):
        return table.rows[repeats(table)]
    return table.rows[:0]


def _refuse(table: RawTable, copied: pd.Index, compared: str) -> None:
    if len(copied):
        raise InputError(
            f"{table.place}: {len(copied):,} of {len(table.rows):,} rows repeat another in {compared}, far more than"
            " by chance. Each copy would count as a case. If they are copies, take them out of the table, or set"
            " 'source.duplicates' to drop, which needs an id or predictors. If they are not, set it to keep."
        )


def refuse_copies(table: RawTable) -> None:
    """Refuse a table without ids whose rows repeat far more often than chance allows."""
    _refuse(table, copies(table, list(table.columns), patient_columns=[]), "every column of the study")


def refuse_copies_under_new_ids(table: RawTable, names: list[str], cohort: pd.DataFrame) -> None:
    """Raise an InputError if far more of the cohort's cases than chance allows are copies with different ids.

    Cases are compared in outcome, time, site and the columns `names` of `table`. The readers of predictors and risks
    call this, and not the cohort's reader, so that changing the predictors does not rebuild the cohort.
    """
    if cohort.empty or not names:
        return
    columns = {f"table.{name}": table[name] for name in names if name in table.columns}
    for name, values in cohort.filter(["outcome", "follow_up", "time", "site", "encounter_id", "patient_id"]).items():
        columns[name] = RawColumn.of(table.place, name, as_arrow(values), table.rows)
    compared = [name for name in columns if name != "patient_id"]
    is_dated = "time" in cohort and pd.api.types.is_datetime64_any_dtype(cohort["time"])
    copied = copies(replace(table, columns=columns), compared, [] if is_dated else ["patient_id"])
    _refuse(table, copied, "their outcome, time and predictors or risk, under other ids")
