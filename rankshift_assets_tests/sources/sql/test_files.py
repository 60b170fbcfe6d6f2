"""Queries over files."""

import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

CASES = made_up_cases(300)


def queried(folder, sql, tables=None, **source):
    return Local(
        write_study(folder, CASES, {"tables": tables or {"stays": "cases.csv"}, "cases": {"sql": sql}} | source)
    )


def test_a_join_of_files_of_any_kind_gives_the_features_of_the_joined_table(tmp_path):
    CASES.drop(columns=["age", "ward"]).to_parquet(tmp_path / "a.parquet")
    CASES[["id", "age"]].to_csv(tmp_path / "b.csv", sep=";", decimal=",", index=False)
    CASES[["id", "ward"]].to_excel(tmp_path / "c.xlsx", index=False)
    tables = {"a": "a.parquet", "b": "b.csv", "c": "c.xlsx"}
    joined = queried(tmp_path, "FROM a JOIN b USING (id) JOIN c USING (id) WHERE age > 0.5", tables).features()
    pd.testing.assert_frame_equal(joined, Local(write_study(tmp_path, CASES)).features())


def test_text_that_looks_like_a_number_or_a_missing_value_reaches_the_query_as_it_is(tmp_path):
    CASES.assign(code="007", test="Na").to_csv(tmp_path / "coded.csv", index=False)
    local = queried(tmp_path, "FROM stays WHERE code = '007' AND test = 'Na'", {"stays": "coded.csv"})
    assert len(local.features()) == len(CASES)


@pytest.mark.parametrize(
    "sql",
    [
        "FROM '{}/cases.csv'",
        "FROM read_csv('{}/cases.csv')",
        "FROM glob('{}/*')",
        "FROM stays; COPY stays TO '{}/copy.csv'",
        "FROM tables",
    ],
)
def test_a_query_sees_only_the_named_tables(tmp_path, sql):
    with pytest.raises(InputError, match=r"source\.cases\.sql"):
        queried(tmp_path, sql.format(tmp_path))
    assert not (tmp_path / "copy.csv").exists()


def test_an_edited_file_or_a_damaged_snapshot_is_queried_anew(tmp_path):
    first = queried(tmp_path, "FROM stays").graph.release
    first.files["cases"].path.write_bytes(b"cut")
    assert Local(tmp_path / "study.yaml").graph.release.fingerprint == first.fingerprint
    CASES[1:].to_csv(tmp_path / "cases.csv", index=False)
    assert len(Local(tmp_path / "study.yaml").features()) == len(CASES) - 1


@pytest.mark.slow
def test_the_eicu_demo(real_data, tmp_path):
    tables = {name: str(real_data / f"eicu-demo/{name}.parquet") for name in ("patient", "apacheapsvar")}
    wide = {"path": str(real_data / "eicu-demo/vitalaperiodic.parquet"), "columns": ["noninvasivemean"]}
    source = {
        "tables": tables,
        "cases": {"sql": "FROM patient JOIN apacheapsvar USING (patientunitstayid) WHERE unitdischargeoffset >= 1440"},
        "id": "patientunitstayid",
        "site": "hospitalid",
        "time": None,
        "outcome": {"column": "hospitaldischargestatus", "positive": "Expired", "negative": "Alive"},
        "predictors": ["age"],
        "measurements": wide | {"minute": "observationoffset", "window_hours": 24},
    }
    local = Local(write_study(tmp_path, source=source, eras=None, designs={"sites": 3}))
    assert (local.make("cohort").result.cases, local.make("cohort").result.positives) == (1476, 135)
    rows = pd.read_parquet(wide["path"]).query("0 <= observationoffset < 1440")
    highest = rows.groupby("patientunitstayid")["noninvasivemean"].max().reindex(local.features().index)
    pd.testing.assert_series_equal(local.features()["noninvasivemean_max"], highest.astype(float), check_names=False)
