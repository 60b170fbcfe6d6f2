"""Differences in alert rates between subgroups. Each subgroup is compared with the largest one of the same column."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.metrics.bootstrap import Interval


class SubgroupAlertRates(AlertRates):
    """One model's alert rates among the cases whose column `subgroup`, such as sex, has the value `level`."""

    subgroup: str
    level: str


class SubgroupDifference(SubgroupAlertRates):
    """The alert rates in the subgroup `level`, less the alert rates in the subgroup `reference`."""

    reference: str


def difference(one: Interval, other: Interval) -> Interval:
    """Return the difference of two independent shares, with Newcombe's (1998) interval from their Wilson bounds."""
    gap = one.estimate - other.estimate
    return Interval(
        estimate=gap,
        low=gap - math.hypot(one.estimate - one.low, other.high - other.estimate),
        high=gap + math.hypot(one.high - one.estimate, other.estimate - other.low),
    )


def _against_reference(rates: SubgroupAlertRates, reference: SubgroupAlertRates) -> SubgroupDifference:
    return SubgroupDifference(
        algorithm=rates.algorithm,
        threshold=rates.threshold,
        subgroup=rates.subgroup,
        level=rates.level,
        reference=reference.level,
        alerts_per_1000=difference(rates.alerts_per_1000, reference.alerts_per_1000),
        sensitivity=difference(rates.sensitivity, reference.sensitivity),
        specificity=difference(rates.specificity, reference.specificity),
        ppv=difference(rates.ppv, reference.ppv),
        npv=difference(rates.npv, reference.npv),
    )


def subgroup_differences(
    rates: Sequence[SubgroupAlertRates], sizes: Mapping[tuple[str, str], int]
) -> list[SubgroupDifference]:
    """Return each subgroup's alert rates less those of the largest subgroup of its column, leaving out masked rates.

    `sizes` holds the number of cases in each subgroup, keyed by the column's name and the level.
    """
    comparable: dict[tuple[str, float, str], list[SubgroupAlertRates]] = defaultdict(list)
    for row in rates:
        if math.isfinite(row.sensitivity.estimate):
            comparable[row.algorithm, row.threshold, row.subgroup].append(row)
    differences = []
    for rows in comparable.values():
        largest = max(rows, key=lambda row: sizes[row.subgroup, row.level])
        differences += [_against_reference(row, largest) for row in rows if row is not largest]
    return differences
