"""Imputation, scaling and category codes: learnt from the training rows, and the same for every algorithm.

It keeps no name or value that only a few patients have, since it is exported with the model.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets import migrations
from rankshift_assets.learners.interface import Inputs
from rankshift_assets.learners.microaggregation import is_common, pooled
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.training import scaling

RARE = "(rare)"
"""The category that stands for all that too few patients have."""
NEARLY_THE_SAME = 0.05
"""A flag says what an indicator would if they differ in at most this share of the indicator's rarer side."""
LARGEST = float(np.finfo(np.float32).max)


def rounded(values: np.ndarray, dtype: str = "float32") -> np.ndarray:
    """Return the numbers as an exported model's inputs hold them, so that a tree takes the same branch there."""
    return values.clip(-LARGEST, LARGEST).astype(dtype)


@dataclass(frozen=True)
class Scaler:
    """Robust scaling along the last axis. A column that is constant in training, once pooled, stays 0."""

    centre: np.ndarray
    spread: np.ndarray
    log_units: np.ndarray
    tail_from: float

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrations.scaler_state(state))

    @classmethod
    def fit(cls, values: np.ndarray, patient: np.ndarray) -> "Scaler":
        fitted = []
        of_row = patient.repeat(np.prod(values.shape[1:-1], dtype=int))
        for column in range(values.shape[-1]):
            known = pooled(values[..., column].astype(float).ravel(), of_row)
            known = known[~np.isnan(known)]
            unit = scaling.log_unit(known)
            fitted.append((*scaling.centre_and_spread(scaling.on_log_scale(known, unit)), unit))
        centre, spread, log_units = np.array(fitted).reshape(-1, 3).T
        return cls(centre, spread, log_units, scaling.TAIL_FROM)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Scale `values`. Missing ones become the median."""
        scaled = np.empty(values.shape, np.float32)
        for column, (centre, spread, unit) in enumerate(zip(self.centre, self.spread, self.log_units, strict=True)):
            z = np.nan_to_num((scaling.on_log_scale(values[..., column], unit) - centre) / spread)
            z = np.where(np.abs(z) < scaling.AT_THE_CENTRE, 0, z)
            scaled[..., column] = scaling.soft_clip_with_tails(z, self.tail_from)
        return scaled


def _flags(table: pd.DataFrame) -> np.ndarray:
    """Return the columns that have two values and are never missing, as booleans of shape (flags, cases)."""
    two_valued = [column for _, column in table.items() if column.notna().all() and column.nunique() == 2]
    return np.array([column == column.iloc[0] for column in two_valued], bool).reshape(-1, len(table))


def worth_an_indicator(table: pd.DataFrame, numbers: list[str], patient: np.ndarray) -> tuple[int, ...]:
    """Return the positions in `numbers` of those whose being missing says something that no other column says."""
    flags = _flags(table)
    patterns = set()
    chosen = []
    for at, name in enumerate(numbers):
        missing = table[name].isna().to_numpy()
        rarer_side = min(missing.sum(), (~missing).sum())
        pattern = np.packbits(missing).tobytes()
        if pattern not in patterns and is_common(missing, patient) and is_common(~missing, patient):
            patterns.add(pattern)
            differences = (flags != missing).sum(1)
            if (np.minimum(differences, len(table) - differences) > NEARLY_THE_SAME * rarer_side).all():
                chosen.append(at)
    return tuple(chosen)


def _categories(column: pd.Series, patient: np.ndarray) -> tuple[pd.Index, int]:
    """Return the categories that enough patients have, and the code of any other. Missing is a category too."""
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
    """Turns a table and a tensor into a learner's inputs. What training never saw reaches no model."""

    numbers: list[str]
    scaler: Scaler
    categories: dict[str, pd.Index]
    hourly_scaler: Scaler | None
    indicators: tuple[int, ...]
    commonest: dict[str, int]
    """Each column's code for a rare or new category: that of `RARE` if it has one, or else its most common."""
    seen_signals: np.ndarray | None
    dtype: str
    """What the table's numbers are rounded to before they are scaled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrations.preprocessor_state(state))

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        hourly: np.ndarray | None = None,
        *,
        indicators: bool = True,
        patient: np.ndarray | None = None,
    ) -> "Preprocessor":
        """Learn from the training rows. `patient` names each row's patient; by default each row is another's."""
        patient = np.arange(len(table)) if patient is None else pd.factorize(patient)[0]
        numbers = [name for name in table if pd.api.types.is_numeric_dtype(table[name])]
        coded = {name: _categories(table[name], patient) for name in table if name not in numbers}
        measured = () if hourly is None else ~np.isnan(hourly).all(1).T
        return cls(
            numbers,
            Scaler.fit(rounded(table[numbers].to_numpy(float)), patient),
            {name: known for name, (known, _) in coded.items()},
            None if hourly is None else Scaler.fit(hourly, patient),
            worth_an_indicator(table, numbers, patient) if indicators else (),
            {name: stand_in for name, (_, stand_in) in coded.items()},
            None if hourly is None else np.array([is_common(cases, patient) for cases in measured], bool),
            "float32",
        )

    @property
    def numbers_in_use(self) -> set[str]:
        """The names of the numbers that can change a risk."""
        varies = np.isfinite(self.scaler.spread)
        return {name for at, name in enumerate(self.numbers) if varies[at] or at in self.indicators}

    def _codes(self, table: pd.DataFrame) -> np.ndarray:
        codes = np.zeros((len(table), len(self.categories)), np.int64)
        for at, (name, known) in enumerate(self.categories.items()):
            found = known.get_indexer(table[name].fillna("")) + 1
            codes[:, at] = np.where(found > 0, found, self.commonest[name])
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
