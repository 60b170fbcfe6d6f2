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
CODE_RANGES = [(90, 100), (880, 890), *((10**digits - 20, 10**digits) for digits in range(3, 11))]
"""Where registries put several adjacent codes, such as 990 to 999, or 99.7 to 99.9."""
MIN_OTHER_VALUES = 5
MIN_SENTINEL_COUNT = 10
MAX_CODES_IN_A_RUN = 20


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
            below = (column < low - 3 * (high - low)).sum()
            above = (column > high + 3 * (high - low)).sum()
            if high > low and below + above:
                usual = " to ".join(f"{float(f'{end:.2g}'):,g}" for end in (low, high))
                found.append(WildValues(name=name, usual=usual, far_below=below, far_above=above))
    return found


def _lie_apart(candidates: np.ndarray, others: pd.Series) -> np.ndarray:
    """Return which of the candidates lie far from the other values, given the count of each of those."""
    values = others.index.to_numpy(float)
    if len(values) < MIN_OTHER_VALUES:
        return np.zeros(len(candidates), bool)
    low, high = np.quantile(values, [0.01, 0.99], weights=others, method="inverted_cdf")
    # Among values that reach 0, -1 is near and still impossible.
    is_far = np.where(candidates < 0, (values >= 0).all(), candidates > high + (high - low) / 2)
    is_lonely = [(np.abs(values - value) < abs(value) / 10).sum() < MIN_OTHER_VALUES for value in candidates]
    return (is_far | (candidates < 2 * low - high)) & np.array(is_lonely, bool)


def _runs_of_codes(counts: pd.Series, fewest: float) -> list[float]:
    """Return the values of each run such as 990 to 999 that lies apart as a whole, with `fewest` rows or more."""
    values = counts.index.to_numpy(float)
    is_code = np.isin(values, SENTINEL_CODES)
    codes: list[float] = []
    # The longest codes go first, so that they are not among the other values of the shorter ones.
    for low, high in reversed(CODE_RANGES):
        for signed in (values, -values):
            in_run = (signed >= low) & (signed < high)
            is_run = 2 <= in_run.sum() <= MAX_CODES_IN_A_RUN and counts[in_run].sum() >= fewest
            if is_run and _lie_apart(values[in_run], counts[~in_run & ~is_code]).all():
                codes += list(values[in_run])
                is_code |= in_run
    return codes


def sentinel_codes(counts: pd.Series) -> list[str]:
    """Return the likely codes for missing, such as -1 and 999, given the count of each number: common and isolated."""
    fewest = max(MIN_SENTINEL_COUNT, counts.sum() / 1000)
    in_runs = _runs_of_codes(counts, fewest)
    counts = counts.drop(in_runs)
    is_code = counts.index.isin(SENTINEL_CODES)
    single = counts[is_code & (counts >= fewest)].index.to_numpy(float)
    return [f"{value:.15g}" for value in sorted([*in_runs, *single[_lie_apart(single, counts[~is_code])]])]


def refuse_codes(subject: str, counts: pd.Series, vouched: list[str], cure: str) -> None:
    """Refuse numbers with a likely code for missing, unless it is among the `vouched` ones."""
    real = pd.to_numeric(pd.Series(vouched, dtype="str"), errors="coerce")
    if codes := [code for code in sentinel_codes(counts) if float(code) not in real.to_list()]:
        listed = " and ".join(filter(None, [", ".join(codes[:-1]), codes[-1]]))
        raise InputError(
            f"{subject} often has {listed}, far from its other values. If that means unknown, {cure}. If"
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
