"""Calibration: the slope, the intercept and a LOWESS curve, and how far from 1 a ratio must be to count as a fault."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.engine.results import Real, Result, omitted_if_none
from rankshift_assets.metrics import RISK_CLIP
from rankshift_assets.schemas import SMALLEST_COUNT, split_by

Z = 1.96
"""The number of standard errors on each side of a 95% confidence interval."""
COARSEST_STEP = 0.1
"""Before log odds are taken, a risk of exactly 0 is replaced by half of the smallest other risk, or by half of this
value if that is lower. A risk of exactly 1 is moved down in the same way."""
MOST_ROWS_FITTED = 50_000
"""With more cases than this, the calibration slope and intercept are fitted to pools of nearly equal risks."""
POOL_WIDTH = 0.002
"""To speed up the calibration regression on many cases, the cases with the same outcome are merged in bins of log odds.
This is the width of a bin."""
MOST_ROWS_SMOOTHED = 400_000
"""With more scores than this in a log, the calibration curve is fitted to those of a random sample of the patients."""
SPAN = 0.5
"""The share of the cases that each point of the calibration curve is fitted to."""
RISKS_OFF = (1.25, 1.1)
"""The two limits at which the ratio of observed to expected events (O/E) counts as miscalibration. The estimate must be
at least the first limit and the whole 95% interval above the second, or both as far below 1."""
SLOPE_OFF = (1.43, 1.18)
"""The two limits at which a calibration slope counts as miscalibration. The estimate must be at least the first limit
and the whole 95% interval above the second, or both as far below 1."""


class CalibrationCurve(Result):
    """The smoothed share of cases with the outcome, at each of a range of predicted risks."""

    risk: list[float] = []
    observed: list[Real] = []
    low: list[Real] | None = omitted_if_none()
    high: list[Real] | None = omitted_if_none()
    """`low` and `high` are the curve's 95% confidence band. The random design's curve has no band."""


def deviates_from_one(ratio: Interval, far: float, near: float) -> bool:
    """Return whether a ratio is both far from 1 and clearly so, in either direction.

    Above 1, the estimate must be at least `far` and the whole interval above `near`. Below 1, the limits are 1 / `far`
    and 1 / `near`.
    """
    is_above = ratio.estimate >= far and ratio.low > near
    is_below = ratio.estimate <= 1 / far and ratio.high < 1 / near
    return is_above or is_below


def away_from_bounds(risk: np.ndarray) -> np.ndarray:
    """Return risks whose log odds are finite: a risk of exactly 0 becomes half of the smallest other risk.

    A forest's votes and rounded risks are often exactly 0, which means only that the risk is below their resolution.
    Taken as nearly impossible, those cases would decide the calibration slope. A risk of exactly 1 is moved likewise.
    """
    is_zero = risk <= 0
    is_one = risk >= 1
    if is_zero.any():
        risk = np.where(is_zero, risk[~is_zero].min(initial=COARSEST_STEP) / 2, risk)
    if is_one.any():
        risk = np.where(is_one, 1 - (1 - risk[~is_one]).min(initial=COARSEST_STEP) / 2, risk)
    return risk.clip(RISK_CLIP, 1 - RISK_CLIP)


def wilson_bounds(share: np.ndarray, variance: np.ndarray, unit_variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's 95% bounds of a share, at the effective sample size n = share * (1 - share) / variance.

    A share of 0 or 1 has no variance. For such a share n is 1 / `unit_variance`, so that the interval has a width.
    """
    spread = share * (1 - share)
    with np.errstate(invalid="ignore", divide="ignore"):
        z_squared_over_n = Z**2 * np.where(spread > 0, variance / spread, unit_variance)
    middle = share + z_squared_over_n / 2
    half_width = np.sqrt(z_squared_over_n * spread + z_squared_over_n**2 / 4)
    low = (middle - half_width) / (1 + z_squared_over_n)
    high = (middle + half_width) / (1 + z_squared_over_n)
    return low.clip(0, share), high.clip(share, 1)


