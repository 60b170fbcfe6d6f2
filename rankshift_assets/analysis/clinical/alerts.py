"""What an alert at a threshold brings: workload, sensitivity, specificity and predictive values.

A case raises an alert where its risk is at or above the threshold. Counts are means over the seeds, and are weighted
for censoring wherever an outcome is counted.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import special

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.calibration import Z, wilson_bounds
from rankshift_assets.analysis.metrics.bootstrap import FEWEST_DEGREES, Interval
from rankshift_assets.analysis.metrics.scores import counted_as
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.engine.results import Result
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT

ROUND_THRESHOLDS = np.array(
    [
        *(digit / 10**power for power in (5, 4, 3, 2) for digit in (1, 2, 5)),
        *(0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998),
    ]
)
CANDIDATES = np.array([0, *(digits / 10**power for power in range(8, 2, -1) for digits in range(100, 1000)), 1])
"""The thresholds that can be chosen. They have three digits, so none is a patient's own risk."""
MOST_CURVE_STEPS = 20
WITHHELD = Interval(estimate=np.nan, low=np.nan, high=np.nan)

Thresholds = Mapping[str, Sequence[float]]
"""By algorithm."""

Aim = Literal["threshold", "sensitivity", "alerts_per_1000"]
AimResult = Literal["met", "missed", "clearly_missed"]


class AlertRates(Result):
    """A figure is undefined where it is masked, and so is a predictive value that has no cases."""

    algorithm: str
    threshold: float
    alerts_per_1000: Interval = WITHHELD
    sensitivity: Interval = WITHHELD
    specificity: Interval = WITHHELD
    ppv: Interval = WITHHELD
    npv: Interval = WITHHELD


class PeriodAlertRates(AlertRates):
    design: str


class ChosenAlert(Result):
    """The threshold that meets the study's aim on the validation data, and whether it does on the latest patients."""

    algorithm: str
    aim: Aim
    target: float
    threshold: float
    result: AimResult | None = None
    """`clearly_missed` if the whole interval misses. None for a fixed threshold, and where the figure is masked."""


class OperatingCurve(Result):
    """Points of the ROC and precision-recall curves, by rising sensitivity."""

    algorithm: str
    sensitivity: list[float]
    specificity: list[float]
    ppv: list[float]


def default_thresholds(prevalence: float) -> list[float]:
    """Return four round thresholds: the nearest to the prevalence in log odds, the one below and the two above."""
    nearest = np.abs(special.logit(ROUND_THRESHOLDS[1:-2]) - special.logit(prevalence)).argmin()
    return ROUND_THRESHOLDS[nearest : nearest + 4].tolist()


def _proportion(part: np.ndarray, rest: np.ndarray) -> Interval:
    """Return R = part / (part + rest) with Wilson's interval, from (patients, seeds) weighted counts.

    With e = (part - R * (part + rest)) / mean total, the variance over patients is the sum of their mean e squared
    (the linearised variance of a ratio, with patients as clusters). That of the mean over seeds is added, widened
    from the normal to Student's t.
    """
    whole = part + rest
    seeds = part.shape[1]
    if not whole.any():
        return WITHHELD
    total = whole.sum() / seeds
    share = part.sum() / (part.sum() + rest.sum())
    error = (part - share * whole) / total
    variance = (error.mean(1) ** 2).sum()
    if seeds > 1:
        widening = special.stdtrit(max(seeds - 1, FEWEST_DEGREES), 0.975) / Z
        variance += widening**2 * error.sum(0).var(ddof=1) / seeds
    low, high = wilson_bounds(share, variance, (whole**2).sum() / seeds / total**2)
    return Interval(estimate=share, low=float(low), high=float(high))


