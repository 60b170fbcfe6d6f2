"""Bounds in place of masked alerts, and the subgroups that have many outcomes but almost no alerts."""

import numpy as np
import pytest

from rankshift_assets.analysis.clinical.alerts import ConfusionTable
from rankshift_assets.analysis.clinical.subgroup_alerts import SubgroupTable, alerts_in_subgroups
from rankshift_assets.engine.results import to_json
from rankshift_assets_tests.analysis.clinical.risks import cases

SIZE = 2000
POSITIVES = 100


def published(*alerts_by_ward):
    """Return the alert rates and findings for equal wards, in each of which every second alert is true."""
    position = np.arange(SIZE)
    outcome = (position < 2 * POSITIVES) & (position % 2 == 0)
    rows = cases(outcome, np.zeros(SIZE))
    groups = []
    for ward, alerts in enumerate(alerts_by_ward):
        table = ConfusionTable(rows.assign(risk=np.where(position < alerts, 0.9, 0.1)))
        groups.append(SubgroupTable("ward", str(ward), table, is_scored=True, hides_cases=False, hides_positives=False))
    return alerts_in_subgroups(groups, 0.5)


@pytest.mark.parametrize("seed", range(20))
def test_a_ward_with_a_third_of_the_outcomes_and_a_few_alerts_has_a_bound_and_is_found(seed):
    rng = np.random.default_rng(seed)
    alerts = [rng.integers(1, 10), *rng.integers(40, 150, 2)]
    rates, without_alerts = published(*alerts)
    assert rates[0].alerts_per_1000_under == 5
    assert [(group.level, group.share_of_outcomes) for group in without_alerts] == [("0", pytest.approx(1 / 3))]
    for row, count in zip(rates, alerts, strict=True):
        if row.alerts_per_1000_under is None:
            assert row.alerts_per_1000.estimate == pytest.approx(1000 * count / SIZE)
        else:
            assert 1000 * count / SIZE < row.alerts_per_1000_under


def test_a_ward_with_no_alert_is_found_and_wards_with_their_share_are_not():
    assert [group.level for group in published(0, 60, 60)[1]] == ["0"]
    assert published(30, 60, 60)[1] == []
    assert published(3, 12, 12)[1] == []


@pytest.mark.parametrize("together", [10, 11, 12, 18, 19, 20, 29, 30, 31, 60])
def test_what_is_published_fits_every_count_from_one_to_nine(together):
    """A reader knows how many alerts the two masked wards have together, from the total less the third ward's."""
    seen = [to_json(published(few, together - few, 120)) for few in range(1, 10)]
    assert all(output == seen[0] for output in seen)
