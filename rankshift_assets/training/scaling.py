"""Numbers on one scale, whatever their unit and their outliers. Different values stay different, and in order."""

import numpy as np

BOUND = 4.0
TAIL_FROM = 50.0
"""In SDs. Beyond it the bend towards the bound is too flat for 32 bits, and the scale goes on as a logarithm."""
AT_THE_CENTRE = 1e-12
"""In SDs. Anything closer is 0, or the last bit of a library's logarithm would decide a tree's branch there."""
TOLD_APART = 1e-3
"""Values that differ by this share of their size must not become one."""


def centre_and_spread(known: np.ndarray) -> tuple[float, float]:
    """Return the median and IQR / 1.349 or, where the IQR is 0, the other values' median distance from it."""
    if not len(known):
        return 0.0, np.inf
    low, centre, high = np.percentile(known, [25, 50, 75])
    if high > low:
        return centre, (high - low) / 1.349
    apart = np.abs(known - centre)
    return centre, np.median(apart[apart > 0]) if apart.any() else np.inf


def soft_clip(z: np.ndarray) -> np.ndarray:
    """Return z / sqrt(1 + (z / BOUND)^2): close to z near 0, and close to the bound far from it."""
    return z / np.hypot(1, z / BOUND)


def tail_slope(tail_from: float) -> float:
    """Return the slope of `soft_clip` at `tail_from`, against the logarithm of z."""
    return tail_from / np.hypot(1, tail_from / BOUND) ** 3


def soft_clip_with_tails(z: np.ndarray, tail_from: float = TAIL_FROM) -> np.ndarray:
    """Soft-clip `z`, and go on as a logarithm with the same slope beyond `tail_from`. A billion SDs become 4.4."""
    beyond = np.log(np.maximum(np.abs(z) / tail_from, 1))
    return soft_clip(z.clip(-tail_from, tail_from)) + np.sign(z) * tail_slope(tail_from) * beyond


def log_unit(known: np.ndarray) -> float:
    """Return the smallest magnitude if the values span so many powers of ten that scaling would merge some, or 0."""
    centre, spread = centre_and_spread(known)
    distinct = np.unique(known)
    merged = np.diff(soft_clip((distinct - centre) / spread).astype(np.float32)) == 0
    different = np.diff(distinct) > TOLD_APART * np.abs(distinct[1:])
    return float(np.abs(distinct[distinct != 0]).min()) if (merged & different).any() else 0.0


def on_log_scale(values: np.ndarray, unit: float) -> np.ndarray:
    """Return arcsinh(values / unit), a logarithm that keeps the sign. A unit of 0 leaves the values as they are."""
    return np.arcsinh(values.astype(float) / unit) if unit else values
