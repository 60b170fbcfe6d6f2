import pytest

from rankshift_assets.analysis.clinical.disparities import SubgroupAlertRates, subgroup_differences
from rankshift_assets.analysis.metrics.bootstrap import Interval


def test_a_difference_has_the_interval_of_newcombes_example():
    """56 of 70 against 48 of 80, by his tenth method."""
    wilson = {
        "a": Interval(estimate=0.8, low=0.6918, high=0.8770),
        "b": Interval(estimate=0.6, low=0.4905, high=0.7004),
    }
    shared = {"algorithm": "x", "threshold": 0.1, "subgroup": "ward"}
    rates = [SubgroupAlertRates(**shared, level=level, sensitivity=share) for level, share in wilson.items()]
    sizes = {("ward", "a"): 70, ("ward", "b"): 80, ("ward", "masked"): 900}
    (found,) = subgroup_differences([*rates, SubgroupAlertRates(**shared, level="masked")], sizes)
    assert (found.level, found.reference) == ("a", "b")
    assert list(dict(found.sensitivity).values()) == pytest.approx([0.2, 0.0524, 0.3339], abs=2e-4)
