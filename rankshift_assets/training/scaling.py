"""Numbers on one scale, whatever their unit and their outliers. Different values stay different, and in order."""

import numpy as np

BOUND = 4.0
TAIL_FROM = 50.0
"""In SDs. Beyond it the bend towards the bound is too flat for 32 bits, and the scale goes on as a logarithm."""
TOLD_APART = 1e-3
"""Values that differ by this share of their size must not become one."""


def centre_and_spread(known: np.ndarray) -> tuple[float, float]:
    """The median and the quartile range as a normal SD. Where most values are one, the usual distance of the others."""
    if not len(known):
        return 0.0, np.inf
    low, centre, high = np.percentile(known, [25, 50, 75])
    if high > low:
        return centre, (high - low) / 1.349
    apart = np.abs(known - centre)
    return centre, np.median(apart[apart > 0]) if apart.any() else np.inf


def soft_clip(z: np.ndarray) -> np.ndarray:
    """Close to z near 0, and close to the bound far from it."""
    return z / np.hypot(1, z / BOUND)


def soft_clip_with_tails(z: np.ndarray) -> np.ndarray:
    """The tails start with the slope that the bend has there. A billion SDs become 4.4."""
    slope = TAIL_FROM / np.hypot(1, TAIL_FROM / BOUND) ** 3
    beyond = np.log(np.maximum(np.abs(z) / TAIL_FROM, 1))
    return soft_clip(z.clip(-TAIL_FROM, TAIL_FROM)) + np.sign(z) * slope * beyond


def log_unit(known: np.ndarray) -> float:
    """For a column that spans so many powers of ten that scaling would merge its values, the smallest size. Else 0."""
    centre, spread = centre_and_spread(known)
    distinct = np.unique(known)
    merged = np.diff(soft_clip((distinct - centre) / spread).astype(np.float32)) == 0
    different = np.diff(distinct) > TOLD_APART * np.abs(distinct[1:])
    return float(np.abs(distinct[distinct != 0]).min()) if (merged & different).any() else 0.0


def on_log_scale(values: np.ndarray, unit: float) -> np.ndarray:
    """A logarithm that passes through 0 and keeps the sign. A unit of 0 leaves the values as they are."""
    return np.arcsinh(values.astype(float) / unit) if unit else values
