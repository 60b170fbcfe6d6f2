import duckdb
import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import table
from rankshift_assets.sources.files import text
from rankshift_assets.sources.interface import FittedSchema, ReadContext, Signal
from rankshift_assets_tests.helpers import Local, made_up_cases, patient_ids_in, write_study

ROWS = pd.DataFrame(
    [(1, "Na", 0, 140), (1, "Na", 1.5, 130), (1, "Na", 4, 99), (1, "pH", 1, 735), (2, "pH", 2, 7.4), (9, "pH", 1, 7)],
    columns=["id", "what", "hour", "value"],
)
START = pd.Timestamp("2015-06-01 22:30")


def study(folder, rows=ROWS, **keys):
    rows.to_csv(folder / "long.csv", index=False)
    long = {"path": "long.csv", "signal": "what", "value": "value", "window_hours": 4} | (keys or {"hour": "hour"})
    return Local(write_study(folder, made_up_cases(3).assign(id=[1, 2, 3], admitted=START), {"measurements": long}))


def test_window_limits_and_a_case_without_measurements(tmp_path):
    local = study(tmp_path, hour="hour", limits={"pH": [6, 8]})
    features = local.features()
    assert features.loc[1, "Na_first":"Na_measured"].to_list() == [140, 130, 130, 140, 135, 1]
    np.testing.assert_equal(features["pH_max"].to_numpy(), [np.nan, 7.4, np.nan])
    assert {(row.signal, row.reason) for row in local.make("measurements").result.rejected} == {
        ("Na", "outside the window"),
        ("pH", "outside the limits"),
        ("pH", "case not in the cohort"),
    }


def test_timestamps_give_what_hours_give(tmp_path):
    expected, stamped = study(tmp_path).features(), ROWS.assign(hour=START + pd.to_timedelta(ROWS["hour"], "h"))
    pd.testing.assert_frame_equal(study(tmp_path, stamped, timestamp="hour", start="admitted").features(), expected)


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (ROWS.assign(id="0" + ROWS["id"].astype(str)), {}, "leading zeros"),
        (ROWS.assign(id=["1", "01", *"1129"]), {}, "leading zeros"),
        (ROWS.assign(hour="2015-06-01 23:00+08:00"), {"timestamp": "hour", "start": "admitted"}, "time zone"),
        (ROWS.assign(id=50), {}, "no id is that of a case"),
        (ROWS.assign(hour=100), {}, "none lies in hours 0 to 4"),
        (ROWS, {"hour": "hour", "signals": ["Naa"]}, "no 'Naa'. Did you mean 'Na'"),
    ],
)
def test_refusals(tmp_path, rows, keys, message):
    with pytest.raises(InputError, match=message):
        study(tmp_path, rows, **keys).features()


def test_a_duration_is_in_hours_whatever_its_unit(tmp_path):
    expected = study(tmp_path).features()
    ROWS.assign(hour=pd.to_timedelta(ROWS["hour"], "h").dt.as_unit("s")).to_parquet(tmp_path / "long.parquet")
    pd.testing.assert_frame_equal(study(tmp_path, path="long.parquet", hour="hour").features(), expected)


def test_a_table_read_in_parts_gives_the_same(tmp_path, monkeypatch):
    rows = pd.concat([ROWS.assign(value=ROWS["value"] + step) for step in range(9)])
    expected = study(tmp_path, rows).features()
    monkeypatch.setattr(table, "PART_ROWS", 2)
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    pd.testing.assert_frame_equal(study(tmp_path, rows[::-1]).features(), expected)


def test_windows_look_back_from_each_of_a_patients_cases(tmp_path):
    cases = made_up_cases(2).assign(who=7, year=2015, at=[START, START + pd.Timedelta(hours=3)])
    taken = START + pd.to_timedelta([-4 * 3600 - 1, -4 * 3600, 0, 1], "s")
    pd.DataFrame({"who": 7, "what": "Na", "taken": taken, "value": [1, 2, 3, 4]}).to_csv(tmp_path / "long.csv")
    long = {"path": "long.csv", "id": "who", "signal": "what", "value": "value", "timestamp": "taken", "before": "at"}
    local = Local(write_study(tmp_path, cases, {"patient": "who", "measurements": long | {"window_hours": 4}}))
    assert local.features()[["Na_first", "Na_last"]].to_numpy().tolist() == [[2, 3], [3, 4]]
    hourly = np.load(local.make("hourly_features").path / "hourly.npy")[:, :, 0]
    np.testing.assert_equal(hourly, [[2, np.nan, np.nan, 3], [np.nan, 3.5, np.nan, np.nan]])


@pytest.mark.parametrize("keys", [{}, {"signals": ["Na"]}, {"signals": ["770500"]}])
def test_a_wrong_signal_column_shows_no_ids(tmp_path, keys):
    rows = pd.DataFrame({"id": range(30), "what": range(770_001, 770_031), "hour": 1, "value": 1})
    with pytest.raises(InputError) as refusal:
        study(tmp_path, rows, hour="hour", **keys).features()
    assert set(patient_ids_in(str(refusal.value))) <= {"770500"}


