"""A file's encoding, sheet or date format is read rightly, or refused with the key that settles it."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, write_study
from rankshift_assets_tests.sources.tables.yearly_cases import CASES, features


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

    days = pd.to_datetime(CASES["year"].astype(str), format="%Y")
    cases = CASES.assign(year=(days - pd.Timestamp("1960-01-01")).dt.days)
    pyreadstat.write_dta(cases, tmp_path / "cases.dta", variable_format={"year": shown_as})
    cohort = Local(write_study(tmp_path, source={"cases": "cases.dta"})).make("cohort").frame("cohort")
    assert cohort["time"].to_list() == days.to_list()
