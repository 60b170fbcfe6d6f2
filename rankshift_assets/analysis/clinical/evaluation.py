"""The one evaluation of predicted risks, for a study that trains models and for one that validates existing models.

To add a measure to both kinds of study, write its module in this package. Then give `Clinical` a field for the
measure, and fill the field in `evaluate`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from rankshift_assets.analysis.clinical.alerts import (
    AlertRates,
    ChosenAlert,
    OperatingCurve,
    PeriodAlertRates,
    alert_rates,
    confusion_tables,
    judge_alert,
    rates_by_period,
)
from rankshift_assets.analysis.clinical.leavers import SickerLeavers, sicker_leavers
from rankshift_assets.analysis.clinical.measures import ClinicalMeasures, clinical_measures
from rankshift_assets.analysis.clinical.subgroups import Subgroups, subgroup_measures
from rankshift_assets.analysis.clinical.workloads import WorkloadAlertRates, rates_by_workload
from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.engine.results import omitted_if_none
from rankshift_assets.metrics import SeedScoring
from rankshift_assets.schemas import EXTERNAL, target_among


class Clinical(Subgroups):
    """What each model's risks would mean in use: calibration, net benefit, alerts, and results in subgroups."""

    clinical: list[ClinicalMeasures]
    """The calibration and net benefit of each model under each design. The list is empty for a score that is no
    probability, such as the points of an early-warning score."""
    alerts: list[AlertRates] = []
    """Each model's alert rates at each risk threshold, on the target design's test cases."""
    alerts_by_workload: list[WorkloadAlertRates] = []
    """Each model's alert rates on the same cases, at thresholds set for workloads such as 30 alerts in 1,000 cases."""
    alerts_by_period: list[PeriodAlertRates] = []
    """The alert rates in each forward period, where a study has tested its algorithms on several periods."""
    chosen_alerts: list[ChosenAlert] = []
    """Each model's own alert threshold, and whether that threshold met its aim on the test cases."""
    curves: list[OperatingCurve] = []
    """Each model's ROC and precision-recall curve, on the target design's test cases."""
    sicker_leavers: SickerLeavers | None = omitted_if_none()
    """The mean risks of the cases that left follow-up early and of those that stayed, if the former were at much higher
    risk. Otherwise None."""

    @property
    def target(self) -> str:
        """The name of the design whose test cases stand for future use: later patients, other sites or outside data."""
        return target_among(row.design for row in self.clinical) if self.clinical else EXTERNAL

    @property
    def is_of_risks(self) -> bool:
        """Whether the models give probabilities, and not the points of a score."""
        return bool(self.clinical)

    def measured(self, design: str) -> dict[str, ClinicalMeasures]:
        """Return the calibration and net benefit under one design, by algorithm."""
        return {row.algorithm: row for row in self.clinical if row.design == design}


@dataclass(frozen=True)
class RisksToEvaluate:
    """The predicted risks of one or more models on test cases, with all else that `evaluate` needs."""

    rows: pd.DataFrame
    """The predictions on the test cases, with a row for each design, algorithm, seed and case."""
    draws: BootstrapDraws
    """Each model's metrics on the test cases, with bootstrap draws of them, keyed by design and then by metric. The
    metrics include the net benefit at each risk threshold that is reported."""
    resamples: int
    reference_prevalence: float
    thresholds: Sequence[float]
    """The risk thresholds at which every model's alerts are counted."""
    alerts: Sequence[ChosenAlert]
    """The models' own alert thresholds, which were fixed or were chosen on other cases than the test cases."""
    subgroups: pd.DataFrame | None
    """A table of `case_id` and of one column for each way of dividing the cases into subgroups."""
    cohort: pd.DataFrame | None
    """All cases of the study, in which to test whether those who left follow-up early were sicker than the rest. It is
    None for predictions that were made outside rankshift."""
    cohort_stratum: str
    """The column of `cohort`, such as the era, within whose values censored cases are compared with the others."""
    validation: pd.DataFrame | None = None
    """The predictions on the validation cases of the split by time, on which thresholds are set for given workloads. If
    there are none, those thresholds are set on the test cases."""
    forward_periods: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The test predictions of the models that were refitted for each forward period, by the design's name."""
    is_probability: bool = True
    """Whether the models give probabilities. If not, as with the points of an early-warning score, calibration and net
    benefit are not computed."""
    seed_scoring: SeedScoring = "mean_score"


def _with_net_benefit_of(rates: list[AlertRates], measures: ClinicalMeasures) -> ClinicalMeasures:
    """Return a model's `measures` with the net benefit of each of its alert `rates`, its own threshold included.

    These take the place of the bootstrapped net benefits, so that the report has one value at each threshold. Under
    censoring the two differ a little, because only the rates are raked to the number of alerts.
    """
    benefits = dict(measures.net_benefit)
    for row in rates:
        if row.algorithm == measures.algorithm and row.net_benefit:
            benefits[f"{row.threshold:g}"] = row.net_benefit
    in_order = {threshold: benefits[threshold] for threshold in sorted(benefits, key=float)}
    return measures.model_copy(update={"net_benefit": in_order})


def evaluate(risks: RisksToEvaluate) -> Clinical:
    """Return the calibration, net benefit, alert rates and subgroup results of every model in `risks`."""
    rows = risks.rows
    target = target_among(rows["design"].unique())
    tables = confusion_tables(rows[rows["design"] == target], with_net_benefit=risks.is_probability)
    validation_tables = {} if risks.validation is None else confusion_tables(risks.validation)
    shared_thresholds = dict.fromkeys(tables, risks.thresholds)
    thresholds = dict(shared_thresholds)
    for alert in risks.alerts:
        thresholds[alert.algorithm] = sorted({*risks.thresholds, alert.threshold})
    settings = MetricSettings(
        risks.reference_prevalence, is_probability=risks.is_probability, seed_scoring=risks.seed_scoring
    )
    by_subgroup = subgroup_measures(rows, risks.subgroups, settings, risks.resamples, thresholds)
    rates = alert_rates(tables, thresholds)
    by_workload = []
    for algorithm, table in tables.items():
        by_workload += rates_by_workload(table, validation_tables.get(algorithm), thresholds[algorithm])
    measures = clinical_measures(rows, risks.draws) if risks.is_probability else []
    return Clinical(
        subgroups=by_subgroup.subgroups,
        subgroup_faults=by_subgroup.subgroup_faults,
        alerts_by_subgroup=by_subgroup.alerts_by_subgroup,
        subgroup_differences=by_subgroup.subgroup_differences,
        subgroups_without_alerts=by_subgroup.subgroups_without_alerts,
        clinical=[_with_net_benefit_of(rates, row) if row.design == target else row for row in measures],
        alerts=rates,
        alerts_by_workload=by_workload,
        # A model's own threshold was chosen for one fit, so it does not apply to the fits of the other periods.
        alerts_by_period=rates_by_period(risks.forward_periods, shared_thresholds),
        chosen_alerts=[judge_alert(alert, tables[alert.algorithm]) for alert in risks.alerts],
        curves=[table.curve() for table in tables.values()],
        sicker_leavers=None if risks.cohort is None else sicker_leavers(risks.cohort, risks.cohort_stratum),
    )
