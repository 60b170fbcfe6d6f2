"""Rows that repeat, as after a join or a second load, and would put one case on both sides of a split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import dates
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.files.typed import as_arrow

FEWEST_REPEATS = 10
LEAST_SHARE = 0.01
TIMES_CHANCE = 10
RARELY_SHARED = 0.01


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


def _are_beyond_chance(table: RawTable) -> bool:
    """Return whether rows repeat far more often than chance allows.

    Columns that go together make rows equal by chance too. But then many more rows differ in just one column.
    In a table with dates, rows that differ just in a value that few rows share, such as the date or an exact risk,
    explain only as many as would share it by chance.
    """
    rows = len(table.rows)
    if repeats(table).sum() < max(FEWEST_REPEATS, LEAST_SHARE * rows):
        return False
    columns = _column_hashes(table)
    whole = np.sum(columns, axis=0)
    all_pairs = rows * (rows - 1) / 2
    equal = _equal_pairs(whole)
    chances = [_equal_pairs(column) / all_pairs for column in columns]
    if equal <= TIMES_CHANCE * all_pairs * np.prod(chances):
        return False
    is_dated = any(dates.looks_like_dates(column) for column in table.columns.values())
    for hashes, chance in zip(columns, chances, strict=True):
        but_for_this = _equal_pairs(whole - hashes)
        is_explained = but_for_this >= 1.5 * equal
        if chance < RARELY_SHARED and is_dated:
            is_explained &= TIMES_CHANCE * chance * but_for_this >= equal
        if is_explained:
            return False
    return True


def _only(table: RawTable, names: list[str]) -> RawTable:
    return replace(table, columns={name: column for name, column in table.columns.items() if name in names})


def copies(table: RawTable, compared: list[str], patient: list[str]) -> pd.Index:
    """Return the rows that equal an earlier one in the `compared` columns, if those are far more than by chance.

    Rows that are also equal in the columns `patient` are no copies. That serves where times are no dates: one
    patient may have several like cases in a year, but hardly on one date.
    """
    if patient:
        table = table.take(np.flatnonzero(~repeats(_only(table, [*compared, *patient]))))
    table = _only(table, compared)
    return table.rows[repeats(table)] if table.columns and _are_beyond_chance(table) else table.rows[:0]


def _refuse(table: RawTable, copied: pd.Index, compared: str) -> None:
    if len(copied):
        raise InputError(
            f"{table.place}: {len(copied):,} of {len(table.rows):,} rows repeat another in {compared}, far more than"
            " by chance. Each copy would count as a case. If they are copies, take them out of the table, or set"
            " 'source.duplicates' to drop, which needs an id or predictors. If they are not, set it to keep."
        )


def refuse_copies(table: RawTable) -> None:
    """Refuse a table without ids whose rows repeat far more often than chance allows."""
    _refuse(table, copies(table, list(table.columns), patient=[]), "every column of the study")


def refuse_copies_under_new_ids(table: RawTable, names: list[str], cohort: pd.DataFrame) -> None:
    """Refuse a cohort whose cases repeat in their outcome, time and site, and in the columns `names` of its `table`.

    The readers of those columns ask this, so that a cohort with ids does not depend on the choice of predictors.
    """
    if cohort.empty or not names:
        return
    columns = {f"table.{name}": table[name] for name in names if name in table.columns}
    for name, values in cohort.filter(["outcome", "follow_up", "time", "site", "patient_id"]).items():
        columns[name] = RawColumn.of(table.place, name, as_arrow(values), table.rows)
    compared = [name for name in columns if name != "patient_id"]
    is_dated = "time" in cohort and pd.api.types.is_datetime64_any_dtype(cohort["time"])
    copied = copies(replace(table, columns=columns), compared, [] if is_dated else ["patient_id"])
    _refuse(table, copied, "their outcome, time and predictors or risk, under other ids")
