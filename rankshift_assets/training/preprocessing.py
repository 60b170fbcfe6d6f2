"""Imputation, scaling and category codes: learnt from the training rows, and the same for every algorithm."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.learners.interface import Inputs

BOUND = 4.0


def _centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The median and the quartile range as a normal SD. Where most values are one, the usual distance of the others."""
    known = values[~np.isnan(values)].astype(float)
    if not len(known):
        return 0.0, np.inf
    low, centre, high = np.percentile(known, [25, 50, 75])
    if high > low:
        return centre, (high - low) / 1.349
    apart = np.abs(known - centre)
    return centre, np.median(apart[apart > 0]) if apart.any() else np.inf


@dataclass(frozen=True)
class Scaler:
    """Works along the last axis. A column that is constant or missing in training stays 0 everywhere."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Scaler":
        fitted = [_centre_and_spread(values[..., column].ravel()) for column in range(values.shape[-1])]
        return cls(*np.array(fitted).reshape(-1, 2).T)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Missing values become the median. Far values bend smoothly towards the bound, and keep their order."""
        scaled = np.empty(values.shape, np.float32)
        for column, (centre, spread) in enumerate(zip(self.centre, self.spread, strict=True)):
            z = np.nan_to_num((values[..., column] - centre) / spread)
            scaled[..., column] = z / np.hypot(1, z / BOUND)
        return scaled


@dataclass(frozen=True)
class Preprocessor:
    numbers: list[str]
    scaler: Scaler
    categories: dict[str, pd.Index]
    hourly_scaler: Scaler | None

    @classmethod
    def fit(cls, table: pd.DataFrame, hourly: np.ndarray | None = None) -> "Preprocessor":
        numbers = [name for name in table if pd.api.types.is_numeric_dtype(table[name])]
        # Missing is a category like any other.
        categories = {name: pd.Index(sorted(table[name].fillna("").unique())) for name in table if name not in numbers}
        return cls(
            numbers,
            Scaler.fit(table[numbers].to_numpy(float)),
            categories,
            None if hourly is None else Scaler.fit(hourly),
        )

    def __call__(self, table: pd.DataFrame, hourly: np.ndarray | None = None) -> Inputs:
        codes = np.zeros((len(table), len(self.categories)), np.int64)
        for at, (name, known) in enumerate(self.categories.items()):
            codes[:, at] = known.get_indexer(table[name].fillna("")) + 1
        static = self.scaler(table[self.numbers].to_numpy(float)), codes, tuple(map(len, self.categories.values()))
        if hourly is None or self.hourly_scaler is None:
            return Inputs(*static)
        return Inputs(*static, self.hourly_scaler(hourly), ~np.isnan(hourly))
