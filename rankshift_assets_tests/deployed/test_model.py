"""An exported model gives, from raw files, the risks that its study stored."""

import datetime as dt
import json
import shutil
import subprocess
import sys
from unittest import mock

import dagster as dg
import numpy as np
import pandas as pd
import pytest

import rankshift_assets as rankshift
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.updating import final_fit
from rankshift_assets.cli import deploying
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.files import atomic_write
from rankshift_assets.errors import InputError
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.operations.exporting import export_model
from rankshift_assets.orchestration.exports import export_asset
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.running import run_study
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.report.card.findings import cautions_after_recalibration
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.results import read_results
from rankshift_assets.training.refitting import Predictors, SingleRefitter
from rankshift_assets_tests.deployed.small_study import (
    BRIEF,
    CASES,
    NEW,
    NOT_NEEDED_TO_PREDICT,
    ROWS,
    SMALL,
    assert_stored_risks,
)
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, patient_ids_in, write_study
from rankshift_assets_tests.sources.meds import builder as meds

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

OWN = """
from sklearn.naive_bayes import GaussianNB
class Mine(GaussianNB):
    pass
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    ROWS.to_csv(folder / "long.csv", index=False)
    (folder / "my_models.py").write_text(OWN)
    source = {
        "predictors": ["age", "top", "ward"],
        "derive": {"top": "split_part(bp, '/', 1)"},
        "include": {"not young": "age >= 40", "known": "died IS NOT NULL"},
        "measurements": {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4},
    }
    algorithms = [
        {"name": name, "space": {key: value for key, value in BRIEF.items() if key in learner.space(True)}}
        for name, learner in BUILT_IN.items()
        if name in ("logistic_regression", "lightgbm", "mlp", "lstm")
    ]
    local = Local(
        write_study(
            folder, CASES, source, algorithms=[*algorithms, {"name": "mine", "class": "my_models.Mine"}], **SMALL
        )
    )
    local.make("report")
    return local


@pytest.fixture(scope="module")
def model(study, tmp_path_factory):
    export(study.project, folder := tmp_path_factory.mktemp("model"), "logistic_regression", tested=True)
    return folder


def test_a_users_own_class_is_a_pickle_and_says_so(study, tmp_path):
    export(study.project, tmp_path / "first", "mine", tested=True)
    shutil.move(tmp_path / "first", tmp_path / "moved")
    scored = rankshift.load_model(tmp_path / "moved").score(NEW, ROWS, explain=True)
    assert_stored_risks(study, "mine", scored.risks)
    assert "runs code" in " ".join(scored.warnings)
    assert "runs code" in (tmp_path / "moved/MODEL_CARD.md").read_text()
    assert not (tmp_path / "moved/model.onnx").exists()


def test_frames_in_any_order_case_and_number_give_the_same_risks(model):
    loaded = rankshift.load_model(model)
    expected = loaded.predict(NEW, ROWS)
    assert expected["risk"].isna().to_list() == (NEW["age"] < 40).to_list()
    assert set(expected["flagged"][NEW["age"] < 40]) == {"outside the study's rules: not young"}
    shouted = loaded.predict(NEW[::-1].assign(ward=NEW["ward"].str.upper()).rename(columns=str.upper), ROWS[::-1])
    pd.testing.assert_frame_equal(shouted[::-1], expected)
    pd.testing.assert_frame_equal(loaded.predict(NEW[:1], ROWS[ROWS["id"] == 770_001]), expected[:1])


def test_risks_join_their_frame_by_its_index(model):
    loaded = rankshift.load_model(model)
    expected = loaded.predict(NEW, ROWS).set_index("case_id")["risk"]
    for cases in (NEW.sample(frac=0.5, random_state=0), NEW.sample(frac=0.5, random_state=0).set_index("id")):
        joined = cases.assign(risk=loaded.predict(cases, ROWS)["risk"]).reset_index()
        np.testing.assert_allclose(joined["risk"], joined["id"].map(expected))


def test_the_studys_warnings_of_an_algorithm_go_with_its_model(study, tmp_path, capsys):
    results = read_results(study.make("report").path)
    unfit = Caution(kind="miscalibrated", text="Too high.", algorithm="lightgbm")
    other = Caution(kind="no_net_benefit", text="Of no use.", algorithm="mlp")
    warned = results.model_copy(update={"answer": results.answer.model_copy(update={"warnings": [unfit, other]})})
    with mock.patch("rankshift_assets.pipeline.publishing.exporting.read_results", return_value=warned):
        deploying.export(
            study.project.study.folder / "study.yaml", study.project.out, tmp_path, "lightgbm", tested=True
        )
    for said in (capsys.readouterr().err, " ".join(rankshift.load_model(tmp_path).score(NEW, ROWS).warnings)):
        assert ("Too high." in said, "Of no use." in said) == (True, False)
    with mock.patch("rankshift_assets.pipeline.publishing.exporting.read_results", return_value=warned):
        said = export(study.project, tmp_path / "refitted", "lightgbm").warnings[-1]
    assert said.startswith("Earlier fits of this algorithm, trained on 2010 to 2015, were miscalibrated when tested on")
    assert "Too high" not in said


@pytest.mark.parametrize(
    ("standing", "words"), [("within_margin", "about as good"), ("clearly_behind", "clearly worse")]
)
def test_the_export_of_another_algorithm_warns_and_claims_no_choice(study, tmp_path, standing, words):
    comparison = read_results(study.make("report").path).comparison
    recommended = comparison.recommendation.recommended
    other = "lightgbm" if recommended == "logistic_regression" else "logistic_regression"
    warning = f"The study recommends {comparison.names(recommended)}. It found {comparison.names(other)} {words}."
    with mock.patch("rankshift_assets.report.card.findings.standing_of", return_value=standing):
        written = export_model(study.project, tmp_path / "other", other, tested=True)
    assert written.warnings.count(warning) == 1
    assert "to choose the algorithm" not in written.card
    is_lasting = standing == "clearly_behind"
    model = rankshift.load_model(written)
    assert (f"**Warning:** {warning}" in written.card) == is_lasting
    assert (warning in model.score(NEW, ROWS).warnings) == is_lasting
    assert (warning in [caution.text for caution in cautions_after_recalibration(model.recipe.cautions)]) == is_lasting
    default = export_model(study.project, tmp_path / "default", None, tested=True)
    assert "The study recommends" not in " ".join(default.warnings)
    assert "to choose the algorithm" in default.card


def test_what_is_unlike_training_is_counted(model):
    odd = NEW[NEW["age"] >= 40][:50].assign(ward="secret", age=lambda cases: cases["age"] * 12)
    loaded, rows = rankshift.load_model(model), ROWS[ROWS["what"] != "Na"]
    with pytest.raises(
        InputError, match=r"(?s)age \(50 of 50 outside.*ward \(50 of 50.*Na_first.*--accept-drift"
    ) as no:
        loaded.predict(odd, rows)
    with pytest.warns(UserWarning, match=r"(?s)did not see.*ward \(50\).*far outside.*age \(50\).*Na_first") as caught:
        accepted = loaded.predict(odd, rows, accept_drift=True)
    assert "secret" not in f"{caught[0].message} {no.value}"
    assert set(accepted["flagged"]) == {"extreme: age; missing: Na; unknown category: ward"}
    pd.testing.assert_frame_equal(loaded.predict(odd[:1], rows), accepted[:1])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ((NEW.drop(columns="bp"), ROWS), "no column 'bp'"),
        ((NEW.iloc[0], ROWS), "a frame of one row"),
        ((NEW,), "has measurements"),
        ((NEW.assign(age="old"), ROWS), "column 'age', row 1 and 899 more: not a number"),
    ],
)
def test_refusals(model, tables, message):
    with pytest.raises(InputError, match=message):
        rankshift.load_model(model).predict(*tables)


def test_the_default_is_refitted_says_so_and_names_no_patient_or_folder(study, tmp_path):
    exported = export(study.project, tmp_path)
    card = (tmp_path / "MODEL_CARD.md").read_text()
    assert (exported.training.period, exported.training.until) == ("2010 to 2019", 2019)
    assert "has not been validated" in card
    assert f"on {dt.date.today()} from the results `{study.publish().resolve().name}`" in card
    texts = "".join((tmp_path / name).read_text() for name in ("MODEL_CARD.md", "recipe.json", "lineage.json"))
    assert not patient_ids_in(texts)
    assert str(study.project.study.folder) not in texts
    with pytest.raises(InputError, match="not an empty folder"):
        export(study.project, tmp_path)


def test_the_card_gives_the_scores_of_all_later_patients(study, tmp_path):
    results = read_results(study.make("report").path)
    found = Interval(estimate=0.612, low=0.601, high=0.623)
    measures = results.comparison.clinical
    clinical = [
        row.model_copy(update={"auroc": found}) if row.design == "temporal" else row for row in measures.clinical
    ]
    comparison = results.comparison.model_copy(update={"clinical": measures.model_copy(update={"clinical": clinical})})
    changed = results.model_copy(update={"comparison": comparison})
    with mock.patch("rankshift_assets.pipeline.publishing.exporting.read_results", return_value=changed):
        export(study.project, tmp_path, "lightgbm", tested=True)
    assert "| AUROC | 0.612 (0.601 to 0.623) |" in (tmp_path / "MODEL_CARD.md").read_text()


def test_another_algorithm_follows_its_own_advice_and_gives_the_same_risks_twice(tmp_path):
    algorithms = ["logistic_regression", {"name": "lightgbm", "space": {"rounds": 10}}]
    keys = SMALL | {"analysis": {"resamples": 100, "shift": False}, "designs": {"forward": False}}
    cases = made_up_cases(1500)
    local = Local(write_study(tmp_path, cases, algorithms=algorithms, **keys))
    results = read_results(local.make("report").path)
    of_the_study = set(local.store.root.glob("updating/*"))
    comparison = results.comparison
    (other,) = set(comparison.algorithms) - {comparison.recommendation.recommended}
    updating = comparison.updating.model_copy(update={"recommended": "window"})
    misleading = results.model_copy(update={"comparison": comparison.model_copy(update={"updating": updating})})
    with mock.patch("rankshift_assets.pipeline.publishing.exporting.read_results", return_value=misleading):
        assert export(local.project, tmp_path / "advised").training.period != "2010 to 2019"
        first = export(local.project, tmp_path / "first", other)
        tested = export(local.project, tmp_path / "tested", other, tested=True)
        for backtest in set(local.store.root.glob("updating/*")) - of_the_study:
            shutil.rmtree(backtest)
        export(local.project, tmp_path / "second", other)
    assert (first.training.period, tested.training.until) == ("2010 to 2019", 2017)
    assert not [line for line in tested.advice if "updating" in line]

    card = (tmp_path / "first/MODEL_CARD.md").read_text().partition("Would updating have helped?")
    assert f"It found {comparison.names(other)} " in card[0]
    assert results.answer.headline not in card[0]
    assert comparison.names(other) in card[2]
    assert comparison.names(comparison.recommendation.recommended) not in card[2]
    risks = [rankshift.load_model(tmp_path / name).predict(cases) for name in ("first", "second")]
    pd.testing.assert_frame_equal(*risks, check_exact=True)


def test_a_newer_format_is_refused(model, tmp_path):
    shutil.copytree(model, tmp_path / "m")
    (tmp_path / "m/recipe.json").write_text(json.dumps({"format": 4}))
    with pytest.raises(InputError, match="newer rankshift"):
        rankshift.load_model(tmp_path / "m")


def test_the_command_needs_no_dagster_or_model_library_and_sets_up_no_telemetry(study, model, tmp_path):
    folder = study.project.study.folder
    script = "import sys; from rankshift_assets.cli.commands import commands; commands(standalone_mode=False)"
    script += f"; assert not {NOT_NEEDED_TO_PREDICT} & set(sys.modules)"
    words = ["predict", model, folder / "cases.csv", "--measurements", folder / "long.csv", "--to", tmp_path / "r.csv"]
    (home := tmp_path / "home").mkdir()
    subprocess.run([sys.executable, "-c", script, *words], check=True, env={"HOME": str(home)})
    assert not list(home.iterdir())
    assert_stored_risks(study, "logistic_regression", pd.read_csv(tmp_path / "r.csv"))
    with pytest.raises(InputError, match="would be lost"):
        deploying.predict(model, folder / "cases.csv", folder / "long.csv", folder / "cases.csv")


def test_a_mimic_model_reads_a_release_without_outcomes(synthetic_release, tmp_path):
    local = Local(write_study(tmp_path, source={"kind": "mimic-iv", "path": str(synthetic_release)}, **SMALL))
    local.make("report")
    export(local.project, tmp_path / "model", "lightgbm", tested=True)
    shutil.copytree(synthetic_release, tmp_path / "new", ignore=shutil.ignore_patterns("SHA256SUMS.txt"))
    admissions = pd.read_csv(path := tmp_path / "new/hosp/admissions.csv.gz", dtype=str)
    admissions.assign(hospital_expire_flag=None, deathtime=None).to_csv(path, index=False)
    risks = rankshift.load_model(tmp_path / "model").predict(tmp_path / "new")
    assert risks["case_id"].to_list() == pd.read_csv(tmp_path / "new/icu/icustays.csv.gz")["stay_id"].to_list()
    assert_stored_risks(local, "lightgbm", risks)
    deploying.predict(tmp_path / "model", tmp_path / "new", None, tmp_path / "risks.csv")
    assert set(pd.read_csv(tmp_path / "risks.csv")["data"]) == {"synthetic"}

    assert not risks["flagged"].str.contains("window").any()
    stays = pd.read_csv(tmp_path / "new/icu/icustays.csv.gz", parse_dates=["intime"]).set_index("stay_id")
    at_hour_8, past_its_window = risks.dropna()["case_id"][:2]
    stays.loc[[at_hour_8, past_its_window], "outtime"] = None
    stays.to_csv(tmp_path / "new/icu/icustays.csv.gz")
    chart = pd.read_csv(path := tmp_path / "new/icu/chartevents.csv.gz", dtype=str)
    now = stays["intime"][at_hour_8] + pd.Timedelta(hours=8)
    is_to_come = (chart["stay_id"] == str(at_hour_8)) & (pd.to_datetime(chart["charttime"]) > now)
    chart[~is_to_come].to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 1})
    scored = rankshift.load_model(tmp_path / "model").score(tmp_path / "new")
    is_flagged = scored.risks["flagged"].str.startswith("window not over")
    assert scored.risks["case_id"][is_flagged].to_list() == [at_hour_8]
    assert any("24 hours" in text and "not over" in text for text in scored.warnings)


def test_a_meds_model_keeps_the_codes_of_its_training(tmp_path):
    time = pd.to_datetime(CASES["year"].astype(str))
    timed = pd.DataFrame({"subject_id": CASES["id"], "time": time, "code": "age", "numeric_value": CASES["age"]})
    events = pd.concat([timed, pd.DataFrame({"subject_id": CASES["id"], "code": "WARD//" + CASES["ward"]})])
    labels = pd.DataFrame({"subject_id": CASES["id"], "prediction_time": time})
    meds.write_meds(tmp_path, events, labels.assign(boolean_value=CASES["died"] == 1))
    local = meds.study(tmp_path, **SMALL)
    local.make("report")
    export(local.project, tmp_path / "model", "lightgbm", tested=True)
    loaded = rankshift.load_model(tmp_path / "model")
    assert_stored_risks(local, "lightgbm", risks := loaded.predict(labels[::-1], tmp_path / "meds"))
    assert loaded.predict(labels[:1], tmp_path / "meds")["risk"].to_list() == risks["risk"][-1:].to_list()


def test_a_recalibrated_model_has_the_latest_eras_level():
    rng, era = np.random.default_rng(0), np.repeat(["train", "validation", "test"], [6000, 2000, 4000])
    x = rng.normal(size=len(era))
    outcome = rng.random(len(era)) < 1 / (1 + np.exp(2 - x - 1.2 * (era == "test")))
    cohort = pd.DataFrame(
        {"patient_id": range(len(era)), "outcome": outcome.astype(int), "era": era, "time": range(len(era))}
    ).assign(weight=1.0)
    learner, predictors = BUILT_IN["logistic_regression"], Predictors(pd.DataFrame({"x": x}))
    params = {name: dimension.first for name, dimension in learner.space(True).items()}
    final = final_fit(SingleRefitter(Algorithm("lr", learner, {}), params, predictors), cohort, "recalibrate", 0)
    risks = pd.Series(final.model.risks(predictors))[era == "test"]
    assert outcome[era == "test"].mean() / risks.mean() > 1.4
    assert outcome[era == "test"].mean() / final.recalibration(risks).mean() == pytest.approx(1, abs=0.12)


def test_risks_replace_a_file_only_when_told_to_and_never_a_file_that_matters(study, model, tmp_path):
    folder, moved = study.project.study.folder, shutil.copytree(model, tmp_path / "model")
    NEW.to_csv(new := tmp_path / "new.csv", index=False)
    ROWS[::-1].to_csv(rows := tmp_path / "rows.csv", index=False)
    (link := tmp_path / "link.csv").symlink_to(new)
    for name in ("risks.csv", "model/weights.csv", "cases.csv"):
        (tmp_path / name).write_text("mine")
    refused = {
        new: "an input",
        rows: "an input",
        link: "an input",
        moved / "weights.csv": "the model's folder",
        shutil.copy(folder / "long.csv", tmp_path / "renamed.csv"): "a source file",
        tmp_path / "cases.csv": "a source file",
    }
    for to, reason in [*refused.items(), (tmp_path / "risks.csv", "pass --overwrite")]:
        before = to.read_bytes()
        with pytest.raises(InputError, match=reason):
            deploying.predict(moved, new, rows, to, overwrite=to in refused)
        assert to.read_bytes() == before
    deploying.predict(moved, new, rows, tmp_path / "risks.csv", overwrite=True)
    assert_stored_risks(study, "logistic_regression", pd.read_csv(tmp_path / "risks.csv"))


def test_leaks_head_the_card_and_come_with_every_risk(study, tmp_path):
    results = read_results(study.make("report").path)
    leaks = [Caution(kind="vouched_predictor", text="You vouch for it."), Caution(kind="known_leak", text="Too late.")]
    warned = results.model_copy(update={"answer": results.answer.model_copy(update={"warnings": leaks})})
    with mock.patch("rankshift_assets.pipeline.publishing.exporting.read_results", return_value=warned):
        export(study.project, tmp_path, "lightgbm", tested=True)
    top = (tmp_path / "MODEL_CARD.md").read_text().partition("**This is a model")[0]
    assert "\n\n**Warning:** You vouch for it.\n\n**Warning:** Too late.\n\n" in top
    assert rankshift.load_model(tmp_path).score(NEW, ROWS).warnings[:2] == ["You vouch for it.", "Too late."]


def test_an_export_is_an_asset_that_newer_results_outdate(tmp_path):
    study = write_study(tmp_path, CASES, **CHEAPEST)
    project = Project(load_study(study), tmp_path / "out")
    run_study(project)
    deploying.export(study, project.out, tmp_path / "model", None, tested=False)
    key, report = dg.AssetKey(["small", "export"]), dg.AssetKey(["small", "report"])

    def recorded(project):
        with open_instance(project.out) as instance:
            event, newest = (
                instance.get_latest_materialization_event(each).asset_materialization for each in (key, report)
            )
        is_current = event.tags["dagster/input_data_version/small/report"] == newest.tags["dagster/data_version"]
        return event.metadata["folder"].value, event.metadata["results"].value, is_current

    first = project.folder.linked("current").name
    assert recorded(project) == (str(tmp_path / "model"), first, True)
    project = Project(load_study(write_study(tmp_path, CASES[1:], **CHEAPEST)), project.out)
    run_study(project)
    assert recorded(project) == (str(tmp_path / "model"), first, False)
    with open_instance(project.out) as instance:
        assert dg.materialize([export_asset(project)], instance=instance).success
    second = project.folder.linked("current").name
    assert recorded(project) == (str(project.folder.path / "exports" / second), second, True)
    assert rankshift.load_model(project.folder.path / "exports" / second).recipe.origin.results == second


def test_the_draft_of_a_killed_export_goes_with_the_next_and_a_live_one_stays(study, tmp_path):
    script = "import os, sys, pathlib; from rankshift_assets.engine.files import atomic_write\n"
    script += "with atomic_write(pathlib.Path(sys.argv[1])) as draft: draft.mkdir(); os.kill(os.getpid(), 9)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "killed"], check=False)
    assert len(list(tmp_path.glob("killed.*"))) == 1
    (tmp_path / "mine.partial").mkdir()
    with atomic_write(tmp_path / "live") as draft:
        draft.write_text("whole")
        export(study.project, tmp_path / "model", "logistic_regression")
    assert {path.name for path in tmp_path.iterdir()} == {"live", "model", "mine.partial"}