class ConfusionTable:
    """One algorithm's alerts on one set of cases, at any threshold."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.algorithm = rows["algorithm"].iloc[0]
        self.risk = rows["risk"].to_numpy()
        self.weight = rows["weight"].to_numpy()
        self.positive = rows["outcome"].to_numpy() == 1
        (patient, patients) = pd.factorize(rows["patient_id"])
        (seed, seeds) = pd.factorize(rows["seed"])
        self.cell = patient * len(seeds) + seed
        self.seeds = len(seeds)
        self.size = len(patients) * len(seeds)

    def _by_patient(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, values, self.size).reshape(-1, self.seeds)

    def _cells(self, threshold: float) -> list[np.ndarray]:
        alert = self.risk >= threshold
        return [alert & self.positive, alert & ~self.positive, ~alert & self.positive, ~alert & ~self.positive]

    def counts(self, threshold: float) -> np.ndarray:
        """Return the unweighted TP, FP, FN and TN among the cases whose outcome is known."""
        return np.array([(cell & (self.weight > 0)).sum() for cell in self._cells(threshold)]) / self.seeds

    def rates(self, threshold: float) -> AlertRates:
        """Return the rates, all masked where one to nine cases lie on either side of the threshold."""
        if any(map(masking.is_small, self.counts(threshold).reshape(2, 2).sum(1))):
            return AlertRates(algorithm=self.algorithm, threshold=threshold)
        tp, fp, fn, tn = (self._by_patient(cell * self.weight) for cell in self._cells(threshold))
        alert = self.risk >= threshold
        counted = counted_as(self.weight)
        workload = _proportion(self._by_patient(counted * alert), self._by_patient(counted * ~alert))
        return AlertRates(
            algorithm=self.algorithm,
            threshold=threshold,
            alerts_per_1000=Interval(**{name: 1000 * value for name, value in workload}),
            sensitivity=_proportion(tp, fn),
            specificity=_proportion(tn, fp),
            ppv=_proportion(tp, fp),
            npv=_proportion(tn, fn),
        )

    def _share_alerted(self, weight: np.ndarray) -> np.ndarray:
        """Return the weighted share of the cases at or above each of CANDIDATES."""
        by_candidate = np.bincount(np.searchsorted(CANDIDATES, self.risk, "right") - 1, weight, len(CANDIDATES))
        return (by_candidate[::-1].cumsum()[::-1] / weight.sum()).round(12)

    def threshold_for_sensitivity(self, target: float) -> float:
        """Return the highest threshold whose sensitivity is at least `target`."""
        return CANDIDATES[self._share_alerted(self.weight * self.positive) >= target][-1]

    def threshold_for_workload(self, per_1000: float) -> float:
        """Return the lowest threshold that raises at most this many alerts in 1,000 cases, or else 1."""
        return CANDIDATES[self._share_alerted(counted_as(self.weight)) <= per_1000 / 1000].min(initial=1)

    def curve(self) -> OperatingCurve:
        """Return points at equal steps of sensitivity. A step spans ten positives or more, so it shows no patient."""
        steps = min(int(self.counts(0)[0]) // SMALLEST_COUNT, MOST_CURVE_STEPS)
        thresholds = dict.fromkeys(self.threshold_for_sensitivity(step / steps) for step in range(1, steps))
        points = [point for point in map(self.rates, thresholds) if np.isfinite(point.ppv.estimate)]
        return OperatingCurve(
            algorithm=self.algorithm,
            sensitivity=[round(point.sensitivity.estimate, 3) for point in points],
            specificity=[round(point.specificity.estimate, 3) for point in points],
            ppv=[round(point.ppv.estimate, 4) for point in points],
        )


def confusion_tables(rows: pd.DataFrame) -> dict[str, ConfusionTable]:
    """Return a table for each algorithm of one design's split."""
    return {algorithm: ConfusionTable(own) for algorithm, own in rows.groupby("algorithm")}


def alert_rates(rows: pd.DataFrame, thresholds: Thresholds) -> list[AlertRates]:
    return [table.rates(cut) for algorithm, table in confusion_tables(rows).items() for cut in thresholds[algorithm]]


def threshold_for(aim: Aim, target: float, cases: pd.DataFrame) -> float:
    """Return the threshold at which one model's `risk` meets the aim on these cases."""
    if aim == "threshold":
        return target
    table = ConfusionTable(cases.assign(algorithm="", seed=0))
    return table.threshold_for_sensitivity(target) if aim == "sensitivity" else table.threshold_for_workload(target)


def judge_alert(aim: Aim, target: float, threshold: float, table: ConfusionTable) -> ChosenAlert:
    """Return whether a threshold that was chosen on other cases meets its aim on those of `table`."""
    rates = table.rates(threshold)
    shortfall = np.nan
    least_shortfall = np.nan
    if aim == "sensitivity":
        shortfall = target - rates.sensitivity.estimate
        least_shortfall = target - rates.sensitivity.high
    elif aim == "alerts_per_1000":
        shortfall = rates.alerts_per_1000.estimate - target
        least_shortfall = rates.alerts_per_1000.low - target
    result: AimResult | None = None if np.isnan(shortfall) else "met"
    if round(shortfall, 9) > 0:
        result = "clearly_missed" if least_shortfall > 0 else "missed"
    return ChosenAlert(algorithm=table.algorithm, aim=aim, target=target, threshold=threshold, result=result)


def choose_alerts(config: AlertConfig, validation: pd.DataFrame, latest: pd.DataFrame) -> list[ChosenAlert]:
    """Choose each algorithm's threshold on the `validation` rows, and judge it on the `latest` ones."""
    aim: Aim = next(name for name in get_args(Aim) if getattr(config, name))
    target: float = getattr(config, aim)
    if aim != "threshold" and validation.empty:
        raise InputError(
            f"alert.{aim}: the threshold is chosen on the temporal design's validation rows, and there are none."
            " Add them, or give alert.threshold."
        )
    return [
        judge_alert(aim, target, threshold_for(aim, target, validation[validation["algorithm"] == algorithm]), table)
        for algorithm, table in confusion_tables(latest).items()
    ]
