"""A study that is defined in its file: codes for missing, derived columns, inclusion rules and outcomes."""

import pandas as pd
import pytest
import yaml

from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.project import collecting_input_errors
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

CASES = made_up_cases(6).assign(age=[30, 45, 999, 70, 80, 50], died=[1, 0, 1, 1, 0, 0], year=2010)


def local(folder, cases=CASES, **source):
    path = write_study(folder, cases)
    study = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(study | {"source": study["source"] | source}, sort_keys=False))
    return Local(path)


def attrition(study):
    return [(row.step, row.cases, row.positives) for row in study.make("cohort").result.attrition]


def test_each_rule_is_a_line_of_the_attrition_and_of_the_methods(tmp_path):
    rules = {"over 40": "age > 40", "a young old": "decade < 8"}
    study = local(tmp_path, missing={"AGE": 999}, include=rules, derive={"decade": "age // 10"}, predictors=["decade"])
    assert attrition(study)[:3] == [("Cases in the table", 6, 3), ("over 40", 4, 1), ("a young old", 3, 1)]
    assert study.features()["decade"].to_list() == [4, 7, 5]
    methods = study.project.study.source.describe(study.graph.release).description
    assert all(part in methods for part in ("over 40 (age > 40)", "'decade' was derived as age // 10", "999 in 'AGE'"))


def test_rows_that_a_rule_leaves_out_may_hold_anything(tmp_path):
    odd = CASES.assign(visit=2, pressure="declined", died="moved", year="soon")
    study = local(tmp_path, pd.concat([odd, CASES.assign(visit=1)]), include={"first visit": "visit = 1"})
    assert study.features()["age"].to_list() == CASES["age"].to_list()


def test_derived_columns_build_on_each_other_and_serve_any_role(tmp_path):
    cases = CASES.assign(bp="120/80", born="31/12/1960", seen="2010-12-30")
    derive = {
        "top": "split_part(bp, '/', 1)",
        "age": "least(age, 90)",
        "index": "top / age",
        "when": "seen + INTERVAL 7 YEAR",
        "old": "age >= 70",
        "days": "date_diff('day', born, seen)",
    }
    study = local(tmp_path, cases, derive=derive, predictors=["index", "days"], time="when", subgroups=["old"])
    assert study.features().iloc[2].to_list() == [120 / 90, 18_261]
    assert set(study.make("cohort").frame("cohort")["era"]) == {"validation"}
    assert study.make("subgroups").frame("subgroups")["old"].to_list() == ["false", "false", *["true"] * 3, "false"]


def test_an_outcome_from_lists_of_values(tmp_path):
    cases = CASES.assign(died=["Dead", "home", "HOSPICE", "moved", None, "Home"])
    study = local(
        tmp_path, cases, outcome={"column": "died", "positive": ["dead", "hospice"], "negative": ["home", "rehab"]}
    )
    assert attrition(study)[1:3] == [("Outcome recorded", 5, 2), ("Outcome among the listed values", 4, 2)]
    assert "no case has 'rehab'" in study.make("cohort").problems["outcome_and_time"][0]


def test_a_misspelt_outcome_value_is_refused_and_another_grade_is_not(tmp_path):
    cases = CASES.assign(died=["dead", "home", "deceased", "grade 2", "home", "home"])
    outcome = {"column": "died", "positive": ["dead", "deceased", "grade 3"], "negative": ["home"]}
    assert attrition(local(tmp_path, cases, outcome=outcome))[-1][1:] == (5, 2)
    with pytest.raises(InputError, match="row 4: nearly 'deseased'"):
        attrition(local(tmp_path, cases, outcome=outcome | {"positive": ["dead", "deseased"]}))


def test_an_outcome_within_a_horizon_and_its_censoring(tmp_path):
    cases = CASES.assign(died=[1, 1, 1, 0, 0, 0], months=[5, 12, 13, 11, 12, None])
    entry = local(tmp_path, cases, outcome={"event": "died", "follow_up": "months", "horizon": 12}).make("cohort")
    assert entry.frame("cohort")[["outcome", "censored"]].to_numpy().tolist() == [
        [1, 0],
        [1, 0],
        [0, 0],
        [0, 1],
        [0, 0],
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"missing": {"agee": [999]}}, "no column 'agee'.*'age'"),
        ({"derive": {"a": "died + 1", "b": "a * 2"}, "predictors": ["b"]}, "'b' is derived from 'died'"),
        ({"outcome": {"event": "died", "follow_up": "age", "horizon": 3}}, "'age' is the outcome column"),
        ({"outcome": {"event": "died", "horizon": 3}}, "source.outcome.follow_up: is missing"),
        ({"outcome": {"column": "died", "positive": 1, "negative": [0, 1.0]}}, "both positive and negative"),
        ({"outcome": {"column": "died", "positive": [2], "negative": [0]}}, "outcome.positive"),
        ({"include": {"=1+1": "age > 0"}}, "for a formula"),
        ({"include": {"none": "age < 0"}}, "No case is left after the rule 'none'"),
    ],
)
def test_refusals(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        local(tmp_path, **source).features()


def test_all_faults_come_in_one_list(tmp_path):
    cases = CASES.assign(died=[1, 0, 2, 1, 0, 0], year="01/02/2010", age=[*"12345", "UNK"])
    pd.DataFrame({"id": 770_001, "what": "pH", "hour": [1, 2], "value": [7, "high"]}).to_csv(tmp_path / "long.csv")
    long = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4}
    study = local(tmp_path, cases, reference_scores=["news"], measurements=long)
    with pytest.raises(InputError) as refusal, collecting_input_errors(study.project):
        study.project.preflight()
    cures = ["positive", "day_first", "missing", "no column 'news'", "signals"]
    assert all(cure in line for cure, line in zip(cures, str(refusal.value).splitlines(), strict=True))


def test_bounds_are_counted_in_a_warning(tmp_path):
    cases = made_up_cases(100).astype({"age": object})
    cases.loc[:2, "age"] = "> 89"
    (bounds,) = local(tmp_path, cases).make("static_predictors").problems["values_are_plain"]
    assert bounds.startswith("3 values of 'age' are bounds")


def test_cohorts_of_real_tables(real_data, tmp_path):
    nhanes = {"cases": str(real_data / "nhanes/nhanes.csv.gz"), "id": "sampleID", "predictors": ["age"]}
    nhanes |= {
        "outcome": {"event": "status", "follow_up": "time", "horizon": 48},
        "include": {"40": "age >= 40 AND time IS NOT NULL"},
    }
    eras = {"train": [1999, 2005], "validation": [2007, 2007], "test": [2009, 2009]}
    result = Local(write_study(tmp_path, source=nhanes, eras=eras)).make("cohort")
    assert (result.frame("cohort")["weight"].gt(0).sum(), result.result.positives) == (19_269, 994)
