"""Alert rates in subgroups, with small counts masked, and the subgroups that have many outcomes but almost no alerts.

Masking must not hide that a subgroup gets next to no alerts. So a subgroup whose number of alerts is withheld gets an
upper bound in its place, which is coarse enough to fit any count from 1 to 9.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import AlertRates, ConfusionTable, next_ten, per_1000_rounded_up
from rankshift_assets.analysis.clinical.disparities import SubgroupAlertRates
from rankshift_assets.engine.results import Real
from rankshift_assets.schemas import SMALLEST_COUNT

MANY_OUTCOMES = 0.1
"""A subgroup has many of the outcomes if it has at least this share of them."""
FEWEST_DUE = 20
"""A subgroup's lack of alerts is not judged unless its share of the outcomes, applied to all alerts, is this many."""
ALMOST_NONE = 0.2
"""A subgroup gets almost no alerts if its share of the alerts is at most this part of its share of the outcomes."""
ALMOST_NONE_BY_BOUND = 0.5
"""The counterpart of `ALMOST_NONE` for a subgroup with under ten alerts, of which only that bound may be published."""


class UnalertedSubgroup(SubgroupAlertRates):
    """The alert rates of a subgroup that has many of the outcomes, but gets almost none of the alerts."""

    share_of_outcomes: Real
    """The subgroup's share of all the outcomes that were seen. It is NaN if their number in the subgroup is masked."""


@dataclass(frozen=True)
class SubgroupTable:
    """One model's confusion table in one subgroup, and what may be published about that subgroup."""

    subgroup: str
    level: str
    table: ConfusionTable
    is_scored: bool
    """Whether the subgroup has enough cases of each class to be given scores and rates."""
    hides_cases: bool
    hides_positives: bool


def _withheld(counts_by_group: list[np.ndarray], is_masked: list[bool]) -> list[bool]:
    """Return for each subgroup whether its counts must be withheld.

    They are withheld if the subgroup is masked already or has a small count. If that leaves a single masked subgroup,
    a second one is masked too, since the totals would otherwise reveal the first.
    """
    smallest = []
    for counts, masked in zip(counts_by_group, is_masked, strict=True):
        smallest.append(1 if masked else counts[counts > 0].min())
    return masking.withheld(pd.Series(smallest)).tolist()


def _alerts_under(table: ConfusionTable, withheld: list[ConfusionTable], threshold: float) -> int:
    """Return a multiple of ten that is above a subgroup's withheld number of alerts, and does not give it away.

    `withheld` holds the tables of all the column's subgroups whose alerts are withheld. Their sum follows from the
    published figures, so it is always a safe bound. A subgroup with under ten alerts gets the tighter bound of ten,
    unless the sum is so small that the two facts together could leave only one possible count.
    """
    together = sum(other.n_alerted(threshold) for other in withheld)
    is_safe = together >= SMALLEST_COUNT * (len(withheld) + 1)
    if is_safe and table.has_few_alerts(threshold):
        return next_ten(table.n_alerted(threshold))
    return next_ten(together)


def _fewest_cases(group: SubgroupTable, groups: Sequence[SubgroupTable]) -> float:
    """Return a subgroup's size or, if that is withheld to protect a small subgroup, the least that it could be."""
    if not group.hides_cases:
        return group.table.n_cases
    together = sum(other.table.n_cases for other in groups if other.hides_cases)
    return min(group.table.n_cases, together - (SMALLEST_COUNT - 1))


def _gets_almost_no_alerts(most_alerts: float, share_of_outcomes: float, all_alerts: float) -> bool:
    """Return whether a subgroup with many of the outcomes gets a far smaller share of the alerts.

    `most_alerts` is the subgroup's published number of alerts, or the published bound on that number. The true count is
    not used, because the answer would then narrow it down.
    """
    due = share_of_outcomes * all_alerts
    if share_of_outcomes < MANY_OUTCOMES or due < FEWEST_DUE:
        return False
    return most_alerts <= due * (ALMOST_NONE_BY_BOUND if most_alerts <= SMALLEST_COUNT else ALMOST_NONE)


def alerts_in_subgroups(
    groups: Sequence[SubgroupTable], threshold: float
) -> tuple[list[SubgroupAlertRates], list[UnalertedSubgroup]]:
    """Return one model's alert rates in each scored subgroup of one column, and the subgroups with almost no alerts.

    A subgroup's rates reveal its confusion table, and the subgroups' tables add up to a published table. So rates are
    masked by the same rule as counts. The alerts per 1,000 cases reveal only the number of alerts, so they are masked
    less often.
    """
    hides_rates = _withheld(
        [group.table.counts(threshold) for group in groups],
        [not group.is_scored or group.hides_positives for group in groups],
    )
    hides_workload = _withheld(
        [group.table.counts_on_each_side(threshold) for group in groups],
        [not group.is_scored or group.hides_cases for group in groups],
    )
    withheld = [group.table for group, is_withheld in zip(groups, hides_workload, strict=True) if is_withheld]
    all_alerts = sum(group.table.n_alerted(threshold) for group in groups)
    all_positives = sum(group.table.is_positive.sum() for group in groups)
    rows = []
    unalerted = []
    for position, group in enumerate(groups):
        if not group.is_scored:
            continue
        table = group.table
        if hides_workload[position]:
            most_alerts: float = _alerts_under(table, withheld, threshold)
            bound = per_1000_rounded_up(most_alerts, _fewest_cases(group, groups))
            rates = AlertRates(algorithm=table.algorithm, threshold=threshold, alerts_per_1000_under=bound)
        else:
            most_alerts = table.n_alerted(threshold)
            rates = table.rates(threshold)
            if hides_rates[position]:
                workload = rates.alerts_per_1000
                rates = AlertRates(algorithm=table.algorithm, threshold=threshold, alerts_per_1000=workload)
        row = SubgroupAlertRates(**dict(rates), subgroup=group.subgroup, level=group.level)
        rows.append(row)
        share_of_outcomes = table.is_positive.sum() / all_positives
        if _gets_almost_no_alerts(most_alerts, share_of_outcomes, all_alerts):
            published_share = math.nan if group.hides_positives else share_of_outcomes
            unalerted.append(UnalertedSubgroup(**dict(row), share_of_outcomes=published_share))
    return rows, unalerted
