import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rankshift_assets import compare, load_results
from rankshift_assets.designs.checks import patients_in_two_splits
from rankshift_assets.designs.forward import Forward
from rankshift_assets.designs.in_time import Rolling, Temporal
from rankshift_assets.designs.shuffled import Placebo
from rankshift_assets.errors import InputError
from rankshift_assets.sources.returning import ReturningRule
from rankshift_assets_tests.designs.cohorts import cohort
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

DAYS = ["2015-12-20", "2016-01-19", "2015-12-20", "2016-01-20", "2018-03-02", "2018-03-03"]
CASES = made_up_cases(6).assign(person=[1, 1, 2, 2, 3, 3], year=DAYS, days=40)
HORIZON = {"outcome": {"event": "died", "follow_up": "days", "horizon": 30}}


def kept(folder, source=None, **keys):
    entry = Local(write_study(folder, CASES, {"patient": "person"} | (source or {}), **keys)).make("cohort")
    return dict(entry.frame("cohort").eval("case_id = case_id - 770_000")[["case_id", "returning"]].to_numpy())


def test_who_stays_and_who_is_returning(tmp_path):
    assert kept(tmp_path) == {1: False, 2: True, 3: False, 4: True, 5: False, 6: False}
    assert kept(tmp_path, HORIZON, analysis={"outcome_delay": 30}).keys() == {1, 3, 4, 5, 6}
    assert kept(tmp_path, HORIZON, designs={"returning_patients": "drop"}).keys() == {1, 3, 5, 6}
    with pytest.raises(InputError, match=r"analysis\.outcome_delay is missing"):
        kept(tmp_path, HORIZON)


@pytest.mark.parametrize(
    ("times", "delay", "leaves"),
    [
        ([2015, 2016, 2017], 0.1, [True, False]),
        ([2015.5, 2015.55, 2016.0], 0.1, [True, False]),
        (pd.to_datetime(["2015-12", "2016-01", "2016-02"]), 7, [True, False]),
        ([2015, 2016, 2017], 0, [False, False]),
    ],
)
def test_a_year_or_a_month_stands_for_all_of_itself(times, delay, leaves):
    cases = pd.DataFrame({"time": times, "patient_id": 1})
    assert ReturningRule(outcome_delay=delay).excluded(cases[1:], cases[:1]).to_list() == leaves


@pytest.mark.parametrize("kind", [lambda **rule: Forward(0, 2, **rule), lambda **rule: Rolling(1, 5, **rule)])
def test_a_design_in_time_keeps_those_who_return_after_the_delay(kind):
    cases = cohort(0, 6000, 3000)
    cases["patient_id"] = np.random.default_rng(1).integers(3000, size=6000)
    design = kind(returning=ReturningRule(outcome_delay=1))
    rows = design.split(cases).merge(cases.drop(columns=["returning", "weight"]))
    last_seen = rows[rows["split"] != "test"].groupby("patient_id")["time"].max()
    tested = rows[rows["split"] == "test"]
    waited = tested["time"] - tested["patient_id"].map(last_seen)
    assert (waited.min(), list(waited.notna())) == (2, list(tested["returning"]))
    assert patients_in_two_splits(design.split(cases), cases, design) == []
    assert patients_in_two_splits(kind().split(cases), cases, design) != []
    assert patients_in_two_splits(design.split(cases), cases, kind(returning=ReturningRule(keep=False))) != []


def test_placebos_keep_to_new_patients():
    cases = cohort().assign(returning=lambda cases: (cases["era"] == "test") & (cases["case_id"] % 3 == 0))
    sizes = [
        design.split(cases).query("not returning")["split"].value_counts() for design in (Placebo(0, 1), Temporal())
    ]
    pd.testing.assert_series_equal(*sizes)
    assert not Placebo(0, 1).split(cases)["returning"].any()


@pytest.mark.slow
def test_memory_counts_in_the_verdict_and_not_in_the_rankings(tmp_path):
    """A returning patient has the same predictors and outcome as before, which a deep tree remembers."""
    first = made_up_cases(1500).assign(person=lambda cases: cases["id"])
    again = first[first["year"] < 2016].assign(id=lambda cases: cases["id"] + 5000, year=2016)
    cases = pd.concat([first, again[:100], again[100:].assign(year=2019)])
    memory = {"name": "memory", "class": "sklearn.tree.DecisionTreeClassifier", "space": {"max_depth": [50]}}

    def run(rule):
        keys = {
            "algorithms": ["logistic_regression", memory],
            "designs": {"forward": False, "returning_patients": rule},
        }
        return load_results(Local(write_study(tmp_path, cases, {"patient": "person"}, **keys)).publish())

    keep = run("keep")
    drop = run("drop")
    ranked = [results.scores.query("design == 'temporal' and metric == 'auprc'")["mean"] for results in (keep, drop)]
    pd.testing.assert_series_equal(*ranked)
    assert (keep.answer["recommended"], drop.answer["recommended"]) == ("memory", "logistic_regression")
    later = keep.predictions.query("design == 'temporal' and split == 'test' and algorithm == 'memory'")
    everyone = np.mean([roc_auc_score(fit["outcome"], fit["risk"]) for _, fit in later.groupby("seed")])
    assert keep.answer["fitness"][0]["auroc"]["estimate"] == pytest.approx(everyone)
    groups = {row["level"]: row["cases"] for row in keep.summary["subgroups"]}
    assert groups == {"new": (first["year"] > 2017).sum(), "returning": len(again) - 100}
    assert "used only the cases of each patient's first era" in keep.summary["methods"]
    assert "(4) in the patient's earliest era." in drop.summary["methods"]
    assert f"together excluded {len(again)}." in drop.summary["methods"]
    # The tree gives only 0 and 1, which `compare` would take for predicted classes.
    risks = keep.predictions.assign(risk=lambda rows: rows["risk"].clip(1e-6, 1 - 1e-6))
    assert compare(risks, resamples=200).answer["recommended"] == "memory"
