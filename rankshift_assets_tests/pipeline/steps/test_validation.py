"""Existing models, validated alone and set against retraining."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import rankshift_assets as rankshift
from rankshift_assets_tests.analysis.validation.streams import stream
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, patient_ids_in, write_study
from rankshift_assets_tests.pipeline.validating import COLUMNS, local, published, validated

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def test_a_sound_model_holds_and_its_report_has_no_patient(tmp_path):
    cases = stream(6000).assign(
        case_id=lambda rows: rows["case_id"] + 770_001, ward=["a", "b"] * 3000, site=["x", "y", "z"] * 2000
    )
    results = published(local(tmp_path, cases, {"subgroups": ["ward"], "site": "site"}, **COLUMNS, by="quarter"))
    found = results.validation["risk"]
    assert results.answer["headline"] == "The model holds on these patients. Keep it."
    assert results.answer["title"].startswith("Validating the model 'risk' for predicting 'outcome': 6,000 cases in")
    assert results.answer["title"].endswith(", 2020-01-01 to 2020-10-26")
    assert (found["alarm"], found["pending"], results.answer["warnings"]) == (None, 0, [])
    assert found["auroc"]["estimate"] == pytest.approx(roc_auc_score(cases["outcome"], cases["risk"]))
    assert found["observed_over_expected"]["estimate"] == pytest.approx(cases["outcome"].sum() / cases["risk"].sum())
    first = found["periods"][0]
    own = cases[cases["time"] < "2020-04"]
    assert (first["period"], first["cases"]) == ("2020 Q1", len(own))
    assert first["auroc"]["estimate"] == pytest.approx(roc_auc_score(own["outcome"], own["risk"]))
    assert [group["level"] for group in found["details"]["subgroups"]] == list("abxyz")
    page = (results.path / "report.html").read_text()
    assert not patient_ids_in(page + json.dumps(results.summary))
    assert not re.search("recommended|random split", re.sub('src="data:[^"]*"', "", page))
    assert {"tables.docx", "methods.tex"} <= {path.name for path in (results.path / "shareable").iterdir()}


@pytest.mark.parametrize(
    ("change", "result", "said"),
    [
        (lambda cases: cases.assign(risk=expit(logit(cases["risk"]) * 0.2 + 0.5)), "does_not_hold", "too high"),
        (lambda cases: cases[:400], "too_few", "are needed, which takes about"),
        (lambda cases: cases[:30], "too_few", "are needed"),
        (lambda cases: cases.assign(outcome=cases["outcome"].mask(cases.index % 4 == 0)), "incomplete", "25%"),
        (
            lambda cases: cases.assign(risk=np.r_[cases["risk"][:3000], cases["risk"][3000:][::-1]]),
            "does_not_hold",
            "Its AUROC went from",
        ),
    ],
)
def test_what_does_not_pass(tmp_path, change, result, said):
    results = published(local(tmp_path, change(stream(4000))))
    assert results.validation["risk"]["result"] == result
    assert said in " ".join(repr(results).split())


def test_outcomes_that_are_still_arriving_bias_nothing(tmp_path):
    cases = stream(4000)
    found = validated(
        tmp_path, cases.assign(outcome=cases["outcome"].mask((cases.index >= 3000) & (cases["outcome"] == 0)))
    )
    assert (found.pending, found.cases, found.alarm) == (1000, 3000, None)
    assert found.observed_over_expected.estimate == pytest.approx(
        cases["outcome"][:3000].sum() / cases["risk"][:3000].sum()
    )


def test_censoring_is_weighted_and_gives_no_alarm(tmp_path):
    cases = stream(8000)
    rng = np.random.default_rng(1)
    ends = np.where(cases["outcome"], rng.uniform(0, 30, 8000), 99)
    lost = rng.exponential(40, 8000)
    cases = cases.assign(days=np.minimum(ends, lost), event=(ends <= np.minimum(lost, 30)) * 1)
    horizon = {"outcome": {"event": "event", "follow_up": "days", "horizon": 30}}
    found = local(tmp_path, cases, horizon, **COLUMNS).make("validation").result.validation["risk"]
    assert (found.not_monitored, found.result) == (None, "holds")
    assert found.prevalence == pytest.approx(cases["outcome"].mean(), rel=0.05)


def test_against_retraining(exported_model, tmp_path):
    cases = made_up_cases(5000, seed=3)
    rng = np.random.default_rng(0)
    truth = -1.3 + (cases["age"] - 60) / 9 + 0.8 * (cases["ward"] == "east")
    risks = {"right": expit(truth), "high": expit(truth + 1), "weak": expit(rng.normal(-1, 1, 5000) + truth / 4)}
    existing = {name: {"column": name} for name in risks} | {
        "ours": {"path": str(shutil.copytree(exported_model, tmp_path / "m"))}
    }
    study = write_study(
        tmp_path, cases.assign(**risks), {"reference_scores": ["weak"]}, existing_models=existing, **CHEAPEST
    )
    results = rankshift.load_results(Local(study).publish())
    advice = {name: each["advice"] for name, each in results.validation.items()}
    assert advice == {"right": "keep", "high": "recalibrate", "weak": "retrain", "ours": "keep"}
    assert set(results.scores["algorithm"]) == {"logistic_regression", "lightgbm"}
    tested = results.predictions.query("design == 'temporal' and split == 'test'")
    tested = tested[tested["algorithm"] == results.answer["recommended"]].merge(
        cases.assign(**risks), left_on="case_id", right_on="id"
    )
    lead = roc_auc_score(tested["died"], tested["risk"]) - roc_auc_score(tested["died"], tested["weak"])
    assert results.validation["weak"]["retraining"]["lead"]["auroc"]["estimate"] == pytest.approx(lead)
    assert "ranks the same patients clearly better" in " ".join(repr(results).split())
    score = results.summary["reference_scores"][-1]
    assert score["intervals"]["auroc"]["low"] < score["auroc"] < score["intervals"]["auroc"]["high"]


def test_apache_on_the_eicu_demo(real_data, tmp_path):
    stays = pd.read_parquet(real_data / "eicu-demo/apachepatientresult.parquet").query("apacheversion == 'IVa'")
    columns = {"risk": "predictedhospitalmortality", "outcome": "actualhospitalmortality", "id": "patientunitstayid"}
    study = local(tmp_path, stays, {"missing": [-1], "positive": "EXPIRED"}, **columns)
    found = study.make("validation").result.validation["risk"]
    stays = stays[stays[columns["risk"]].astype(float) >= 0]
    risk = stays[columns["risk"]].to_numpy(float)
    died = (stays[columns["outcome"]] == "EXPIRED").to_numpy()
    assert (found.cases, round(found.auroc.estimate, 3), round(found.observed_over_expected.estimate, 3)) == (
        1683,
        0.862,
        0.793,
    )
    samples = np.random.default_rng(7).integers(len(risk), size=(1000, len(risk)))
    draws = np.array([(roc_auc_score(died[at], risk[at]), died[at].sum() / risk[at].sum()) for at in samples])
    for interval, own in zip((found.auroc, found.observed_over_expected), draws.T, strict=True):
        assert [interval.low, interval.high] == pytest.approx(np.percentile(own, [2.5, 97.5]), abs=own.std() / 2)
