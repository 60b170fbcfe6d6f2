"""How many cases it takes to develop a prediction model, and to validate one (Riley et al. 2020 and 2021).

The criteria were made for logistic regression, so more flexible algorithms need at least as many cases.
"""

import math

import numpy as np
import pandas as pd
import scipy
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, log_expit, logit, ndtri

from rankshift_assets.analysis.clinical.calibration import Z
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import SMALLEST_COUNT, TEMPORAL, DesignKind

SUPPOSED_AUROC = 0.8
"""The AUROC that the sample sizes assume before a study has been run."""
AUROC_RANGE = (0.55, 0.99)
SHRINKAGE = 0.9
"""The least expected shrinkage factor of a model's coefficients that a development sample should allow."""
OPTIMISM = 0.05
"""The largest optimism in Nagelkerke's R squared that a development sample should allow."""
PREVALENCE_ERROR = 0.05
"""The largest margin of error in the prevalence that a development sample should allow."""
RATIO_WIDTH = 0.2
"""The width of the 95% interval of observed over expected outcomes that a validation sample should reach."""
SLOPE_WIDTH = 0.2
"""The width of the 95% interval of the calibration slope that a validation sample should reach."""
AUROC_WIDTH = 0.1
"""The width of the 95% interval of the AUROC that a validation sample should reach."""
POINTS = 80
"""The number of Gauss-Hermite quadrature points that stand for a normal distribution."""

Distribution = tuple[np.ndarray, np.ndarray]
"""A discrete distribution of a model's log odds: the values, and their probabilities, which sum to 1."""


class CasesNeeded(Result):
    """The number of cases that the sample size criteria ask for, beside the number that a study has."""

    needed: int
    available: int
    """The number of the study's cases whose outcome is known, which leaves out censored cases."""

    @property
    def is_under_half(self) -> bool:
        return 2 * self.available < self.needed


class SampleSize(Result):
    """The cases needed to develop and to validate a model with this many parameters and this AUROC."""

    development: CasesNeeded
    validation: CasesNeeded
    parameters: int
    auroc: float


def normal(mean: float, sd: float) -> Distribution:
    """Return a normal distribution as quadrature points and their probabilities."""
    points, weights = hermegauss(POINTS)
    return mean + sd * points, weights / weights.sum()


def binormal(prevalence: float, auroc: float) -> Distribution:
    """Return the distribution of a calibrated model's log odds, if they are normal with equal SDs in both classes."""
    distance = math.sqrt(2) * ndtri(auroc)
    negatives, weights = normal(logit(prevalence) - distance**2 / 2, distance)
    positives, _ = normal(logit(prevalence) + distance**2 / 2, distance)
    return np.append(negatives, positives), np.append((1 - prevalence) * weights, prevalence * weights)


def _mean_log_likelihood(log_odds: np.ndarray, weights: np.ndarray) -> float:
    return weights @ (expit(log_odds) * log_expit(log_odds) + expit(-log_odds) * log_expit(-log_odds))


def _null_log_likelihood(prevalence: float) -> float:
    """Return the mean log likelihood of a model that gives every case the prevalence as its risk."""
    return _mean_log_likelihood(logit([prevalence]), np.ones(1))


def cox_snell(prevalence: float, auroc: float) -> float:
    """Return the Cox-Snell R squared of a calibrated model with this AUROC, whose log odds are normal in each class."""
    log_likelihood = _mean_log_likelihood(*binormal(prevalence, auroc))
    return 1 - math.exp(2 * (_null_log_likelihood(prevalence) - log_likelihood))


