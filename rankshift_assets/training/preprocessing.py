"""Imputation, scaling and category codes, which are learnt from the training cases in one way for all algorithms.

The fitted preprocessing is exported with a model, so it keeps no category or value that only a few patients have.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from rankshift_assets import migrations
from rankshift_assets.learners.interface import Inputs
from rankshift_assets.learners.microaggregation import is_common, pooled
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.training import scaling
from rankshift_assets.training.rounding import LARGEST, rounded

RARE = "(rare)"
"""The category that replaces every category that fewer than `SMALLEST_COUNT` patients have."""
NEARLY_THE_SAME = 0.05
"""How closely a binary predictor must match a missing-value indicator to make that indicator redundant.

The two may differ in at most this fraction of the number of cases that have the indicator's rarer value.
"""
FURTHEST = 10_000.0
"""The number of standard deviations at which standard scaling cuts a value off, so that no model overflows."""

ScalingName = Literal["robust", "standard"]


def _pooled_columns(values: np.ndarray, patient: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the known values of each column along the last axis, after rare values are pooled.

    `patient` identifies the patient of each `values[i]`.
    """
    patient_of_value = patient.repeat(np.prod(values.shape[1:-1], dtype=int))
    for column in range(values.shape[-1]):
        known = pooled(values[..., column].astype(float).ravel(), patient_of_value)
        yield known[~np.isnan(known)]


@dataclass(frozen=True)
class Scaler:
    """Scales each column, along the last axis, by its median and interquartile range, and compresses outliers.

    A column that is constant in training, after rare values are pooled, always becomes 0.
    """

    centre: np.ndarray
    spread: np.ndarray
    """Each column's robust standard deviation. A constant column has infinity."""
    log_units: np.ndarray
    """For each column, the u in arcsinh(value / u), a log-like transform that is applied before scaling.

    It is 0 for a column that is not transformed. Only columns that span very many powers of ten are.
    """
    tail_from: float
    """The number of standard deviations from the centre beyond which values are compressed logarithmically."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrations.scaler_state(state))

    @classmethod
    def fit(cls, values: np.ndarray, patient: np.ndarray) -> "Scaler":
        """Learn each column's scale from its pooled values. `patient` identifies the patient of each `values[i]`."""
        scales = []
        for known in _pooled_columns(values, patient):
            unit = scaling.log_unit(known)
            centre, spread = scaling.centre_and_spread(scaling.on_log_scale(known, unit))
            scales.append((centre, spread, unit))
        centres, spreads, log_units = np.array(scales).reshape(-1, 3).T
        return cls(centres, spreads, log_units, scaling.TAIL_FROM)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the scaled values as float32. A missing value becomes 0, which is the column's median."""
        scaled = np.empty(values.shape, np.float32)
        for column, (centre, spread, unit) in enumerate(zip(self.centre, self.spread, self.log_units, strict=True)):
            z = np.nan_to_num((scaling.on_log_scale(values[..., column], unit) - centre) / spread)
            z = np.where(np.abs(z) < scaling.AT_THE_CENTRE, 0, z)
            scaled[..., column] = scaling.soft_clip_with_tails(z, self.tail_from)
        return scaled


