"""Detects numbers that are not quantities: codes such as ICD-9's 250.01, and codes labelled as unknown."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.words import is_listed

FEW_VALUES = 10
"""A column with at most this many distinct decimal numbers may hold codes, however close the numbers lie."""
MANY_VALUES = 100
"""A column with more distinct decimal numbers than this is taken to hold measurements, and not codes."""
WIDEST_GAP = 10
"""The largest mean gap between a column's sorted distinct decimals at which they still look like measurements.

The gap is counted in steps of the last digit, so 7.1 and 7.4 are 3 apart. Codes such as ICD-9's lie further apart.
"""
NO_ANSWER = re.compile(
    r"\b(do(n.?t| not|es not|esn.?t) (know|apply|remember)|not (known|sure|applicable|answered|asked|stated|assessed"
    r"|measured|recorded|done|available|ascertained)|no (answer|response|data)|unknown|unsure|refus\w+|declined"
    r"|missing|skip(ped)?|inapplicable|prefer not|dk|n/a)\b",
    re.IGNORECASE,
)
"""Matches the value labels that surveys use for a missing answer, such as "don't know" and "refused"."""


def _look_like_measurements(values: np.ndarray, rows: int, decimals: int) -> bool:
    """Return whether sorted distinct numbers are many, or lie close together in their middle half."""
    if len(values) <= FEW_VALUES:
        return False
    middle = values[len(values) // 4 : -len(values) // 4]
    return len(values) > min(MANY_VALUES, rows / 2) or bool(np.diff(middle).mean() * 10**decimals <= WIDEST_GAP)


def why_dotted_codes(column: RawColumn) -> str | None:
    """Return the evidence that a column of decimals holds codes such as ICD-9's, or None if there is none."""
    if not column.is_text:
        return None
    dotted = column.text[column.text.str.fullmatch(r"\d+\.\d+")]
    if dotted.str.match(r"0\d").any():
        return "leading zeros"
    numbers = dotted.astype(float)
    if not numbers[numbers >= 1].duplicated().any():
        return None
    decimals = dotted.str.partition(".")[2].str.rstrip("0").str.len().max()
    if _look_like_measurements(np.unique(numbers), column.counts.sum(), decimals):
        return None
    return "two spellings of one number"


def _labelled_outliers(labelled: pd.Series, values: pd.Series) -> pd.Series:
    """Return which labelled values lie far outside the unlabelled ones, as 99 does beside a scale of 1 to 5.

    A value is far outside if it is negative while no unlabelled value is, or if it lies above the unlabelled values
    past a gap that is wider than any gap among them.
    """
    unlabelled = np.unique(values[~labelled])
    if len(unlabelled) < 2:
        return pd.Series(False, labelled.index)
    widest_gap = np.diff(unlabelled).max()
    # A labelled value that closely follows the others, such as 10 for "worst pain", still belongs to the scale.
    top_of_scale = unlabelled[-1]
    for value in np.sort(values[values > top_of_scale]):
        if value - top_of_scale <= widest_gap:
            top_of_scale = value
    return labelled & ((values > top_of_scale) | ((values < 0) & (unlabelled[0] >= 0)))


def refuse_labelled_codes(column: RawColumn, true_values: Sequence[str]) -> None:
    """Raise an InputError if a numeric column has labelled values that seem to mean unknown, such as 99 for "refused".

    A value is suspect if its label says that there is no answer, or if it lies far outside the unlabelled values and
    its label has no digit (so "90 or more" passes). The values in `true_values` are never suspect.
    """
    if not (column.labels and column.is_numeric):
        return
    labels = column.values.map(column.labels).astype("str")
    is_outlier = _labelled_outliers(labels.notna(), column.values) & ~labels.str.contains(r"\d")
    means_no_answer = labels.map(NO_ANSWER.search, na_action="ignore").notna()
    suspect = (is_outlier | means_no_answer) & ~is_listed(column, true_values)
    if suspect.any():
        in_order = column.values[suspect].sort_values().index
        codes = " and ".join(f'{column.text[position]} ("{labels[position]}")' for position in in_order)
        raise InputError(
            f"{column.place}, column '{column.name}': among its numbers the file labels {codes}. If that means"
            " unknown, list it under 'missing'. If it is a true value, list it under 'not_missing'."
        )
