"""Logistic recalibration: a straight line in the log odds that corrects a model's risks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

LEAST_RISK = 1e-4
"""A recalibration clips risks to this distance from 0 and from 1, so that their log odds stay finite."""
SLOPE_DEVIANCE = 3.84
"""A recalibration changes the slope only if doing so lowers the deviance by more than this value, which is p < 0.05."""


def _log_odds(risk: pd.Series | np.ndarray) -> np.ndarray:
    return scipy.special.logit(np.asarray(risk).clip(LEAST_RISK, 1 - LEAST_RISK))


@dataclass(frozen=True)
class Recalibration:
    """A correction of a model's risks by a straight line in their log odds. Call it on risks to correct them."""

    intercept: float
    slope: float

    @classmethod
    def fit(cls, cases: pd.DataFrame) -> "Recalibration":
        """Fit a weighted logistic regression of `outcome` on the log odds of `risk`.

        The slope stays 1 unless a different, positive slope fits significantly better.
        """
        terms = np.column_stack([np.ones(len(cases)), _log_odds(cases["risk"])])
        outcome = cases["outcome"].to_numpy()
        # Scaling the censoring weights to sum to the effective sample size keeps the test of the slope at its level.
        weight = cases["weight"].to_numpy() * cases["weight"].sum() / (cases["weight"] ** 2).sum()

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds = terms @ coefficients
            gradient = terms.T @ (weight * (scipy.special.expit(log_odds) - outcome))
            return weight @ (np.logaddexp(0, log_odds) - outcome * log_odds), gradient

        intercept_only = scipy.optimize.minimize(loss, [0, 1], jac=True, bounds=[(None, None), (1, 1)])
        with_slope = scipy.optimize.minimize(loss, intercept_only.x, jac=True, bounds=[(None, None), (None, None)])
        deviance_saved = 2 * (intercept_only.fun - with_slope.fun)
        if deviance_saved > SLOPE_DEVIANCE and with_slope.x[1] > 0:
            return cls(*with_slope.x)
        return cls(*intercept_only.x)

    def __call__(self, risk: pd.Series | np.ndarray) -> np.ndarray:
        return scipy.special.expit(self.intercept + self.slope * _log_odds(risk))
