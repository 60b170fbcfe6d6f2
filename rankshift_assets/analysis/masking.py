"""Small counts are withheld, so that no table points at a few patients."""

import re

import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.schemas import SMALLEST_COUNT

MOST_LEVELS = 20
OTHER = "(other)"
MISSING = "(missing)"
ROUGH_DECIMALS = 2
BAND = re.compile(
    r"(?P<name>.*?)(?:(?P<below>under|below|less than|up to|<=?|≤)|(?P<above>over|above|more than|>=?|≥))?"
    r"\s*(?P<number>(?:(?<!\w)-)?\d+(?:\.\d+)?(?:e[-+]\d+)?)",
    re.IGNORECASE,
)


def is_small(count: float) -> bool:
    return 0 < count < SMALLEST_COUNT


def withheld(counts: pd.Series) -> pd.Series:
    """Return which of the counts to withhold: the small ones, and a second where the total would give one away."""
    hidden = counts.map(is_small).astype(bool)
    others = counts[~hidden & (counts > 0)]
    if hidden.sum() == 1 and len(others):
        hidden[others.idxmin()] = True
    return hidden


def share(count: int, total: int) -> float | None:
    return None if not total or is_small(count) or is_small(total - count) else count / total


def rough(score: Interval) -> Interval:
    """Round the score of a group whose count is withheld.

    An AUROC is a whole number over positives times negatives, so its digits would give both. With ten or more of each,
    any two decimals could come from any counts.
    """
    return Interval(**{name: round(value, ROUGH_DECIMALS) for name, value in score})


def to_ten_cases(part: float, total: int) -> float:
    """Round a share of `total` to ten cases, so that it gives no withheld count away."""
    return min(round(part * total / SMALLEST_COUNT) * SMALLEST_COUNT / total, 1)


def _natural(level: object) -> tuple[str, float, int, str]:
    """Return a sort key that orders numbers in a name by size: "under 55" before "55 to 64", and "9" before "10"."""
    text = str(level)
    if not (found := BAND.match(text[:200])):
        return text, 0, 0, text
    side = -1 if found["below"] else 1 if found["above"] else 0
    return found["name"].strip(" [("), float(found["number"]), side, text


def common_levels(column: pd.Series) -> pd.Series:
    """Return the column as categories in their natural order. Rare levels could identify, so they are pooled."""
    counts = column.value_counts()
    common = set(counts[counts >= SMALLEST_COUNT].index[:MOST_LEVELS])
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype)
    natural = column.cat.categories if is_ordered else sorted(common, key=_natural)
    text = column.astype("str").where(column.isin(common), OTHER).where(column.notna(), MISSING)
    order = dict.fromkeys([*(str(level) for level in natural if level in common), OTHER, MISSING])
    return text.astype(pd.CategoricalDtype(list(order))).cat.remove_unused_categories()
