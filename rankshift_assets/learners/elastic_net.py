"""Fits logistic regression with an elastic-net penalty, by a proximal Newton method.

The objective is scikit-learn's: the weighted sum of the cases' log losses, plus `l1` times the sum of the absolute
coefficients, plus `l2` times half the sum of their squares. The intercept is not penalised. Each step minimises a
quadratic model of the smooth part together with the exact L1 term, so about ten steps reach the optimum, however
strongly the predictors are correlated. No random numbers are drawn.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, logit

from rankshift_assets.learners.interface import Diverged

TOLERANCE = 1e-10
"""A fit ends when a Newton step promises to lower the objective by less than this fraction of the objective."""
PERFECT_FIT = 1e-6
"""A fit also ends when its objective is below this value, which takes separable cases and next to no penalty.

The objective of such a fit keeps falling by a large fraction of itself, while no training risk changes visibly.
"""
MOST_STEPS = 200
MOST_HALVINGS = 50
MOST_ACTIVE_SETS = 10
"""The number of times within one Newton step that coefficients of zero may be released to move."""
FEW_COLUMNS = 500
"""The number of columns up to which computing the Hessian costs less than avoiding it."""
DAMPING = 1e-10
"""The fraction by which the Hessian's diagonal is raised, so that collinear columns can be solved for.

Damping shortens a step slightly, and does not move the optimum.
"""


@dataclass(frozen=True)
class LinearModel:
    """A fitted logistic regression. The attributes have scikit-learn's names and shapes."""

    coef_: np.ndarray
    """The coefficients, with shape (1, columns)."""
    intercept_: np.ndarray
    """The intercept, with shape (1,)."""


