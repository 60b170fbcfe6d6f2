"""Drift of the predictors: between a study's eras, and between a model's training cases and a batch of new ones."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtrc

from rankshift_assets.analysis import masking
from rankshift_assets.engine.results import Result
from rankshift_assets.learners.microaggregation import pooled
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.checks import SHARP_CHANGE

LEVEL = 0.01
"""Of the chi-squared test, over all predictors together."""
LEAST_EFFECT = 0.1
"""The effect size from which a drift counts, as is usual for a standardised difference."""
LEAST_SHARE = 0.05
LEAST_EXPECTED = 20
MOST_LEFT = 0.2
"""A predictor has vanished if it had this share, would be expected in so many later cases, and keeps at most this."""
NO_CHANCE = 0.001
OUTSIDE = 0.02
FEWEST_FOR_A_RANGE = 50
BEYOND_DOUBT = 1e-6
"""The level of the test by which a batch is refused. It is made for each of up to thousands of predictors."""
FEWEST_OF_A_BATCH = 20
NEXT_TO_NONE = 0.1
NEXT_TO_ALL = 0.99
VALUE = "value"
MISSING = "share missing"


@dataclass(frozen=True)
class PredictorDrift:
    """One predictor's change from the earlier cases to the later ones."""

    distance: float
    """The total variation distance over tenths or levels, with missing as a level."""
    effect_size: float
    """Cohen's h over the same bins. Unlike the distance, it sees a rare flag become several times rarer."""
    is_clear: bool
    aspect: str
    """What moved most: the value, the share that is missing, or the share of a level."""
    level: str | None
    standardised_difference: float
    """Of that aspect."""
    vanished: bool

    @property
    def drifted(self) -> bool:
        """Whether the change is both clear of chance and large enough to count."""
        return self.is_clear and self.effect_size >= LEAST_EFFECT


Drifts = dict[str, PredictorDrift]


def _binned_change(column: pd.Series, later: np.ndarray) -> tuple[float, float, float]:
    """Return the total variation distance, the effect size, and the p-value of Pearson's chi-squared test.

    With p and q the shares of the bins before and after, the distance is sum(|p - q|) / 2, and the effect size is
    2 arccos(sum(sqrt(p q))). That is Cohen's h (1988) for a flag, and near the standardised difference for a small
    shift of a normal variable.
    """
    if pd.api.types.is_numeric_dtype(column):
        # Tied values share a rank, so the two values of a flag are never in one bin.
        bins = (column.rank(pct=True) * 10).fillna(11).to_numpy().astype(int)
    else:
        bins = masking.common_levels(column).cat.codes.to_numpy()
    counts = np.array([np.bincount(bins[side], minlength=bins.max() + 1) for side in (~later, later)])
    counts = counts[:, counts.any(0)]
    shares = counts / counts.sum(1, keepdims=True)
    expected = np.outer(counts.sum(1), counts.sum(0)) / len(bins)
    p_value = chdtrc(max(counts.shape[1] - 1, 1), ((counts - expected) ** 2 / expected).sum())
    effect_size = 2 * np.arccos(min(np.sqrt(shares[0] * shares[1]).sum(), 1))
    return np.abs(shares[1] - shares[0]).sum() / 2, effect_size, p_value


def _standardised_difference(column: pd.Series, later: np.ndarray) -> float:
    """Return the later mean less the earlier, over their pooled SD; or 0 where either side has too few values."""
    early, late = (column[side].dropna().astype(float) for side in (~later, later))
    if min(len(early), len(late)) < SMALLEST_COUNT:
        return 0.0
    difference = late.mean() - early.mean()
    spread = np.sqrt((early.var() + late.var()) / 2)
    if not spread:
        return float(np.sign(difference) * np.inf) if difference else 0.0
    return difference / spread