@dataclass(frozen=True)
class StandardScaler:
    """Scales each column, along the last axis, by its mean and standard deviation.

    A column that is constant in training, after rare values are pooled, always becomes 0.
    """

    centre: np.ndarray
    spread: np.ndarray
    """Each column's standard deviation. A constant column has infinity."""
    if_missing: np.ndarray
    """The value that stands in for a missing one in each column, before scaling."""

    @classmethod
    def fit(cls, values: np.ndarray, patient: np.ndarray) -> "StandardScaler":
        """Learn each column's scale from its pooled values. `patient` identifies the patient of each `values[i]`.

        In a table, missing values become the median before the mean and standard deviation are taken. In an hourly
        tensor only the measured hours count, and any other hour becomes 0 after scaling.
        """
        is_table = values.ndim == 2
        scales = []
        for known in _pooled_columns(values, patient):
            if not len(known) or known.min() == known.max():
                scales.append((0.0, np.inf, 0.0))
            elif is_table:
                median = np.median(known)
                imputed = np.append(known, np.full(len(values) - len(known), median))
                scales.append((imputed.mean(), imputed.std(), median))
            else:
                scales.append((known.mean(), known.std(), known.mean()))
        centres, spreads, stand_ins = np.array(scales).reshape(-1, 3).T
        return cls(centres, spreads, stand_ins)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the imputed and scaled values as float32."""
        imputed = np.where(np.isnan(values), self.if_missing, values.clip(-LARGEST, LARGEST))
        return ((imputed - self.centre) / self.spread).clip(-FURTHEST, FURTHEST).astype(np.float32)


AnyScaler = Scaler | StandardScaler
SCALERS: dict[ScalingName, type[AnyScaler]] = {"robust": Scaler, "standard": StandardScaler}


def _binary_columns(table: pd.DataFrame) -> np.ndarray:
    """Return the columns that have exactly two values and are never missing, as booleans of shape (columns, cases)."""
    two_valued = [column for _, column in table.items() if column.notna().all() and column.nunique() == 2]
    return np.array([column == column.iloc[0] for column in two_valued], bool).reshape(-1, len(table))


def worth_an_indicator(table: pd.DataFrame, numbers: list[str], patient: np.ndarray) -> tuple[int, ...]:
    """Return the positions in `numbers` of the numeric predictors that get a missing-value indicator.

    A predictor gets none if few patients have a value or few lack one, if an earlier predictor is missing in the same
    cases, or if a binary predictor nearly equals the indicator or its opposite.
    """
    binary_columns = _binary_columns(table)
    seen_patterns = set()
    chosen = []
    for position, name in enumerate(numbers):
        missing = table[name].isna().to_numpy()
        pattern = np.packbits(missing).tobytes()
        if pattern in seen_patterns or not is_common(missing, patient) or not is_common(~missing, patient):
            continue
        seen_patterns.add(pattern)
        rarer_count = min(np.count_nonzero(missing), np.count_nonzero(~missing))
        differences = np.count_nonzero(binary_columns != missing, axis=1)
        distances = np.minimum(differences, len(table) - differences)
        if (distances > NEARLY_THE_SAME * rarer_count).all():
            chosen.append(position)
    return tuple(chosen)


def _categories(column: pd.Series, patient: np.ndarray) -> tuple[pd.Index, int]:
    """Return the sorted categories that enough patients have, and the code that any other category gets.

    Codes count from 1, and a missing value is the category "". The rare categories are merged into `RARE` if they have
    enough patients together, and otherwise get the code of the most common category.
    """
    column = column.fillna("")
    patients = pd.Series(patient).groupby(column.to_numpy()).nunique()
    is_rare = column.map(patients) < SMALLEST_COUNT
    if is_rare.all() or is_common(is_rare.to_numpy(), patient):
        column = column.mask(is_rare, RARE)
        stand_in = RARE
    else:
        column = column[~is_rare]
        stand_in = column.mode()[0]
    known = sorted(column.unique())
    return pd.Index(known), 1 + known.index(stand_in)


@dataclass(frozen=True)
class Preprocessor:
    """Turns raw predictors into a learner's `Inputs`, without any category or signal that training did not see."""

    numbers: list[str]
    """The names of the numeric predictors."""
    scaler: AnyScaler
    categories: dict[str, pd.Index]
    """The known categories of each categorical predictor, in the order of their codes."""
    hourly_scaler: AnyScaler | None
    indicators: tuple[int, ...]
    """The positions in `numbers` of the predictors that have a missing-value indicator."""
    commonest: dict[str, int]
    """For each categorical predictor, the integer code that a rare or unseen category is given.

    This is the code of the merged rare categories if the predictor has one, and else that of its most common category.
    """
    seen_signals: np.ndarray | None
    """For each hourly signal, whether enough training patients had a measurement. Other signals count as unmeasured."""
    dtype: str
    """The floating-point type to which the numeric predictors are rounded before they are scaled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrations.preprocessor_state(state))

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        hourly: np.ndarray | None = None,
        *,
        indicators: bool = True,
        scaling: ScalingName = "robust",
        patient: np.ndarray | None = None,
    ) -> "Preprocessor":
        """Learn the preprocessing from the training cases.

        `patient` identifies each case's patient. By default, every case belongs to a different patient.
        """
        patient = np.arange(len(table)) if patient is None else pd.factorize(patient)[0]
        numbers = [name for name in table if pd.api.types.is_numeric_dtype(table[name])]
        categories = {}
        commonest = {}
        for name in table:
            if name not in numbers:
                categories[name], commonest[name] = _categories(table[name], patient)
        hourly_scaler = None
        seen_signals = None
        if hourly is not None:
            hourly_scaler = SCALERS[scaling].fit(hourly, patient)
            is_measured_by_signal = ~np.isnan(hourly).all(1).T
            seen_signals = np.array([is_common(cases, patient) for cases in is_measured_by_signal], bool)
        return cls(
            numbers=numbers,
            scaler=SCALERS[scaling].fit(rounded(table[numbers].to_numpy(float)), patient),
            categories=categories,
            hourly_scaler=hourly_scaler,
            indicators=worth_an_indicator(table, numbers, patient) if indicators else (),
            commonest=commonest,
            seen_signals=seen_signals,
            dtype="float32",
        )

    @property
    def numbers_in_use(self) -> set[str]:
        """The names of the numeric predictors that can change a risk, since they vary or have a missing indicator."""
        varies = np.isfinite(self.scaler.spread)
        return {name for position, name in enumerate(self.numbers) if varies[position] or position in self.indicators}

    def _codes(self, table: pd.DataFrame) -> np.ndarray:
        codes = np.zeros((len(table), len(self.categories)), np.int64)
        for column, (name, known) in enumerate(self.categories.items()):
            positions = known.get_indexer(table[name].fillna(""))
            codes[:, column] = np.where(positions >= 0, positions + 1, self.commonest[name])
        return codes

    def __call__(self, table: pd.DataFrame, hourly: np.ndarray | None = None) -> Inputs:
        numbers = rounded(table[self.numbers].to_numpy(float), self.dtype)
        values = None
        mask = None
        if hourly is not None and self.hourly_scaler is not None:
            values = self.hourly_scaler(hourly)
            mask = ~np.isnan(hourly) & self.seen_signals
        levels = tuple(map(len, self.categories.values()))
        missing = np.isnan(numbers[:, list(self.indicators)])
        return Inputs(self.scaler(numbers), self._codes(table), levels, values, mask, missing, self.indicators)
