"""A query's result depends on its rows, and not on the settings of the connection."""

import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.sources.tables.zoned_readings import KNOWN, LONG, NEW_YORK, half_dates

only_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


def queried(folder, sql="SELECT * FROM stays", **source):
    return Local(write_study(folder, source={"cases": {"sql": sql}, "database": "HOSPITAL_DB"} | source))


def connect_with(monkeypatch, database, setting):
    url = database.url.update_query_dict({"options": f"-c {setting}"})
    monkeypatch.setenv("HOSPITAL_DB", url.render_as_string(hide_password=False))


@only_postgresql
def test_no_setting_of_the_connection_changes_the_release(tmp_path, database, monkeypatch):
    half_dates(NEW_YORK)[0].to_sql("stays", database, if_exists="replace", index=False)
    sql = (
        "SELECT *, at::DATE AS day, extract(hour FROM at) AS hour, at - '2014-01-01Z' AS wait, age / 7 AS x FROM stays"
    )
    expected = queried(tmp_path, sql).graph.release.fingerprint
    for setting in (
        *(f"TimeZone={zone}" for zone in ("UTC", "GMT", NEW_YORK, "Asia/Tokyo", "<+03>-3")),
        *("DateStyle=SQL,DMY", "DateStyle=German", "IntervalStyle=iso_8601", "extra_float_digits=-3"),
    ):
        connect_with(monkeypatch, database, setting)
        assert queried(tmp_path, sql).graph.release.fingerprint == expected, setting


@only_postgresql
@pytest.mark.parametrize("zone", ["UTC", NEW_YORK])
def test_dates_at_the_hospitals_midnight_never_enter_the_window(tmp_path, database, monkeypatch, zone):
    for name, table in zip(("stays", "readings"), half_dates(NEW_YORK), strict=True):
        table.to_sql(name, database, if_exists="replace", index=False)
    connect_with(monkeypatch, database, f"TimeZone={zone}")
    keys = {"measurements": LONG | {"sql": "SELECT * FROM readings"}}
    with pytest.raises(InputError, match=r"source\.time_zone"):
        queried(tmp_path, **keys).features()
    sql = "SELECT *, extract(hour FROM at) AS hour FROM stays"
    features = queried(tmp_path, sql, time_zone=NEW_YORK, predictors=["hour"], **keys).features()
    assert features[["hour", "lactate_max"]].drop_duplicates().to_numpy().tolist() == [[10, KNOWN]]


def test_a_query_over_files_finds_midnight_in_the_hospitals_zone(tmp_path):
    half_dates(NEW_YORK)[0].to_parquet(tmp_path / "stays.parquet")
    keys = {"tables": {"stays": "stays.parquet"}, "cases": {"sql": 'SELECT *, hour("at") AS hour FROM stays'}}
    for zone, hours in ((None, {14, 15}), (NEW_YORK, {10})):
        local = Local(write_study(tmp_path, source=keys | {"predictors": ["hour"], "time_zone": zone}))
        assert set(local.features()["hour"]) == hours


@only_postgresql
@pytest.mark.parametrize(
    ("kind", "odd"), [("TIMESTAMP", "infinity"), ("TIMESTAMPTZ", "-infinity"), ("DATE", "10000-01-01")]
)
def test_a_time_that_python_cannot_hold_matters_only_where_it_is_read(tmp_path, database, kind, odd):
    made_up_cases(30).to_sql("stays", database, if_exists="replace", index=False)
    sql = f"SELECT *, (CASE WHEN id = 770001 THEN '{odd}' ELSE '2015-03-04' END)::{kind} AS left_on FROM stays"
    pd.testing.assert_frame_equal(queried(tmp_path, sql).features(), queried(tmp_path).features())
    with pytest.raises(InputError, match="column 'left_on', row 1: not a date"):
        queried(tmp_path, sql, time="left_on").features()
    cohort = queried(tmp_path, sql, time="left_on", missing=[odd]).make("cohort").frame("cohort")
    assert cohort["time"].to_list() == [pd.Timestamp("2015-03-04")] * 29


def test_a_quoted_name_must_be_a_column(tmp_path, database):
    cases = made_up_cases(30)
    cases.to_sql("stays", database, if_exists="replace", index=False)
    with pytest.raises(InputError, match="age_years"):
        queried(tmp_path, 'SELECT * FROM stays WHERE "age_years" >= 60')
    sql = """-- The "old"\n;WITH "the old" AS (SELECT * FROM stays WHERE "age" >= 60 AND ward <> '"; INTO ')"""
    assert len(queried(tmp_path, f'{sql} SELECT * FROM "the old";').features()) == (cases["age"] >= 60).sum()
