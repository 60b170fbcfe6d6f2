import pandas as pd
import pytest

from rankshift_assets.analysis.imported_predictions import read_predictions
from rankshift_assets.errors import InputError
from rankshift_assets_tests.analysis.planted import binormal_predictions

ROWS = binormal_predictions({design: {"a": 1, "b": 2} for design in ("random", "temporal")}, cases=150)


def first_cell(column, value):
    return ROWS.assign(**{column: ROWS[column].astype(object).mask(ROWS.index == 0, value)})


def test_a_frame_parquet_and_a_spreadsheets_csv_read_alike(tmp_path):
    ROWS.to_parquet(tmp_path / "p.parquet")
    untidy = (
        ROWS.drop(columns=["patient_id", "weight", "returning"])
        .sample(frac=1, random_state=0)
        .replace({"random": "Random"})
    )
    untidy.rename(columns=str.title).to_csv(tmp_path / "p.csv", sep=";", decimal=",", index=False)
    expected = ROWS.sort_values(["algorithm", "design", "seed", "split", "case_id"], ignore_index=True)
    for source in (ROWS, tmp_path / "p.parquet", tmp_path / "p.csv"):
        pd.testing.assert_frame_equal(read_predictions(source), expected, check_exact=True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ROWS.query("not (algorithm == 'b' and design == 'temporal' and seed == 1)"),
            "algorithm b, design temporal, seed 1 has no test",
        ),
        (ROWS[1:], "case sets differ: algorithm a, design random, seed 0 has 149 of the design's 150 validation"),
        (first_cell("risk", 1.2), "'risk', row 1: a risk lies outside 0 to 1"),
        (first_cell("risk", None), "'risk', row 1: the cell is empty"),
        (first_cell("outcome", 1 - ROWS["outcome"][0]), "'outcome'.*differs from that of an earlier row"),
        (first_cell("split", "train"), "'validation' or 'test'"),
        (pd.concat([ROWS, ROWS[:1]]), "repeats an earlier row"),
        (ROWS.assign(patient_id=ROWS["case_id"] % 150), "in both the validation and the test split"),
        (ROWS.query("design == 'random'"), "no rows of the design 'temporal'"),
        (ROWS.query("algorithm == 'a'"), "2 to 50 algorithms"),
        (ROWS.drop(columns="seed"), "no column 'seed'"),
        (first_cell("weight", -1), "'weight', row 1: a weight is 0 for a censored case"),
        (first_cell("weight", 2), "'weight'.*differs from that of an earlier row"),
        (first_cell("outcome", None), "'outcome', row 1: the cell is empty"),
        (ROWS.assign(weight=ROWS["case_id"] % 10), "weights of the design random average 4.5"),
        (ROWS.assign(patient_id=ROWS["case_id"] % 150, returning=True), "in both the validation and the test split"),
        (ROWS.assign(outcome=0), "at least 10 positives"),
    ],
)
def test_refusals(rows, message):
    with pytest.raises(InputError, match=message):
        read_predictions(rows)
