"""Helps to judge a score that is no probability, such as the points of an early-warning score."""

import numpy as np
import pandas as pd
import scipy

MOST_LISTED_VALUES = 8
"""For a score with at most this many values, alerts are reported at every value but the lowest."""
SHARES_ALERTED = (0.2, 0.1, 0.05, 0.02)
"""For a score with more values, alerts are reported where about these shares of the cases reach the threshold."""


def thresholds_for_points(points: pd.Series) -> list[float]:
    """Return round thresholds at which to report the alerts of a score that is no probability."""
    values = np.sort(points.unique())
    if len(values) <= MOST_LISTED_VALUES:
        return (values[1:] if len(values) > 1 else values).tolist()
    quantiles = np.quantile(points, 1 - np.array(SHARES_ALERTED), method="higher")
    # Rounding to a fiftieth of the spread or so keeps the thresholds apart, and publishes no patient's own score.
    lowest, highest = np.quantile(points, [0.01, 0.99])
    spread = highest - lowest or values[-1] - values[0]
    decimals = int(np.ceil(-np.log10(spread / 20)))
    return np.unique(quantiles.round(decimals)).tolist()


def observed_risks(cases: pd.DataFrame) -> pd.Series:
    """Return, for each case, the share of the cases with the same score in `risk` that had the outcome.

    The shares are smoothed by isotonic regression, so that a higher score never has a lower share.
    """
    values, value_of_case = np.unique(cases["risk"], return_inverse=True)
    weight = np.bincount(value_of_case, cases["weight"], len(values)) + 1e-9
    positives = np.bincount(value_of_case, cases["weight"] * cases["outcome"], len(values))
    shares = scipy.optimize.isotonic_regression(positives / weight, weights=weight).x
    return pd.Series(shares[value_of_case], cases.index)
