"""Compares the predictors in a batch of new cases with those on which an exported model was trained."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from rankshift_assets.analysis import masking
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.learners.microaggregation import pooled
from rankshift_assets.sources.checks import SHARP_CHANGE
from rankshift_assets.sources.missing_codes import MIN_OTHER_VALUES, MIN_SENTINEL_COUNT, SENTINEL_CODES, sentinel_codes

NO_CHANCE = 0.001
"""The limit below which something counts as negligible. It serves as the p-value for a change in how often a predictor
is missing, and as the share of very low training values that still counts as almost none."""
OUTSIDE = 0.02
"""The share of a numeric predictor's training values that lie outside its usual range, half at each end. New cases may
always have this share of unusual values, even of a predictor that had none in training."""
FEWEST_FOR_A_RANGE = 50
"""The fewest patients with a value from whom a numeric predictor's usual range is worked out."""
BEYOND_DOUBT = 1e-6
"""The significance level at which a batch of new cases is said to differ from training. The level is very small because
the test is made for each of up to thousands of predictors."""
FEWEST_OF_A_BATCH = 20
"""The fewest new cases from which a predictor can be judged to have vanished."""
NEXT_TO_NONE = 0.1
"""A predictor counts as absent from a batch of new cases if at most this share of the cases have a value."""
NEXT_TO_ALL = 0.99
"""A predictor counts as always known in training if at least this share of the training cases had a value."""
LEAST_EXCESS = 0.05
"""A predictor has shifted if its share of unusual values exceeds the share in training by more than this much."""
ONE_SIDED_EXCESS = 0.2
"""A number seems to have another unit if its share of values on one side of the usual range exceeds the share of
unusual values in training by more than this much. A skewed predictor's range is so wide that a tenfold change leaves
most values inside. Patients who are sicker by a whole standard deviation put about 9% on one side."""
MOST_OF_THE_EXTREME = 0.8
"""A value that is no common code for missing is taken for one only if it makes up this share of the extreme values."""


Finding = Literal[
    "recoded", "new_category", "vanished", "gone_missing", "missing_code", "rare_code", "coverage", "shifted"
]
DAMAGE: tuple[Finding, ...] = ("missing_code", "gone_missing", "vanished", "recoded")
"""The findings that point to a fault in how an input is delivered, and not to other patients."""


def are_too_few(count: int, trials: int, share: float, level: float) -> bool:
    """Return whether `count` successes in `trials` are fewer than `share` explains, by a binomial test at `level`."""
    # The p-value is at least the chance that one given set of trials all fail. That bound settles the test for most
    # single cases, which then need not wait for SciPy's special functions to be imported.
    if (1 - share) ** (trials - count) >= level:
        return False
    return scipy.special.bdtr(count, trials, share) < level


class InputDrift(Result):
    """One predictor's shares of known and of unusual values, in a model's training cases and in new cases.

    The shares are rounded to ten cases, so that they reveal no small count.
    """

    predictor: str
    known_before: float
    known: float
    unusual_before: float
    unusual: float
    finding: Finding | None
    latest_cases: int | None = omitted_if_none()
    """The number of latest cases, one for each patient, that `known_lately` and `unusual_lately` are shares of."""
    known_lately: float | None = omitted_if_none()
    unusual_lately: float | None = omitted_if_none()
    is_new: bool | None = omitted_if_none()
    """True if the input's unit seems to have changed during the cases, so that figures over all of them hide it."""
    codes: list[str] | None = omitted_if_none()
    """The likely codes for a missing value, if they may be shown."""
    input_name: str | None = omitted_if_none()
    """The signal that the predictor summarises, such as heart rate, or None for a static predictor."""

    @property
    def name(self) -> str:
        """The name under which the data give the input."""
        return self.input_name or self.predictor

    @property
    def is_urgent(self) -> bool:
        """Whether the input is damaged in a way that good figures over all the cases do not excuse."""
        return self.finding in ("missing_code", "gone_missing") or bool(self.is_new)


@dataclass(frozen=True)
class SuspectedCode:
    """A number, or a few, that many new cases have outside the range of training, probably to say "unknown"."""

    count: int
    shown: list[str]
    """The numbers as text, if they are common codes such as -1. Any other number could be a patient's own."""
    is_grave: bool
    """Whether so many cases have the code that the batch's risks are plainly corrupted."""