def for_development(parameters: int, prevalence: float, r_squared: float) -> list[int]:
    """Return the cases needed to develop a model by each of three criteria.

    The criteria are little shrinkage of the coefficients, little optimism in R squared, and a precise prevalence.
    """

    def for_shrinkage(factor: float) -> float:
        return parameters / ((factor - 1) * math.log(1 - r_squared / factor))

    largest_r_squared = 1 - math.exp(2 * _null_log_likelihood(prevalence))
    sizes = (
        for_shrinkage(max(SHRINKAGE, r_squared + 1e-6)),
        for_shrinkage(r_squared / (r_squared + OPTIMISM * largest_r_squared)),
        (Z / PREVALENCE_ERROR) ** 2 * prevalence * (1 - prevalence),
    )
    return [math.ceil(size) for size in sizes]


def for_validation(
    prevalence: float, auroc: float, scores: Distribution, ratio_width: float = RATIO_WIDTH
) -> list[int]:
    """Return the cases needed for precise estimates of observed over expected, the calibration slope and the AUROC."""
    log_odds, weights = scores

    def information(power: int) -> float:
        """Return one entry of the Fisher information of a calibration line's intercept and slope, per case."""
        return weights @ (log_odds**power * expit(log_odds) * expit(-log_odds))

    def excess_variance(cases: float) -> float:
        pairs = 1 + (cases / 2 - 1) * ((1 - auroc) / (2 - auroc) + auroc / (1 + auroc))
        return auroc * (1 - auroc) * pairs / (cases**2 * prevalence * (1 - prevalence)) - (AUROC_WIDTH / (2 * Z)) ** 2

    sizes = (
        (1 - prevalence) / (prevalence * (math.asinh(ratio_width / 2) / Z) ** 2),
        information(0) / ((SLOPE_WIDTH / (2 * Z)) ** 2 * (information(0) * information(2) - information(1) ** 2)),
        scipy.optimize.brentq(excess_variance, 2, 1e12),
    )
    return [math.ceil(size) for size in sizes]


def parameters_of(features: pd.DataFrame) -> int:
    """Return the number of coefficients that a regression on these predictors would have, and at least 1.

    Each numeric column that varies counts once. A categorical column counts once for each common category but one.
    """

    def count(column: pd.Series) -> int:
        if pd.api.types.is_numeric_dtype(column):
            return 1 if column.min() < column.max() else 0
        common_categories = int(np.count_nonzero(column.value_counts(dropna=False) >= SMALLEST_COUNT))
        return max(common_categories - 1, 0)

    return max(sum(count(column) for _, column in features.items()), 1)


def sample_size(parameters: int, trained_on: pd.DataFrame, tested_on: pd.DataFrame, auroc: float) -> SampleSize:
    """Return the cases needed and available for training and for testing, each at the prevalence of its own cases.

    Both frames need the columns `outcome` and `weight`.
    """
    auroc = round(float(np.clip(auroc, *AUROC_RANGE)), 2)
    in_training = np.average(trained_on["outcome"], weights=trained_on["weight"])
    in_test = np.average(tested_on["outcome"], weights=tested_on["weight"])
    return SampleSize(
        development=CasesNeeded(
            needed=max(for_development(parameters, in_training, cox_snell(in_training, auroc))),
            available=(trained_on["weight"] > 0).sum(),
        ),
        validation=CasesNeeded(
            needed=max(for_validation(in_test, auroc, binormal(in_test, auroc))),
            available=(tested_on["weight"] > 0).sum(),
        ),
        parameters=parameters,
        auroc=auroc,
    )


def of_the_design(parameters: int, splits: pd.DataFrame, cohort: pd.DataFrame, auroc: float) -> SampleSize:
    """Return the cases needed and available for the temporal design's training and test splits.

    A study without eras uses the training cases of its first fold of sites, and the test cases of all folds.
    """
    is_temporal = splits["design"] == TEMPORAL
    is_site = splits["design_kind"] == DesignKind.SITE
    rows = splits[is_temporal] if is_temporal.any() else splits[is_site]
    cases = rows.merge(cohort[["case_id", "outcome"]])
    trained_on = cases[(cases["split"] == "train") & (cases["fold"] == cases["fold"].min())]
    return sample_size(parameters, trained_on, cases[cases["split"] == "test"], auroc)
