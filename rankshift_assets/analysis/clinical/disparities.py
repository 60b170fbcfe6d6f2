"""Differences between subgroups at a threshold, each against the largest group of its kind."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.metrics.bootstrap import Interval

RATES = ("alerts_per_1000", "sensitivity", "specificity", "ppv", "npv")


class SubgroupAlertRates(AlertRates):
    subgroup: str
    level: str


class SubgroupDifference(SubgroupAlertRates):
    """Its rates are those of `level` less those of `reference`."""

    reference: str


def difference(one: Interval, other: Interval) -> Interval:
    """Return the difference of two independent shares, with Newcombe's (1998) interval from their Wilson bounds."""
    gap = one.estimate - other.estimate
    return Interval(
        estimate=gap,
        low=gap - math.hypot(one.estimate - one.low, other.high - other.estimate),
        high=gap + math.hypot(one.high - one.estimate, other.estimate - other.low),
    )


def subgroup_differences(
    rates: Sequence[SubgroupAlertRates], sizes: Mapping[tuple[str, str], int]
) -> list[SubgroupDifference]:
    """Compare the groups whose rates are not masked. `sizes` are the cases by subgroup and level."""
    alike: dict[tuple[str, float, str], list[SubgroupAlertRates]] = defaultdict(list)
    for row in rates:
        if math.isfinite(row.sensitivity.estimate):
            alike[row.algorithm, row.threshold, row.subgroup].append(row)
    found = []
    for rows in alike.values():
        largest = max(rows, key=lambda row: sizes[row.subgroup, row.level])
        for row in (row for row in rows if row is not largest):
            gaps = {name: difference(getattr(row, name), getattr(largest, name)) for name in RATES}
            found.append(SubgroupDifference.model_validate(dict(row) | gaps | {"reference": largest.level}))
    return found