def _aspects(column: pd.Series) -> dict[tuple[str, str | None], pd.Series]:
    """Return the numbers whose mean can move, by aspect and level."""
    if pd.api.types.is_numeric_dtype(column):
        # A few wild values would swell the SD and hide a shift.
        clipped = column.clip(*column.quantile([0.01, 0.99])) if column.nunique() > 2 else column
        return {(VALUE, None): clipped, (MISSING, None): column.isna()}
    levels = masking.common_levels(column)
    shares = {(f"share of {level}", level): levels == level for level in levels.cat.categories}
    return {**shares, (MISSING, masking.MISSING): column.isna()}


def _has_vanished(column: pd.Series, later: np.ndarray) -> bool:
    """Whether it became missing, changed to codes that the earlier cases lack, or stopped varying."""

    def has_gone(present: pd.Series) -> bool:
        before = present[~later].mean()
        was_common = before >= LEAST_SHARE and before * later.sum() >= LEAST_EXPECTED
        return was_common and present[later].mean() <= MOST_LEFT * before

    usable = column.notna()
    if not pd.api.types.is_numeric_dtype(column):
        usable &= column.isin(column[~later])
    return has_gone(usable) or (column[later].nunique() == 1 and has_gone(usable & ~column.isin(column[later])))


def predictor_drift(features: pd.DataFrame, later: np.ndarray) -> Drifts:
    """Return the drift of each column from the other rows to those that `later` marks."""
    found = {}
    for name, column in features.items():
        distance, effect_size, p_value = _binned_change(column, later)
        moved = {aspect: _standardised_difference(values, later) for aspect, values in _aspects(column).items()}
        aspect, level = most = max(moved, key=lambda aspect: abs(moved[aspect]))
        found[str(name)] = PredictorDrift(
            distance=distance,
            effect_size=effect_size,
            is_clear=p_value < LEVEL / features.shape[1],
            aspect=aspect,
            level=level,
            standardised_difference=moved[most],
            vanished=_has_vanished(column, later),
        )
    return found


def drift_between_eras(features: pd.DataFrame, era: pd.Series) -> Drifts:
    """Return the drift of each column from the training era to the test era, on the rows that `era` has."""
    ends = era[era != "validation"]
    return predictor_drift(features.loc[ends.index], (ends == "test").to_numpy())


class InputDrift(Result):
    """One input of an exported model, in training and in new cases. The shares are rounded to ten cases."""

    predictor: str
    known_before: float
    known: float
    unusual_before: float
    unusual: float
    finding: Literal["recoded", "vanished", "coverage", "shifted"] | None


@dataclass(frozen=True)
class BatchDrift:
    """One predictor in a batch of new cases, against training. Each array has a flag for each case."""

    profile: "TrainingProfile"
    missing: np.ndarray
    unusual: np.ndarray
    """Beyond the usual range, or of a category that training did not learn."""
    extreme: np.ndarray
    """Those of the unusual values that are implausible. Every unknown category is."""

    @functools.cached_property
    def known(self) -> int:
        return len(self.missing) - int(np.count_nonzero(self.missing))

    @property
    def coverage_changed(self) -> bool:
        """Whether the share of known values moved sharply, and by more than so few cases could by chance."""
        cases = len(self.missing)
        before = self.profile.known
        if abs(self.known / cases - before) < SHARP_CHANGE:
            return False
        return min(bdtr(self.known, cases, before), bdtr(cases - self.known, cases, 1 - before)) < NO_CHANCE

    @property
    def has_vanished(self) -> bool:
        """Whether next to none of a batch have a value, where training had too few gaps to learn from."""
        cases = len(self.missing)
        before = self.profile.known
        return cases >= FEWEST_OF_A_BATCH and before >= NEXT_TO_ALL and self.known <= NEXT_TO_NONE * cases

    def _is_more_unusual(self, least: float, level: float) -> bool:
        count = int(np.count_nonzero(self.unusual))
        return count > least * self.known and bdtr(self.known - count, self.known, 1 - self.profile.outside) < level

    def summary(self) -> InputDrift:
        cases = len(self.missing)
        profile = self.profile
        findings: dict[Any, bool] = {
            "vanished": self.has_vanished,
            "recoded": self.is_recoded(BEYOND_DOUBT),
            "coverage": self.coverage_changed,
            "shifted": self._is_more_unusual(profile.outside + LEAST_SHARE, BEYOND_DOUBT),
        }
        return InputDrift(
            predictor=profile.predictor,
            known_before=profile.known,
            known=1 if self.known == cases else masking.to_ten_cases(self.known / cases, cases),
            unusual_before=profile.outside,
            unusual=masking.to_ten_cases(self.unusual.sum() / self.known, self.known) if self.known else 0,
            finding=next((name for name, holds in findings.items() if holds), None),
        )

    def is_recoded(self, level: float) -> bool:
        """Whether so many values are unusual that the unit or the codes seem to have changed, at this level of a test.

        That takes most values of a number, and a quarter more unknown categories than training had.
        """
        return self._is_more_unusual(0.5 if self.profile.levels is None else self.profile.outside + SHARP_CHANGE, level)


