"""Robust scaling of numeric predictors, which compresses outliers but keeps different values distinct and in order."""

import numpy as np

BOUND = 4.0
"""The limit, in standard deviations, that `soft_clip` approaches for extreme values."""
TAIL_FROM = 50.0
"""The z-score beyond which scaling is logarithmic, because `soft_clip` is then too flat to be resolved in float32."""
AT_THE_CENTRE = 1e-12
"""A z-score smaller than this becomes 0, so that a rounding error cannot decide a tree's branch at the median."""
TOLD_APART = 1e-3
"""Two values that differ by more than this fraction of their size must stay distinct after scaling."""


def centre_and_spread(known: np.ndarray) -> tuple[float, float]:
    """Return the median of the values, and a robust standard deviation: their interquartile range / 1.349.

    If that range is 0, the spread is the median distance from the median among the values that differ from it. If no
    value differs, the spread is infinite.
    """
    if not len(known):
        return 0.0, np.inf
    low, centre, high = np.percentile(known, [25, 50, 75])
    if high > low:
        return centre, (high - low) / 1.349
    distances = np.abs(known - centre)
    if not distances.any():
        return centre, np.inf
    return centre, np.median(distances[distances > 0])


def soft_clip(z: np.ndarray) -> np.ndarray:
    """Return z / sqrt(1 + (z / BOUND)^2), which is close to z near 0 and approaches ±BOUND far from 0."""
    return z / np.hypot(1, z / BOUND)


def tail_slope(tail_from: float) -> float:
    """Return the derivative of `soft_clip(z)` with respect to log(z), at z = `tail_from`."""
    return tail_from / np.hypot(1, tail_from / BOUND) ** 3


def soft_clip_with_tails(z: np.ndarray, tail_from: float = TAIL_FROM) -> np.ndarray:
    """Return `soft_clip(z)` up to ±`tail_from`, continued smoothly as a logarithm beyond. A billion gives 4.4."""
    beyond = np.log(np.maximum(np.abs(z) / tail_from, 1))
    return soft_clip(z.clip(-tail_from, tail_from)) + np.sign(z) * tail_slope(tail_from) * beyond


def log_unit(known: np.ndarray) -> float:
    """Return the unit of a logarithmic scale for the values, or 0 if they need no such scale.

    They need one if they span so many powers of ten that scaling would merge clearly different values. The unit is then
    the smallest absolute value other than 0.
    """
    centre, spread = centre_and_spread(known)
    distinct = np.unique(known)
    merged = np.diff(soft_clip((distinct - centre) / spread).astype(np.float32)) == 0
    different = np.diff(distinct) > TOLD_APART * np.abs(distinct[1:])
    if not (merged & different).any():
        return 0.0
    return float(np.abs(distinct[distinct != 0]).min())


def on_log_scale(values: np.ndarray, unit: float) -> np.ndarray:
    """Return arcsinh(values / unit), a logarithm that keeps the sign. A unit of 0 leaves the values as they are."""
    return np.arcsinh(values.astype(float) / unit) if unit else values
