"""The rows of a table that a study's rules leave out."""

import pandas as pd

from rankshift_assets_tests.helpers import Local, made_up_cases, write_study


def test_each_excluded_row_has_the_first_rule_that_it_failed(tmp_path):
    cases = made_up_cases().astype({"died": "Int64"})
    cases.loc[::9, "died"] = None
    cases.loc[::20, "year"] = 2001
    local = Local(write_study(tmp_path, cases, {"include": {"Aged over 50": "age > 50", "Not east": "ward <> 'east'"}}))
    failed = pd.Series(None, cases["id"], dtype="str")
    failing = {
        "Within an era": cases["year"] < 2010,
        "Outcome recorded": cases["died"].isna(),
        "Not east": cases["ward"] == "east",
        "Aged over 50": cases["age"] <= 50,
    }
    for rule, fails in failing.items():
        failed[fails.to_numpy()] = rule
    assert dict(local.make("cohort").frame("exclusions").to_numpy()) == failed.dropna().to_dict()
    described = local.make("cohort_description").result
    young = cases[cases["age"] <= 50]
    assert described.losses_by_era[0].test.count == (young["year"] >= 2018).sum()
    by_name = {row.characteristic: row.excluded for row in described.included_and_excluded}
    left_out = cases[failed.notna().to_numpy()]
    assert by_name["Positives"].count == left_out["died"].sum()
    assert by_name["age"].quartiles[1] == round(left_out["age"].median(), 1)


def test_rows_that_a_rule_leaves_out_may_be_malformed(tmp_path):
    cases = made_up_cases(200).astype(str)
    cases.loc[:11, ["id", "age", "died", "year", "ward"]] = ["total", "many", "perhaps", "all", "test"]
    local = Local(write_study(tmp_path, cases, {"include": {"Real": "ward <> 'test'"}}))
    assert local.make("cohort").frame("exclusions").to_numpy().tolist() == [["total", "Real"]] * 12
    names = [row.characteristic for row in local.make("cohort_description").result.included_and_excluded]
    assert "pressure" in names
    assert "age" not in names