class TrainingProfile(Result):
    """One predictor in training, with no small count and no single patient's value."""

    predictor: str
    known: float
    """The share of cases that had a value."""
    levels: list[str] | None = None
    """The categories that the model tells apart. A number has None."""
    usual: tuple[float, float] | None = None
    """The middle 98% of a number, once its rare values are pooled."""
    plausible: tuple[float, float] | None = None
    """The usual range, widened on each side."""
    outside: float = OUTSIDE
    """The share of values beyond `usual` or `levels`. Pooling makes it larger where there are few."""

    @classmethod
    def of(cls, column: pd.Series, patient: np.ndarray, levels: list[str] | None = None) -> "TrainingProfile":
        is_known = column.notna().to_numpy()
        known = 1 if is_known.all() else masking.to_ten_cases(is_known.mean(), len(column))
        values = column[is_known]

        def share_outside(inside: pd.Series) -> float:
            return max(OUTSIDE, masking.to_ten_cases(1 - inside.mean(), len(values))) if len(values) else OUTSIDE

        if levels is not None:
            return cls(predictor=column.name, known=known, levels=levels, outside=share_outside(values.isin(levels)))
        if not pd.api.types.is_numeric_dtype(column) or len(pd.unique(patient[is_known])) < FEWEST_FOR_A_RANGE:
            return cls(predictor=column.name, known=known)
        low, high = np.quantile(pooled(values.to_numpy(float), patient[is_known]), [OUTSIDE / 2, 1 - OUTSIDE / 2])
        outside = share_outside(values.between(low, high))
        plausible = _widened(values, low, high)
        return cls(predictor=column.name, known=known, usual=(low, high), plausible=plausible, outside=outside)

    def compare(self, values: np.ndarray) -> BatchDrift:
        """Compare new values with training. A missing one is NaN, or among categories the empty text."""
        if values.dtype == object:
            missing = values == ""
            known = {"", *(self.levels or ())}
            unknown = np.array([value not in known for value in values], bool) & (self.levels is not None)
            return BatchDrift(self, missing, unknown, unknown)
        usual = self.usual or (-np.inf, np.inf)
        plausible = self.plausible or (-np.inf, np.inf)
        unusual, extreme = ((values < low) | (values > high) for low, high in (usual, plausible))
        return BatchDrift(self, np.isnan(values), unusual, extreme)


def _widened(column: pd.Series, low: float, high: float) -> tuple[float, float]:
    # Where nearly all cases have one value, as with a rare flag, the width is that of 0 and 1.
    width = (high - low) or max(abs(high), 1)
    if 0 < low < high and (column < low * low / high).mean() < NO_CHANCE:
        # The width alone often reaches below zero, and would let a glucose of 5.5 mmol/L pass for mg/dL.
        return max(low - width, low * low / high), high + width
    return low - width, high + width
