"""The right outcome of inputs that once gave a traceback, or a refusal that did not name its cause."""

import math
import shutil

import pandas as pd
import pytest
import yaml

from rankshift_assets import load_results
from rankshift_assets.analysis.clinical.calibration import calibration_coefficient
from rankshift_assets.analysis.imported_predictions import read_predictions
from rankshift_assets.errors import InputError
from rankshift_assets_tests.properties.conftest import BOTH, DESIGNS
from rankshift_assets_tests.properties.examples import predictions_of, study_keys
from rankshift_assets_tests.properties.in_process import reply_to

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = predictions_of(DESIGNS | {"past_random": BOTH}, {"a": 0.5, "b": 3}, 40)
SUBSAMPLE = ROWS["design"] == "subsample_1_of_random"


@pytest.fixture
def new_cases(sound, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sound / "new.csv", "new.csv")
    return pd.read_csv("new.csv")


def without(design, split):
    return ROWS[(ROWS["design"] != design) | (ROWS["split"] != split)]


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        ({}, ["--risk", "rsk"], "no column 'rsk'"),
        ({"risk": lambda cases: 100 * cases["risk"]}, ["--risk", "risk"], "column 'risk'"),
        ({"risk": lambda cases: ["ask", *cases["risk"][1:]]}, ["--risk", "risk"], "column 'risk', row 2: not a number"),
        ({}, ["--risk", "1e3"], "no column '1e3'"),
        ({}, ["--risk", "risk", "--patient", "ward"], "fewer than 10 patients"),
    ],
)
def test_validate_names_the_cause(new_cases, change, options, said):
    new_cases.assign(**change).to_csv("new.csv", index=False)
    reply = reply_to("validate", "new.csv", "--outcome", "died", "--id", "stay", *options)
    assert reply.is_refusal
    assert said in reply.text


@pytest.mark.usefixtures("new_cases")
def test_no_case_counts_just_after_recalibrating(sound):
    assert not reply_to("recalibrate", sound / "model", "new.csv", "--to", "child").is_refusal
    assert not reply_to("validate", "new.csv", "--model", "child").is_refusal
    answer = load_results("results/validation").answer
    assert answer["headline"].startswith("These data cannot say whether the model holds: it learnt from the cases up")
    assert "Keep it" not in answer["headline"]
    assert answer["certainty"] == "To pass a model, 100 cases with the outcome and 100 without are needed."


def test_a_missing_code_that_takes_away_one_outcome_is_named(sound, tmp_path):
    keys = study_keys()
    keys["source"] |= {"cases": str(sound / "cases.csv"), "missing": [0]}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
    reply = reply_to("run", tmp_path / "study.yaml", "--out", tmp_path)
    assert reply.is_refusal
    assert "no 'missing' code is one of its values" in reply.text


def test_a_slope_is_undefined_for_one_patient_and_never_fails_on_risks_that_barely_differ():
    rows = ROWS.query("algorithm == 'b' and design == 'temporal'")
    assert math.isnan(calibration_coefficient(rows.assign(patient_id=1), slope=True).estimate)
    spreads = [10.0**-power for power in range(7, 16)]
    slopes = [calibration_coefficient(rows.assign(risk=0.3 + tiny * rows["risk"]), slope=True) for tiny in spreads]
    assert any(math.isnan(slope.estimate) for slope in slopes)


def test_further_splits_with_test_rows_alone_count_but_make_no_pick(tmp_path):
    is_further = ROWS["design"].isin(["rolling_1", "random_1"])
    ROWS[~is_further | (ROWS["split"] == "test")].to_csv(tmp_path / "rows.csv", index=False)
    assert not reply_to("compare", tmp_path / "rows.csv", "--out", tmp_path).is_refusal
    results = load_results(tmp_path / "comparison")
    assert results.summary["extra_designs"]["rolling"] == [{"design": "rolling_1", "pick": None, "test_winner": "b"}]
    assert "random_repeats" not in results.summary["extra_designs"]
    assert [period["design"] for period in results.verdict["by_period"]] == ["rolling_1", "forward_latest"]
    assert results.verdict["random_splits"] == 2


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (without("past_random", "validation"), "design past_random, seed 0 has no validation rows"),
        (ROWS[~SUBSAMPLE | (ROWS["case_id"] > 0)], "needs test rows for all validation and test cases of random"),
        (ROWS.assign(training_cases=700), "subsample_1_of_random must have fewer 'training_cases' than random"),
        (ROWS.assign(training_cases=1e30), "'training_cases', row 1.*give the number of cases"),
        (ROWS.assign(seed=1e30), "'seed', row 1.*too large"),
        (
            without("forward_latest", "test").replace({"rolling_1": "forward_latest"}),
            "forward_latest has none of the test cases of temporal",
        ),
        (ROWS.assign(patient_id=ROWS["case_id"] // 40), "design random are of fewer than 10 patients"),
    ],
)
def test_compare_names_the_cause(rows, said):
    with pytest.raises(InputError, match=said):
        read_predictions(rows)


def test_a_subsample_keeps_to_the_cases_of_its_random_split():
    cases = read_predictions(ROWS[ROWS["split"] == "test"]).groupby("design")["case_id"].agg(set)
    assert cases["subsample_1_of_random"] == cases["random"] == set(range(40, 80))


def test_a_study_of_one_patient_names_the_key(sound, tmp_path):
    pd.read_csv(sound / "cases.csv").assign(person=1).to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study_keys()))
    reply = reply_to("run", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out"))
    assert reply.is_refusal
    assert "'source.patient'" in reply.text


def test_recalibrate_names_the_rule_that_took_most_cases(sound, new_cases):
    new_cases.assign(admitted=new_cases["admitted"][:3]).to_csv("new.csv", index=False)
    reply = reply_to("recalibrate", str(sound / "model"), "new.csv", "--to", "copy")
    assert reply.is_refusal
    assert "Most cases failed this rule: Time recorded." in reply.text