@dataclass(frozen=True)
class _Quadratic:
    """The function `slope @ d + d @ hessian @ d / 2 + l1 * abs(start + d).sum()` of a step d away from `start`."""

    start: np.ndarray
    slope: np.ndarray
    hessian: np.ndarray
    l1: float

    def value(self, point: np.ndarray) -> float:
        step = point - self.start
        return step @ (self.slope + self.hessian @ step / 2) + self.l1 * np.abs(point).sum()

    def gradient(self, point: np.ndarray) -> np.ndarray:
        """Return the gradient at `point` of the function without its L1 term."""
        return self.slope + self.hessian @ (point - self.start)

    def minimum(self) -> np.ndarray:
        """Return the point with the lowest value, by an active-set method that guesses the coordinates' signs."""
        if self.l1 == 0:
            return self.start - cho_solve(cho_factor(self.hessian), self.slope)
        point = self.start
        for attempt in range(MOST_ACTIVE_SETS):
            gradient = self.gradient(point)
            is_released = (point == 0) & (np.abs(gradient) > self.l1)
            if attempt > 0 and not is_released.any():
                break
            point = self._descend(point, np.sign(np.where(is_released, -gradient, point)))
        return point

    def _descend(self, point: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Return a lower point whose coordinates keep the given signs. A coordinate that reaches zero stays there."""
        while signs.any():
            active = np.flatnonzero(signs)
            factor = cho_factor(self.hessian[np.ix_(active, active)], check_finite=False)
            step = np.zeros(len(point))
            step[active] = -cho_solve(factor, (self.gradient(point) + self.l1 * signs)[active], check_finite=False)
            crossing = np.flatnonzero((point + step) * signs < 0)
            if not len(crossing):
                return point + step
            lengths_to_zero = -point[crossing] / step[crossing]
            shortest = lengths_to_zero.min()
            at_first_zero = point + shortest * step
            stopped = crossing[lengths_to_zero == shortest]
            at_first_zero[stopped] = 0
            # A longer step that is cut off at zero stops many coordinates at once, and saves a factorisation for each.
            value_to_beat = self.value(at_first_zero)
            for length in (1, 0.5, 0.25, 0.1):
                longer = point + length * step
                has_crossed = longer * signs < 0
                longer[has_crossed] = 0
                if length > shortest and self.value(longer) < value_to_beat:
                    point = longer
                    stopped = np.flatnonzero(has_crossed)
                    break
            else:
                point = at_first_zero
            signs[stopped] = 0
        return point


def _movable_columns(coefficients: np.ndarray, gradient: np.ndarray, l1: float) -> np.ndarray:
    """Return the columns that a step may change: those in use, and the unused ones whose gradient most exceeds `l1`."""
    in_use = np.flatnonzero(coefficients)
    candidates = np.flatnonzero((coefficients == 0) & (np.abs(gradient) >= l1))
    steepest_first = candidates[np.argsort(-np.abs(gradient[candidates]), kind="stable")]
    return np.union1d(in_use, steepest_first[: max(FEW_COLUMNS, len(in_use))])


def _step_by_hessian(
    rooted: np.ndarray, coefficients: np.ndarray, gradient: np.ndarray, l1: float, l2: float
) -> np.ndarray:
    """Return the proximal Newton step, where the Hessian of the loss is `rooted.T @ rooted`."""
    hessian = rooted.T @ rooted
    diagonal = hessian.diagonal()
    np.fill_diagonal(hessian, diagonal + l2 + DAMPING * (diagonal + 1))
    return _Quadratic(coefficients, gradient, hessian, l1).minimum() - coefficients


def _step_by_conjugate_gradients(
    matrix: np.ndarray, curvature: np.ndarray, means: np.ndarray, gradient: np.ndarray, l2: float
) -> np.ndarray:
    """Return an approximate Newton step for a ridge penalty, without forming the Hessian of the many columns.

    `curvature` holds each case's second derivative of the loss, and `means` the columns' means weighted by it.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    def times_hessian(vector: np.ndarray) -> np.ndarray:
        return (curvature * (matrix @ vector - means @ vector)) @ matrix + l2 * vector

    hessian = LinearOperator((len(gradient), len(gradient)), times_hessian, dtype=float)
    step, _ = cg(hessian, -gradient, rtol=0.05)
    return step


def fit_elastic_net(matrix: np.ndarray, outcome: np.ndarray, weight: np.ndarray, l1: float, l2: float) -> LinearModel:
    """Return the penalised logistic regression of the 0 or 1 `outcome` on the columns of `matrix`."""
    prevalence = np.average(outcome, weights=weight)
    if not 0 < prevalence < 1:
        raise ValueError("logistic regression needs training cases with each of the two outcomes")
    matrix = np.asfortranarray(matrix, float)
    loss_sign = 1.0 - 2.0 * outcome

    def objective(log_odds: np.ndarray, coefficients: np.ndarray) -> float:
        loss = weight @ np.logaddexp(0, loss_sign * log_odds)
        return loss + l1 * np.abs(coefficients).sum() + l2 * coefficients @ coefficients / 2

    coefficients = np.zeros(matrix.shape[1])
    intercept = logit(prevalence)
    log_odds = np.full(len(matrix), intercept)
    for _ in range(MOST_STEPS):
        error = expit(loss_sign * log_odds)
        residual = weight * loss_sign * error
        curvature = weight * np.maximum(error * (1 - error), 1e-12)
        # With the columns centred on these means, the intercept's step is independent of the coefficients' step.
        means = curvature @ matrix / curvature.sum()
        gradient = residual @ matrix - residual.sum() * means + l2 * coefficients
        if l1 == 0 and len(coefficients) > FEW_COLUMNS:
            step = _step_by_conjugate_gradients(matrix, curvature, means, gradient, l2)
        else:
            movable = _movable_columns(coefficients, gradient, l1)
            rooted = matrix[:, movable]
            rooted -= means[movable]
            rooted *= np.sqrt(curvature)[:, None]
            step = np.zeros(len(coefficients))
            step[movable] = _step_by_hessian(rooted, coefficients[movable], gradient[movable], l1, l2)
        centred_intercept_step = -residual.sum() / curvature.sum()
        intercept_step = centred_intercept_step - means @ step
        log_odds_step = matrix @ step + intercept_step
        l1_change = l1 * (np.abs(coefficients + step) - np.abs(coefficients)).sum()
        promised_fall = -(gradient @ step + residual.sum() * centred_intercept_step + l1_change)
        current = objective(log_odds, coefficients)
        if current < PERFECT_FIT:
            return LinearModel(coefficients[None], np.array([intercept]))
        if promised_fall <= TOLERANCE * current:
            return LinearModel((coefficients + step)[None], np.array([intercept + intercept_step]))
        for length in 0.5 ** np.arange(MOST_HALVINGS):
            fall = current - objective(log_odds + length * log_odds_step, coefficients + length * step)
            if fall >= 0.01 * length * promised_fall:
                break
        coefficients += length * step
        intercept += length * intercept_step
        log_odds += length * log_odds_step
    raise Diverged("logistic regression did not converge")
