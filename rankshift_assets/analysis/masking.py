"""Small counts are withheld, so that no table points at a few patients."""

import pandas as pd

SMALLEST_COUNT = 10
MOST_LEVELS = 20
OTHER, MISSING = "(other)", "(missing)"


def is_small(count: float) -> bool:
    return 0 < count < SMALLEST_COUNT


def withheld(counts: pd.Series) -> pd.Series:
    """Which of the counts that add up to a known total to withhold. One alone could be had by subtraction."""
    hidden = counts.map(is_small).astype(bool)
    others = counts[~hidden & (counts > 0)]
    if hidden.sum() == 1 and len(others):
        hidden[others.idxmin()] = True
    return hidden


def share(count: int, total: int) -> float | None:
    return None if not total or is_small(count) or is_small(total - count) else count / total


def common_levels(column: pd.Series) -> pd.Series:
    """The column as categories in their natural order. The name of a rare one could identify, so those are pooled."""
    counts = column.value_counts()
    common = set(counts[counts >= SMALLEST_COUNT].index[:MOST_LEVELS])
    natural = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else sorted(counts.index)
    text = column.astype("str").where(column.isin(common), OTHER).where(column.notna(), MISSING)
    order = dict.fromkeys([*(str(level) for level in natural if level in common), OTHER, MISSING])
    return text.astype(pd.CategoricalDtype(list(order))).cat.remove_unused_categories()
