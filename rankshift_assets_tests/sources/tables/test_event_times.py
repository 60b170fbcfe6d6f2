"""The outcome of each score in a log, against values worked out by hand."""

import pandas as pd
import pytest

from benchmarks.score_log import hourly_log
from rankshift_assets.errors import InputError
from rankshift_assets_tests.sources.tables.score_logs import read_cohort

OPTIONS = {"encounter": "stay", "event_time": "onset", "horizon_hours": 12}
LOG = pd.DataFrame(
    [
        ("a", "2023-01-13 01:59", None),
        ("a", "2023-01-13 02:00", None),
        ("a", "2023-01-13 13:59", "2023-01-13 14:00"),
        ("a", "2023-01-13 14:00", "2023-01-13 14:00"),
        ("a", "2023-01-13 15:00", None),
        ("b", "2023-01-13 05:00", None),
        ("c", "2023-01-19 12:00", None),
        ("c", "2023-01-19 12:01", None),
        ("d", "2023-01-20 00:00", "2023-01-19 23:30"),
    ],
    columns=["stay", "scored", "onset"],
).assign(risk=0.1)


def spelt(column, pattern):
    return pd.to_datetime(LOG[column]).dt.strftime(pattern)


def in_utc(column):
    return pd.to_datetime(LOG[column]).dt.tz_localize("America/New_York").dt.tz_convert("UTC")


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (LOG, {}),
        (LOG.assign(scored=spelt("scored", "%d/%m/%Y %H:%M"), onset=spelt("onset", "%b %d %Y %I:%M %p")), {}),
        (LOG.assign(onset=in_utc("onset")), {"time_zone": "America/New_York"}),
        (LOG.assign(scored=in_utc("scored")), {"time_zone": "America/New_York"}),
    ],
)
def test_the_horizon_includes_its_end_and_later_scores_do_not_count(tmp_path, log, options):
    cohort = read_cohort(tmp_path, log, **OPTIONS, **options)
    cases = cohort.cases
    assert cases["case_id"].tolist() == [1, 2, 3, 6, 7]
    assert cases["outcome"].tolist() == [0, 1, 1, 0, 0]
    assert cases["lead_hours"][:3].tolist() == pytest.approx([12 + 1 / 60, 12, 1 / 60])
    assert cases["patient_id"].tolist() == list("aaabc")
    assert cases["encounter_is_open"].tolist() == [False, False, False, False, True]
    assert cohort.counts == {"scores_after_event": 3, "too_recent": 1, "outcome_missing": 0}


def test_months_without_an_event_are_chance_where_encounters_are_few(tmp_path):
    log = hourly_log(60, days=200)
    assert read_cohort(tmp_path, log, **OPTIONS).cases["encounter_id"].nunique() > 55


def test_without_a_horizon_any_later_event_counts(tmp_path):
    cases = read_cohort(tmp_path, LOG, encounter="stay", event_time="onset").cases
    assert cases["outcome"].tolist() == [1, 1, 1, 0, 0, 0]


def test_a_longer_delay_of_the_outcomes_replaces_the_horizon(tmp_path):
    assert read_cohort(tmp_path, LOG, **OPTIONS, outcome_delay=2).counts["too_recent"] == 2


def test_encounters_that_are_numbered_within_each_patient_stay_apart(tmp_path):
    cases = read_cohort(tmp_path, LOG.assign(mrn=LOG["stay"], stay=1), **OPTIONS, patient="mrn").cases
    assert cases["encounter_id"].tolist() == ["a/1", "a/1", "a/1", "b/1", "c/1"]
    assert cases["outcome"].tolist() == [0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.fillna({"onset": "1900-01-01 00:00"}), "row 2 and 5 more: an event time that is years away"),
        (LOG.fillna({"onset": "9999-12-31 00:00"}), "years away"),
        (LOG.assign(onset=LOG["onset"].str[:10]), "'onset'.*dates with no time of day"),
        (LOG.assign(scored=LOG["scored"].str[:10]), "'scored'.*dates with no time of day"),
        (LOG.assign(onset=in_utc("onset")), "only one of .* has a time zone"),
        (LOG.assign(onset=LOG["onset"].notna().astype(int)), "'onset'.*numbers, where"),
        (LOG.assign(stay="a"), "row 10: a second event time"),
    ],
)
def test_times_that_cannot_be_compared_are_refused(tmp_path, log, message):
    with pytest.raises(InputError, match=message):
        read_cohort(tmp_path, log, **OPTIONS)


def test_a_column_of_times_as_the_outcome_is_sent_to_event_time(tmp_path):
    with pytest.raises(InputError, match=r"holds times.*--event-time"):
        read_cohort(tmp_path, LOG, encounter="stay", outcome="onset")
