"""Calibration: the slope, the intercept and a LOWESS curve, and how far off a ratio must be to count as a fault."""

import warnings

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.engine.results import Real, Result, omitted_if_none
from rankshift_assets.schemas import SMALLEST_COUNT

Z = 1.96
RISK_CLIP = 1e-6
SPAN = 0.5
"""The share of the cases that each point of the curve is fitted to."""
# For a ratio that should be 1: how far off its estimate must be, and how far the nearer end of its interval.
RISKS_OFF = (1.25, 1.1)
SLOPE_OFF = (1.43, 1.18)


class CalibrationCurve(Result):
    risk: list[float] = []
    observed: list[Real] = []
    low: list[Real] | None = omitted_if_none()
    high: list[Real] | None = omitted_if_none()
    """The 95% band, under the temporal design."""


def deviates_from_one(ratio: Interval, far: float, near: float) -> bool:
    """Return whether the estimate is off by a factor of `far`, and the whole interval by a factor of `near`."""
    return (ratio.estimate >= far and ratio.low > near) or (ratio.estimate <= 1 / far and ratio.high < 1 / near)


def wilson_bounds(share: np.ndarray, variance: np.ndarray, unit_variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's 95% bounds at the effective size n = share * (1 - share) / variance.

    A share of 0 or 1 has no variance. There n is 1 / `unit_variance`, so that the interval still has a width.
    """
    spread = share * (1 - share)
    with np.errstate(invalid="ignore", divide="ignore"):
        pull = Z**2 * np.where(spread > 0, variance / spread, unit_variance)
    middle = share + pull / 2
    reach = np.sqrt(pull * spread + pull**2 / 4)
    return ((middle - reach) / (1 + pull)).clip(0, share), ((middle + reach) / (1 + pull)).clip(share, 1)


def _coefficient(fit: pd.DataFrame, *, slope: bool) -> tuple[float, float]:
    """Fit logit P(y) = a + b * logit(risk). Return b, or a with b held at 1, and its SE with patients as clusters."""
    from scipy.special import logit
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    fit = fit[fit["weight"] > 0]
    if fit["patient_id"].nunique() < 2:
        return np.nan, np.nan  # One cluster gives no standard error.
    weight = (fit["weight"] / fit["weight"].mean()).to_numpy()
    outcome = fit["outcome"].to_numpy()
    log_odds = logit(fit["risk"].clip(RISK_CLIP, 1 - RISK_CLIP))
    one, other = (log_odds[outcome == value] for value in (0, 1))
    if slope and (one.max() <= other.min() or other.max() <= one.min()):
        return np.nan, np.nan  # The risks are constant or part the classes, and no slope is best.
    constant = np.ones((len(fit), 1))
    if slope:
        model = GLM(outcome, np.column_stack([constant, log_odds]), families.Binomial(), var_weights=weight)
    else:
        model = GLM(outcome, constant, families.Binomial(), offset=log_odds.to_numpy(), var_weights=weight)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They concern convergence, which is looked at below.
        try:
            found = model.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(fit["patient_id"])[0]})
        except np.linalg.LinAlgError:
            return np.nan, np.nan  # The risks differ by next to nothing.
        # Far from calibration the iteration can run off and still report success, but the score is then not zero.
        converged = np.abs(model.score(found.params)).max() < 1e-4 * len(fit)
    return (found.params[-1], found.bse[-1]) if converged else (np.nan, np.nan)


def calibration_coefficient(rows: pd.DataFrame, *, slope: bool) -> Interval:
    """Return the mean slope or intercept over the seeds, with a Wald interval that adds the variance between them."""
    values, errors = np.array([_coefficient(fit, slope=slope) for _, fit in rows.groupby("seed")]).T
    between = values.var(ddof=1) / len(values) if len(values) > 1 else 0
    reach = Z * np.sqrt(np.mean(errors**2) + between)
    return Interval(estimate=values.mean(), low=values.mean() - reach, high=values.mean() + reach)


def _local_lines(fit: pd.DataFrame, grid: np.ndarray) -> np.ndarray:
    """Return (3, points): LOWESS at `grid`, its variance, and that variance if every outcome had a variance of 1.

    A local line's value is sum(l * outcome) with weights l that the risks alone fix. So its variance is the sum over
    patients of sum(l * residual) squared, and the second is sum(l squared).
    """
    fit = fit.sort_values("risk")
    risk = fit["risk"].to_numpy()
    outcome = fit["outcome"].to_numpy()
    patient = pd.factorize(fit["patient_id"])[0]
    case_weight = fit["weight"].to_numpy()
    count = int(SPAN * len(risk))
    found = np.full((3, len(grid)), np.nan)
    starts = np.searchsorted((risk[:-count] + risk[count:]) / 2, grid)
    for at, (point, start) in enumerate(zip(grid, starts, strict=True)):
        near = slice(start, start + count)
        offset = risk[near] - point
        distance = np.abs(offset) / np.abs(offset).max()
        weight = 1 - distance * distance * distance
        weight *= weight * weight * case_weight[near]
        weight /= weight.sum()
        centre = (weight * offset).sum()
        offset -= centre
        tilt = weight * offset / max((weight * offset * offset).sum(), 1e-12)
        residual = outcome[near] - (weight * outcome[near]).sum() - (tilt * outcome[near]).sum() * offset
        share = weight - centre * tilt
        variance = (np.bincount(patient[near], share * residual) ** 2).sum()
        found[:, at] = share @ outcome[near], variance, (share * share).sum()
    return found


def calibration_curve(rows: pd.DataFrame, grid: np.ndarray, *, with_band: bool) -> CalibrationCurve:
    """Return the seeds' mean LOWESS of the outcome on the risk, short of the ten lowest and the ten highest risks."""
    fits = [fit for _, fit in rows[rows["weight"] > 0].groupby("seed")]
    risks = np.sort([fit["risk"] for fit in fits])
    grid = grid[(risks[:, SMALLEST_COUNT - 1].max() <= grid) & (grid <= risks[:, -SMALLEST_COUNT].min())]
    if len(grid) < 2:
        return CalibrationCurve()
    with np.errstate(invalid="ignore", divide="ignore"):
        lines = np.array([_local_lines(fit, grid) for fit in fits])
    curves = lines[:, 0]
    (variance, unit_variance) = lines[:, 1:].mean(0)
    if len(fits) > 1:
        variance += curves.var(0, ddof=1) / len(fits)
    observed = curves.mean(0).clip(0, 1)
    low, high = (bound.tolist() if with_band else None for bound in wilson_bounds(observed, variance, unit_variance))
    return CalibrationCurve(risk=grid.tolist(), observed=observed.tolist(), low=low, high=high)
