"""A time that is far from all the others must not pass for the day of the extract."""

import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.sources.tables.score_logs import admissions, read_cohort

STAYS = admissions()


def with_time(value, rows=(7,)):
    return STAYS.assign(scored=STAYS["scored"].astype("str").mask(STAYS.index.isin(rows), value))


@pytest.mark.parametrize(
    "table",
    [
        with_time("9999-12-31 00:00:00"),
        with_time("2032-01-03 10:00:00"),
        with_time("2024-01-03 10:00:00"),
        with_time("1900-01-01 00:00:00"),
        with_time("2099-12-31 00:00:00", rows=range(7, 600, 10)),
        STAYS.assign(scored=(2015 + STAYS.index // 100).where(STAYS.index != 7, 9999)),
    ],
)
def test_a_stray_time_is_refused_by_its_row(tmp_path, table):
    with pytest.raises(InputError, match=r"column 'scored', row 9\b.*far from all the others"):
        read_cohort(tmp_path, table, outcome_delay=60)


def test_a_code_that_is_listed_as_missing_leaves_the_delay_in_force(tmp_path):
    table = with_time("9999-12-31 00:00:00")
    cohort = read_cohort(tmp_path, table, {"missing": ["9999-12-31 00:00:00"]}, outcome_delay=60)
    assert cohort.counts["too_recent"] == (STAYS["scored"] > STAYS["scored"].max() - pd.Timedelta(days=60)).sum()


def test_a_confirmed_month_and_a_feed_that_paused_are_accepted(tmp_path):
    read_cohort(tmp_path, with_time("2024-01-03 10:00:00"), {"months_confirmed": ["2024-01"]}, outcome_delay=60)
    paused = STAYS.assign(scored=STAYS["scored"] + pd.to_timedelta(STAYS.index // 550 * 200, "D"))
    assert read_cohort(tmp_path, paused, outcome_delay=60).counts["too_recent"] == 50
