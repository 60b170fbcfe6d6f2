"""Alert thresholds that are set by workload, such as the risk that 30 in 1,000 cases reach, and the rates they give."""

import math
from collections.abc import Sequence

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import AlertRates, ConfusionTable
from rankshift_assets.schemas import SMALLEST_COUNT

WORKLOADS = (10, 30, 50, 100)
"""The numbers of alerts in 1,000 cases for which a threshold is offered."""


class WorkloadAlertRates(AlertRates):
    """One model's alert rates on its test cases, at a threshold that was set to raise a given number of alerts."""

    target_per_1000: int
    """The most alerts in 1,000 cases that the threshold raises among the cases on which it was set."""
    is_chosen_on_test_cases: bool
    """Whether the threshold was set on the test cases themselves, because the study has no validation cases."""


def rates_by_workload(
    test: ConfusionTable, validation: ConfusionTable | None, other_thresholds: Sequence[float]
) -> list[WorkloadAlertRates]:
    """Return one model's rates on its `test` cases at a threshold for each workload, set on any `validation` cases.

    A workload is left out if it means under ten alerts, or if it gives the same threshold as a smaller workload. It is
    also left out if one to nine test cases lie between its threshold and another that is published, such as one of
    `other_thresholds`, since the two rows would differ by those few patients.
    """
    chosen_on = validation or test
    rows: list[WorkloadAlertRates] = []
    for per_1000 in WORKLOADS:
        if chosen_on.n_cases * per_1000 / 1000 < SMALLEST_COUNT:
            continue
        threshold = chosen_on.threshold_for_workload(per_1000)
        offered = [row.threshold for row in rows]
        if threshold in offered:
            continue
        if any(masking.is_small(test.known_between(threshold, other)) for other in (*other_thresholds, *offered)):
            continue
        rates = test.rates(threshold)
        if math.isfinite(rates.ppv.estimate):
            rows.append(
                WorkloadAlertRates(**dict(rates), target_per_1000=per_1000, is_chosen_on_test_cases=validation is None)
            )
    return rows
