"""A time zone's abbreviation or offset is read rightly, or refused."""

import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.sources.tables.zoned_readings import NEW_YORK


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
