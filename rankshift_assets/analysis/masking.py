"""Withholds small counts from published results, so that no table points at a few patients."""

import re

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.schemas import SMALLEST_COUNT

MOST_LEVELS = 20
"""The most categories of one column that a table shows by name. The less common ones are pooled."""
OTHER = "(other)"
MISSING = "(missing)"
ROUGH_DECIMALS = 2
BAND = re.compile(
    r"(?P<name>.*?)(?:(?P<below>under|below|less than|up to|<=?|≤)|(?P<above>over|above|more than|>=?|≥))?"
    r"\s*(?P<number>(?:(?<!\w)-)?\d+(?:\.\d+)?(?:e[-+]\d+)?)",
    re.IGNORECASE,
)
"""The pattern of a category that is named for a range of numbers, such as "age under 55" or "55 to 64"."""


def is_small(count: float) -> bool:
    """Return whether a count is too small to publish. A count of 0 may be published."""
    return 0 < count < SMALLEST_COUNT


def published(count: int | None) -> int | None:
    """Return a count as it may be published: None in place of a count from 1 to 9."""
    return None if count is None or is_small(count) else count


def withheld(counts: pd.Series) -> pd.Series:
    """Return which counts of a breakdown to withhold from publication.

    Every small count is withheld. If there is only one, the next smallest is withheld too, since the total would
    otherwise reveal the small one.
    """
    is_withheld = counts.map(is_small).astype(bool)
    others = counts[~is_withheld & (counts > 0)]
    if is_withheld.sum() == 1 and len(others):
        is_withheld[others.idxmin()] = True
    return is_withheld


def share(count: int, total: int) -> float | None:
    """Return `count` over `total`, or None if the total is 0 or the share would reveal a small count."""
    if not total or is_small(count) or is_small(total - count):
        return None
    return count / total


def rough(score: Interval) -> Interval:
    """Return a score rounded to two decimals, for a group whose number of positives is withheld.

    An AUROC is a ratio whose denominator is the positives times the negatives, so its full digits would reveal both
    counts. With ten or more of each, any two decimals could come from any counts.
    """
    return Interval(
        estimate=round(score.estimate, ROUGH_DECIMALS),
        low=round(score.low, ROUGH_DECIMALS),
        high=round(score.high, ROUGH_DECIMALS),
    )


def to_ten_cases(part: float, total: int) -> float:
    """Return the share `part` of `total` cases, rounded to a multiple of ten cases so as to reveal no small count."""
    return min(round(part * total / SMALLEST_COUNT) * SMALLEST_COUNT / total, 1)


def _natural(level: object) -> tuple[str, float, int, str]:
    """Return a sort key that orders numbers in a name by size: "under 55" before "55 to 64", and "9" before "10"."""
    text = str(level)
    band = BAND.match(text[:200])
    if not band:
        return text, 0, 0, text
    if band["below"]:
        side = -1
    elif band["above"]:
        side = 1
    else:
        side = 0
    return band["name"].strip(" [("), float(band["number"]), side, text


def pooled_by_encounter(columns: pd.DataFrame, encounter: pd.Series) -> pd.DataFrame:
    """Return the subgroup columns of a log of scores, with the categories of under ten encounters pooled into one.

    One patient's many scores would otherwise make a rare category look common enough to name.
    """
    pooled = columns.copy()
    for name in columns.columns.drop("case_id", errors="ignore"):
        column = columns[name]
        encounters = encounter.groupby(column, observed=True).nunique()
        is_rare = column.isin(encounters.index[encounters < SMALLEST_COUNT])
        if is_rare.any():
            pooled[name] = column.astype("str").mask(is_rare, OTHER)
    return pooled


def common_levels(column: pd.Series) -> pd.Series:
    """Return a column as categories in their natural order, with missing values as a category of their own.

    Rare categories are pooled into one, since they could identify patients.
    """
    counts = column.value_counts()
    common = set(counts[counts >= SMALLEST_COUNT].index[:MOST_LEVELS])
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype)
    natural = column.cat.categories if is_ordered else sorted(common, key=_natural)
    text = column.astype("str").where(column.isin(common), OTHER)
    text = text.where(column.notna(), MISSING)
    common_in_order = [str(level) for level in natural if level in common and level != OTHER]
    order = dict.fromkeys([*common_in_order, OTHER, MISSING])
    return text.astype(pd.CategoricalDtype(list(order))).cat.remove_unused_categories()


def shared_range(scores: pd.DataFrame) -> tuple[float, float]:
    """Return the range of risks in a log of repeated scores beyond either end of which ten patients have a score.

    A curve stays inside this range, because the scores outside it may all be one patient's.
    """
    by_patient = scores[scores["weight"] > 0].groupby("patient_id")["risk"]
    return by_patient.min().nsmallest(SMALLEST_COUNT).max(), by_patient.max().nlargest(SMALLEST_COUNT).min()


def shared_thresholds(scores: pd.DataFrame, grid: np.ndarray) -> np.ndarray:
    """Return those thresholds of `grid` that cut a log of repeated scores into bands of ten or more patients each."""
    known = scores[scores["weight"] > 0]
    pairs = pd.DataFrame({"band": np.searchsorted(grid, known["risk"], "right"), "patient": known["patient_id"]})
    # Ten patients of each band are enough to tell whether several bands together have ten.
    pairs = pairs.drop_duplicates().groupby("band").head(SMALLEST_COUNT)
    thresholds: list[float] = []
    top_band = len(grid)
    for point in reversed(range(len(grid))):
        above = pairs["patient"][pairs["band"].between(point + 1, top_band)].nunique()
        below = pairs["patient"][pairs["band"] <= point].nunique()
        if above >= SMALLEST_COUNT and not is_small(below):
            thresholds.insert(0, grid[point])
            top_band = point
    return np.array(thresholds)
