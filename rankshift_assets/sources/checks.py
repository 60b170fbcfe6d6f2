"""Checks of data quality: measurements outside the prediction window, outliers, and coverage that changes by era."""

from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.engine.results import Result
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.sources.eras import ERAS

SHARP_CHANGE = 0.25
"""A warning is given if the share of cases that have a value differs between eras by this much or more."""


def outside_the_window(connection: duckdb.DuckDBPyConnection, measurements: Path, window_hours: int) -> list[str]:
    """Return a message if any measurement in the Parquet file lies outside the prediction window."""
    query = f"SELECT count(*) - count_if(hour >= 0 AND hour < ?) FROM {file_literal(measurements)}"
    ((outside,),) = connection.execute(query, [window_hours]).fetchall()
    return [f"{outside} measurements lie outside hours 0 to {window_hours}"] if outside else []


class WildValues(Result):
    """The numbers of extreme outliers in one column. `usual` is the range of the middle 98% of its values, as text."""

    name: str
    usual: str
    far_below: int
    far_above: int


def wild_values(columns: dict[str, pd.Series]) -> list[WildValues]:
    """Count the extreme outliers of each numeric column that has any.

    An outlier lies outside the range of the middle 98% of the values, by more than three times that range's width.
    """
    outliers = []
    for name, column in columns.items():
        if not pd.api.types.is_numeric_dtype(column):
            continue
        low, high = column.quantile([0.01, 0.99])
        below = (column < low - 3 * (high - low)).sum()
        above = (column > high + 3 * (high - low)).sum()
        if high > low and (below or above):
            rounded_ends = [float(f"{end:.2g}") for end in (low, high)]
            usual = " to ".join(f"{end:,g}" for end in rounded_ends)
            outliers.append(WildValues(name=name, usual=usual, far_below=below, far_above=above))
    return outliers


def coverage_by_era(present: pd.DataFrame, era: pd.Series) -> pd.DataFrame:
    """Return the share of each era's cases for which each boolean column of `present` is true.

    The result has a row for each column of `present`, and a column for each era.
    """
    shares = present.groupby(era.to_numpy()).mean()
    return shares.loc[[name for name in ERAS if name in shares.index]].T


def coverage_changes(coverage: pd.DataFrame) -> list[str]:
    """Return a warning for each row of `coverage` whose shares, one for each era, differ by `SHARP_CHANGE` or more."""
    changed = coverage[coverage.max(axis=1) - coverage.min(axis=1) >= SHARP_CHANGE]
    warnings = []
    for name, row in changed.iterrows():
        shares = ", ".join(f"{era} {share:.0%}" for era, share in row.items())
        warnings.append(f"coverage of '{name}' changes between eras: {shares}")
    return warnings
