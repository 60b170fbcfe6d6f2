"""A recalibrated model in Dagster's history, and in the place of a model that a study monitors."""

import shutil

import dagster as dg
import pytest

from rankshift_assets import load_results
from rankshift_assets.cli import validating
from rankshift_assets.deployed.recipe import read_recipe
from rankshift_assets.orchestration.recalibrations import record_recalibration
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets_tests.helpers import Local, made_up_cases
from rankshift_assets_tests.orchestration.monitored_study import Monitored

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def models(first, tmp_path_factory):
    """A folder with an exported model, `parent`, and its recalibration, `child`."""
    folder = tmp_path_factory.mktemp("models")
    shutil.copytree(first, folder, symlinks=True, dirs_exist_ok=True)
    export(Local(folder / "study.yaml").project, folder / "parent", algorithm="logistic_regression")
    made_up_cases(600, seed=1).assign(year=2020).to_csv(folder / "later.csv", index=False)
    recalibrate(folder / "parent", folder / "later.csv", folder / "child")
    return folder


def test_a_recalibrated_model_is_recorded_with_its_parent(models, reload, tmp_path):
    ui = reload()
    validating.recalibrate(models / "parent", models / "later.csv", tmp_path / "child", out=ui.project.out)
    (event,) = ui.events("recalibration").values()
    assert event["model"] == read_recipe(tmp_path / "child").id
    assert event["parent"] == read_recipe(models / "parent").id
    record_recalibration(tmp_path / "unused", models / "child", read_recipe(models / "child"))
    assert not (tmp_path / "unused").exists()


def test_the_schedule_validates_another_export_at_the_same_path(models, tmp_path):
    shutil.copytree(models / "parent", tmp_path / "model")
    with Monitored.opened(tmp_path) as study:
        source = {"kind": "tables", "cases": "scores.csv", "id": "id", "time": "year", "outcome": "died"}
        study.reload(source=source, existing_models={"ours": {"path": "model"}}, analysis={"resamples": 100})
        study.deliver(made_up_cases(600, seed=2).assign(year=2021))
        assert study.run_on_schedule().success
        assert isinstance(study.tick(), dg.SkipReason)
        shutil.rmtree(tmp_path / "model")
        shutil.copytree(models / "child", tmp_path / "model")
        assert study.run_on_schedule().success
        assert isinstance(study.tick(), dg.SkipReason)
    assert load_results(tmp_path / "out/ward").validation["ours"]["model"]["id"] == read_recipe(models / "child").id