@dataclass(frozen=True)
class BatchDrift:
    """One predictor in a batch of new cases, compared with the model's training. Each array holds a flag per case."""

    profile: "TrainingProfile"
    missing: np.ndarray
    unusual: np.ndarray
    """Whether each value is outside the usual range of training, or is a category that the model did not learn."""
    extreme: np.ndarray
    """Whether each value is outside the wider, plausible range, or is a category that the model did not learn."""
    values: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "BatchDrift":
        return BatchDrift(self.profile, self.missing[rows], self.unusual[rows], self.extreme[rows], self.values[rows])

    @functools.cached_property
    def known(self) -> int:
        """The number of cases in the batch that have a value of the predictor."""
        return len(self.missing) - int(np.count_nonzero(self.missing))

    @property
    def coverage_changed(self) -> bool:
        """Whether the share of cases with a value differs sharply from training, and by more than chance explains."""
        cases = len(self.missing)
        before = self.profile.known
        if abs(self.known / cases - before) < SHARP_CHANGE:
            return False
        has_fallen = are_too_few(self.known, cases, before, NO_CHANCE)
        has_risen = are_too_few(cases - self.known, cases, 1 - before, NO_CHANCE)
        return has_fallen or has_risen

    @property
    def has_vanished(self) -> bool:
        """Whether hardly any case in the batch has a value of a predictor that nearly every training case had."""
        cases = len(self.missing)
        before = self.profile.known
        return cases >= FEWEST_OF_A_BATCH and before >= NEXT_TO_ALL and self.known <= NEXT_TO_NONE * cases

    @property
    def share_known(self) -> float:
        return self.known / len(self.missing)

    def is_rarer_than(self, share: float, by: float) -> bool:
        """Return whether the share of cases with a value is at least `by` below `share`, beyond any doubt."""
        return share - self.share_known >= by and are_too_few(self.known, len(self.missing), share, BEYOND_DOUBT)

    def has_gone_missing(self, share: float) -> bool:
        """Return whether the batch has lost a large part of the values, given the `share` of cases that had one.

        The share must have fallen sharply. A predictor that was always rare must have all but vanished.
        """
        return self.is_rarer_than(share, min(SHARP_CHANGE, (1 - NEXT_TO_NONE) * share))

    def suspected_code(self, true_values: Sequence[float] = ()) -> SuspectedCode | None:
        """Return the likely code for a missing value among a numeric predictor's unusual values, if there is one.

        That is a code which a study's reader would refuse, or else one number that makes up most of the extreme values
        and is clearly too frequent. The `true_values` are never suspected.
        """
        if self.profile.usual is None or np.count_nonzero(self.unusual) < MIN_SENTINEL_COUNT:
            return None
        counts = pd.Series(self.values).value_counts()
        unusual = set(self.values[self.unusual]).difference(true_values)
        codes = [float(code) for code in sentinel_codes(counts) if float(code) in unusual]
        is_common_code = bool(codes)
        if not codes and self.extreme.any():
            value = pd.Series(self.values[self.extreme]).mode()[0]
            is_common_code = value in SENTINEL_CODES
            is_frequent = counts[value] >= max(MIN_SENTINEL_COUNT, MOST_OF_THE_EXTREME * self.extreme.sum())
            is_excess = are_too_few(self.known - counts[value], self.known, 1 - self.profile.tolerated, NO_CHANCE)
            # In a flag or a short scale, one new number more likely means that the levels were renumbered.
            may_be_code = is_common_code or len(counts) > MIN_OTHER_VALUES
            if value in unusual and is_frequent and is_excess and may_be_code:
                codes = [value]
        if not codes:
            return None
        count = int(counts.loc[codes].sum())
        shown = [f"{code:.15g}" for code in codes if is_common_code and counts[code] >= MIN_SENTINEL_COUNT]
        return SuspectedCode(count, shown, is_grave=count > (self.profile.tolerated + LEAST_EXCESS) * self.known)

    def _are_too_many(self, unusual: np.ndarray, least: float, level: float) -> bool:
        """Return whether the values flagged as `unusual` are clearly more than the training cases' unusual values.

        Their share of the known values must exceed `least`, and must exceed the share in training by a one-sided
        binomial test at the significance `level`.
        """
        count = int(np.count_nonzero(unusual))
        if count <= least * self.known:
            return False
        return are_too_few(self.known - count, self.known, 1 - self.profile.tolerated, level)

    @property
    def has_shifted(self) -> bool:
        """Whether the batch has materially more unusual values than the training cases had, beyond any doubt."""
        return self._are_too_many(self.unusual, self.profile.tolerated + LEAST_EXCESS, BEYOND_DOUBT)

    def _finding(self) -> Finding | None:
        """Return the first of `vanished`, `recoded`, `coverage` and `shifted` that applies to the predictor, or None.

        They mean that the batch hardly has the predictor, seems to use another unit or other codes, has it for a very
        different share of the cases, or has more unusual values than the training cases had.
        """
        if self.has_vanished:
            return "vanished"
        if self.is_recoded(BEYOND_DOUBT):
            return "recoded"
        if self.coverage_changed:
            return "coverage"
        if self.has_shifted:
            return "shifted"
        return None

    def summary(self) -> InputDrift:
        """Return the comparison in a form that can be published, with shares rounded to ten cases."""
        cases = len(self.missing)
        return InputDrift(
            predictor=self.profile.predictor,
            known_before=self.profile.known,
            known=1 if self.known == cases else masking.to_ten_cases(self.known / cases, cases),
            unusual_before=self.profile.outside,
            unusual=masking.to_ten_cases(self.unusual.sum() / self.known, self.known) if self.known else 0,
            finding=self._finding(),
        )

    def is_recoded(self, level: float) -> bool:
        """Return whether so many values are unusual that the predictor's unit or codes seem to have changed.

        For a number, most values must be unusual, or a large share must lie on one side of the usual range. For
        categories, the share of unknown ones must be sharply higher than in training. The excess must always be
        significant at `level`.
        """
        profile = self.profile
        if profile.levels is not None:
            return self._are_too_many(self.unusual, profile.tolerated + SHARP_CHANGE, level)
        if self._are_too_many(self.unusual, 0.5, level):
            return True
        if profile.usual is None or not self.unusual.any():
            return False
        low, high = profile.usual
        if low == high:
            # A rare flag's usual range is a single value, and a flag that has become more common has no other unit.
            return False
        least_share = profile.tolerated + ONE_SIDED_EXCESS
        return any(self._are_too_many(side, least_share, level) for side in (self.values < low, self.values > high))