@pytest.mark.parametrize(
    ("admitted", "start"),
    [("2015-06-01 22:30", "timezone('Asia/Shanghai', admitted)"), ("2015-06-01 12:30Z", "admitted + INTERVAL 2 HOUR")],
)
def test_a_derived_start_has_its_time_zone(tmp_path, admitted, start):
    expected = study(tmp_path).features()
    taken = (START + pd.to_timedelta(ROWS["hour"], "h")).dt.tz_localize("Asia/Shanghai")
    ROWS.assign(hour=taken).to_csv(tmp_path / "long.csv")
    long = {
        "path": "long.csv",
        "signal": "what",
        "value": "value",
        "timestamp": "hour",
        "start": "t0",
        "window_hours": 4,
    }
    cases = made_up_cases(3).assign(id=[1, 2, 3], admitted=admitted)
    result = Local(write_study(tmp_path, cases, {"measurements": long, "derive": {"t0": start}})).features()
    pd.testing.assert_frame_equal(result, expected)


def before_noon(folder, rows, zone=""):
    """One case, which looks back 48 hours from noon on 3 June."""
    pd.DataFrame(rows, columns=["what", "taken", "value"]).assign(id=1).to_csv(folder / "long.csv", index=False)
    long = {"path": "long.csv", "signal": "what", "value": "value", "timestamp": "taken", "before": "at"}
    cases = made_up_cases(1).assign(id=1, at=f"2015-06-03 12:00{zone}")
    return Local(write_study(folder, cases, {"measurements": long | {"window_hours": 48}}))


@pytest.mark.parametrize(("clock", "zone"), [("", ""), (" 00:00", ""), (" 12:00:00 AM", ""), ("T00:00:00", "-05:00")])
def test_a_reading_with_no_time_of_day_counts_at_the_days_end(tmp_path, clock, zone):
    rows = [("lactate", f"2015-06-0{day}{clock}{zone}", day) for day in (1, 2, 3)]
    rows += [("pulse", f"2015-06-03 0{hour}:00{zone}", hour) for hour in (0, 1, 2)]
    features = before_noon(tmp_path, rows, zone).features()
    assert features.loc[1, ["lactate_min", "lactate_max", "pulse_first", "pulse_last"]].to_list() == [1, 2, 0, 2]


@pytest.mark.parametrize(("zone", "stored_in"), [("America/New_York", None), ("Asia/Kolkata", None), ("EST", "UTC")])
def test_a_date_stored_as_local_midnight_counts_at_the_days_end(tmp_path, zone, stored_in):
    rows = [("lactate", f"2015-06-0{day} 00:00", day) for day in (1, 2, 3)] * (4 if stored_in else 1)
    rows = pd.DataFrame([*rows, ("pulse", "2015-06-03 08:00", 70)], columns=["what", "taken", "value"])
    taken = pd.to_datetime(rows["taken"]).dt.tz_localize(zone).dt.tz_convert(stored_in or zone)
    rows.assign(id=1, taken=taken).to_parquet(tmp_path / "long.parquet")
    long = {"path": "long.parquet", "signal": "what", "value": "value", "timestamp": "taken", "before": "at"}
    cases = made_up_cases(1).assign(id=1, at=pd.Timestamp("2015-06-03 12:00", tz=zone))
    features = Local(write_study(tmp_path, cases, {"measurements": long | {"window_hours": 48}})).features()
    assert features.loc[1, ["lactate_min", "lactate_max", "pulse_last"]].to_list() == [1, 2, 70]


def test_a_signal_that_is_partly_dates_and_one_bare_date(tmp_path):
    rows = [("lactate", "2015-06-03 00:00", 9)] * 10 + [("lactate", "2015-06-03 08:15", 2)]
    rows += [("pulse", "2015-06-03", 0), ("pulse", "2015-06-03 08:15", 70)]
    assert before_noon(tmp_path, rows).features().loc[1, ["lactate_max", "pulse_min"]].to_list() == [2, 70]


def test_a_month_is_no_timestamp(tmp_path):
    with pytest.raises(InputError, match="a month, a quarter or a week"):
        before_noon(tmp_path, [("pulse", "2015-06", 70)]).features()


def test_training_settles_what_midnight_means_for_new_cases(tmp_path):
    local = before_noon(tmp_path, [("lactate", "2015-06-02", 1), ("pulse", "2015-06-03 08:15", 70)])
    signals = [Signal(**each) for each in local.make("measurements").json("signals")]
    fitted = FittedSchema(static={}, signals=signals, columns=[], other_signals=False, of_source={})
    keys = local.graph.study

    def kept(rows):
        before_noon(tmp_path, rows)
        origins = {"cases": tmp_path / "cases.csv", "measurements": tmp_path / "long.csv"}
        given = ReadContext(local.graph.release, duckdb.connect, extract=tmp_path, scratch=tmp_path, origins=origins)
        return pd.read_parquet(keys.source.new_cases(given, keys.eras, fitted).rows)["value"].to_list()

    today = "2015-06-03 00:00"
    assert kept([("lactate", today, 9), ("lactate", "2015-06-03 08:00", 2), ("pulse", today, 60)]) == [2, 60]
    with pytest.raises(InputError, match="'pulse' had times of day in training"):
        kept([("pulse", today, 60)] * 10)
