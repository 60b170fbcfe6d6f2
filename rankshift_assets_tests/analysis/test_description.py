import numpy as np
import pandas as pd

from rankshift_assets.analysis import description


def test_the_table_by_outcome_gives_no_count_that_the_table_by_era_masks():
    at = np.arange(600)
    cohort = pd.DataFrame({"era": np.where(at < 400, "train", "test"), "outcome": at % 2, "weight": 1.0})
    ward = pd.Series(np.select([(at < 50) | (at > 596), at % 8 < 2, at % 8 < 5], ["rare", "b", "c"], "d"))
    rows = {row.characteristic: row for row in description.table_one_by_outcome(cohort, {"ward": ward})}
    assert [name for name, row in rows.items() if row.positive.kind == "masked"] == ["ward: b", "ward: rare"]
    assert rows["ward: c"].positive.count == ((ward == "c") & (at % 2 == 1)).sum()
