"""Rounds predictors to the precision of an exported model's inputs."""

import numpy as np

LARGEST = float(np.finfo(np.float32).max)


def rounded(values: np.ndarray, dtype: str = "float32") -> np.ndarray:
    """Return the values rounded to `dtype`, and clipped to the range of float32.

    An exported model takes float32 inputs. Rounding in training too makes a tree take the same branch in both places.
    """
    return values.clip(-LARGEST, LARGEST).astype(dtype)
