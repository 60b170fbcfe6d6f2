"""How many cases it takes to develop a model, and to validate one (Riley et al. 2020 and 2021).

The criteria were made for regression, and are a floor for the other algorithms.
"""

import math

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logit, ndtri

from rankshift_assets.analysis.clinical.calibration import Z
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import SMALLEST_COUNT, TEMPORAL, DesignKind

SUPPOSED_AUROC = 0.8
AUROC_RANGE = (0.55, 0.99)
SHRINKAGE = 0.9
OPTIMISM = 0.05
PREVALENCE_ERROR = 0.05
RATIO_WIDTH = 0.2
SLOPE_WIDTH = 0.2
AUROC_WIDTH = 0.1
"""Of the 95% intervals that a validation aims at."""
POINTS = 80

Distribution = tuple[np.ndarray, np.ndarray]
"""Log odds, and their weights, which sum to 1."""


class CasesNeeded(Result):
    needed: int
    available: int
    """The cases whose outcome is known."""

    @property
    def is_under_half(self) -> bool:
        return 2 * self.available < self.needed


class SampleSize(Result):
    development: CasesNeeded
    validation: CasesNeeded
    parameters: int
    auroc: float


def normal(mean: float, sd: float) -> Distribution:
    points, weights = hermegauss(POINTS)
    return mean + sd * points, weights / weights.sum()


def binormal(prevalence: float, auroc: float) -> Distribution:
    """Return the log odds of a calibrated model whose scores are normal in each class, with one SD."""
    apart = math.sqrt(2) * ndtri(auroc)
    (low, weights), (high, _) = (normal(logit(prevalence) + side * apart**2 / 2, apart) for side in (-1, 1))
    return np.append(low, high), np.append((1 - prevalence) * weights, prevalence * weights)


def _mean_log_likelihood(log_odds: np.ndarray, weights: np.ndarray) -> float:
    return weights @ (expit(log_odds) * log_expit(log_odds) + expit(-log_odds) * log_expit(-log_odds))


def _of_no_model(prevalence: float) -> float:
    return _mean_log_likelihood(logit([prevalence]), np.ones(1))


def cox_snell(prevalence: float, auroc: float) -> float:
    return 1 - math.exp(2 * (_of_no_model(prevalence) - _mean_log_likelihood(*binormal(prevalence, auroc))))


def for_development(parameters: int, prevalence: float, r_squared: float) -> list[int]:
    """Return the cases for little shrinkage, for little optimism in R squared, and for a precise prevalence."""

    def for_shrinkage(factor: float) -> float:
        return parameters / ((factor - 1) * math.log(1 - r_squared / factor))

    largest = 1 - math.exp(2 * _of_no_model(prevalence))
    sizes = (
        for_shrinkage(max(SHRINKAGE, r_squared + 1e-6)),
        for_shrinkage(r_squared / (r_squared + OPTIMISM * largest)),
        (Z / PREVALENCE_ERROR) ** 2 * prevalence * (1 - prevalence),
    )
    return list(map(math.ceil, sizes))


def for_validation(
    prevalence: float, auroc: float, scores: Distribution, ratio_width: float = RATIO_WIDTH
) -> list[int]:
    """Return the cases for a precise O/E, calibration slope and AUROC."""
    log_odds, weights = scores
    zeroth, first, second = (weights @ (log_odds**power * expit(log_odds) * expit(-log_odds)) for power in range(3))

    def excess_variance(cases: float) -> float:
        pairs = 1 + (cases / 2 - 1) * ((1 - auroc) / (2 - auroc) + auroc / (1 + auroc))
        return auroc * (1 - auroc) * pairs / (cases**2 * prevalence * (1 - prevalence)) - (AUROC_WIDTH / (2 * Z)) ** 2

    sizes = (
        (1 - prevalence) / (prevalence * (math.asinh(ratio_width / 2) / Z) ** 2),
        zeroth / ((SLOPE_WIDTH / (2 * Z)) ** 2 * (zeroth * second - first**2)),
        brentq(excess_variance, 2, 1e12),
    )
    return list(map(math.ceil, sizes))


def parameters_of(features: pd.DataFrame) -> int:
    """Count a coefficient for each number that varies, and for each common category but the first of its column."""

    def count(column: pd.Series) -> int:
        if pd.api.types.is_numeric_dtype(column):
            return int(column.min() < column.max())
        return max(int((column.value_counts(dropna=False) >= SMALLEST_COUNT).sum()) - 1, 0)

    return max(sum(count(column) for _, column in features.items()), 1)


def sample_size(parameters: int, trained_on: pd.DataFrame, tested_on: pd.DataFrame, auroc: float) -> SampleSize:
    """Set the cases of each side, which have `outcome` and `weight`, against those needed at their own prevalence."""
    auroc = round(float(np.clip(auroc, *AUROC_RANGE)), 2)
    earlier, later = (np.average(cases["outcome"], weights=cases["weight"]) for cases in (trained_on, tested_on))
    return SampleSize(
        development=CasesNeeded(
            needed=max(for_development(parameters, earlier, cox_snell(earlier, auroc))),
            available=(trained_on["weight"] > 0).sum(),
        ),
        validation=CasesNeeded(
            needed=max(for_validation(later, auroc, binormal(later, auroc))),
            available=(tested_on["weight"] > 0).sum(),
        ),
        parameters=parameters,
        auroc=auroc,
    )


def of_the_design(parameters: int, splits: pd.DataFrame, cohort: pd.DataFrame, auroc: float) -> SampleSize:
    """Judge the temporal design or, without one, the first fold's training cases and all folds' test cases."""
    is_temporal = splits["design"] == TEMPORAL
    own = splits[is_temporal if is_temporal.any() else splits["design_kind"] == DesignKind.SITE]
    cases = own.merge(cohort[["case_id", "outcome"]])
    trained_on = cases[(cases["split"] == "train") & (cases["fold"] == cases["fold"].min())]
    return sample_size(parameters, trained_on, cases[cases["split"] == "test"], auroc)
