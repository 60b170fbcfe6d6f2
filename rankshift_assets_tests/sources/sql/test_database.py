"""Queries on a database give what the same rows give as a file, or nothing at all."""

import json
import socket

import dagster as dg
import pandas as pd
import pytest
import sqlalchemy as sa

from rankshift_assets import load_model
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import schedule
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.garbage_collection import usage
from rankshift_assets.sources.sql import database as fetching
from rankshift_assets_tests.helpers import CHEAPEST, Local, free_port, made_up_cases, rankshift, write_study
from rankshift_assets_tests.sources.sql.conftest import PASSWORD

CASES = made_up_cases(600)
only_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture(autouse=True)
def filled(database):
    CASES.to_sql("stays", database, if_exists="replace", index=False)


def study(folder, sql="SELECT * FROM stays", **source):
    return write_study(folder, CASES, {"cases": {"sql": sql}, "database": "HOSPITAL_DB"} | source, **CHEAPEST)


def release(path):
    return Project(load_study(path), path.parent / "out").find_release()


def refusal(path):
    with pytest.raises(InputError) as raised:
        release(path)
    assert list(path.parent.glob("out/*/snapshots/**/*.parquet")) == []
    assert (raised.value.__cause__, PASSWORD in str(raised.value)) == (None, False)
    return str(raised.value)


@pytest.mark.parametrize("id", ["id", None])
def test_a_query_gives_the_predictions_of_the_same_rows_in_a_file(tmp_path, id):
    paths = (
        study(tmp_path / "query", "SELECT * FROM stays ORDER BY id", id=id),
        write_study(tmp_path / "file", CASES, {"id": id}, **CHEAPEST),
    )
    pd.testing.assert_frame_equal(*(Local(path).make("predictions").frame("predictions") for path in paths))


def test_only_other_rows_make_another_release(tmp_path, database):
    first = release(path := study(tmp_path)).fingerprint
    CASES[::-1].to_sql("stays", database, if_exists="replace", index=False)
    assert release(path).fingerprint == first
    with database.begin() as connection:
        connection.exec_driver_sql("UPDATE stays SET age = age + 1 WHERE id = 770001")
    assert release(path).fingerprint != first


@pytest.mark.parametrize(
    "sql",
    [
        "WITH gone AS (DELETE FROM stays RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM stays",
        "SELECT 1; COMMIT; DELETE FROM stays",
    ],
)
def test_nothing_is_written(tmp_path, database, sql):
    assert refusal(study(tmp_path, sql)).startswith("source.cases.sql: ")
    assert len(pd.read_sql("SELECT * FROM stays", database)) == len(CASES)


@only_postgresql
def test_a_function_cannot_write_either(tmp_path, database):
    with database.begin() as connection:
        connection.exec_driver_sql("CREATE SEQUENCE IF NOT EXISTS counter")
    assert "Only reading is allowed" in refusal(study(tmp_path, "SELECT nextval('counter')"))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT agee FROM stays", "agee"),
        ("SELECT * FROM stays WHERE 1 = 0", "no rows"),
        ("SELECT id, id FROM stays", "several columns are called 'id'"),
    ],
)
def test_a_faulty_query_is_named(tmp_path, sql, message):
    assert message in refusal(study(tmp_path, sql))


@only_postgresql
def test_a_value_that_fails_is_not_quoted(tmp_path):
    message = refusal(study(tmp_path, "SELECT ward::INT FROM stays"))
    assert ("fails on some rows" in message, any(ward in message for ward in CASES["ward"])) == (True, False)


@only_postgresql
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"password": f"{PASSWORD}!"}, "user or the password"),
        ({"database": "none"}, "no database of that name"),
        ({"port": free_port()}, "nothing listens"),
    ],
)
def test_a_server_that_refuses(tmp_path, database, monkeypatch, change, message):
    monkeypatch.setenv("HOSPITAL_DB", database.url.set(**change).render_as_string(hide_password=False))
    assert message in refusal(study(tmp_path))


@only_postgresql
def test_a_server_that_hangs(tmp_path, database, monkeypatch):
    assert "sent no rows" in refusal(study(tmp_path, "SELECT pg_sleep(600)", timeout_minutes=0.01))
    monkeypatch.setattr(fetching, "CONNECT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = database.url.set(port=silent.getsockname()[1])
        monkeypatch.setenv("HOSPITAL_DB", url.render_as_string(hide_password=False))
        assert "did not answer" in refusal(study(tmp_path))


@only_postgresql
def test_a_connection_that_drops_in_mid_result_leaves_no_release(tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "BATCH_CELLS", 100)
    sql = (
        "SELECT n, CASE WHEN n = 50000 THEN pg_terminate_backend(pg_backend_pid()) END FROM generate_series(1, 99999) n"
    )
    assert "dropped the connection" in refusal(study(tmp_path, sql))


def test_a_url_in_the_study_file_is_refused_unquoted(tmp_path):
    with pytest.raises(InputError, match="environment variable") as raised:
        load_study(study(tmp_path, database=f"postgresql://owner:{PASSWORD}@host/records"))
    assert PASSWORD not in str(raised.value)


@pytest.mark.slow
@only_postgresql
def test_a_whole_study_keeps_the_password_out_and_the_schedule_sees_new_rows(tmp_path, database, monkeypatch):
    path, out = study(tmp_path), tmp_path / "out"
    done, project = rankshift("run", path, "--out", out), Project(load_study(path), out)
    (file,) = json.loads((out / "small/current/results.json").read_text())["source"]["files"]
    assert file["query"] == "SELECT * FROM stays"
    assert all(
        fact in rankshift("lineage", path, "ranking", "--out", out).stdout for fact in (file["query"], file["sha256"])
    )
    with dg.DagsterInstance.ephemeral() as instance:
        assert "up to date" in schedule.tick(project, instance).skip_message
        for seed in (1, 2):
            made_up_cases(600, seed).to_sql("stays", database, if_exists="replace", index=False)
            assert isinstance(schedule.tick(project, instance), dg.RunRequest)
    monkeypatch.delenv("HOSPITAL_DB")
    assert len(usage(project).earlier_snapshots.files) == 1  # Neither the published one nor the latest.
    export(project, tmp_path / "model")
    assert load_model(tmp_path / "model").score(CASES).risks["risk"].notna().all()
    stored = [each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()]
    assert not any(PASSWORD.encode() in content for content in [*stored, (done.stdout + done.stderr).encode()])


def test_large_ids_keep_every_digit(tmp_path, database):
    CASES.assign(id=2**63 - CASES["id"].astype(object)).to_sql(
        "stays", database, if_exists="replace", index=False, dtype={"id": sa.BigInteger}
    )
    cohort = Local(study(tmp_path)).make("cohort").frame("cohort")
    assert set(cohort["case_id"].astype(str)) == {str(2**63 - each) for each in CASES["id"]}
