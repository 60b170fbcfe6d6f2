"""What version 0.1.0 stored, in format 2, still opens. `test_releases.py` has the tests that suit every release."""

import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import logit

import rankshift_assets
from rankshift_assets.cli import stored
from rankshift_assets.engine.records import Lineage, Manifest, ModelLineage, read_model_lineage, read_record
from rankshift_assets.engine.results import to_json
from rankshift_assets.engine.store import unchanged_step_files
from rankshift_assets.migrations import FORMAT
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets.pipeline.publishing.results import damaged_files
from rankshift_assets.report.results import StudyResults
from rankshift_assets.schemas import COHORT, PREDICTIONS, SPLITS
from rankshift_assets_tests.helpers import Local
from rankshift_assets_tests.released.archives import ALGORITHMS, leaves, lost, unpack

RELEASE = "6cdbbfc"
EXPORTED = [
    *(f"old/{name}" for name in ALGORITHMS[RELEASE]),
    *("old/child", "wide/lightgbm", "wide/child", "mimic/logistic_regression", "meds/logistic_regression"),
]
STORED_ALARM = {"time": 2026, "direction": "too_low"}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return unpack(RELEASE, tmp_path_factory.mktemp(RELEASE))


def as_written(path):
    """The content of a stored file, without what a migration replaces."""
    content = json.loads(path.read_text())
    for record in (content, *content.get("steps", [])):
        assert record.pop("format") == 2
        record.pop("checksum", None)
    return content


def alarms_in(results):
    return {name: model["alarm"] for name, model in results.validation.items()}


@pytest.mark.parametrize("name", ["old", "comparison", "wide", "watch"])
def test_results_open_whole(folder, name):
    results = rankshift_assets.load_results(folder / "results" / name)
    written = as_written(results.path / "results.json")
    assert written["provenance"]["versions"]["rankshift"] == "0.1.0"
    assert results.summary["format"] == FORMAT
    for model_name, model in written.get("validation", {}).items():
        assert results.validation[model_name]["method"] == "standing_alarm"
        if model["retraining"]:
            advice = model["retraining"].pop("advice")
            assert results.validation[model_name]["advice"] == {"replace": "retrain"}.get(advice, advice)
    assert lost(results.summary, written) == []
    assert written["answer"]["headline"] in " ".join(repr(results).split())

    # No default of today's types fills a place that the migration left out.
    typed = StudyResults.from_json(results.summary).as_json()
    assert {re.sub(r"/\d+", "", place) for place in leaves(typed) - leaves(results.summary)} == set()


@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("old/current", "cohort features splits predictions scores seed_scores"),
        ("old/preview", "cohort features"),
        ("comparison/current", "predictions scores seed_scores"),
        ("wide/current", "cohort splits predictions existing_risks"),
        ("watch/current", "cohort existing_risks"),
    ],
)
def test_tables_keep_their_values_and_have_todays_columns(folder, name, tables):
    results = rankshift_assets.load_results(folder / "results" / name)
    schemas = {"cohort": COHORT, "splits": SPLITS, "predictions": PREDICTIONS}
    for table in tables.split():
        opened = getattr(results, table)
        written = pd.read_parquet(results.path / f"{table}.parquet")
        assert len(written)
        pd.testing.assert_frame_equal(opened[written.columns], written)
        if table in schemas:
            pd.testing.assert_frame_equal(schemas[table].conform(opened), opened, check_like=True)


def test_the_wide_study_has_censoring_and_every_section(folder):
    results = rankshift_assets.load_results(folder / "results/wide")
    assert [results.summary[part]["not_made"] for part in ("shift", "updating")] == [None, None]
    assert {"forward_1", "site_1", "site_2"} <= set(results.predictions["design"])
    assert results.cohort["weight"].min() == 0 < 1 < results.cohort["weight"].max()
    assert results.validation["vendor"]["advice"] == "recalibrate"


def test_every_manifest_and_lineage_opens_whole(folder):
    patterns = {
        "results/*/store/**/manifest.json": Manifest,
        "results/*/results/*/lineage.json": Lineage,
        "models/*/*/lineage.json": ModelLineage,
    }
    paths = {path: record_type for pattern, record_type in patterns.items() for path in folder.glob(pattern)}
    assert len(paths) > 100
    for path, record_type in paths.items():
        record = to_json(read_record(path, record_type))
        assert {step["format"] for step in (record, *record.get("steps", []))} == {FORMAT}
        assert lost(record, as_written(path)) == []


def test_the_checksums_still_vouch_for_the_files(folder):
    assert damaged_files(folder / "results/old/current") == []
    for manifest in folder.glob("results/old/store/**/manifest.json"):
        assert len(unchanged_step_files(manifest.parent)) == len(read_record(manifest, Manifest).files) + 1


def test_lineage_and_history_read_the_store(folder, capsys):
    study = folder / "study.yaml"
    out = folder / "results"
    stored.lineage(study, "report", out)
    steps = {step["title"]: step for step in yaml.safe_load(capsys.readouterr().out)["steps"]}
    verdict = as_written(out / "old/current/results.json")["verdict"]
    assert steps["verdict"]["verdict"] == {"result": verdict["result"], "method": "expected_regret"}
    assert steps["tuning/tree/temporal"]["best_hyperparameters"] == {"max_depth": 3}
    assert [file["file"] for file in steps["release"]["files"]] == ["cases.csv", "long.csv"]
    stored.history(study, out)
    assert (out / "old/current").resolve().name[:6] in capsys.readouterr().out


