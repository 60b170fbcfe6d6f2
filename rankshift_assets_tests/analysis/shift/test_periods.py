import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.periods import periods_of
from rankshift_assets_tests.analysis.planted import complete


def test_periods_cut_no_time_in_two_and_are_never_thin():
    cases = complete(pd.DataFrame({"time": np.repeat([1, 2, 3], [200, 200, 200]), "outcome": np.arange(600) % 2}))
    assert [set(period["time"]) for period in periods_of(cases)] == [{1}, {2}, {3}]
    assert len(periods_of(cases.iloc[:440])) == 2
    assert len(periods_of(cases.iloc[150:290])) == 1
