"""Each algorithm's calibration, decision curve and risk by outcome. Each figure is a mean over the seeds."""

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert, OperatingCurve, PeriodAlertRates
from rankshift_assets.analysis.clinical.calibration import (
    RISK_CLIP,
    CalibrationCurve,
    calibration_coefficient,
    calibration_curve,
)
from rankshift_assets.analysis.clinical.leavers import SickerLeavers
from rankshift_assets.analysis.clinical.subgroups import Subgroups
from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, Interval
from rankshift_assets.analysis.metrics.intervals import MetricIntervals
from rankshift_assets.analysis.metrics.scores import counted_as, net_benefit_by_case
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.schemas import RANDOM, target_among
from rankshift_assets.sources import censoring

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


class DecisionCurve(Result):
    threshold: list[float]
    net_benefit: list[float]


class ClinicalMeasures(MetricIntervals):
    algorithm: str
    design: str
    prevalence: float
    slope: Interval
    intercept: Interval
    observed_over_expected: Interval
    brier: Interval
    net_benefit: dict[str, Interval] = {}
    """By threshold."""
    log_loss: float
    calibration_curve: CalibrationCurve
    decision_curve: DecisionCurve
    risk_quantiles: dict[str, list[float]]


class Clinical(Subgroups):
    """`alerts` and `curves` are those of the latest patients."""

    clinical: list[ClinicalMeasures]
    alerts: list[AlertRates] = []
    alerts_by_period: list[PeriodAlertRates] = []
    chosen_alerts: list[ChosenAlert] = []
    curves: list[OperatingCurve] = []
    sicker_leavers: SickerLeavers | None = omitted_if_none()
    """Of the whole cohort, if its censored cases were much sicker than the others."""

    @property
    def target(self) -> str:
        return target_among(row.design for row in self.clinical)

    def measured(self, design: str) -> dict[str, ClinicalMeasures]:
        return {row.algorithm: row for row in self.clinical if row.design == design}


def risk_grid(prevalence: float) -> np.ndarray:
    """Return the risks at which curves are evaluated: steps of 1%, and finer ones among the risks of a rare outcome."""
    scales = [scale for scale in (100, 1000, 10_000, 100_000) if scale == 100 or prevalence * scale < 50]
    return np.unique([np.arange(1, 100) / scale for scale in scales])


def _decision_curve(rows: pd.DataFrame, grid: np.ndarray) -> DecisionCurve:
    """Return the net benefit at those risks of `grid` that part the cases into bands of ten or more, or of none.

    The step from one point to the next would otherwise give the risk and the outcome of a single patient.
    """
    outcome, risk, weight = (rows[name].to_numpy() for name in ("outcome", "risk", "weight"))
    known = risk[weight > 0]
    seeds = rows["seed"].nunique()
    thresholds: list[float] = []
    above_last = 0
    for threshold in grid[::-1]:
        above = int((known >= threshold).sum())
        if above and not any(masking.is_small(count / seeds) for count in (above - above_last, len(known) - above)):
            thresholds.insert(0, threshold)
            above_last = above
    count = counted_as(weight).sum()
    benefits = [weight @ net_benefit_by_case(outcome, risk, threshold) / count for threshold in thresholds]
    return DecisionCurve(threshold=thresholds, net_benefit=benefits)


def _quantiles(cases: pd.DataFrame) -> list[float]:
    return np.quantile(cases["risk"], QUANTILES, weights=cases["weight"], method="inverted_cdf").round(4).tolist()


def net_benefits(scores: dict[str, Interval]) -> dict[str, Interval]:
    """Return the net benefits among `scores`, by their threshold."""
    return {name.removeprefix("net_benefit_"): scores[name] for name in scores if name.startswith("net_benefit_")}


def clinical_measures(test: pd.DataFrame, resampled: BootstrapDraws) -> list[ClinicalMeasures]:
    measures = []
    for (design, algorithm), rows in test.groupby(["design", "algorithm"]):
        outcome, risk, weight = (rows[name].to_numpy() for name in ("outcome", "risk", "weight"))
        likelihood = np.where(outcome == 1, risk, 1 - risk).clip(RISK_CLIP)
        bootstrapped = {metric: estimates.interval_of(algorithm) for metric, estimates in resampled[design].items()}
        prevalence = censoring.prevalence(rows)
        measures.append(
            ClinicalMeasures(
                algorithm=algorithm,
                design=design,
                prevalence=prevalence,
                slope=calibration_coefficient(rows, slope=True),
                intercept=calibration_coefficient(rows, slope=False),
                observed_over_expected=bootstrapped["observed_over_expected"],
                **dict(MetricIntervals.of(bootstrapped)),
                net_benefit=net_benefits(bootstrapped),
                log_loss=-weight @ np.log(likelihood) / counted_as(weight).sum(),
                calibration_curve=calibration_curve(rows, risk_grid(prevalence), with_band=design != RANDOM),
                decision_curve=_decision_curve(rows, risk_grid(prevalence)),
                risk_quantiles={
                    name: _quantiles(rows[outcome == value]) for name, value in (("negatives", 0), ("positives", 1))
                },
            )
        )
    return measures
