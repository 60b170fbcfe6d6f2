"""Numbers that are no quantities: dotted codes, and the codes that a file labels as unknown."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.words import is_listed

FEW_VALUES = 10
MANY_VALUES = 100
WIDEST_GAP = 10
"""Measurements lie closer together than codes do: on average no more than this many of their last digit apart."""
NO_ANSWER = re.compile(
    r"\b(do(n.?t| not|es not|esn.?t) (know|apply|remember)|not (known|sure|applicable|answered|asked|stated|assessed"
    r"|measured|recorded|done|available|ascertained)|no (answer|response|data)|unknown|unsure|refus\w+|declined"
    r"|missing|skip(ped)?|inapplicable|prefer not|dk|n/a)\b",
    re.IGNORECASE,
)


def _lie_as_measurements_do(values: np.ndarray, rows: int, decimals: int) -> bool:
    """Return whether sorted distinct numbers are many, or lie close together in their middle half."""
    if len(values) <= FEW_VALUES:
        return False
    middle = values[len(values) // 4 : -len(values) // 4]
    return len(values) > min(MANY_VALUES, rows / 2) or bool(np.diff(middle).mean() * 10**decimals <= WIDEST_GAP)


def why_dotted_codes(column: RawColumn) -> str | None:
    """Return what suggests that a column of decimals holds codes such as ICD-9's, if anything does."""
    if not column.is_text:
        return None
    dotted = column.text[column.text.str.fullmatch(r"\d+\.\d+")]
    if dotted.str.match(r"0\d").any():
        return "leading zeros"
    numbers = dotted.astype(float)
    if not numbers[numbers >= 1].duplicated().any():
        return None
    decimals = dotted.str.partition(".")[2].str.rstrip("0").str.len().max()
    if _lie_as_measurements_do(np.unique(numbers), column.counts.sum(), decimals):
        return None
    return "two spellings of one number"


def _lie_apart(labelled: pd.Series, values: pd.Series) -> pd.Series:
    """Return which labelled values lie beyond the others, past a wider gap than any among those."""
    others = np.unique(values[~labelled])
    if len(others) < 2:
        return labelled & False
    widest = np.diff(others).max()
    # A scale's labelled end joins the values next to it.
    top = others[-1]
    for value in np.sort(values[values > top]):
        top = value if value - top <= widest else top
    return labelled & ((values > top) | ((values < 0) & (others[0] >= 0)))


def refuse_labelled_codes(column: RawColumn, vouched: Sequence[str]) -> None:
    """Refuse numbers among which some have a label and seem to mean unknown: by that label, or by lying apart.

    A label with a number in it, such as "90 or more", is taken for a true value.
    """
    if not (column.labels and column.is_numeric):
        return
    labels = column.values.map(column.labels).astype("str")
    is_apart = _lie_apart(labels.notna(), column.values) & ~labels.str.contains(r"\d")
    says_so = labels.map(NO_ANSWER.search, na_action="ignore").notna()
    suspect = (is_apart | says_so) & ~is_listed(column, vouched)
    if suspect.any():
        in_order = column.values[suspect].sort_values().index
        codes = " and ".join(f'{column.text[at]} ("{labels[at]}")' for at in in_order)
        raise InputError(
            f"{column.place}, column '{column.name}': among its numbers the file labels {codes}. If that means"
            " unknown, list it under 'missing'. If it is a true value, list it under 'not_missing'."
        )
