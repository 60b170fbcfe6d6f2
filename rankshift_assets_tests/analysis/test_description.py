import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis import description
from rankshift_assets.report.sections.cohort import in_a_cell
from rankshift_assets_tests.analysis.planted import complete


def test_the_table_by_outcome_gives_no_count_that_the_table_by_era_masks():
    at = np.arange(600)
    cohort = pd.DataFrame({"era": np.where(at < 400, "train", "test"), "outcome": at % 2, "weight": 1.0})
    ward = pd.Series(np.select([(at < 50) | (at > 596), at % 8 < 2, at % 8 < 5], ["rare", "b", "c"], "d"))
    rows = {row.characteristic: row for row in description.table_one_by_outcome(cohort, {"ward": ward})}
    assert [name for name, row in rows.items() if row.positive.kind == "masked"] == ["ward: b", "ward: rare"]
    assert rows["ward: c"].positive.count == ((ward == "c") & (at % 2 == 1)).sum()


def test_table_one_masks_a_small_count_and_the_count_that_would_give_it_away():
    era = pd.Series(np.repeat(["train", "validation", "test"], 100))
    ward = pd.Series(np.repeat(list("abcabcabc"), [50, 30, 20, 60, 35, 5, 50, 50, 0]))
    cohort = pd.DataFrame({"era": era, "outcome": (np.arange(300) % 100 < np.repeat([20, 95, 3], 100)) * 1})
    table = description.table_one(complete(cohort), {"ward": ward, "age": pd.Series(np.arange(300) % 100 + 1.0)})
    assert [[row.characteristic, *map(in_a_cell, (row.train, row.validation, row.test))] for row in table[1:]] == [
        ["Positives", "20 (20.0%)", "masked", "masked"],
        ["ward: a", "50 (50.0%)", "60 (60.0%)", "50 (50.0%)"],
        ["ward: b", "30 (30.0%)", "masked", "50 (50.0%)"],
        ["ward: c", "20 (20.0%)", "masked", "0 (0.0%)"],
        ["age", *["50.5 (25.8 to 75.2)"] * 3],
    ]


def test_no_difference_in_the_flow_chart_is_a_small_count():
    boxes = description.flow(pd.DataFrame({"step": list("abcdefg"), "cases": [1000, 998, 900, 900, 897, 800, 799]}))
    assert [("".join(box.rules), box.cases, box.removed) for box in boxes] == [
        ("ab", 998, 0),
        ("cde", 897, 101),
        ("fg", 799, 98),
    ]


def test_drift_finds_the_planted_predictor():
    era, rng = pd.Series(np.repeat(["train", "validation", "test"], 2000)), np.random.default_rng(0)
    features = pd.DataFrame({"steady": rng.normal(size=6000), "moved": rng.normal(size=6000) + 0.5 * (era == "test")})
    (first,) = description.most_drifted(features, era)
    assert (first.predictor, first.standardised_difference) == ("moved", pytest.approx(0.5, abs=0.08))
