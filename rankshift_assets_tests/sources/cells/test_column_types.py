"""A column's type is inferred rightly, or the column is refused with the key that settles it."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, write_study
from rankshift_assets_tests.sources.tables.yearly_cases import CASES, ROWS, features


def test_another_columns_comma_does_not_make_a_decimal_point_group_thousands(tmp_path):
    ph = 7.301 + CASES.index % 100 * 0.002
    cases = CASES.assign(ph=ph.map("{:.3f}".format), codes="1,2")
    result = features(tmp_path, cases, predictors=["ph", "codes"], categorical=["codes"])
    np.testing.assert_allclose(result["ph"], ph)


def test_a_tick_box_that_is_1_or_blank_is_1_or_0(tmp_path):
    ticked = CASES.index % 3 == 0
    result = features(tmp_path, CASES.assign(ticked=np.where(ticked, "1", "")), predictors=["ticked"])
    assert result["ticked"].to_list() == list(ticked)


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


def test_codes_with_leading_zeros_stay_codes(tmp_path):
    codes = np.resize(["0389", "389", "41401"], 400)
    assert features(tmp_path, CASES.assign(icd=codes), predictors=["icd"])["icd"].to_list() == list(codes)


def test_dates_that_a_spreadsheet_swapped_where_it_could(tmp_path):
    days = pd.Series(pd.Timestamp("2012-01-01") + pd.to_timedelta(CASES.index * 7, "D"))
    cells = [day.replace(month=day.day, day=day.month) if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    CASES.assign(year=cells).to_excel(tmp_path / "cases.xlsx", index=False)
    with pytest.raises(InputError, match="swapped day and month"):
        Local(write_study(tmp_path, source={"cases": "cases.xlsx"})).make("cohort")
