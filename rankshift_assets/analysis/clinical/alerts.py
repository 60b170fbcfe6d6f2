"""The consequences of alerting at a risk threshold: workload, sensitivity, specificity and predictive values.

A case raises an alert if its risk is at or above the threshold. Counts are means over the training seeds. A count that
depends on the outcome is weighted for censoring, and then raked to the number of alerts, which is known for all cases.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.calibration import Z, wilson_bounds
from rankshift_assets.analysis.clinical.raking import raked
from rankshift_assets.analysis.metrics.bootstrap import FEWEST_DEGREES, Interval
from rankshift_assets.analysis.metrics.scores import counted_as
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.errors import InputError
from rankshift_assets.metrics import Aim
from rankshift_assets.schemas import SMALLEST_COUNT, split_by

ROUND_THRESHOLDS = np.array(
    [
        *(digit / 10**power for power in (5, 4, 3, 2) for digit in (1, 2, 5)),
        *(0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998),
    ]
)
"""The round risks from which the thresholds to report are taken, where a study names none."""
CANDIDATES = np.array([0, *(digits / 10**power for power in range(8, 2, -1) for digits in range(100, 1000)), 1])
"""The risks from which an alert threshold is chosen. Each has three significant digits, so that a published threshold
is never one patient's own risk."""
_POSITIVE_POINTS = np.array([float(f"{digits}e{power}") for power in range(-8, 10) for digits in range(100, 1000)])
POINT_CANDIDATES = np.concatenate([[-1e300], -_POSITIVE_POINTS[::-1], [0], _POSITIVE_POINTS])
"""The thresholds that can be chosen for a score that is not confined to the range from 0 to 1."""
MOST_CURVE_STEPS = 20
WITHHELD = Interval(estimate=np.nan, low=np.nan, high=np.nan)
"""An interval whose estimate and bounds are NaN. It stands in for a rate that is masked for privacy, or that has no
cases in its denominator."""

Thresholds = Mapping[str, Sequence[float]]
"""The risk thresholds at which to count alerts, by the algorithm's name."""

AimResult = Literal["met", "missed", "clearly_missed"]


class AlertRates(Result):
    """One model's alert rates at one threshold. A rate is NaN if it is masked, or if no case is in its denominator."""

    algorithm: str
    threshold: float
    alerts_per_1000: Interval = WITHHELD
    sensitivity: Interval = WITHHELD
    specificity: Interval = WITHHELD
    ppv: Interval = WITHHELD
    npv: Interval = WITHHELD
    net_benefit: Interval | None = omitted_if_none()
    """The net benefit per case. It is None if the rates are masked, in a subgroup, or for a score that is no risk."""
    alerts_per_1000_under: float | None = omitted_if_none()
    """A number that the alerts per 1,000 cases are below. It is given only where they are masked."""


class PeriodAlertRates(AlertRates):
    """One model's alert rates in the test period of one forward design."""

    design: str


class ChosenAlert(Result):
    """A model's alert threshold, with the aim that it was chosen for and whether it met that aim on the test cases."""

    algorithm: str
    aim: Aim
    target: float
    """The value aimed at: a risk, a sensitivity or a number of alerts per 1,000 cases, according to `aim`."""
    threshold: float
    result: AimResult | None = None
    """Whether the aim was met. `clearly_missed` means that the whole 95% interval misses the target. The result is None
    for a fixed threshold, for a masked rate, and until the threshold has been judged."""
    is_chosen_on_test_cases: bool = Field(default=False, exclude_if=lambda is_chosen: not is_chosen)
    """Whether the threshold was chosen on the very cases that it is reported for, so that it cannot be judged."""


class OperatingCurve(Result):
    """Points of one model's ROC and precision-recall curves, in the order of rising sensitivity."""

    algorithm: str
    sensitivity: list[float]
    specificity: list[float]
    ppv: list[float]


def default_thresholds(prevalence: float) -> list[float]:
    """Return four round thresholds: the nearest to the prevalence in log odds, the one below and the two above."""
    below_nearest = np.abs(special.logit(ROUND_THRESHOLDS[1:-2]) - special.logit(prevalence)).argmin()
    return ROUND_THRESHOLDS[below_nearest : below_nearest + 4].tolist()