def _overlap(one: np.ndarray, other: np.ndarray) -> bool:
    return one.max() > other.min() and other.max() > one.min()


def _pooled(log_odds: np.ndarray, outcome: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge the cases that have the same outcome and nearly equal log odds into pools, and return three arrays.

    The arrays hold each pool's mean log odds, outcome and total weight. A regression on the pools agrees with one on
    the cases to about six decimals, and takes a fraction of the time.
    """
    pool = 2 * ((log_odds - log_odds.min()) / POOL_WIDTH).astype(int) + outcome
    total = np.bincount(pool, weight)
    filled = np.flatnonzero(total)
    return np.bincount(pool, weight * log_odds)[filled] / total[filled], filled % 2, total[filled]


def _fit(log_odds: np.ndarray, outcome: np.ndarray, weight: np.ndarray, *, slope: bool) -> tuple[float, float] | None:
    """Return the intercept and the slope of the outcome's regression on `log_odds`, or None if the fit fails.

    Without `slope`, the slope is held at 1.
    """
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    constant = np.ones((len(outcome), 1))
    if slope:
        model = GLM(outcome, np.column_stack([constant, log_odds]), families.Binomial(), var_weights=weight)
    else:
        model = GLM(outcome, constant, families.Binomial(), offset=log_odds, var_weights=weight)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # statsmodels warns of convergence, which this function checks itself.
        try:
            coefficients = model.fit().params
        except np.linalg.LinAlgError:
            return None  # Risks that are nearly all equal make the regression singular.
        # For very miscalibrated risks the fit can diverge and still report success. Its gradient is then not zero.
        has_converged = np.abs(model.score(coefficients)).max() < 1e-4 * weight.sum()
    if not has_converged:
        return None
    return coefficients[0], coefficients[1] if slope else 1.0


def _coefficient(rows: pd.DataFrame, *, slope: bool) -> tuple[float, float]:
    """Return one fitted model's calibration slope or intercept, and its standard error with patients as clusters.

    The regression is logit P(outcome) = a + b * logit(risk). The slope is b, and the intercept is a with b held at 1.
    Both numbers are NaN if the coefficient cannot be estimated.
    """
    rows = rows[rows["weight"] > 0]
    patient, patients = pd.factorize(rows["patient_id"])
    if len(patients) < 2:
        return np.nan, np.nan  # A single patient is one cluster, which gives no standard error.
    weight = (rows["weight"] / rows["weight"].mean()).to_numpy()
    outcome = rows["outcome"].to_numpy()
    log_odds = logit(away_from_bounds(rows["risk"].to_numpy()))
    if slope and not _overlap(log_odds[outcome == 0], log_odds[outcome == 1]):
        return np.nan, np.nan  # Risks that are constant, or that separate the classes, have no best slope.
    fitted_to = _pooled(log_odds, outcome, weight) if len(rows) > MOST_ROWS_FITTED else (log_odds, outcome, weight)
    coefficients = _fit(*fitted_to, slope=slope)
    if coefficients is None:
        return np.nan, np.nan
    intercept, steepness = coefficients
    fitted = expit(intercept + steepness * log_odds)
    information = weight * fitted * (1 - fitted)
    # This is the sandwich estimate, with the usual correction for the numbers of patients and of rows.
    predictor = log_odds - np.average(log_odds, weights=information) if slope else np.ones(len(rows))
    influence = weight * (outcome - fitted) * predictor / (information @ predictor**2)
    correction = len(patients) / (len(patients) - 1)
    if slope:
        correction *= (len(rows) - 1) / max(len(rows) - 2, 1)
    standard_error = np.sqrt(correction * np.square(np.bincount(patient, influence)).sum())
    return (steepness if slope else intercept), standard_error


def calibration_coefficient(rows: pd.DataFrame, *, slope: bool) -> Interval:
    """Return the calibration slope or intercept as a mean over the training seeds.

    The Wald interval covers both the sampling of patients and the variance between the seeds.
    """
    values, errors = np.array([_coefficient(fit, slope=slope) for _, fit in split_by(rows, "seed")]).T
    between_seeds = values.var(ddof=1) / len(values) if len(values) > 1 else 0
    half_width = Z * np.sqrt(np.mean(errors**2) + between_seeds)
    return Interval(estimate=values.mean(), low=values.mean() - half_width, high=values.mean() + half_width)


def _local_lines(rows: pd.DataFrame, grid: np.ndarray) -> np.ndarray:
    """Return three rows over the risks in `grid`: the LOWESS of the outcome, its variance, and its unit variance.

    The unit variance is the variance that the curve would have if every outcome had a variance of 1. Each point of the
    curve is sum(l * outcome), with coefficients l that depend on the risks alone. So the point's variance is the sum
    over patients of sum(l * residual) squared, and its unit variance is the sum of l squared.
    """
    rows = rows.sort_values("risk")
    risk = rows["risk"].to_numpy()
    outcome = rows["outcome"].to_numpy()
    patient = pd.factorize(rows["patient_id"])[0]
    case_weight = rows["weight"].to_numpy()
    n_near = int(SPAN * len(risk))
    lines = np.full((3, len(grid)), np.nan)
    starts = np.searchsorted((risk[:-n_near] + risk[n_near:]) / 2, grid)
    for column, (point, start) in enumerate(zip(grid, starts, strict=True)):
        near = slice(start, start + n_near)
        offset = risk[near] - point
        distance = np.abs(offset) / np.abs(offset).max()
        weight = 1 - distance * distance * distance
        weight *= weight * weight * case_weight[near]
        weight /= weight.sum()
        centre = (weight * offset).sum()
        offset -= centre
        slope_coefficients = weight * offset / max((weight * offset * offset).sum(), 1e-12)
        local_mean = (weight * outcome[near]).sum()
        local_slope = (slope_coefficients * outcome[near]).sum()
        residual = outcome[near] - local_mean - local_slope * offset
        coefficients = weight - centre * slope_coefficients
        lines[0, column] = coefficients @ outcome[near]
        lines[1, column] = (np.bincount(patient[near], coefficients * residual) ** 2).sum()
        lines[2, column] = (coefficients * coefficients).sum()
    return lines


def calibration_curve(rows: pd.DataFrame, grid: np.ndarray, *, with_band: bool) -> CalibrationCurve:
    """Return the LOWESS of the outcome on the risk at the risks in `grid`, as a mean over the training seeds.

    The curve stops short of the ten lowest and the ten highest risks, so that its ends reveal no patient.
    """
    if "encounter_id" in rows and len(rows) > MOST_ROWS_SMOOTHED:
        patient, patients = pd.factorize(rows["patient_id"], sort=True)
        n_sampled = len(patients) * MOST_ROWS_SMOOTHED / len(rows)
        is_sampled = np.random.default_rng(0).permutation(len(patients)) < n_sampled
        rows = rows[is_sampled[patient]]
    fits = [fit for _, fit in split_by(rows[rows["weight"] > 0], "seed")]
    risks = np.sort([fit["risk"] for fit in fits])
    lowest = risks[:, SMALLEST_COUNT - 1].max()
    highest = risks[:, -SMALLEST_COUNT].min()
    if "encounter_id" in rows:
        lowest, highest = masking.shared_range(rows)
    grid = grid[(lowest <= grid) & (grid <= highest)]
    if len(grid) < 2:
        return CalibrationCurve()
    with np.errstate(invalid="ignore", divide="ignore"):
        lines = np.array([_local_lines(fit, grid) for fit in fits])
    curves = lines[:, 0]
    variance, unit_variance = lines[:, 1:].mean(0)
    if len(fits) > 1:
        variance += curves.var(0, ddof=1) / len(fits)
    observed = curves.mean(0).clip(0, 1)
    if not with_band:
        return CalibrationCurve(risk=grid.tolist(), observed=observed.tolist())
    low, high = wilson_bounds(observed, variance, unit_variance)
    return CalibrationCurve(risk=grid.tolist(), observed=observed.tolist(), low=low.tolist(), high=high.tolist())