class TrainingProfile(Result):
    """A summary of one predictor in a model's training cases, which reveals no small count and no patient's value."""

    predictor: str
    known: float
    """The share of the training cases that had a value of the predictor."""
    levels: list[str] | None = None
    """The categories that the model tells apart, or None for a numeric predictor."""
    usual: tuple[float, float] | None = None
    """The range of the middle 98% of a numeric predictor's training values, after rare values were pooled for
    privacy."""
    plausible: tuple[float, float] | None = None
    """The usual range of a numeric predictor, widened on each side. A value outside it is probably an error."""
    outside: float = OUTSIDE
    """The share of training values outside the usual range or the learnt categories. Earlier versions of rankshift
    stored 2% in place of any smaller share."""

    @property
    def tolerated(self) -> float:
        """The share of unusual values that is normal in new cases: the share in training, and at least 2%."""
        return max(self.outside, OUTSIDE)

    @classmethod
    def of(cls, column: pd.Series, patient: np.ndarray, levels: list[str] | None = None) -> "TrainingProfile":
        """Return the profile of a predictor's training values. `patient` identifies the patient of each value."""
        is_known = column.notna().to_numpy()
        known = 1 if is_known.all() else masking.to_ten_cases(is_known.mean(), len(column))
        values = column[is_known]

        def share_outside(inside: pd.Series) -> float:
            return masking.to_ten_cases(1 - inside.mean(), len(values)) if len(values) else OUTSIDE

        if levels is not None:
            return cls(predictor=column.name, known=known, levels=levels, outside=share_outside(values.isin(levels)))
        if not pd.api.types.is_numeric_dtype(column) or len(pd.unique(patient[is_known])) < FEWEST_FOR_A_RANGE:
            return cls(predictor=column.name, known=known)
        low, high = np.quantile(pooled(values.to_numpy(float), patient[is_known]), [OUTSIDE / 2, 1 - OUTSIDE / 2])
        if values.isin([0, 1]).all():
            # A quantile such as 0.45 is no value of a flag, and would make a 1 look like an error.
            low, high = np.round([low, high])
        outside = share_outside(values.between(low, high))
        plausible = _widened(values, low, high)
        return cls(predictor=column.name, known=known, usual=(low, high), plausible=plausible, outside=outside)

    def compare(self, values: np.ndarray) -> BatchDrift:
        """Compare new values of the predictor with training. A missing number is NaN, and a missing category is ''."""
        if values.dtype == object:
            missing = values == ""
            known = {"", *(self.levels or ())}
            unknown = ~pd.Index(values, dtype=object).isin(known) & (self.levels is not None)
            return BatchDrift(self, missing, unknown, unknown, values)
        unusual = _is_outside(values, self.usual)
        return BatchDrift(self, np.isnan(values), unusual, _is_outside(values, self.plausible), values)


def _is_outside(values: np.ndarray, limits: tuple[float, float] | None) -> np.ndarray:
    low, high = limits or (-np.inf, np.inf)
    return (values < low) | (values > high)


def _widened(column: pd.Series, low: float, high: float) -> tuple[float, float]:
    """Return the plausible range of a predictor: its usual range, `low` to `high`, widened by its width on each side.

    For a positive predictor that had almost no very low values, the lower limit is at least `low` times `low / high`.
    """
    # Where nearly all cases have one value, as with a rare flag, the usual range has no width, so at least 1 is used.
    width = (high - low) or max(abs(high), 1)
    if 0 < low < high and (column < low * low / high).mean() < NO_CHANCE:
        # Subtracting the width often gives a negative limit, which would let a glucose of 5.5 mmol/L pass for mg/dL.
        return max(low - width, low * low / high), high + width
    return low - width, high + width
