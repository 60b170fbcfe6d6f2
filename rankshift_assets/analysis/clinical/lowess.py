"""A calibration curve by weighted LOWESS, and its 95% band point by point."""

import numpy as np
import pandas as pd

SPAN = 0.5
"""The share of the cases that each point of the curve is fitted to."""
Z = 1.96


def _local_lines(fit: pd.DataFrame, grid: np.ndarray) -> np.ndarray:
    """(3, points): the value of LOWESS, its variance, and what that would be if every outcome had a variance of 1.

    A local line's value is sum(l * outcome) with weights l that the risks alone fix. So its variance is the sum over
    patients of sum(l * residual) squared, and the second is sum(l squared).
    """
    fit = fit.sort_values("risk")
    risk, outcome, patient = fit["risk"].to_numpy(), fit["outcome"].to_numpy(), pd.factorize(fit["patient_id"])[0]
    case_weight = fit["weight"].to_numpy()
    count, found = int(SPAN * len(risk)), np.full((3, len(grid)), np.nan)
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


def smooth(fits: list[pd.DataFrame], grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean curve of the seeds' `fits` at each risk of `grid`, and its bounds. The variance between seeds is added.

    The bounds are Wilson's for as many cases as would give this variance, so they have a width even with no outcome.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        lines = np.array([_local_lines(fit, grid) for fit in fits])
        curves, (variance, of_unit_noise) = lines[:, 0], lines[:, 1:].mean(0)
        if len(fits) > 1:
            variance += curves.var(0, ddof=1) / len(fits)
        observed = curves.mean(0).clip(0, 1)
        spread = observed * (1 - observed)
        pull = Z**2 * np.where(spread > 0, variance / spread, of_unit_noise)
    middle, reach = observed + pull / 2, np.sqrt(pull * spread + pull**2 / 4)
    return observed, ((middle - reach) / (1 + pull)).clip(0, 1), ((middle + reach) / (1 + pull)).clip(0, 1)
