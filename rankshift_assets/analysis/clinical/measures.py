"""Each model's calibration, decision curve and spread of risks. Every figure is a mean over the training seeds."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.calibration import (
    CalibrationCurve,
    calibration_coefficient,
    calibration_curve,
)
from rankshift_assets.analysis.clinical.raking import raked
from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, Interval
from rankshift_assets.analysis.metrics.intervals import MetricIntervals
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import NET_BENEFIT_PREFIX
from rankshift_assets.schemas import RANDOM, split_by
from rankshift_assets.sources import censoring

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
"""The quantiles by which the risks of the positive and of the negative cases are summarised."""


class DecisionCurve(Result):
    """The net benefit of acting on a model's risks, at each of a range of risk thresholds."""

    threshold: list[float]
    net_benefit: list[float]


class ClinicalMeasures(MetricIntervals):
    """One model's scores, calibration and net benefit on the test cases of one design."""

    algorithm: str
    design: str
    prevalence: float
    slope: Interval
    intercept: Interval
    observed_over_expected: Interval
    brier: Interval
    net_benefit: dict[str, Interval] = {}
    """The net benefit at each of the study's risk thresholds, keyed by the threshold as text, such as "0.1"."""
    log_loss: float
    calibration_curve: CalibrationCurve
    decision_curve: DecisionCurve
    risk_quantiles: dict[str, list[float]]
    """The 10th, 25th, 50th, 75th and 90th percentiles of the risks, under the keys "negatives" and "positives"."""


def risk_grid(prevalence: float) -> np.ndarray:
    """Return the risks at which curves are evaluated: steps of 1%, and finer ones among the risks of a rare outcome."""
    finer_scales = [scale for scale in (1000, 10_000, 100_000) if prevalence * scale < 50]
    return np.unique([np.arange(1, 100) / scale for scale in (100, *finer_scales)])


def _decision_curve(rows: pd.DataFrame, grid: np.ndarray) -> DecisionCurve:
    """Return the net benefit at those risks of `grid` that leave no band of one to nine cases between two points.

    The step from one point to the next could otherwise reveal the risk and the outcome of a single patient.
    """
    if "encounter_id" in rows:
        grid = masking.shared_thresholds(rows, grid)
    outcome = rows["outcome"].to_numpy()
    risk = rows["risk"].to_numpy()
    weight = rows["weight"].to_numpy()
    highest_reached = np.searchsorted(grid, risk, "right")

    def at_or_above(values: np.ndarray) -> np.ndarray:
        """Return the sum of one value for each row over all rows, and then over the rows that reach each threshold."""
        return np.bincount(highest_reached, values, len(grid) + 1)[::-1].cumsum()[::-1]

    n_seeds = rows["seed"].nunique()
    n_uncensored, *uncensored_above = at_or_above(np.where(weight > 0, 1.0, 0))
    points: list[int] = []
    above_last_point = 0
    for point in reversed(range(len(grid))):
        above = uncensored_above[point]
        in_band = (above - above_last_point) / n_seeds
        below = (n_uncensored - above) / n_seeds
        if above and not masking.is_small(in_band) and not masking.is_small(below):
            points.insert(0, point)
            above_last_point = above
    positives = at_or_above(weight * outcome)
    negatives = at_or_above(weight * (1 - outcome))
    cells = np.array([positives[1:], negatives[1:], positives[0] - positives[1:], negatives[0] - negatives[1:]])
    if not weight.all():
        cells = raked(cells, at_or_above(np.ones(len(weight)))[1:] / len(weight))
    benefits = (cells[0] - cells[1] * grid / (1 - grid)) / weight.sum()
    return DecisionCurve(threshold=grid[points].tolist(), net_benefit=benefits[points].tolist())


def _risk_quantiles(rows: pd.DataFrame, outcome: int) -> list[float]:
    cases = rows.loc[rows["outcome"] == outcome, ["risk", "weight"]]
    weights = None if (cases["weight"] == 1).all() else cases["weight"]
    return np.quantile(cases["risk"], QUANTILES, weights=weights, method="inverted_cdf").round(4).tolist()


def net_benefits(scores: dict[str, Interval]) -> dict[str, Interval]:
    """Pick the net benefits out of `scores`, which is keyed by metric, and key them by threshold, such as "0.1"."""
    names = [name for name in scores if name.startswith(NET_BENEFIT_PREFIX)]
    return {name.removeprefix(NET_BENEFIT_PREFIX): scores[name] for name in names}


def _by_model(test: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for design, of_design in split_by(test, "design"):
        for algorithm, rows in split_by(of_design, "algorithm"):
            yield design, algorithm, rows


def clinical_measures(test: pd.DataFrame, resampled: BootstrapDraws) -> list[ClinicalMeasures]:
    """Return the measures of each algorithm under each design, from the test predictions and their bootstrap."""
    measures = []
    for design, algorithm, rows in _by_model(test):
        scores = {metric: estimates.interval_of(algorithm) for metric, estimates in resampled[design].items()}
        prevalence = censoring.prevalence(rows)
        grid = risk_grid(prevalence)
        measures.append(
            ClinicalMeasures(
                **dict(MetricIntervals.of(scores)),
                algorithm=algorithm,
                design=design,
                prevalence=prevalence,
                slope=calibration_coefficient(rows, slope=True),
                intercept=calibration_coefficient(rows, slope=False),
                observed_over_expected=scores["observed_over_expected"],
                net_benefit=net_benefits(scores),
                log_loss=scores["log_loss"].estimate,
                calibration_curve=calibration_curve(rows, grid, with_band=design != RANDOM),
                decision_curve=_decision_curve(rows, grid),
                risk_quantiles={
                    "negatives": _risk_quantiles(rows, 0),
                    "positives": _risk_quantiles(rows, 1),
                },
            )
        )
    return measures
