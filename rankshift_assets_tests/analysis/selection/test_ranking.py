import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection import ranking
from rankshift_assets.schemas import MAIN_DESIGNS
from rankshift_assets_tests.analysis.planted import complete

MEASURES = MetricSettings(0.2)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=10))
def test_tau_is_scipys(pairs):
    one, other = np.array(pairs, float).T
    np.testing.assert_allclose(ranking.tau_b(one, other), stats.kendalltau(one, other).statistic)


def test_a_reference_score_is_judged_on_the_cases_that_have_it():
    test = complete(pd.DataFrame({"case_id": range(40), "outcome": [0, 1, 0, 1] * 10})).merge(
        pd.Series(MAIN_DESIGNS, name="design"), how="cross"
    )
    scores = pd.DataFrame({"case_id": range(40), "some": [1, 5, 9, np.nan] * 10, "none": np.nan})
    some, none = ranking.score_references(scores, test.assign(patient_id=test["case_id"]), MEASURES)[:2]
    assert (some.cases, some.of, some.auroc, np.isnan(none.auroc)) == (30, 40, 0.5, True)
