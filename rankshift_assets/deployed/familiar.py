"""What the predictors were like in training, and warnings where new cases are not like that."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from rankshift_assets.analysis.masking import to_ten_cases
from rankshift_assets.engine.results import Result
from rankshift_assets.learners.pooling import pooled
from rankshift_assets.sources.cells.words import folded
from rankshift_assets.sources.checks import SHARP_CHANGE

NO_CHANCE, MOST_NAMED, OUTSIDE = 0.001, 10, 0.02
FEWEST_FOR_A_RANGE = 50


class Familiar(Result):
    predictor: str
    known: float
    """The share of cases that had a value."""
    plausible: tuple[float, float] | None
    """The usual range, widened on each side."""
    usual: tuple[float, float] | None = None
    """The middle 98% of a number, once its rare values are pooled."""
    outside: float = OUTSIDE
    """The share of values beyond `usual`. Pooling makes it larger where there are few."""


def _widened(column: pd.Series, low: float, high: float) -> tuple[float, float]:
    # Where nearly all cases have one value, as with a rare flag, the width is that of 0 and 1.
    width = (high - low) or max(abs(high), 1)
    if 0 < low < high and (column < low * low / high).mean() < NO_CHANCE:
        # The width alone often reaches below zero, and would let a glucose of 5.5 mmol/L pass for mg/dL.
        return max(low - width, low * low / high), high + width
    return low - width, high + width


def _described(name: str, column: pd.Series, patient: np.ndarray) -> Familiar:
    is_known = column.notna().to_numpy()
    known, values = to_ten_cases(is_known.mean(), len(column)) if not is_known.all() else 1, column[is_known]
    if not pd.api.types.is_numeric_dtype(column) or len(pd.unique(patient[is_known])) < FEWEST_FOR_A_RANGE:
        return Familiar(predictor=name, known=known, plausible=None)
    low, high = np.quantile(pooled(values.to_numpy(float), patient[is_known]), [OUTSIDE / 2, 1 - OUTSIDE / 2])
    outside = max(OUTSIDE, to_ten_cases(1 - values.between(low, high).mean(), len(values)))
    plausible = _widened(values, low, high)
    return Familiar(predictor=name, known=known, plausible=plausible, usual=(low, high), outside=outside)


def familiar(features: pd.DataFrame, patient: np.ndarray) -> list[Familiar]:
    """Each predictor's coverage and range, with no small count and no single patient's value."""
    return [_described(str(name), column, patient) for name, column in features.items()]


def as_in_training(column: pd.Series, categories: pd.Index) -> pd.Series:
    """A category in another letter case, or 1.0 for 1, is the one that training saw, if only one is like it."""
    spelling = pd.Series(categories, folded(pd.Series(categories, dtype="str")))
    alike = folded(column).map(spelling[~spelling.index.duplicated(keep=False)]).astype("str")
    return column.where(column.isin(categories) | alike.isna(), alike)


def _listed(opening: str, found: dict[str, str]) -> list[str]:
    named = ", ".join(f"{name} ({text})" for name, text in list(found.items())[:MOST_NAMED])
    more = f", and {len(found) - MOST_NAMED:,} more" if len(found) > MOST_NAMED else ""
    return [f"{opening}: {named}{more}."] if found else []


def _coverage_changed(before: float, known: int, cases: int) -> bool:
    """Sharply, and by more than so few cases could by chance."""
    tail = min(bdtr(known, cases, before), bdtr(cases - known, cases, 1 - before))
    return abs(known / cases - before) >= SHARP_CHANGE and tail < NO_CHANCE


def _unusual(values: pd.Series, each: Familiar) -> int:
    """The values that are implausible. If most are outside the usual range, and not by chance, then all of those."""
    if each.usual and (outside := (~values.between(*each.usual)).sum()) > len(values) / 2:
        is_chance = bdtr(len(values) - outside, len(values), 1 - each.outside) >= NO_CHANCE
        if not is_chance:
            return outside
    return (~values.between(*each.plausible)).sum() if each.plausible else 0


def _nearly_empty(features: pd.DataFrame, usual: list[Familiar]) -> list[str]:
    expected = [each.predictor for each in usual if each.known > 0.5]
    if count := (features[expected].isna().sum(axis=1) > len(expected) / 2).sum():
        return [f"Cases that lack most of the usual predictors, so that their risks rest on little: {count:,}."]
    return []


def unfamiliar(features: pd.DataFrame, usual: list[Familiar], categories: dict[str, pd.Index]) -> list[str]:
    """Counts alone, never a value."""
    unseen, far, coverage = {}, {}, {}
    for each in usual:
        name, column = each.predictor, features[each.predictor]
        if name in categories and (count := (~column.fillna("").isin(categories[name])).sum()):
            unseen[name] = f"{count:,}"
        if count := _unusual(column.dropna(), each):
            far[name] = f"{count:,}"
        if _coverage_changed(each.known, column.count(), len(column)):
            coverage[name] = f"{each.known:.0%} in training, {column.notna().mean():.0%} now"
    return [
        *_listed("Cases with a category that training did not see, or saw too rarely to learn", unseen),
        *_listed("Cases with a value far outside training, where a unit may have changed", far),
        *_listed("The share of cases that have a value has changed", coverage),
        *_nearly_empty(features, usual),
    ]
