"""The counts of cases by period show empty periods and mask small counts."""

import pandas as pd

from rankshift_assets.analysis.description import counts_over_time


def test_cases_by_month_show_empty_months_and_mask_small_counts():
    time = pd.to_datetime(["2020-01-05"] * 30 + ["2020-03-05"] * 20 + ["2020-04-05"] * 3)
    rows = counts_over_time(pd.DataFrame({"time": time, "outcome": [1] * 12 + [0] * 41}))
    expected = [("2020-01", 30, 12), ("2020-02", 0, 0), ("2020-03", None, None), ("2020-04", None, None)]
    assert [(row.period, row.cases, row.positives) for row in rows] == expected
