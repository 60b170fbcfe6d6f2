"""The tables that `plan` prints."""

from rankshift_assets.analysis.description import PeriodCount
from rankshift_assets.operations.planning import over_time_table, rejected_table
from rankshift_assets.pipeline.steps.source import Rejected


def test_faulty_measurements_are_summed_by_fault():
    counts = [("pH", "no number", 2), ("pH", "outside the limits", 3), ("sodium", "outside the limits", 1200)]
    table = rejected_table([Rejected(signal=signal, reason=reason, rows=rows) for signal, reason, rows in counts])
    assert table.text == [["outside the limits", "1,203", "sodium (1,200) and pH (3)"], ["no number", "2", "pH (2)"]]


def test_a_masked_count_is_told_from_none():
    counts = [PeriodCount(period="2019", cases=1200, positives=None), PeriodCount(period="2020", cases=40, positives=0)]
    assert over_time_table(counts).text == [["2019", "1,200", "masked"], ["2020", "40", "0"]]
