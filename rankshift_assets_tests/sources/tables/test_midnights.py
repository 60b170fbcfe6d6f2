"""No reading that has only a date enters a window that ends during that day."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import FittedSchema, ReadContext, Signal
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.sources.tables.zoned_readings import KNOWN, LONG, NEW_YORK, ON_THE_DAY, half_dates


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
    fitted = FittedSchema(static={}, signals=signals, columns=[], other_signals=False, of_source={})
    origins = {"cases": cases[:1], "measurements": rows[rows["id"] == cases["id"][0]]}
    context = ReadContext(local.graph.release, duckdb.connect, extract=tmp_path, scratch=tmp_path, origins=origins)
    new = local.graph.study.source.new_cases(context, local.graph.study.eras, fitted)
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
