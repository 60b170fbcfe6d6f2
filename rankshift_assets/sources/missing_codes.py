"""Detects numbers such as -1 and 999 that stand for a missing value in a numeric column."""

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError

NINES = [10**digits - less for digits in range(2, 11) for less in (1, 2, 3)]
"""Numbers such as 97, 98, 99 and 997, 998, 999, which registries use as codes for an unknown value."""
SENTINEL_CODES = [*range(-9, 0), *NINES, *(-code for code in NINES), 77, 88, 777, 888, 7777, 8888]
"""The single numbers that are commonly used to stand for a missing value."""
CODE_RANGES = [(90, 100), (880, 890), *((10**digits - 20, 10**digits) for digits in range(3, 11))]
"""The ranges in which registries put several adjacent codes for missing, such as 990 to 999, or 99.7 to 99.9."""
MIN_OTHER_VALUES = 5
"""The number of distinct values that counts as many, in judging whether a number such as 999 is a code for missing.

A column with fewer other values is not judged. A number with this many values within 10% of it is taken to be real.
"""
MIN_SENTINEL_COUNT = 10
"""The fewest rows that must hold a number before the number is suspected of being a code for missing."""
MAX_CODES_IN_A_RUN = 20
"""The most distinct values that a range of codes for missing may hold. More values suggest real measurements."""


def _lie_apart(candidates: np.ndarray, others: pd.Series) -> np.ndarray:
    """Return whether each candidate number lies far from the column's ordinary values.

    `others` holds the number of rows of each ordinary value, indexed by the value.
    """
    values = others.index.to_numpy(float)
    if len(values) < MIN_OTHER_VALUES:
        return np.zeros(len(candidates), bool)
    low, high = np.quantile(values, [0.01, 0.99], weights=others, method="inverted_cdf")
    # If no ordinary value is negative, any negative number counts as far, even -1 beside values that start at 0.
    is_far = np.where(candidates < 0, (values >= 0).all(), candidates > high + (high - low) / 2)
    is_lonely = [(np.abs(values - value) < abs(value) / 10).sum() < MIN_OTHER_VALUES for value in candidates]
    return (is_far | (candidates < 2 * low - high)) & np.array(is_lonely, bool)


def _runs_of_codes(counts: pd.Series, fewest: float) -> list[float]:
    """Return the values in each range of codes, such as 990 to 999, that lies far from the column's other values.

    `counts` holds the number of rows of each value. A range must have at least `fewest` rows in all.
    """
    values = counts.index.to_numpy(float)
    is_code = np.isin(values, SENTINEL_CODES)
    codes: list[float] = []
    # Take the longest codes first, so that 9990 is not counted as an ordinary value when 990 is judged.
    for low, high in reversed(CODE_RANGES):
        for signed in (values, -values):
            in_run = (signed >= low) & (signed < high)
            is_run = 2 <= in_run.sum() <= MAX_CODES_IN_A_RUN and counts[in_run].sum() >= fewest
            if is_run and _lie_apart(values[in_run], counts[~in_run & ~is_code]).all():
                codes += list(values[in_run])
                is_code |= in_run
    return codes


def sentinel_codes(counts: pd.Series) -> list[str]:
    """Return the numbers in a column that are probably codes for missing, such as -1 and 999, as text.

    `counts` holds the number of rows of each value. A code must be common, and lie far from the other values.
    """
    fewest = max(MIN_SENTINEL_COUNT, counts.sum() / 1000)
    in_runs = _runs_of_codes(counts, fewest)
    counts = counts.drop(in_runs)
    is_code = counts.index.isin(SENTINEL_CODES)
    candidates = counts[is_code & (counts >= fewest)].index.to_numpy(float)
    single_codes = candidates[_lie_apart(candidates, counts[~is_code])]
    return [f"{value:.15g}" for value in sorted([*in_runs, *single_codes])]


def refuse_codes(subject: str, counts: pd.Series, vouched: list[str], hint: str) -> None:
    """Raise an `InputError` if a column has a likely code for missing that is not among the `vouched` true values.

    `counts` holds the number of rows of each value. In the message, `subject` names the column and `hint` says how to
    declare the code as missing.
    """
    true_values = pd.to_numeric(pd.Series(vouched, dtype="str"), errors="coerce").to_list()
    codes = [code for code in sentinel_codes(counts) if float(code) not in true_values]
    if not codes:
        return
    listed = codes[0] if len(codes) == 1 else f"{', '.join(codes[:-1])} and {codes[-1]}"
    raise InputError(
        f"{subject} often has {listed}, far from its other values. If that means unknown, {hint}. If"
        " it is a true value, list it under 'not_missing'."
    )
