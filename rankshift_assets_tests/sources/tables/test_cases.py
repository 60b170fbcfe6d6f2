"""A table of cases gives the right cohort and predictors, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.sources.tables.forty_cases import CASES, assert_clean, read


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d 23:59"])
def test_dates_and_an_era_that_covers_its_last_day(tmp_path, spelling):
    days = pd.to_datetime(["2015-01-31", "2015-02-01", "2015-02-28", "2015-03-01", "2015-03-02"])
    eras = {"train": ["2015-01", "2015-01"], "validation": ["2015-02-01", "2015-02-28"], "test": ["2015-03-02", 2016]}
    result = read(tmp_path, CASES[:5].assign(year=days.strftime(spelling)), eras)
    assert result["era"].to_list() == ["train", "validation", "validation", "test"]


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
        (CASES.assign(pressure=[f"{at + 100}/80" for at in range(40)]), "derive.*split_part.*'/', 2"),
        (CASES.assign(age=pd.date_range("1950-01-01", periods=40)), "dates. Make a number of them under 'derive'"),
        (with_cell("pressure", "UNK"), "list it under 'missing'"),
        (CASES[:0], "no rows"),
        (CASES.assign(year=1990), "No case is left after the rule 'Within an era'"),
    ],
)
def test_refusals_name_the_place_and_not_the_value(tmp_path, cases, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path, cases)
    assert "secret" not in str(refusal.value)


def test_a_word_for_the_outcome(tmp_path):
    assert_clean(read(tmp_path, CASES.replace({"died": {0: "Alive", 1: "Dead"}}), positive="dead"))


def test_leading_zeros_keep_identifiers_apart(tmp_path):
    assert list(read(tmp_path, CASES[:3].assign(id=["007", "07", "7"])).index) == ["007", "07", "7"]


def test_attrition_and_a_patient_in_two_eras(tmp_path):
    cases = CASES[:6].assign(
        who=[1, 1, 1, 2, 3, 4], year=[2018, 2010, 2011, np.nan, 2016, 2030], died=[1, 0, 0, 1, None, 0]
    )
    entry = Local(write_study(tmp_path, cases, {"patient": "who"})).make("cohort")
    assert [row.cases for row in entry.result.attrition] == [6, 5, 4, 3, 3]
    assert entry.frame("cohort")[["time", "returning"]].to_numpy().tolist() == [[2018, 1], [2010, 0], [2011, 0]]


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


def test_deriving_upper_case_merges_categories_that_differ_only_in_letter_case(tmp_path):
    cases = with_cell("ward", "NORTH")
    merged = read(tmp_path, cases, derive={"ward": 'upper("ward")'})
    assert merged["ward"].to_list() == [ward.upper() for ward in cases["ward"]]