def _variance_of_ratio(part: np.ndarray, whole: np.ndarray) -> float:
    """Return the variance of sum(part) / sum(whole), from weighted counts shaped (patients, seeds).

    It is the linearised variance of a ratio, with patients as clusters. The variance of the mean over the seeds is
    added, widened from the normal distribution to Student's t.
    """
    n_seeds = part.shape[1]
    error = (part - part.sum() / whole.sum() * whole) / (whole.sum() / n_seeds)
    variance = (error.mean(1) ** 2).sum()
    if n_seeds > 1:
        widening = special.stdtrit(max(n_seeds - 1, FEWEST_DEGREES), 0.975) / Z
        variance += widening**2 * error.sum(0).var(ddof=1) / n_seeds
    return variance


def proportion(part: np.ndarray, rest: np.ndarray) -> Interval:
    """Return the share part / (part + rest) with Wilson's interval, from weighted counts shaped (patients, seeds)."""
    whole = part + rest
    n_seeds = part.shape[1]
    if not whole.any():
        return WITHHELD
    total = whole.sum() / n_seeds
    share = part.sum() / (part.sum() + rest.sum())
    variance = np.array(_variance_of_ratio(part, whole))
    low, high = wilson_bounds(share, variance, (whole**2).sum() / n_seeds / total**2)
    return Interval(estimate=share, low=float(low), high=float(high))


def _net_benefit(cells: np.ndarray, threshold: float) -> Interval:
    """Return the net benefit per case with Wald's interval, from TP, FP, FN and TN, each shaped (patients, seeds)."""
    benefit = cells[0] - cells[1] * threshold / (1 - threshold)
    cases = cells.sum(0)
    estimate = benefit.sum() / cases.sum()
    half_width = Z * math.sqrt(_variance_of_ratio(benefit, cases))
    return Interval(estimate=estimate, low=estimate - half_width, high=estimate + half_width)


def _raked_by_patient(weighted: np.ndarray, cases: np.ndarray, share_alerted: float) -> np.ndarray:
    """Return weighted TP, FP, FN and TN, each shaped (patients, seeds), scaled so that `share_alerted` have an alert.

    Each cell's new total is shared among its patients by their weights. If raking fills a cell that had no weight,
    the total is shared among the patients of the same side of the threshold, by their unweighted `cases`.
    """
    totals = weighted.sum((1, 2))
    on_the_same_side = (cases[::2] + cases[1::2]).repeat(2, axis=0)
    shares = np.where(totals[:, None, None] > 0, weighted, on_the_same_side)
    sums = shares.sum((1, 2))
    return shares * (raked(totals, share_alerted) / np.where(sums > 0, sums, 1))[:, None, None]