@pytest.mark.parametrize("name", EXPORTED)
def test_an_exported_model_keeps_its_recipe_its_id_and_its_risks(folder, name):
    model = rankshift_assets.load_model(folder / "models" / name)
    assert model.recipe.format == FORMAT
    assert lost(to_json(model.recipe), as_written(folder / "models" / name / "recipe.json")) == []
    assert model.recipe.id == (folder / "risks" / f"{name}.id").read_text()
    risks = model.predict(*sorted((folder / "new" / name).parent.iterdir()))
    then = pd.read_csv(folder / "risks" / f"{name}.csv")
    assert then["risk"].nunique() > 1
    # Today's flag also names the rule that a case failed.
    risks["flagged"] = risks["flagged"].str.replace(r"^(outside the study's rules): .+", r"\1", regex=True)
    # A value that training often lacked is no longer flagged as missing.
    known = {profile.predictor: profile.known for profile in model.profiles}
    often_lacked = {
        f"missing: {group.name}"
        for group in model.recipe.groups
        if any(0.5 < known.get(column, 1) < 0.9 for column in group.columns)
    }
    for flags, earlier_flags in zip(risks.pop("flagged"), then.pop("flagged").fillna(""), strict=True):
        now = set(flags.split("; ")) - {""}
        assert now <= set(earlier_flags.split("; ")) <= now | often_lacked | {""}
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(risks.to_csv(index=False))), then, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("study", "parent"), [("wide", "lightgbm"), ("old", "bayes")])
def test_a_recalibrated_model_still_names_its_parent_and_its_line(folder, study, parent):
    models = folder / "models" / study
    child = rankshift_assets.load_model(models / "child").recipe
    assert child.origin.parent == rankshift_assets.load_model(models / parent).recipe.id
    assert read_model_lineage(models / "child").steps[-1].summary == {"parent": child.origin.parent}
    before, after = (pd.read_csv(folder / "risks" / study / f"{name}.csv")["risk"] for name in (parent, "child"))
    np.testing.assert_allclose(child.recalibrations[-1].line(before.dropna()), after.dropna(), atol=1e-5)


@pytest.mark.slow
def test_a_recalibrated_model_is_recalibrated_again_under_a_new_id(folder, tmp_path):
    parent = rankshift_assets.load_model(folder / "models/wide/child")
    later = tmp_path / "later.csv"
    pd.read_csv(folder / "wide/cases.csv").assign(year=2021).to_csv(later, index=False)
    recalibrate(folder / "models/wide/child", later, tmp_path / "new")
    child = rankshift_assets.load_model(tmp_path / "new")
    assert child.recipe.origin.parent == parent.recipe.id != child.recipe.id
    assert len(child.recipe.recalibrations) == 2
    line = child.recipe.recalibrations[-1].line
    before, after = (logit(model.predict(later)["risk"].dropna()) for model in (parent, child))
    np.testing.assert_allclose(after, line.intercept + line.slope * before, atol=1e-6)


def test_the_stored_alarm_is_known_and_names_its_model(folder):
    results = rankshift_assets.load_results(folder / "results/watch")
    assert alarms_in(results) == {"ours": STORED_ALARM, "vendor": STORED_ALARM}
    assert results.validation["ours"]["model"]["id"] == (folder / "risks/wide/child.id").read_text()
    history = Local(folder / "watch/study.yaml", folder / "results").project.folder.history_table()
    assert [row["Validation"].count("alarm") for row in history.rows] == [2, 2]


@pytest.mark.parametrize("has_new_rows", [False, True])
def test_the_next_validation_finds_the_change_from_the_table_alone(folder, tmp_path, has_new_rows):
    for part in ("watch", "models/wide/child", "results/watch"):
        shutil.copytree(folder / part, tmp_path / part, symlinks=True)
    if has_new_rows:
        cases = pd.read_csv(tmp_path / "watch/cases.csv")
        new_rows = cases[:50].assign(id=cases["id"] + len(cases), year=2031)
        pd.concat([cases, new_rows]).to_csv(tmp_path / "watch/cases.csv", index=False)

    def alarms(out):
        validation = Local(tmp_path / "watch/study.yaml", out).make("validation").result.validation
        return [model.alarm for model in validation.values()]

    with_history = alarms(tmp_path / "results")
    assert [alarm.direction for alarm in with_history] == [STORED_ALARM["direction"]] * 2
    assert with_history == alarms(tmp_path / "without_history")


@pytest.mark.slow
def test_cleaning_deletes_the_rows_of_the_earlier_validation_and_keeps_its_history(tmp_path):
    study = unpack(RELEASE, tmp_path) / "watch/study.yaml"
    out = tmp_path / "results"
    stored.clean(study, out, 0, delete=True)
    assert list(out.glob("watch/results/*/cohort.parquet")) == [(out / "watch/current/cohort.parquet").resolve()]
    assert len(Local(study, out).project.folder.history_table().rows) == 2
    local = Local(study, out)
    local.make("report")
    results = rankshift_assets.load_results(local.project.folder.publish("current", [local.graph.report]))
    assert json.loads((results.path / "results.json").read_text())["format"] == FORMAT
    assert [alarm["direction"] for alarm in alarms_in(results).values()] == [STORED_ALARM["direction"]] * 2
