"""Data quality checks: rows outside the window, outliers, codes for missing, and coverage by era."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from rankshift_assets.engine.results import Result
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.eras import ERAS

SHARP_CHANGE = 0.25
NINES = [10**digits - less for digits in range(2, 11) for less in (1, 2, 3)]
SENTINEL_CODES = [*range(-9, 0), *NINES, *(-code for code in NINES), 77, 88, 777, 888, 7777, 8888]
MIN_OTHER_VALUES, MIN_SENTINEL_COUNT = 5, 10


def outside_the_window(connection: duckdb.DuckDBPyConnection, measurements: Path, window_hours: int) -> list[str]:
    query = f"SELECT count(*) - count_if(hour >= 0 AND hour < ?) FROM {file_literal(measurements)}"
    ((outside,),) = connection.execute(query, [window_hours]).fetchall()
    return [f"{outside} measurements lie outside hours 0 to {window_hours}"] if outside else []


class WildValues(Result):
    name: str
    usual: str
    far_below: int
    far_above: int


def wild_values(columns: dict[str, pd.Series]) -> list[WildValues]:
    """Count each column's outliers: values beyond the middle 98% by more than three times its width."""
    found = []
    for name, column in columns.items():
        if pd.api.types.is_numeric_dtype(column):
            low, high = column.quantile([0.01, 0.99])
            below, above = (column < low - 3 * (high - low)).sum(), (column > high + 3 * (high - low)).sum()
            if high > low and below + above:
                usual = " to ".join(f"{float(f'{end:.2g}'):,g}" for end in (low, high))
                found.append(WildValues(name=name, usual=usual, far_below=below, far_above=above))
    return found


def sentinel_codes(counts: pd.Series) -> list[str]:
    """Return the likely codes for missing, such as -1 and 999, given the count of each number: common and isolated."""
    values = counts.index.to_numpy(float)
    is_code = np.isin(values, SENTINEL_CODES)
    others = values[~is_code]
    if len(others) < MIN_OTHER_VALUES:
        return []
    low, high = np.quantile(others, [0.01, 0.99], weights=counts[~is_code], method="inverted_cdf")
    # Among values that reach 0, -1 is near and still impossible.
    apart = np.where(values < 0, (others >= 0).all(), values > high + (high - low) / 2) | (values < 2 * low - high)
    lonely = [(np.abs(others - value) < abs(value) / 10).sum() < MIN_OTHER_VALUES for value in values[is_code]]
    suspect = counts[is_code][apart[is_code] & np.array(lonely, bool)]
    return [f"{value:.0f}" for value in sorted(suspect.index[suspect >= max(MIN_SENTINEL_COUNT, counts.sum() / 1000)])]


def refuse_codes(subject: str, counts: pd.Series, vouched: list[str], cure: str) -> None:
    """Refuse numbers with a likely code for missing, unless it is among the `vouched` ones."""
    real = pd.to_numeric(pd.Series(vouched, dtype="str"), errors="coerce")
    if codes := [code for code in sentinel_codes(counts) if float(code) not in real.to_list()]:
        raise InputError(
            f"{subject} often has {' and '.join(codes)}, far from its other values. If that means unknown, {cure}. If"
            " it is a true value, list it under 'not_missing'."
        )


def coverage_by_era(present: pd.DataFrame, era: pd.Series) -> pd.DataFrame:
    """Return, for each boolean column, the share of each era's cases for which it is true."""
    shares = present.groupby(era.to_numpy()).mean()
    return shares.loc[[name for name in ERAS if name in shares.index]].T


def coverage_changes(coverage: pd.DataFrame) -> list[str]:
    sharp = coverage[coverage.max(axis=1) - coverage.min(axis=1) >= SHARP_CHANGE]
    return [
        f"coverage of '{name}' changes between eras: " + ", ".join(f"{era} {share:.0%}" for era, share in row.items())
        for name, row in sharp.iterrows()
    ]
