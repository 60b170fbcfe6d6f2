"""Imputation, scaling and category codes: learnt from the training rows, and the same for every algorithm.

A field with a default is one that the pickles of format 1 lack. With the default they predict as they did.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.learners.interface import Inputs
from rankshift_assets.training import scaling

NEARLY_THE_SAME = 0.05
"""A flag says what an indicator would if they differ in at most this share of the indicator's rarer side."""


@dataclass(frozen=True)
class Scaler:
    """Works along the last axis. A column that is constant or missing in training stays 0 everywhere."""

    centre: np.ndarray
    spread: np.ndarray
    log_units: np.ndarray | None = None

    @classmethod
    def fit(cls, values: np.ndarray) -> "Scaler":
        fitted = []
        for column in range(values.shape[-1]):
            known = values[..., column][~np.isnan(values[..., column])].astype(float)
            unit = scaling.log_unit(known)
            fitted.append((*scaling.centre_and_spread(scaling.on_log_scale(known, unit)), unit))
        return cls(*np.array(fitted).reshape(-1, 3).T)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Missing values become the median."""
        scaled = np.empty(values.shape, np.float32)
        bend = scaling.bent if self.log_units is None else scaling.bent_with_tails
        for column, (centre, spread) in enumerate(zip(self.centre, self.spread, strict=True)):
            raw = scaling.on_log_scale(values[..., column], 0 if self.log_units is None else self.log_units[column])
            scaled[..., column] = bend(np.nan_to_num((raw - centre) / spread))
        return scaled


def _flags(table: pd.DataFrame) -> np.ndarray:
    """(flags, cases): the columns that have two values and are never missing, as true and false."""
    two_valued = [column for _, column in table.items() if column.notna().all() and column.nunique() == 2]
    return np.array([column == column.iloc[0] for column in two_valued], bool).reshape(-1, len(table))


def worth_an_indicator(table: pd.DataFrame, numbers: list[str]) -> tuple[int, ...]:
    """The positions in `numbers` of those whose being missing says something that no other column says."""
    flags, patterns, chosen = _flags(table), set(), []
    for at, name in enumerate(numbers):
        missing = table[name].isna().to_numpy()
        rarer_side, pattern = min(missing.sum(), (~missing).sum()), np.packbits(missing).tobytes()
        if rarer_side and pattern not in patterns:
            patterns.add(pattern)
            differences = (flags != missing).sum(1)
            if (np.minimum(differences, len(table) - differences) > NEARLY_THE_SAME * rarer_side).all():
                chosen.append(at)
    return tuple(chosen)


@dataclass(frozen=True)
class Preprocessor:
    """What training never saw reaches no model: it would meet weights that were never trained."""

    numbers: list[str]
    scaler: Scaler
    categories: dict[str, pd.Index]
    hourly_scaler: Scaler | None
    indicators: tuple[int, ...] = ()
    commonest: dict[str, int] | None = None
    """Each categorical column's most common code, which stands in for a category that training did not see."""
    seen_signals: np.ndarray | None = None

    @classmethod
    def fit(cls, table: pd.DataFrame, hourly: np.ndarray | None = None, *, indicators: bool = True) -> "Preprocessor":
        numbers = [name for name in table if pd.api.types.is_numeric_dtype(table[name])]
        # Missing is a category like any other.
        counts = {name: table[name].fillna("").value_counts() for name in table if name not in numbers}
        categories = {name: pd.Index(sorted(counted.index)) for name, counted in counts.items()}
        return cls(
            numbers,
            Scaler.fit(table[numbers].to_numpy(float)),
            categories,
            None if hourly is None else Scaler.fit(hourly),
            worth_an_indicator(table, numbers) if indicators else (),
            {name: 1 + int(counts[name][known].argmax()) for name, known in categories.items()},
            None if hourly is None else ~np.isnan(hourly).all((0, 1)),
        )

    def _codes(self, table: pd.DataFrame) -> np.ndarray:
        codes = np.zeros((len(table), len(self.categories)), np.int64)
        for at, (name, known) in enumerate(self.categories.items()):
            found = known.get_indexer(table[name].fillna("")) + 1
            codes[:, at] = np.where(found > 0, found, self.commonest[name] if self.commonest else 0)
        return codes

    def __call__(self, table: pd.DataFrame, hourly: np.ndarray | None = None) -> Inputs:
        numbers, values, mask = table[self.numbers].to_numpy(float), None, None
        if hourly is not None and self.hourly_scaler is not None:
            values, mask = self.hourly_scaler(hourly), ~np.isnan(hourly)
            if self.seen_signals is not None:
                mask &= self.seen_signals
        levels, missing = tuple(map(len, self.categories.values())), np.isnan(numbers[:, list(self.indicators)])
        return Inputs(self.scaler(numbers), self._codes(table), levels, values, mask, missing, self.indicators)
