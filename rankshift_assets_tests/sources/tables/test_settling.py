"""What a file cannot settle is refused with the key that settles it, and that key then does."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml

from rankshift_assets import compare
from rankshift_assets.analysis.description import counts_over_time
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import table
from rankshift_assets.sources.kinds import starter
from rankshift_assets_tests.analysis.planted import binormal_predictions
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

CASES = made_up_cases(400)
ROWS = pd.DataFrame({"id": np.repeat(CASES["id"], 4), "what": "creatinine", "at": np.tile([0.5, 6, 15, 23], 400)})
ROWS["value"] = np.random.default_rng(0).uniform(0.5, 3, len(ROWS)).round(2)
LONG = {"path": "long.csv", "signal": "what", "value": "value", "hour": "at", "window_hours": 24}


def features(folder, cases=CASES, rows=None, long=LONG, **source):
    if rows is not None:
        rows.to_csv(folder / "long.csv", index=False)
        source["measurements"] = long
    return Local(write_study(folder, cases, source)).features()


def test_another_columns_comma_does_not_make_a_decimal_point_group_thousands(tmp_path):
    ph = 7.301 + CASES.index % 100 * 0.002
    cases = CASES.assign(ph=ph.map("{:.3f}".format), codes="1,2")
    found = features(tmp_path, cases, predictors=["ph", "codes"], categorical=["codes"])
    np.testing.assert_allclose(found["ph"], ph)


def test_a_tick_box_that_is_1_or_blank_is_1_or_0(tmp_path):
    ticked = CASES.index % 3 == 0
    found = features(tmp_path, CASES.assign(ticked=np.where(ticked, "1", "")), predictors=["ticked"])
    assert found["ticked"].to_list() == list(ticked)


def test_a_code_for_missing(tmp_path):
    cases = CASES.assign(age=CASES["age"].mask(CASES.index % 10 == 0, 999))
    with pytest.raises(InputError, match=r"'age' often has 999.*'missing'.*'not_missing'"):
        features(tmp_path, cases)
    assert features(tmp_path, cases, missing={"age": [999]})["age"].isna().sum() == 40
    assert features(tmp_path, cases, not_missing={"age": [999]})["age"].max() == 999
    rows = ROWS.assign(value=ROWS["value"].mask(ROWS.index % 16 == 0, 9_999_999))
    with pytest.raises(InputError, match=r"'creatinine' often has 9999999.*'missing'"):
        features(tmp_path, rows=rows)
    assert features(tmp_path, rows=rows, missing={"value": [9999999]})["creatinine_max"].max() <= 3


def test_minutes_given_as_hours(tmp_path):
    right, rows = features(tmp_path, rows=ROWS), ROWS.assign(at=60 * ROWS["at"])
    with pytest.raises(InputError, match="name it under 'minute'"):
        features(tmp_path, rows=rows)
    pd.testing.assert_frame_equal(features(tmp_path, rows=rows, long=LONG | {"hour": None, "minute": "at"}), right)
    confirmed = features(tmp_path, rows=rows, long=LONG | {"window_hours": 48, "hours_confirmed": True})
    assert confirmed["creatinine_last"].equals(right["creatinine_first"])


def test_a_wide_table_gives_what_its_long_form_does(tmp_path):
    wide = ROWS.drop(columns="what").assign(urea=(2 * ROWS["value"]).mask(ROWS["at"] > 10))
    long = wide.melt(["id", "at"], var_name="what", value_name="reading").dropna()
    right = features(tmp_path, rows=long, long=LONG | {"value": "reading"})
    keys = LONG | {"signal": None, "value": None, "columns": ["value", "urea"]}
    pd.testing.assert_frame_equal(features(tmp_path, rows=wide, long=keys), right)


def test_a_decimal_mark_that_changes_late_in_a_long_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "PART_ROWS", 2)
    monkeypatch.setattr("rankshift_assets.sources.files.typed.BATCH_ROWS", 2)
    ROWS[:3].assign(value=["1.250", "2.500", "3,5"]).to_parquet(tmp_path / "long.parquet")
    long = LONG | {"path": "long.parquet"}
    with pytest.raises(InputError, match=r"format\.decimal"):
        features(tmp_path, measurements=long)
    found = features(tmp_path, measurements=long, format={"decimal": ","}).iloc[0]
    assert found[["creatinine_first", "creatinine_last"]].to_list() == [1250, 3.5]


def test_copies_of_rows(tmp_path):
    cases = pd.concat([CASES, CASES[::5]])
    with pytest.raises(InputError, match=r"80 of 480 rows repeat.*source\.duplicates"):
        features(tmp_path, cases, id=None)
    assert len(features(tmp_path, cases, id=None, duplicates="keep")) == 480
    for id in (None, "id"):
        pd.testing.assert_frame_equal(features(tmp_path, cases, id=id, duplicates="drop"), features(tmp_path, id=id))


@pytest.mark.parametrize("alike", [0, 0.9])
def test_rows_of_a_few_flags_repeat_by_chance_also_where_the_flags_go_together(tmp_path, alike):
    rng = np.random.default_rng(0)
    flags = np.where(rng.random((400, 12)) < alike, rng.integers(2, size=(400, 1)), rng.integers(2, size=(400, 12)))
    cases = pd.DataFrame(flags).add_prefix("flag")
    assert len(features(tmp_path, CASES.join(cases), id=None, predictors=list(cases)[: 12 if alike else 3])) == 400


def test_codes_with_leading_zeros_stay_codes(tmp_path):
    codes = np.resize(["0389", "389", "41401"], 400)
    assert features(tmp_path, CASES.assign(icd=codes), predictors=["icd"])["icd"].to_list() == list(codes)


def test_another_alphabet_needs_its_encoding(tmp_path):
    wards = CASES["ward"].map({"north": "Хирургия", "south": "Терапия", "east": "Реанимация"})
    CASES.assign(ward=wards).to_csv(tmp_path / "cases.csv", index=False, encoding="cp1251")
    with pytest.raises(InputError, match=r"format\.encoding"):
        features(tmp_path, None)
    assert features(tmp_path, None, format={"encoding": "cp1251"})["ward"].to_list() == wards.to_list()


@pytest.mark.parametrize(
    ("words", "encoding"), [(["é", "✅"], "utf-8"), (["µg", "Ü"], "cp1252"), (["Sí", "男"], "utf-16")]
)
def test_a_few_accents_among_many_numbers_are_read_as_written(tmp_path, words, encoding):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 40))).add_prefix("x")
    CASES.join(noise).assign(ward=words * 200).to_csv(tmp_path / "cases.csv", index=False, encoding=encoding)
    assert features(tmp_path, None)["ward"].to_list() == words * 200


def test_dates_that_a_spreadsheet_swapped_where_it_could(tmp_path):
    days = pd.Series(pd.Timestamp("2012-01-01") + pd.to_timedelta(CASES.index * 7, "D"))
    cells = [day.replace(month=day.day, day=day.month) if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    CASES.assign(year=cells).to_excel(tmp_path / "cases.xlsx", index=False)
    with pytest.raises(InputError, match="swapped day and month"):
        Local(write_study(tmp_path, source={"cases": "cases.xlsx"})).make("cohort")


def test_a_date_format_a_delimiter_and_a_sheet_can_be_named(tmp_path):
    right = features(tmp_path)
    CASES.assign(year="day 032 of " + CASES["year"].astype(str)).to_csv(tmp_path / "cases.csv", sep="~", index=False)
    assert features(tmp_path, None, format={"delimiter": "~", "date_format": "day %j of %Y"}).equals(right)
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        CASES[:50].to_excel(book, sheet_name="Draft", index=False)
        CASES.to_excel(book, sheet_name="Final", index=False)
    assert (
        Local(write_study(tmp_path, source={"cases": "two.xlsx", "format": {"sheet": "final"}}))
        .features()
        .equals(right)
    )


def test_formulas_without_values_are_refused(tmp_path):
    CASES.assign(age="=1+1").to_excel(tmp_path / "cases.xlsx", index=False)
    with pytest.raises(InputError, match="'age': its formulas have no stored value"):
        Local(write_study(tmp_path, source={"cases": "cases.xlsx"})).features()


@pytest.mark.parametrize("shown_as", ["%dM_d,_CY", "%tdnn/dd/CCYY"])
def test_stata_dates_in_any_display_format(tmp_path, shown_as):
    import pyreadstat

    days = pd.to_datetime(CASES["year"], format="%Y")
    cases = CASES.assign(year=(days - pd.Timestamp("1960-01-01")).dt.days)
    pyreadstat.write_dta(cases, tmp_path / "cases.dta", variable_format={"year": shown_as})
    cohort = Local(write_study(tmp_path, source={"cases": "cases.dta"})).make("cohort").frame("cohort")
    assert cohort["time"].to_list() == days.to_list()


def test_a_rule_can_leave_out_the_rows_without_an_id(tmp_path):
    cases = CASES.assign(id=CASES["id"].astype("Int64").mask(CASES.index == 0))
    assert len(features(tmp_path, cases, include={"has an id": "id IS NOT NULL"})) == 399


@pytest.mark.parametrize("expression", ["geomean(age)", "pg_conf_load_time()"])
def test_a_macro_is_refused_for_what_it_calls(tmp_path, expression):
    with pytest.raises(InputError, match="more than the case's own columns"):
        load_study(write_study(tmp_path, source={"derive": {"x": expression}}))


@pytest.mark.parametrize(
    ("column", "levels", "positive"),
    [
        ("outcome", ["DISCHARGE", "EXPIRY", "DAMA"], ["EXPIRY"]),
        ("result", ["negative", "positive", "other"], []),
        ("CNSR", [0, 1, 1], []),
    ],
)
def test_init_proposes_death_or_asks(tmp_path, column, levels, positive):
    CASES.drop(columns="died").assign(**{column: np.resize(levels, 400)}).to_csv(tmp_path / "cases.csv", index=False)
    text = starter(tmp_path / "cases.csv")
    assert yaml.safe_load(text)["source"]["outcome"]["positive"] == positive
    assert ("are positive, and which negative?" in text) == (not positive)


def test_init_reads_a_zip_and_lists_none_as_missing(tmp_path):
    with zipfile.ZipFile(tmp_path / "cases.zip", "w") as archive:
        archive.writestr("cases.csv", CASES.assign(smoker=np.resize(["0", "1", "None"], 400)).to_csv(index=False))
    (tmp_path / "study.yaml").write_text(starter(tmp_path / "cases.zip").replace("# - ", "- "))
    assert Local(tmp_path / "study.yaml").features()["smoker"].isna().sum() == 133


def test_risks_for_the_other_class_are_refused():
    rows = binormal_predictions({design: {"a": 1.0, "b": -1.2} for design in ("random", "temporal")}, seeds=1)
    with pytest.raises(InputError, match=r"risks of b are worse than chance, with an AUROC of 0\.[12].*other class"):
        compare(rows)


def test_cases_by_month_show_empty_months_and_mask_small_counts():
    time = pd.to_datetime(["2020-01-05"] * 30 + ["2020-03-05"] * 20 + ["2020-04-05"] * 3)
    rows = counts_over_time(pd.DataFrame({"time": time, "outcome": [1] * 12 + [0] * 41}))
    expected = [("2020-01", 30, 12), ("2020-02", 0, 0), ("2020-03", None, None), ("2020-04", None, None)]
    assert [(row.period, row.cases, row.positives) for row in rows] == expected
