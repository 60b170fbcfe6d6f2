"""A table as people save it gives the clean table's result, or a message that names the cause."""

import gzip
import zipfile

import numpy as np
import pyreadstat
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.files import text
from rankshift_assets_tests.helpers import Local, patient_ids_in, write_study
from rankshift_assets_tests.sources.tables.forty_cases import CASES, assert_clean, read

TEXT = CASES.to_csv(index=False)
SAVED = {
    "clean": TEXT.encode(),
    "semicolons and decimal commas": CASES.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs in UTF-16": CASES.to_csv(index=False, sep="\t").encode("utf-16"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "Windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "title and blank rows": ("Ward survey, 2020\n\n" + TEXT.replace("\n", "\n,,,,,\n\n", 2) + "\n\n").encode(),
    "header in capitals": CASES.rename(columns=lambda name: f" {name.upper()} ").to_csv(index=False).encode(),
    "a SQL client's rule and row count": TEXT.replace("\n", "\n--,---,--,--,--,--\n", 1).encode() + b"\n(40 rows)\n",
    "a row count, saved from a spreadsheet": TEXT.encode() + b"(40 rows affected),,,,,\n",
    "a note of two lines": CASES.assign(note="tired\nsat up, ate, drank, walked, washed, read, slept")
    .to_csv()
    .encode(),
    "a header with a line break": CASES.assign(**{"weight,\n(kg)": 70}).iloc[:, ::-1].to_csv(index=False).encode(),
    "a title and a header of several lines": b'"Ward\r\nsurvey"\r\n'
    + CASES.assign(**{"a\n" * 70: 1}).to_csv(index=False, sep=";", lineterminator="\r\n").encode(),
    "a title with a stray quote": b'"Ward survey\n' + TEXT.encode(),
    "NA": CASES.to_csv(index=False, na_rep="NA").encode(),
    "row names": CASES.to_csv().encode(),
    "yes and no": CASES.replace({"died": {0: "No", 1: "YES"}}).to_csv(index=False).encode(),
    "true and false": CASES.astype({"died": bool}).to_csv(index=False).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_files(tmp_path, form):
    (tmp_path / "cases.csv").write_bytes(SAVED[form])
    assert_clean(read(tmp_path))


def zipped(path, name, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, held in {name: content, "README.txt": "About", f"__MACOSX/._{name}": "x"}.items():
            archive.writestr(member, held)


WRITERS = {
    "c.xlsx": lambda path: CASES.to_excel(path, index=False, startrow=2),
    "c.parquet": CASES.to_parquet,
    "categories.parquet": CASES.astype({"ward": "category", "died": bool, "age": "float32"}).to_parquet,
    "c.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "c.zip": lambda path: zipped(path, "c.csv", TEXT),
    "parquet.zip": lambda path: zipped(path, "c.parquet", CASES.to_parquet()),
    "a folder": lambda path: CASES.to_parquet(path, partition_cols=["year"]),
    "c.dta": lambda path: CASES.to_stata(path, write_index=False, version=118),
    "c.sav": lambda path: pyreadstat.write_sav(CASES, path),
    "c.xpt": lambda path: pyreadstat.write_xport(CASES, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_files(tmp_path, name):
    WRITERS[name](tmp_path / name)
    local = Local(write_study(tmp_path, source={"cases": name}))
    assert_clean(local.features().join(local.make("cohort").frame("cohort").set_index("case_id")))


@pytest.mark.parametrize("name", ["c.xlsx", "c.parquet", "c.zip", "c.dta", "c.sav"])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(InputError, match=f"{name} is empty, damaged"):
        Local(write_study(tmp_path, source={"cases": name})).features()


def test_a_statistics_package_keeps_its_labels_missing_codes_and_periods(tmp_path):
    cases = CASES[:3].assign(ward=[1, 2, 1], pressure=[120, 999, 90], year=[200, 227, 232])
    labels = {"ward": {1: "north", 2: "south"}, "pressure": {999: "refused"}}
    pyreadstat.write_sav(
        cases.assign(year=2010), tmp_path / "c.sav", variable_value_labels=labels, missing_ranges={"pressure": [999]}
    )
    features = Local(write_study(tmp_path, source={"cases": "c.sav"})).features()
    assert features["ward"].to_list() == ["north", "south", "north"]
    np.testing.assert_equal(features["pressure"].to_numpy(), [120, np.nan, 90])
    pyreadstat.write_dta(cases, tmp_path / "c.dta", variable_format={"year": "%tq"})
    cohort = Local(write_study(tmp_path, source={"cases": "c.dta"})).make("cohort").frame("cohort")
    assert cohort["time"].astype(str).to_list() == ["2010-01-01", "2016-10-01", "2018-01-01"]


def test_an_accent_far_down_a_windows_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_LINE", 60)
    cases = CASES.assign(ward=["north"] * 39 + ["öst"])
    (tmp_path / "cases.csv").write_bytes(cases.to_csv(index=False).encode("cp1252"))
    assert read(tmp_path)["ward"].iloc[-1] == "öst"


@pytest.mark.parametrize("column", ["note", "ward"])
@pytest.mark.parametrize("quotes", [[9], [9, 10], [9, 20]])
def test_a_stray_quote_swallows_no_rows(tmp_path, column, quotes):
    cases = CASES.assign(note="fine")
    cases.loc[quotes, column] = '"'
    (tmp_path / "cases.csv").write_text(cases.to_csv(index=False).replace('""""', '"'))
    with pytest.raises(InputError, match=r"row 11\b.*quot"):
        read(tmp_path)


def test_a_row_with_only_an_unused_value_is_counted(tmp_path):
    (tmp_path / "cases.csv").write_text(TEXT + "999,,,,,\n")
    local = Local(write_study(tmp_path, source={"id": None}))
    assert [row.cases for row in local.make("cohort").result.attrition][:2] == [41, 40]


def test_the_limit_on_rows_is_read_from_the_metadata(tmp_path, monkeypatch):
    monkeypatch.setattr("rankshift_assets.sources.tables.case_table.MAX_CASES", 39)
    CASES.to_parquet(path := tmp_path / "c.parquet")
    path.write_bytes(b"PAR1" + bytes(100) + path.read_bytes()[104:])
    with pytest.raises(InputError, match="has 40 rows, past the limit of 39"):
        Local(write_study(tmp_path, source={"cases": "c.parquet"})).features()


def test_a_missing_header_is_never_printed(tmp_path):
    (tmp_path / "cases.csv").write_text(CASES.assign(died=["died", "lived"] * 20).to_csv(index=False, header=False))
    with pytest.raises(InputError) as refusal:
        read(tmp_path)
    assert not patient_ids_in(str(refusal.value))


def test_a_column_whose_name_holds_a_line_break_is_found_and_its_rows_keep_their_numbers(tmp_path):
    cases = CASES.rename(columns={"pressure": "pressure\n(mmHg)"})
    read_back = read(tmp_path, cases, predictors=["pressure (mmHg)"])
    assert read_back["pressure (mmHg)"].to_list() == CASES["pressure"].to_list()
    (tmp_path / "cases.csv").write_text(cases[:3].to_csv(index=False) + "1,2\n")
    with pytest.raises(InputError, match="row 5 has 2 fields"):
        read(tmp_path, predictors=["age"])
