import pandas as pd
import pytest

from rankshift_assets.report.cells import CHANGE, Number, Table


def as_read(cell, folder):
    Table("Findings", [{"Ours": cell}]).write_csv(folder / "findings.csv", synthetic=False)
    return pd.read_csv(folder / "findings.csv")["Ours"].item()


def test_a_negative_number_that_is_already_text_is_read_as_a_number(tmp_path):
    assert as_read(str(Number(-1 / 3)), tmp_path) == -0.333
    assert as_read(str(Number(0.02, CHANGE, -0.01, 0.05)), tmp_path) == "+2.0% (-1.0% to +5.0%)"


@pytest.mark.parametrize("text", ["=1", "-1+1", "+A1", "@SUM(1)", "-2 (A1 to 3)", "-1\n+A1", "\t-1"])
def test_a_formula_is_still_escaped(tmp_path, text):
    assert as_read(text, tmp_path) == f"'{text}"


def test_exported_numbers_stay_numbers_and_synthetic_tables_say_so(tmp_path):
    Table("T", [{"Name": "-x", "Change": Number(-0.25, ".1%", -0.5, 0.0)}]).write_csv(
        tmp_path / "t.csv", synthetic=True
    )
    assert (tmp_path / "t.csv").read_text(
        "utf-8-sig"
    ) == "Name,Change,Change low,Change high,Data\n'-x,-0.25,-0.5,0.0,synthetic\n"


def test_no_zero_has_a_minus_sign():
    assert str(Number(-0.0001, ".3f", -0.0004, 0.01)) == "0.000 (0.000 to 0.010)"
    assert str(Number(-0.0001, CHANGE)) == "+0.0%"
