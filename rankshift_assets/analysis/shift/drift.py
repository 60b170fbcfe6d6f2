"""The drift of a study's predictors: how each one's distribution changed from the training era to the test era."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from rankshift_assets.analysis import masking
from rankshift_assets.schemas import SMALLEST_COUNT

LEVEL = 0.01
"""The significance level of the chi-squared tests of drift, for all predictors together."""
LEAST_EFFECT = 0.1
"""The smallest effect size that counts as drift. The same limit is usual for a standardised difference."""
LEAST_SHARE = 0.05
"""A predictor can be said to have vanished only if at least this share of the earlier cases had a usable value."""
LEAST_EXPECTED = 20
"""A predictor can be said to have vanished only if this many later cases would be expected to have a usable value."""
MOST_LEFT = 0.2
"""A predictor has vanished if its share of usable values fell to this fraction of the earlier share, or lower."""
VALUE = "value"
MISSING = "share missing"


@dataclass(frozen=True)
class PredictorDrift:
    """One predictor's change from the earlier cases to the later ones."""

    distance: float
    """The total variation distance between the earlier and the later distribution, over deciles or categories. Missing
    values form a category of their own."""
    effect_size: float
    """Cohen's h, generalised to the predictor's deciles or categories. It is large even if a rare flag gets rarer."""
    is_clear: bool
    """Whether the predictor's change is statistically significant, with a correction for the number of predictors."""
    aspect: str
    """What about the predictor changed most: its value, its share of missing values, or the share of one category."""
    level: str | None
    standardised_difference: float
    """The change in the mean of the predictor's most changed aspect, over the pooled standard deviation."""
    vanished: bool

    @property
    def drifted(self) -> bool:
        """Whether the predictor's change is both statistically significant and large enough to matter."""
        return self.is_clear and self.effect_size >= LEAST_EFFECT


Drifts = dict[str, PredictorDrift]
"""The drift of each predictor, by the predictor's name."""


def _binned_change(column: pd.Series, later: np.ndarray) -> tuple[float, float, float]:
    """Return a predictor's total variation distance, effect size and chi-squared p-value between two sets of cases.

    With p and q the shares of the predictor's bins among the earlier and the later cases, the distance is sum(|p - q|)
    / 2, and the effect size is 2 arccos(sum(sqrt(p q))). That effect size is Cohen's h (1988) for a flag, and is near
    the standardised difference for a small shift of a normal variable.
    """
    if pd.api.types.is_numeric_dtype(column):
        # A bin is a tenth of the ranks. The mean ranks of a flag's two values lie half the range apart, so they never
        # share a bin, even if one value is rare.
        bins = (column.rank(pct=True) * 10).fillna(11).to_numpy().astype(int)
    else:
        bins = masking.common_levels(column).cat.codes.to_numpy()
    counts = np.array([np.bincount(bins[in_era], minlength=bins.max() + 1) for in_era in (~later, later)])
    counts = counts[:, counts.any(0)]
    shares = counts / counts.sum(1, keepdims=True)
    expected = np.outer(counts.sum(1), counts.sum(0)) / len(bins)
    p_value = chdtrc(max(counts.shape[1] - 1, 1), ((counts - expected) ** 2 / expected).sum())
    effect_size = 2 * np.arccos(min(np.sqrt(shares[0] * shares[1]).sum(), 1))
    distance = np.abs(shares[1] - shares[0]).sum() / 2
    return distance, effect_size, p_value


def _standardised_difference(column: pd.Series, later: np.ndarray) -> float:
    """Return the later cases' mean less the earlier cases', over the pooled SD, or 0 if either has too few values."""
    early = column[~later].dropna().astype(float)
    late = column[later].dropna().astype(float)
    if min(len(early), len(late)) < SMALLEST_COUNT:
        return 0.0
    difference = late.mean() - early.mean()
    spread = np.sqrt((early.var() + late.var()) / 2)
    if not spread:
        return float(np.sign(difference) * np.inf) if difference else 0.0
    return difference / spread


def _aspects(column: pd.Series) -> dict[tuple[str, str | None], pd.Series]:
    """Return the numeric views of a predictor whose means can drift, keyed by a description and a category.

    The views are the value of a number, an indicator for each category, and an indicator of missing values.
    """
    if pd.api.types.is_numeric_dtype(column):
        # Clipping keeps a few extreme values from inflating the standard deviation and hiding a shift.
        clipped = column.clip(*column.quantile([0.01, 0.99])) if column.nunique() > 2 else column
        return {(VALUE, None): clipped, (MISSING, None): column.isna()}
    levels = masking.common_levels(column)
    shares = {(f"share of {level}", level): levels == level for level in levels.cat.categories}
    return {**shares, (MISSING, masking.MISSING): column.isna()}


def _has_vanished(column: pd.Series, later: np.ndarray) -> bool:
    """Return whether a predictor became missing, took codes that the earlier cases lack, or stopped varying."""

    def has_gone(present: pd.Series) -> bool:
        before = present[~later].mean()
        was_common = before >= LEAST_SHARE and before * later.sum() >= LEAST_EXPECTED
        return was_common and present[later].mean() <= MOST_LEFT * before

    usable = column.notna()
    if not pd.api.types.is_numeric_dtype(column):
        usable &= column.isin(column[~later])
    if has_gone(usable):
        return True
    is_constant_later = column[later].nunique() == 1
    has_another_value = usable & ~column.isin(column[later])
    return is_constant_later and has_gone(has_another_value)


def predictor_drift(features: pd.DataFrame, later: np.ndarray) -> Drifts:
    """Return the drift of each column of `features`, from the rows where `later` is false to those where it is true."""
    drifts = {}
    for name, column in features.items():
        distance, effect_size, p_value = _binned_change(column, later)
        differences = {aspect: _standardised_difference(values, later) for aspect, values in _aspects(column).items()}
        aspect, level = max(differences, key=lambda key: abs(differences[key]))
        drifts[str(name)] = PredictorDrift(
            distance=distance,
            effect_size=effect_size,
            is_clear=p_value < LEVEL / features.shape[1],
            aspect=aspect,
            level=level,
            standardised_difference=differences[aspect, level],
            vanished=_has_vanished(column, later),
        )
    return drifts


def drift_between_eras(features: pd.DataFrame, era: pd.Series) -> Drifts:
    """Return the drift of each column of `features` from the training era to the test era.

    `era` gives the era of each row, and rows that are absent from `era` are left out.
    """
    compared_eras = era[era != "validation"]
    return predictor_drift(features.loc[compared_eras.index], (compared_eras == "test").to_numpy())