def next_ten(count: float) -> int:
    """Return the smallest multiple of ten that is above `count`."""
    return int(count // SMALLEST_COUNT + 1) * SMALLEST_COUNT


def per_1000_rounded_up(alerts: float, cases: float) -> float | None:
    """Return alerts per 1,000 cases, rounded up to a whole number or, below 1, to one digit. From 1,000 it is None."""
    per_1000 = 1000 * alerts / cases
    scale = 10 ** max(-math.floor(math.log10(per_1000)), 0)
    bound = math.ceil(round(per_1000 * scale, 9)) / scale
    return bound if bound < 1000 else None


class ConfusionTable:
    """Counts one model's true and false alerts on one set of cases, at any threshold."""

    def __init__(self, rows: pd.DataFrame, *, with_net_benefit: bool = False) -> None:
        self.with_net_benefit = with_net_benefit
        self.algorithm = rows["algorithm"].iloc[0]
        self.risk = rows["risk"].to_numpy()
        self.weight = rows["weight"].to_numpy()
        self.is_positive = rows["outcome"].to_numpy() == 1
        patient, patients = pd.factorize(rows["patient_id"])
        seed, seeds = pd.factorize(rows["seed"])
        self.n_patients = len(patients)
        self.n_seeds = len(seeds)
        self.n_cases = len(rows) / self.n_seeds
        self.patient_and_seed = patient * self.n_seeds + seed
        self.is_log = "encounter_id" in rows
        self._curve_range = masking.shared_range(rows) if self.is_log else (-np.inf, np.inf)
        self._tallies: dict[float, np.ndarray] = {}
        self._cell_if_alerted = np.where(self.is_positive, 0, 1).astype(np.int8)

    def _cell_of_row(self, threshold: float) -> np.ndarray:
        """Return 0 for each true positive, 1 for a false positive, 2 for a false negative and 3 for a true negative."""
        return np.where(self.risk >= threshold, self._cell_if_alerted, self._cell_if_alerted + 2)

    def _by_patient(self, cell: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the sums of `values` as an array shaped (4, patients, seeds), whose first axis is TP, FP, FN and TN.

        `values` and `cell` have an entry for each prediction. `cell` is 0 for a TP, 1 for an FP, 2 for an FN or 3 for a
        TN.
        """
        sums = np.bincount(4 * self.patient_and_seed + cell, values, 4 * self.n_patients * self.n_seeds)
        return np.ascontiguousarray(sums.reshape(-1, 4).T).reshape(4, -1, self.n_seeds)

    def _tally(self, threshold: float) -> np.ndarray:
        """Return a table whose six rows are TP, FP, FN, TN, and the censored cases with and without an alert.

        Its one column holds the numbers of cases, as means over the seeds. For a log of repeated scores it has a column
        for each patient, which says whether the patient has such a score.
        """
        if threshold not in self._tallies:
            cell = self._cell_of_row(threshold)
            cell = np.where(self.weight > 0, cell, 4 + cell // 2)
            if self.is_log:
                tally = np.zeros((6, self.n_patients), bool)
                tally[cell, self.patient_and_seed] = True
            else:
                tally = np.bincount(cell, minlength=6)[:, None] / self.n_seeds
            self._tallies[threshold] = tally
        return self._tallies[threshold]

    def counts(self, threshold: float) -> np.ndarray:
        """Return the unweighted TP, FP, FN and TN among the cases whose outcome is known.

        In a log of repeated scores, each count is of the patients who have such a score, so that the masking of
        small counts protects patients and not scores.
        """
        return self._tally(threshold)[:4].sum(1).astype(float)

    def counts_on_each_side(self, threshold: float) -> np.ndarray:
        """Return the cases with and without an alert, first among those with a known outcome and then among all.

        In a log of repeated scores, each count is of the patients who have such a score.
        """
        tally = self._tally(threshold)
        combine = np.any if self.is_log else np.sum
        return np.array([combine(tally[cells], 0).sum() for cells in ([0, 1], [2, 3], [0, 1, 4], [2, 3, 5])], float)

    def known_between(self, threshold: float, other: float) -> float:
        """Return the cases with a known outcome, or in a log the patients, that alert at only one of two thresholds."""
        is_between = ((self.risk >= threshold) != (self.risk >= other)) & (self.weight > 0)
        if self.is_log:
            return len(np.unique(self.patient_and_seed[is_between]))
        return np.count_nonzero(is_between) / self.n_seeds

    def n_alerted(self, threshold: float) -> float:
        """Return the number of alerts, as a mean over the seeds. Censored cases count, as does each score of a log."""
        return np.count_nonzero(self.risk >= threshold) / self.n_seeds

    def has_few_alerts(self, threshold: float) -> bool:
        """Return whether under ten cases with a known outcome raise an alert or, in a log, under ten patients."""
        return self.counts_on_each_side(threshold)[0] < SMALLEST_COUNT

    def rates(self, threshold: float) -> AlertRates:
        """Return the alert rates. All are masked if one to nine cases lie on either side of the threshold.

        The rates are those of one confusion table, so the alerts times the PPV equal the sensitivity times the
        prevalence. If every case on one side is censored, only the alerts per 1,000 cases can be given.
        """
        sides = self.counts_on_each_side(threshold)
        if any(masking.is_small(count) for count in sides):
            bound = None
            if self.has_few_alerts(threshold):
                bound = per_1000_rounded_up(next_ten(self.n_alerted(threshold)), self.n_cases)
            return AlertRates(algorithm=self.algorithm, threshold=threshold, alerts_per_1000_under=bound)
        cell = self._cell_of_row(threshold)
        cells = self._by_patient(cell, self.weight)
        cases = cells if self.weight.all() else self._by_patient(cell, counted_as(self.weight))
        alerted = proportion(cases[:2].sum(0), cases[2:].sum(0))
        per_1000 = Interval(estimate=1000 * alerted.estimate, low=1000 * alerted.low, high=1000 * alerted.high)
        if ((sides[:2] == 0) & (sides[2:] > 0)).any():
            return AlertRates(algorithm=self.algorithm, threshold=threshold, alerts_per_1000=per_1000)
        if not self.weight.all():
            cells = _raked_by_patient(cells, cases, alerted.estimate)
        tp, fp, fn, tn = cells
        return AlertRates(
            algorithm=self.algorithm,
            threshold=threshold,
            alerts_per_1000=per_1000,
            sensitivity=proportion(tp, fn),
            specificity=proportion(tn, fp),
            ppv=proportion(tp, fp),
            npv=proportion(tn, fn),
            net_benefit=_net_benefit(cells, threshold) if self.with_net_benefit and threshold < 1 else None,
        )

    @functools.cached_property
    def _candidates(self) -> np.ndarray:
        return CANDIDATES if self.risk.min() >= 0 and self.risk.max() <= 1 else POINT_CANDIDATES

    @functools.cached_property
    def _candidate_of_row(self) -> np.ndarray:
        """For each prediction, the index of the highest of the sorted candidate thresholds that its score reaches."""
        return np.searchsorted(self._candidates, self.risk, "right") - 1

    def _alerted(self, weight: np.ndarray) -> np.ndarray:
        """Return the total weight of the cases whose score is at or above each candidate threshold."""
        return np.bincount(self._candidate_of_row, weight, len(self._candidates))[::-1].cumsum()[::-1]

    @functools.cached_property
    def _true_alerts(self) -> np.ndarray:
        return self._alerted(np.where(self.is_positive, self.weight, 0))

    def _candidate_for_sensitivity(self, target: float) -> int:
        sensitivity = (self._true_alerts / self._true_alerts[0]).round(12)
        return int(np.flatnonzero(sensitivity >= target)[-1])

    def threshold_for_sensitivity(self, target: float) -> float:
        """Return the highest threshold whose sensitivity is at least `target`."""
        return self._candidates[self._candidate_for_sensitivity(target)]

    def threshold_for_workload(self, per_1000: float) -> float:
        """Return the lowest threshold that raises at most `per_1000` alerts in 1,000 cases, or else the highest one."""
        alerted = self._alerted(counted_as(self.weight))
        is_within_aim = (alerted / alerted[0]).round(12) <= per_1000 / 1000
        threshold = self._candidates[is_within_aim].min(initial=self._candidates[-1])
        # For whole points, the threshold 4.01 raises the same alerts as the plainer 5.
        return float(np.ceil(threshold)) if (self.risk % 1 == 0).all() else threshold

    def curve(self) -> OperatingCurve:
        """Return the ROC and precision-recall curves at equal steps of sensitivity.

        Each step spans ten positives or more, so that no point reveals a single patient.
        """
        n_positives = int(self.counts(-np.inf)[0])
        steps = min(n_positives // SMALLEST_COUNT, MOST_CURVE_STEPS)
        candidates = dict.fromkeys(self._candidate_for_sensitivity(step / steps) for step in range(1, steps))
        true_alerts = self._true_alerts
        false_alerts = self._alerted(np.where(self.is_positive, 0, self.weight))
        known_alerts = self._alerted(np.where(self.weight > 0, 1.0, 0)) / self.n_seeds
        curve = OperatingCurve(algorithm=self.algorithm, sensitivity=[], specificity=[], ppv=[])
        lowest, highest = self._curve_range
        for point in candidates:
            if not lowest < self._candidates[point] <= highest:
                continue
            if masking.is_small(known_alerts[point]) or masking.is_small(known_alerts[0] - known_alerts[point]):
                continue
            curve.sensitivity.append(round(float(true_alerts[point] / true_alerts[0]), 3))
            curve.specificity.append(round(float((false_alerts[0] - false_alerts[point]) / false_alerts[0]), 3))
            curve.ppv.append(round(float(true_alerts[point] / (true_alerts[point] + false_alerts[point])), 4))
        return curve


def confusion_tables(rows: pd.DataFrame, *, with_net_benefit: bool = False) -> dict[str, ConfusionTable]:
    """Return a confusion table for each algorithm, by name, from the predictions on one split of one design."""
    return {
        algorithm: ConfusionTable(predictions, with_net_benefit=with_net_benefit)
        for algorithm, predictions in split_by(rows, "algorithm")
    }


def alert_rates(tables: Mapping[str, ConfusionTable], thresholds: Thresholds) -> list[AlertRates]:
    """Return each algorithm's alert rates at each of its thresholds."""
    rates = []
    for algorithm, table in tables.items():
        rates += [table.rates(threshold) for threshold in thresholds[algorithm]]
    return rates


def rates_by_period(periods: Mapping[str, pd.DataFrame], thresholds: Thresholds) -> list[PeriodAlertRates]:
    """Return the alert rates in each forward period, from its test predictions. A single period gives no rates."""
    if len(periods) < 2:
        return []
    by_period = []
    for design, rows in periods.items():
        for rates in alert_rates(confusion_tables(rows), thresholds):
            by_period.append(PeriodAlertRates(**dict(rates), design=design))
    return by_period


def threshold_for(aim: Aim, target: float, cases: pd.DataFrame) -> float:
    """Return the threshold at which one model's column `risk` meets the aim on `cases`."""
    if aim == "threshold":
        return target
    table = ConfusionTable(cases.assign(algorithm="", seed=0))
    if aim == "sensitivity":
        return table.threshold_for_sensitivity(target)
    return table.threshold_for_workload(target)


def judge_alert(alert: ChosenAlert, table: ConfusionTable) -> ChosenAlert:
    """Return a copy of `alert` whose `result` says whether its threshold meets its target on the cases of `table`.

    The target is a sensitivity or a number of alerts. The result is `met`, `missed`, `clearly_missed`, or None if there
    is no rate to judge. An alert whose threshold was chosen on these very cases is returned unchanged.
    """
    if alert.is_chosen_on_test_cases:
        return alert
    rates = table.rates(alert.threshold)
    shortfall = np.nan
    least_shortfall = np.nan
    if alert.aim == "sensitivity":
        shortfall = alert.target - rates.sensitivity.estimate
        least_shortfall = alert.target - rates.sensitivity.high
    elif alert.aim == "alerts_per_1000":
        shortfall = rates.alerts_per_1000.estimate - alert.target
        least_shortfall = rates.alerts_per_1000.low - alert.target
    result: AimResult | None
    if np.isnan(shortfall):
        result = None
    elif round(shortfall, 9) <= 0:
        result = "met"
    elif round(least_shortfall, 9) > 0:
        result = "clearly_missed"
    else:
        result = "missed"
    return alert.model_copy(update={"result": result})


def aim_of(config: AlertConfig) -> tuple[Aim, float]:
    """Return the one aim that a study's key `alert` sets, and the value that it aims at."""
    aim: Aim = next(name for name in get_args(Aim) if getattr(config, name) is not None)
    return aim, getattr(config, aim)


def choose_alerts(config: AlertConfig, validation: pd.DataFrame, algorithms: Sequence[str]) -> list[ChosenAlert]:
    """Return for each algorithm the threshold that meets the study's aim on the `validation` predictions."""
    aim, target = aim_of(config)
    if aim != "threshold" and validation.empty:
        raise InputError(
            f"alert.{aim}: the threshold is chosen on the temporal design's validation rows, and there are none."
            " Add them, or give alert.threshold."
        )
    alerts = []
    for algorithm in algorithms:
        threshold = threshold_for(aim, target, validation[validation["algorithm"] == algorithm])
        alerts.append(ChosenAlert(algorithm=algorithm, aim=aim, target=target, threshold=threshold))
    return alerts
