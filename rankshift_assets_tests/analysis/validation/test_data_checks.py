"""Whether a table has shrunk, and whether a model's scores have stopped or are stuck."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.validation.data_checks import TableSize, scores_stopped_at, scores_stuck_at

EARLIER = TableSize(rows=10_000, most_rows=10_000, judged_until="2024-06-30")


@pytest.mark.parametrize(
    ("rows", "judged_until", "has_shrunk"),
    [
        (5000, "2024-06-30", True),
        (9800, "2024-05-31", True),
        (9800, "2024-07-01", False),
        (10_100, "2024-06-29", False),
    ],
)
def test_a_table_has_shrunk_if_it_lost_many_rows_or_its_latest(rows, judged_until, has_shrunk):
    assert TableSize.following(EARLIER, rows, judged_until).has_shrunk_from(EARLIER) == has_shrunk


def test_the_largest_size_is_remembered():
    halved = TableSize.following(EARLIER, 5000, "2024-06-30")
    next_day = TableSize.following(halved, 5020, "2024-07-01")
    assert next_day.was_once_larger
    assert not next_day.has_shrunk_from(halved)


@pytest.mark.parametrize("share_scored", [1, 0.9, 0.3])
def test_scores_have_stopped_only_where_they_became_rare_for_good(share_scored):
    time = pd.Series(np.arange(6000) // 20)
    has_score = pd.Series(np.random.default_rng(0).random(6000) < share_scored)
    assert scores_stopped_at(time, has_score) is None
    assert scores_stopped_at(time, has_score & (time < 299)) is None
    assert scores_stopped_at(time, has_score & ~time.between(100, 150)) is None
    assert scores_stopped_at(time, has_score & (time < 200)) == 200


@pytest.mark.parametrize("usual_share_of_zeros", [0, 0.5, 0.9])
def test_scores_are_stuck_only_where_one_value_took_over_for_good(usual_share_of_zeros):
    rng = np.random.default_rng(0)
    time = pd.Series(np.arange(6000) // 20)
    risk = pd.Series(rng.random(6000)).mask(rng.random(6000) < usual_share_of_zeros, 0)

    def stuck_at(is_zero):
        return scores_stuck_at(pd.DataFrame({"time": time, "risk": risk.mask(is_zero, 0)}))

    assert stuck_at(time < 0) is None
    assert stuck_at(time >= 298) is None
    assert stuck_at(time.between(100, 150)) is None
    assert stuck_at(time >= 200) == pytest.approx(200, abs=1)
    assert stuck_at((time >= 200) & (time.index % 100 != 50)) == pytest.approx(200, abs=1)
    assert stuck_at(time >= 0) == 0


def test_one_long_encounter_with_a_steady_score_is_no_stuck_feed():
    log = pd.DataFrame({"time": np.arange(1000), "encounter_id": np.arange(1000).clip(max=800)})
    log["risk"] = log["encounter_id"] / 1000
    assert scores_stuck_at(log) is None
    assert scores_stuck_at(log.drop(columns="encounter_id")) == 800
