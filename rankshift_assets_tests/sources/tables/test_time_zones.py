"""Time zones: what their letters mean, and that no date lets a later reading into the window."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import FittedSchema, ReadContext, Signal
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

NEW_YORK = "America/New_York"
LONG = {"signal": "what", "value": "value", "timestamp": "taken", "before": "at", "window_hours": 48}
KNOWN, ON_THE_DAY = 1, 9


def times(folder, cells, **source):
    local = Local(write_study(folder, made_up_cases(len(cells)).assign(year=cells), source))
    return local.make("cohort").frame("cohort")["time"].dt.strftime("%Y-%m-%d %H:%M").to_list()


@pytest.mark.parametrize(
    ("zone", "cells", "pattern"),
    [
        (NEW_YORK, ["2015-01-05 07:00:00 EST", "2015-07-05 08:00:00 EDT"], None),
        (NEW_YORK, ["Mon Jan 05 07:00:00 EST 2015", "Sun Jul 05 08:00:00 EDT 2015"], None),
        (NEW_YORK, ["5 Jan 2015 7:00 AM est", "5 Jul 2015 8:00 AM (EDT)"], None),
        (NEW_YORK, ["2015/005 07:00 EST", "2015/186 08:00 EDT"], "%Y/%j %H:%M %Z"),
        ("Europe/Berlin", ["2015-01-05 13:00 CET", "2015-07-05 14:00 CEST"], "%Y-%m-%d %H:%M %Z"),
        ("Europe/London", ["2015-01-05 12:00 GMT", "2015-07-05 13:00 BST"], None),
        ("Asia/Kolkata", ["2015-01-05 17:30 IST", "2015-07-05 17:30 IST"], None),
        ("Asia/Jerusalem", ["2015-01-05 14:00 IST", "2015-07-05 15:00 IDT"], None),
    ],
)
def test_an_abbreviated_zone_needs_the_hospitals_zone(tmp_path, zone, cells, pattern):
    keys = {"format": {"date_format": pattern}}
    with pytest.raises(InputError, match=r"source\.time_zone"):
        times(tmp_path, cells, **keys)
    assert times(tmp_path, cells, time_zone=zone, **keys) == ["2015-01-05 12:00", "2015-07-05 12:00"]


def test_an_abbreviation_of_another_zone_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 3: .*no single meaning in America/New_York"):
        times(tmp_path, ["2015-01-05 07:00 EST", "2015-01-05 07:00 PST"], time_zone=NEW_YORK)


@pytest.mark.parametrize("zone", ["America/New York", "EST", "localtime"])
def test_a_zone_is_a_place(tmp_path, zone):
    with pytest.raises(InputError, match="not a time zone such as America/New_York"):
        load_study(write_study(tmp_path, source={"time_zone": zone}))


@pytest.mark.parametrize("zone", ["-05:00", "+09:00", "+05:30", "Z"])
def test_a_date_with_a_zone_has_no_time_of_day(tmp_path, zone):
    assert times(tmp_path, [f"2015-01-01{zone}", f"2015-07-05{zone}"]) == ["2015-01-01 00:00", "2015-07-05 00:00"]


def test_a_dash_before_the_clock_is_no_zone(tmp_path):
    assert times(tmp_path, ["2015-01-05-05:00", "2015-01-05-14:25"]) == ["2015-01-05 05:00", "2015-01-05 14:25"]


def study(folder, cases, rows, **source):
    rows.to_csv(folder / "long.csv", index=False)
    return Local(write_study(folder, cases, {"measurements": LONG | {"path": "long.csv"}} | source))


@pytest.mark.parametrize("zone_of_cases", ["", "-05:00"])
def test_a_reading_on_a_date_with_a_zone_counts_at_the_days_end(tmp_path, zone_of_cases):
    cases = made_up_cases(1).assign(id=1, at=f"2015-01-05 22:00{zone_of_cases}")
    rows = pd.DataFrame({"id": 1, "what": "urea", "taken": ["2015-01-04-05:00", "2015-01-05-05:00"], "value": [1, 9]})
    hours = study(tmp_path, cases, rows).make("measurements").frame("measurements")
    assert hours["value"].to_list() == [1]
    assert hours["hour"].to_list() == pytest.approx([26])


def half_dates(zone, count=40):
    """Cases that look back from 10:00. Each has a timed reading, and one with only that day's date. In UTC."""
    days = pd.Series(pd.date_range("2015-01-01", periods=count, freq="9D"))

    def in_utc(local):
        return local.dt.tz_localize(zone).dt.tz_convert("UTC")

    cases = made_up_cases(count).assign(at=in_utc(days + pd.Timedelta(hours=10)))
    timed = in_utc(days + pd.Timedelta(hours=4) + pd.to_timedelta(7 * days.index + 1, "min"))
    rows = pd.concat(
        pd.DataFrame({"id": cases["id"], "what": "lactate", "taken": taken, "value": value})
        for taken, value in ((timed, KNOWN), (in_utc(days), ON_THE_DAY))
    )
    return cases, rows


@pytest.mark.parametrize("zone", [NEW_YORK, "Australia/Sydney", "Asia/Kathmandu"])
def test_dates_at_a_midnight_that_was_moved_to_utc_need_the_zone(tmp_path, zone):
    cases, rows = half_dates(zone)
    with pytest.raises(InputError, match=r"'lactate' lie at \d\d:\d\d UTC.*source\.time_zone"):
        study(tmp_path, cases, rows).features()
    assert set(study(tmp_path, cases, rows, time_zone=zone).features()["lactate_max"]) == {KNOWN}


def test_new_cases_find_midnight_in_the_models_zone(tmp_path):
    cases, rows = half_dates(NEW_YORK)
    local = study(tmp_path, cases, rows, time_zone=NEW_YORK)
    signals = [Signal(**signal) for signal in local.make("measurements").json("signals")]
    learnt = FittedSchema(static={}, signals=signals, columns=[], other_signals=False, of_source={})
    origins = {"cases": cases[:1], "measurements": rows[rows["id"] == cases["id"][0]]}
    context = ReadContext(local.graph.release, duckdb.connect, extract=tmp_path, scratch=tmp_path, origins=origins)
    new = local.graph.study.source.new_cases(context, local.graph.study.eras, learnt)
    assert pd.read_parquet(new.rows)["value"].to_list() == [KNOWN]


def test_a_day_of_25_hours_ends_at_its_end(tmp_path):
    cases = made_up_cases(1).assign(id=1, at="2015-11-01 23:30-05:00")
    taken = ["2015-10-31 00:00-04:00", "2015-11-01 00:00-04:00"]
    rows = pd.DataFrame({"id": 1, "what": "urea", "taken": taken, "value": [KNOWN, ON_THE_DAY]})
    assert study(tmp_path, cases, rows, time_zone=NEW_YORK).features()["urea_max"].to_list() == [KNOWN]


@pytest.mark.parametrize("zone", [None, NEW_YORK])
def test_readings_on_every_hour_are_no_dates(tmp_path, zone):
    taken = pd.date_range("2015-01-01 00:00Z", "2015-01-21 05:00Z", freq="h")
    cases = made_up_cases(1).assign(id=1, at=taken[-1])
    rows = pd.DataFrame({"id": 1, "what": "pulse", "taken": taken, "value": np.arange(len(taken))})
    assert study(tmp_path, cases, rows, time_zone=zone).features()["pulse_last"].to_list() == [len(taken) - 1]
