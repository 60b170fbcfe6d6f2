"""A table as people save it gives the clean table's result, or a message that names the cause."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables import values
from rankshift_assets.sources.tables.reading import TextTable
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

CASES = made_up_cases(40).replace({"east": "öst"}).assign(age=lambda cases: cases["age"].mask(cases.index == 3))
TEXT = CASES.to_csv(index=False)
SAVED = {
    "clean": TEXT.encode(),
    "semicolons and decimal commas": CASES.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs in UTF-16": CASES.to_csv(index=False, sep="\t").encode("utf-16"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "Windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "title and blank rows": ("Ward survey, 2020\n\n" + TEXT.replace("\n", "\n,,,,,\n\n", 2) + "\n\n").encode(),
    "header in capitals": CASES.rename(columns=lambda name: f" {name.upper()} ").to_csv(index=False).encode(),
    "NA": CASES.to_csv(index=False, na_rep="NA").encode(),
    "row names": CASES.to_csv().encode(),
    "yes and no": CASES.replace({"died": {0: "No", 1: "YES"}}).to_csv(index=False).encode(),
    "true and false": CASES.astype({"died": bool}).to_csv(index=False).encode(),
}


def read(folder, cases=None, eras=None, **source):
    local = Local(write_study(folder, cases, source, **({"eras": eras} if eras else {})))
    return local.features().join(local.make("cohort").frame("cohort").set_index("case_id"))


def assert_clean(found):
    expected = CASES.set_index("id").rename(columns={"died": "outcome"})[["age", "pressure", "ward", "outcome"]]
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_names=False, check_index_type=False)


@pytest.mark.parametrize("form", SAVED)
def test_text_files(tmp_path, form):
    (tmp_path / "cases.csv").write_bytes(SAVED[form])
    assert_clean(read(tmp_path))


@pytest.mark.parametrize("name", ["c.xlsx", "c.parquet", "c.csv.gz"])
def test_other_files(tmp_path, name):
    CASES.to_excel(tmp_path / "c.xlsx", index=False, startrow=2)
    CASES.to_parquet(tmp_path / "c.parquet")
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert_clean(
        Local(write_study(tmp_path, source={"cases": name})).features().assign(outcome=CASES["died"].to_numpy())
    )


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d 23:59"])
def test_dates_and_an_era_that_covers_its_last_day(tmp_path, spelling):
    days = pd.to_datetime(["2015-01-31", "2015-02-01", "2015-02-28", "2015-03-01", "2015-03-02"])
    eras = {"train": ["2015-01", "2015-01"], "validation": ["2015-02-01", "2015-02-28"], "test": ["2015-03-02", 2016]}
    found = read(tmp_path, CASES[:5].assign(year=days.strftime(spelling)), eras)
    assert found["era"].to_list() == ["train", "validation", "validation", "test"]


def test_day_against_month_is_asked_for(tmp_path):
    cases = CASES[:2].assign(year=["01/02/2015", "03/04/2015"])
    with pytest.raises(InputError, match="day_first"):
        read(tmp_path, cases)
    assert read(tmp_path, cases, day_first=True)["time"].dt.month.to_list() == [2, 4]
    assert read(tmp_path, cases, day_first=False)["time"].dt.month.to_list() == [1, 3]


def with_cell(column, value):
    return CASES.astype({column: object}).assign(**{column: lambda cases: cases[column].mask(cases.index == 5, value)})


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        (with_cell("pressure", "secret"), "'pressure', row 7: not a number"),
        (with_cell("died", "secret"), "'died', row 7: an outcome is 1 or 0"),
        (with_cell("id", 770_001), "'id', row 7: repeats an earlier id"),
        (with_cell("ward", "NORTH"), "only in letter case"),
        (CASES.assign(age="1,234", pressure=1), "may be a decimal point or group thousands"),
        (CASES.assign(age=["950", "1.250"] * 20, pressure=1), "may be a decimal point or group thousands"),
        (CASES.rename(columns={"pressure": "presure"}), "no column 'pressure'.*'presure'"),
        (CASES.assign(pressure=CASES["pressure"].astype(str) + " mmHg"), "'pressure', row 2 and 39 more: not a number"),
        (CASES.assign(year=43_831), "spreadsheet's count of days"),
        (CASES[:0], "no rows"),
        (CASES.assign(year=1990), "No case is left after the rule 'Within an era'"),
    ],
)
def test_refusals_name_the_place_and_not_the_value(tmp_path, cases, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path, cases)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("spelt", [["1.010", "1.025"], ["120", "98.333"]])
def test_three_decimals_are_not_taken_for_thousands(spelt):
    table = TextTable(Path("cases.csv"), pd.DataFrame({"value": spelt}))
    assert list(values.numbers(table, "value")) == [float(text) for text in spelt]


def test_a_word_for_the_outcome(tmp_path):
    assert_clean(read(tmp_path, CASES.replace({"died": {0: "Alive", 1: "Dead"}}), positive="dead"))


def test_leading_zeros_keep_identifiers_apart(tmp_path):
    assert list(read(tmp_path, CASES[:3].assign(id=["007", "07", "7"])).index) == ["007", "07", "7"]


def test_attrition_and_a_patient_in_two_eras(tmp_path):
    cases = CASES[:6].assign(
        who=[1, 1, 1, 2, 3, 4], year=[2018, 2010, 2011, np.nan, 2016, 2030], died=[1, 0, 0, 1, None, 0]
    )
    entry = Local(write_study(tmp_path, cases, {"patient": "who"})).make("cohort")
    assert [row.cases for row in entry.result.attrition] == [6, 5, 4, 3, 2]
    assert entry.frame("cohort")["time"].to_list() == [2010, 2011]


def test_a_numeric_subgroup_gets_bands(tmp_path):
    local = Local(write_study(tmp_path, CASES.assign(age=range(40)), {"subgroups": ["age"]}))
    assert local.make("subgroups").frame("subgroups")["age"].value_counts(sort=False).to_dict() == {
        "under 9.75": 10,
        "9.75 to under 19.5": 10,
        "19.5 to under 29.25": 10,
        "29.25 or more": 10,
    }


def test_too_many_categories(tmp_path):
    with pytest.raises(InputError, match="past the limit of 1,000"):
        read(tmp_path, made_up_cases(1200).assign(ward=[f"w{at}" for at in range(1200)]))
