"""The tables that `plan` prints."""

from rankshift_assets.analysis.description import PeriodCount
from rankshift_assets.operations.planning import over_time_table


def test_a_masked_count_is_told_from_none():
    counts = [PeriodCount(period="2019", cases=1200, positives=None), PeriodCount(period="2020", cases=40, positives=0)]
    assert over_time_table(counts).text == [["2019", "1,200", "masked"], ["2020", "40", "0"]]
