"""Which rows of a log are watched, and how a stream is put in order."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.monitoring.stream import Stream, scores_with_new_outcomes
from rankshift_assets_tests.analysis.monitoring.streams import FIRST_DAY, cases_of


@pytest.mark.parametrize("as_dates", [True, False])
@pytest.mark.parametrize("horizon", [None, 0.5, 12])
def test_the_scores_that_are_picked_are_those_of_a_plain_loop(horizon, as_dates):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"encounter_id": rng.choice(list("abcdefgh"), 300), "hour": rng.integers(0, 90, 300)})
    log["time"] = FIRST_DAY + pd.to_timedelta(log["hour"], "h") if as_dates else log["hour"]
    expected = []
    for _, scores in log.sort_values("hour", kind="stable").groupby("encounter_id"):
        due = -np.inf
        for row, hour in scores["hour"].items():
            if hour >= due:
                expected.append(row)
                due = hour + (horizon or np.inf)
    assert list(scores_with_new_outcomes(log, horizon).index) == sorted(expected)


def test_a_stream_is_in_the_order_of_time_and_has_no_censored_case():
    cases = cases_of((100, 1)).assign(time=np.arange(100.0), weight=[0.0, 2.0] * 50)
    stream = Stream.of(cases.sample(frac=1, random_state=0))
    np.testing.assert_array_equal(stream.score, cases["risk"][1::2])
