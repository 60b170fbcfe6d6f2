"""The risks of an existing model: an exported one, or a column."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets.report.validation.headline import headline
from rankshift_assets.report.validation.sentences import cautions
from rankshift_assets_tests.analysis.validation.streams import stream
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study
from rankshift_assets_tests.pipeline.validating import later_cases, local, published, validated

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def test_a_percentage_is_no_risk(tmp_path):
    with pytest.raises(InputError, match=r"column 'risk'.*between 0 and 1"):
        validated(tmp_path, stream(500).assign(risk=lambda cases: 100 * cases["risk"]))


def test_an_exported_model_is_judged_on_what_it_did_not_learn_from(exported_model, tmp_path):
    cases = pd.concat([made_up_cases(3000), later_cases()]).sample(frac=1, random_state=0)
    results = published(local(tmp_path, cases, model=exported_model))
    found = results.validation["model"]
    counted = cases.query("year > 2017 and age >= 30")
    risk = rankshift.load_model(exported_model).predict(counted)["risk"]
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
    (tmp_path / "other").mkdir()
    learnt_from = made_up_cases(3000).query("year <= 2017")
    assert validated(tmp_path / "other", learnt_from, model=exported_model).result == "too_few"


def test_drift_is_reported_and_never_refused(exported_model, tmp_path):
    cases = later_cases().assign(pressure=lambda cases: cases["pressure"] / 7.5)
    results = published(local(tmp_path, cases, model=exported_model))
    drift = {row["predictor"]: row["finding"] for row in results.validation["model"]["model"]["drift"]}
    assert drift == {"age": None, "pressure": "recoded", "ward": None}
    assert "input_drift" in [each["kind"] for each in results.answer["warnings"]]
    with pytest.raises(InputError, match=r"pressure.*--accept-drift"):
        recalibrate(exported_model, tmp_path / "new.csv", tmp_path / "child")


@pytest.mark.parametrize("is_on_one_date", [True, False])
def test_a_change_of_unit_in_some_of_the_cases(exported_model, tmp_path, is_on_one_date):
    cases = later_cases(1200)
    is_changed = cases.index % 3 == 0
    cases["age"] = cases["age"].mask(is_changed, 12 * cases["age"])
    cases["year"] += is_changed & is_on_one_date
    warnings = [caution.in_full for caution in cautions("model", validated(tmp_path, cases, model=exported_model))]
    assert warnings[0].startswith("The values of age look as if their unit")
    assert bool(re.search("'age' steps from .* around 2021", warnings[0])) == is_on_one_date
    assert "narrower mix" not in " ".join(warnings)
    with pytest.raises(InputError, match=r"age look as if their unit.*--accept-drift"):
        recalibrate(exported_model, tmp_path / "new.csv", tmp_path / "child")
    assert recalibrate(exported_model, tmp_path / "new.csv", tmp_path / "child", accept_drift=True).recalibrations


def test_a_renamed_category_is_blamed_on_the_data(exported_model, tmp_path):
    validation = validated(tmp_path, later_cases(600).replace({"east": "orient"}), model=exported_model)
    assert (validation.advice, validation.model.with_new_categories) == ("check_data", ["ward"])
    with pytest.raises(InputError, match=r"category of 'ward'.*--accept-drift"):
        recalibrate(exported_model, tmp_path / "new.csv", tmp_path / "child")


def test_a_further_code_for_missing_gives_the_risks_of_a_blank(exported_model, tmp_path):
    cases = later_cases(600).query("age >= 30").reset_index(drop=True)
    blank = cases.assign(pressure=cases["pressure"].mask(cases.index == 3))
    clotted = blank.assign(pressure=blank["pressure"].astype(object).fillna("clotted"))
    model = rankshift.load_model(exported_model)
    expected = model.predict(blank)["risk"]
    with pytest.raises(InputError, match="'missing'"):
        model.predict(clotted)
    assert model.predict(clotted, missing="clotted")["risk"].equals(expected)
    study = local(tmp_path, clotted, {"missing": {"pressure": ["clotted"]}}, model=exported_model)
    assert study.make("existing/model").frame("risks")["risk"].tolist() == expected.tolist()
    child = recalibrate(exported_model, tmp_path / "new.csv", tmp_path / "child", missing=["clotted"])
    assert child.recalibrations[-1].cases == len(cases)


def sound_feed():
    return made_up_cases(3000, 1).assign(year=2020 + np.arange(3000) // 300).query("age >= 30").reset_index(drop=True)


def test_a_sound_feed_raises_no_alarm(exported_model, tmp_path):
    validation = validated(tmp_path, sound_feed(), model=exported_model)
    assert (validation.advice, {row.finding for row in validation.model.drift}) == ("keep", {None})


@pytest.mark.parametrize(("value", "is_pending"), [(999, False), (np.nan, False), (np.nan, True)])
def test_an_input_that_has_lately_gone_missing_leads_the_headline(exported_model, tmp_path, value, is_pending):
    cases = sound_feed()
    is_late = cases["year"] == 2029
    cases.loc[is_late, "pressure"] = value
    cases["died"] = cases["died"].astype("Int64").mask(is_late & is_pending)
    study = local(tmp_path, cases, {"missing": {"pressure": [999]}}, model=exported_model)
    validation = study.make("validation").result.validation["model"]
    assert (validation.advice, validation.data_problems) == ("check_data", ["inputs_damaged"])
    assert headline("model", validation).startswith(f"'pressure' is known in 0% of the latest {is_late.sum()} cases")


def test_a_code_for_missing_is_named_with_its_remedy_by_every_command(exported_model, tmp_path):
    cases = sound_feed()[:600]
    coded = cases.assign(pressure=cases["pressure"].mask(cases.index % 2 == 0, -1))
    model = rankshift.load_model(exported_model)
    with pytest.raises(InputError, match=r"pressure \(-1 in 300 cases\).*--missing -1") as refusal:
        model.predict(coded)
    assert "unit" not in str(refusal.value)
    assert "--missing -1" in headline("model", validated(tmp_path, coded, model=exported_model))
    with pytest.raises(InputError, match="--missing -1"):
        recalibrate(exported_model, tmp_path / "new.csv", tmp_path / "child")
    for count, is_named in [(9, False), (12, True)]:
        few = cases.assign(pressure=cases["pressure"].mask(cases.index < count, -1))
        assert ("-1" in " ".join(model.score(few).warnings)) == is_named


def test_a_rule_that_repairs_an_input_reaches_the_model_and_any_other_is_refused(exported_model, tmp_path):
    cases = sound_feed()[:600]
    expected = rankshift.load_model(exported_model).predict(cases)["risk"].tolist()
    derive = {"ward": "replace(ward, 'orient', 'east')"}
    study = local(tmp_path, cases.replace({"east": "orient"}), {"derive": derive}, model=exported_model)
    made = study.make("existing/model")
    assert (made.frame("risks")["risk"].tolist(), made.result.repaired) == (expected, ["ward"])
    with pytest.raises(InputError, match=r"change 'pressure'.*new name"):
        local(tmp_path, cases, {"derive": {"pressure": "round(pressure, -1)"}}, model=exported_model).make(
            "existing/model"
        )


def test_a_rule_of_the_models_own_is_applied_once(tmp_path):
    study = Local(write_study(tmp_path / "study", source={"derive": {"age": "age / 10"}}, **CHEAPEST))
    study.make("report")
    export(study.project, tmp_path / "model", "logistic_regression", tested=True)
    cases = sound_feed()[:600]
    expected = rankshift.load_model(tmp_path / "model").predict(cases)["risk"].tolist()
    for age, rule in [(cases["age"], "age / 10"), (cases["age"], "age/10"), (cases["age"] * 12, "age / 120")]:
        watch = local(tmp_path, cases.assign(age=age), {"derive": {"age": rule}}, model=tmp_path / "model")
        assert watch.make("existing/model").frame("risks")["risk"].tolist() == pytest.approx(expected, abs=1e-6)


def test_a_signal_that_has_lately_stopped_is_named_once(tmp_path):
    def write_readings(cases, path):
        pulse = pd.DataFrame({"id": cases["id"], "what": "pulse", "hour": 1, "value": cases["age"] + 20})
        sodium = pulse.assign(what="sodium", value=cases["pressure"])
        pd.concat([pulse[cases["year"] < 2029], sodium]).to_csv(path, index=False)

    write_readings(made_up_cases(), tmp_path / "rows.csv")
    measurements = {"path": "rows.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4}
    study = Local(write_study(tmp_path, source={"measurements": measurements}, **CHEAPEST))
    study.make("report")
    export(study.project, tmp_path / "model", "logistic_regression", tested=True)
    write_readings(sound_feed(), tmp_path / "new_rows.csv")
    validation = validated(tmp_path, sound_feed(), model=tmp_path / "model", measurements=tmp_path / "new_rows.csv")
    assert [(row.name, row.known_lately) for row in validation.model.drift if row.is_urgent] == [("pulse", 0)]
    assert headline("model", validation).startswith("'pulse' is known in 0% of the latest")
