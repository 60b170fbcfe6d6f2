"""Codes among numbers are refused, and true values that resemble codes are not."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.missing_codes import sentinel_codes
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.sources.tables.daily_cases import CASES, COUNT, IS_LATER, drawn, features


@pytest.mark.parametrize(
    ("file", "labels"),
    [
        ("cases.sav", {8: "Don't know", 9: "Refused"}),
        ("cases.sav", {7: "Not applicable"}),
        ("cases.dta", {8: "Weiss nicht"}),
        ("cases.dta", {-20: "Ne sait pas"}),
    ],
)
def test_labelled_codes_among_numbers(tmp_path, file, labels):
    pain = np.resize([*range(7), *labels], COUNT)
    write = pyreadstat.write_sav if file.endswith("sav") else pyreadstat.write_dta
    cases = made_up_cases(COUNT).assign(pain=pain)
    write(cases, tmp_path / file, variable_value_labels={"pain": {0: "None", 6: "Worst"} | labels})
    keys = {"cases": file, "predictors": ["pain"]}
    for more in ({}, {"predictors": ["twice"], "derive": {"twice": "2 * pain"}}):
        with pytest.raises(InputError, match=rf"'pain'.*labels {min(labels)} \(.*'missing'"):
            features(tmp_path, None, **keys | more)
    known = features(tmp_path, None, missing={"pain": list(labels)}, **keys)["pain"]
    np.testing.assert_equal(known.to_numpy(), np.where(np.isin(pain, list(labels)), np.nan, pain))
    assert features(tmp_path, None, not_missing={"pain": list(labels)}, **keys)["pain"].to_list() == list(pain)


def test_labelled_ends_of_a_scale_are_numbers(tmp_path):
    cases = made_up_cases(COUNT).assign(pain=np.resize(range(7), COUNT), years=np.resize([*range(60, 80), 90], COUNT))
    labels = {"pain": {0: "None", 5: "Severe", 6: "Worst"}, "years": {90: "90 or more"}}
    pyreadstat.write_sav(cases, tmp_path / "cases.sav", variable_value_labels=labels)
    read = features(tmp_path, None, cases="cases.sav", predictors=["pain", "years"])
    assert read.max().to_list() == [6, 90]


@pytest.mark.parametrize(
    ("usual", "codes", "are_codes"),
    [
        (range(1, 200), range(990, 1000), True),
        (range(1, 200), [888, 988, 989, 990, 991, 992, 993, 994], True),
        (range(30), [95, 96, 97, 98, 99], True),
        (np.arange(0.5, 20, 0.5), [99.7, 99.8, 99.9], True),
        (range(-20, 20), range(-9999, -9990), True),
        (range(80, 90), range(90, 100), False),
        (range(60, 1200, 3), range(990, 1000), False),
        ([*range(85, 90), 100], range(90, 100), False),
    ],
)
def test_runs_of_codes_for_unknown(usual, codes, are_codes):
    counts = pd.Series([*usual, *codes] * 20, dtype=float).value_counts()
    assert sentinel_codes(counts) == ([str(code) for code in codes] if are_codes else [])


@pytest.mark.parametrize(
    "codes",
    [
        ["00.66", "36.15", "81.54"],
        ["038.9", "38.9", "428.0"],
        ["36.1", "36.10", "45.13"],
        ["250.0", "250.00", "250", *(f"{code}.1" for code in range(300, 800, 20))],
    ],
)
def test_dotted_codes(tmp_path, codes):
    cases = CASES.assign(code=np.resize(codes, COUNT))
    with pytest.raises(InputError, match=r"'code'.*'categorical'"):
        features(tmp_path, cases, predictors=["code"])
    keys = {"predictors": ["code"], "categorical": ["code"]}
    assert features(tmp_path, cases, **keys)["code"].to_list() == cases["code"].to_list()
    queried = Local(
        write_study(tmp_path, cases, keys | {"tables": {"stays": "cases.csv"}, "cases": {"sql": "FROM stays"}})
    )
    assert queried.features()["code"].to_list() == cases["code"].to_list()
    numbers = features(tmp_path, cases, predictors=["code"], derive={"code": 'CAST("code" AS DOUBLE)'})
    assert numbers["code"].to_list() == cases["code"].astype(float).to_list()


@pytest.mark.parametrize("values", [drawn(7.4, 0.008), drawn(1.1, 0.5), drawn(70, 0.2)])
@pytest.mark.parametrize("is_fixed", [True, IS_LATER])
def test_laboratory_values_with_fixed_decimals_are_numbers(tmp_path, values, is_fixed):
    cases = CASES.assign(test=np.where(is_fixed, values.map("{:.2f}".format), values.map(str)))
    assert features(tmp_path, cases, predictors=["test"])["test"].to_list() == values.to_list()
