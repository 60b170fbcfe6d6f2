"""Existing models: validated alone, set against retraining, watched and recalibrated."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import rankshift_assets as rankshift
from rankshift_assets.cli import validating
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.runs import open_instance
from rankshift_assets.orchestration.schedule import tick
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets.report.validation.sentences import cautions
from rankshift_assets_tests import helpers
from rankshift_assets_tests.analysis.test_alarm import stream
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, patient_ids_in, write_study

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
COLUMNS = {"risk": "risk", "outcome": "outcome", "time": "time", "id": "case_id"}


def local(folder, cases, source=None, **options):
    cases.to_csv(folder / "new.csv", index=False)
    keys = validation_study(folder / "new.csv", name="watched", **(options or COLUMNS))
    keys["analysis"]["resamples"] = 400
    keys["source"] |= source or {}
    (folder / "watched.yaml").write_text(yaml.safe_dump(keys))
    return Local(folder / "watched.yaml")


def validated(folder, cases, **options):
    (found,) = local(folder, cases, **options).make("validation").result.validation.values()
    return found


def published(study):
    study.make("report")
    return rankshift.load_results(study.project.folder.publish("current", [study.graph.report]))


def test_a_sound_model_holds_and_its_report_has_no_patient(tmp_path):
    cases = stream(6000).assign(
        case_id=lambda rows: rows["case_id"] + 770_001, ward=["a", "b"] * 3000, site=["x", "y", "z"] * 2000
    )
    results = published(local(tmp_path, cases, {"subgroups": ["ward"], "site": "site"}, **COLUMNS, by="quarter"))
    found = results.validation["risk"]
    assert results.answer["headline"] == "The model holds on these patients."
    assert (found["alarm"], found["pending"], results.answer["warnings"]) == (None, 0, [])
    assert found["auroc"]["estimate"] == pytest.approx(roc_auc_score(cases["outcome"], cases["risk"]))
    assert found["observed_over_expected"]["estimate"] == pytest.approx(cases["outcome"].sum() / cases["risk"].sum())
    first, own = found["periods"][0], cases[cases["time"] < "2020-04"]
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
            "Its AUROC fell from",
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
    cases, rng = stream(8000), np.random.default_rng(1)
    ends, lost = np.where(cases["outcome"], rng.uniform(0, 30, 8000), 99), rng.exponential(40, 8000)
    cases = cases.assign(days=np.minimum(ends, lost), event=(ends <= np.minimum(lost, 30)) * 1)
    horizon = {"outcome": {"event": "event", "follow_up": "days", "horizon": 30}}
    found = local(tmp_path, cases, horizon, **COLUMNS).make("validation").result.validation["risk"]
    assert (found.not_monitored, found.result) == ("censored", "holds")
    assert found.prevalence == pytest.approx(cases["outcome"].mean(), rel=0.05)


def test_a_percentage_is_no_risk(tmp_path):
    with pytest.raises(InputError, match=r"column 'risk'.*between 0 and 1"):
        validated(tmp_path, stream(500).assign(risk=lambda cases: 100 * cases["risk"]))


def test_the_command_raises_the_alarm_and_late_rows_do_not_move_it(tmp_path):
    cases, file, out = stream(5000, 1, 2.5), tmp_path / "cases.csv", tmp_path / "out"
    words = ["validate", file, "--risk", "risk", "--outcome", "outcome", "--time", "time", "--out", out]
    cases.to_csv(file, index=False)
    done = helpers.rankshift(*words, expect=3)
    alarm = rankshift.load_results(out / "validation").validation["risk"]["alarm"]
    assert (alarm["direction"], "2020-04-10" < alarm["time"] < "2020-06") == ("too_low", True)
    assert f"the alarm was raised on {alarm['time']}, for risks that are too low" in done.stderr
    project = Project(load_study(out / "validation/study.yaml"), out)
    with open_instance(out) as instance:
        events = instance.all_logs(instance.get_runs()[0].run_id)
        checks = [each.dagster_event.event_specific_data for each in events if "no_alarm" in each.message]
        assert [each.passed for each in checks if hasattr(each, "passed")] == [False]
        assert "up to date" in tick(project, instance).skip_message
        late = stream(4000, 0.05, seed=1).assign(case_id=lambda rows: rows["case_id"] + 5000)
        pd.concat([cases, late]).to_csv(file, index=False)
        assert tick(project, instance).tags
    again = published(Local(out / "validation/study.yaml", out))
    assert again.validation["risk"]["alarm"] == alarm
    assert project.folder.results_of([Local(out / "validation/study.yaml", out).graph.report]) == again.path
    assert [row["Validation"] for row in project.folder.history_table().rows] == ["risk: does not hold, alarm"] * 2
    stream(5000, seed=2).to_csv(file, index=False)
    assert published(Local(out / "validation/study.yaml", out)).validation["risk"]["alarm"] is None


def test_a_frame_from_python():
    results = rankshift.validate(stream(3000, 2.5), risk="risk", outcome="outcome", time="time", by="year")
    assert (results.validation["risk"]["alarm"]["direction"], len(results.existing_risks)) == ("too_low", 3000)
    with pytest.raises(InputError, match="no verdict"):
        _ = results.verdict


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("existing")
    keys = CHEAPEST | {"analysis": CHEAPEST["analysis"] | {"alert": {"sensitivity": 0.8}}}
    study = Local(write_study(folder, made_up_cases(3000), {"include": {"adults": "age >= 30"}}, **keys))
    study.make("report")
    export(study.project, folder / "model", "logistic_regression", tested=True)
    return folder / "model"


def later_cases(count=4000, seed=1, year=2020):
    """Half of the deaths are now prevented."""
    cases = made_up_cases(count, seed)
    return cases.assign(year=year, died=cases["died"] * (cases.index % 2), id=cases["id"] + 10_000 * seed)


def test_an_exported_model_is_judged_on_what_it_did_not_learn_from(model, tmp_path):
    cases = pd.concat([made_up_cases(3000), later_cases()]).sample(frac=1, random_state=0)
    results = published(local(tmp_path, cases, model=model))
    found, counted = results.validation["model"], cases.query("year > 2017 and age >= 30")
    risk = rankshift.load_model(model).predict(counted)["risk"]
    assert (found["cases"], found["model"]["learnt_from"]) == (
        len(counted),
        len(cases.query("year <= 2017 and age >= 30")),
    )
    assert found["auroc"]["estimate"] == pytest.approx(roc_auc_score(counted["died"], risk))
    assert (found["alarm"], results.summary["cohort"]["cases"]) == (
        {"time": 2020, "direction": "too_high"},
        len(counted),
    )
    assert "On its card" in (results.path / "report.html").read_text()
    assert validated(tmp_path, made_up_cases(3000).query("year <= 2017"), model=model).result == "too_few"


def test_drift_is_reported_and_never_refused(model, tmp_path):
    cases = later_cases().assign(pressure=lambda cases: cases["pressure"] / 7.5)
    results = published(local(tmp_path, cases, model=model))
    drift = {row["predictor"]: row["finding"] for row in results.validation["model"]["model"]["drift"]}
    assert drift == {"age": None, "pressure": "recoded", "ward": None}
    assert "input_drift" in [each["kind"] for each in results.answer["warnings"]]
    with pytest.raises(InputError, match=r"pressure.*--accept-drift"):
        recalibrate(model, tmp_path / "new.csv", tmp_path / "child")


@pytest.mark.parametrize("is_on_one_date", [True, False])
def test_a_change_of_unit_in_some_of_the_cases(model, tmp_path, is_on_one_date):
    cases = later_cases(1200)
    is_changed = cases.index % 3 == 0
    cases["age"] = cases["age"].mask(is_changed, 12 * cases["age"])
    cases["year"] += is_changed & is_on_one_date
    warnings = [caution.text for caution in cautions("model", validated(tmp_path, cases, model=model))]
    assert warnings[0].startswith("The values of age look as if their unit")
    assert bool(re.search("'age' steps from .* at 2021", warnings[0])) == is_on_one_date
    assert "narrower mix" not in " ".join(warnings)
    with pytest.raises(InputError, match=r"age look as if their unit.*--accept-drift"):
        recalibrate(model, tmp_path / "new.csv", tmp_path / "child")
    assert recalibrate(model, tmp_path / "new.csv", tmp_path / "child", accept_drift=True).recalibrations


def test_the_commands_say_where_a_key_is_set(model, tmp_path):
    stream(500).assign(risk=lambda cases: 100 * cases["risk"]).to_csv(tmp_path / "percent.csv", index=False)
    with pytest.raises(InputError, match=r"no option for 'derive'.*copy \S+study\.yaml.*`rankshift run`"):
        validating.validate(tmp_path / "percent.csv", tmp_path / "out", "percent", **COLUMNS)
    pd.concat([later_cases(600)] * 2).to_csv(tmp_path / "twice.csv", index=False)
    with pytest.raises(InputError, match=r"'duplicates' is --duplicates.*'patient'.*the study that made the model"):
        validating.recalibrate(model, tmp_path / "twice.csv", tmp_path / "child")
    child = recalibrate(model, tmp_path / "twice.csv", tmp_path / "child", duplicates="drop")
    assert child.recalibrations[-1].cases == len(later_cases(600).query("age >= 30"))


def test_recalibrating_repairs_the_level_and_names_the_parent(model, tmp_path):
    later_cases().to_csv(tmp_path / "2020.csv", index=False)
    child, parent = recalibrate(model, tmp_path / "2020.csv", tmp_path / "child"), rankshift.load_model(model)
    cases = later_cases(seed=2, year=2021)
    before, after = (each.predict(cases).dropna() for each in (parent, rankshift.load_model(tmp_path / "child")))
    line = child.recalibrations[-1].line
    np.testing.assert_allclose(logit(after["risk"]), line.intercept + line.slope * logit(before["risk"]), atol=1e-9)
    assert after["alert"][cases["died"] == 1].mean() == pytest.approx(0.8, abs=0.06)
    found = validated(tmp_path, pd.concat([later_cases(), cases]), model=tmp_path / "child")
    assert (found.cases, found.observed_over_expected.estimate) == (len(after), pytest.approx(1, abs=0.1))
    card, steps = (
        (tmp_path / "child/MODEL_CARD.md").read_text(),
        json.loads((tmp_path / "child/lineage.json").read_text())["steps"],
    )
    assert f"from the model `{parent.recipe.id}`" in card
    assert "has not been validated" in card
    assert (steps[-1]["asset"], steps[-1]["summary"]) == ("recalibration", {"parent": parent.recipe.id})
    assert "2020.csv" in [
        file["file"] for step in steps if step["asset"] == "release" for file in step["summary"]["files"]
    ]
    with pytest.raises(InputError, match="must be later"):
        recalibrate(tmp_path / "child", tmp_path / "2020.csv", tmp_path / "grandchild")


def test_against_retraining(model, tmp_path):
    cases, rng = made_up_cases(5000, seed=3), np.random.default_rng(0)
    truth = -1.3 + (cases["age"] - 60) / 9 + 0.8 * (cases["ward"] == "east")
    risks = {"right": expit(truth), "high": expit(truth + 1), "weak": expit(rng.normal(-1, 1, 5000) + truth / 4)}
    existing = {name: {"column": name} for name in risks} | {
        "ours": {"path": str(shutil.copytree(model, tmp_path / "m"))}
    }
    study = write_study(
        tmp_path, cases.assign(**risks), {"reference_scores": ["weak"]}, existing_models=existing, **CHEAPEST
    )
    results = rankshift.load_results(Local(study).publish())
    advice = {name: each["retraining"]["advice"] for name, each in results.validation.items()}
    assert advice == {"right": "keep", "high": "recalibrate", "weak": "replace", "ours": "keep"}
    assert set(results.scores["algorithm"]) == {"logistic_regression", "lightgbm"}
    tested = results.predictions.query("design == 'temporal' and split == 'test'")
    tested = tested[tested["algorithm"] == results.answer["recommended"]].merge(
        cases.assign(**risks), left_on="case_id", right_on="id"
    )
    lead = roc_auc_score(tested["died"], tested["risk"]) - roc_auc_score(tested["died"], tested["weak"])
    assert results.validation["weak"]["retraining"]["lead"]["auroc"]["estimate"] == pytest.approx(lead)
    assert "Replace weak by" in repr(results)
    score = results.summary["reference_scores"][-1]
    assert score["intervals"]["auroc"]["low"] < score["auroc"] < score["intervals"]["auroc"]["high"]


def test_apache_on_the_eicu_demo(real_data, tmp_path):
    stays = pd.read_parquet(real_data / "eicu-demo/apachepatientresult.parquet").query("apacheversion == 'IVa'")
    columns = {"risk": "predictedhospitalmortality", "outcome": "actualhospitalmortality", "id": "patientunitstayid"}
    study = local(tmp_path, stays, {"missing": [-1], "positive": "EXPIRED"}, **columns)
    found = study.make("validation").result.validation["risk"]
    stays = stays[stays[columns["risk"]].astype(float) >= 0]
    risk, died = stays[columns["risk"]].to_numpy(float), (stays[columns["outcome"]] == "EXPIRED").to_numpy()
    assert (found.cases, round(found.auroc.estimate, 3), round(found.observed_over_expected.estimate, 3)) == (
        1683,
        0.862,
        0.793,
    )
    samples = np.random.default_rng(7).integers(len(risk), size=(1000, len(risk)))
    draws = np.array([(roc_auc_score(died[at], risk[at]), died[at].sum() / risk[at].sum()) for at in samples])
    for interval, own in zip((found.auroc, found.observed_over_expected), draws.T, strict=True):
        assert [interval.low, interval.high] == pytest.approx(np.percentile(own, [2.5, 97.5]), abs=own.std() / 2)
