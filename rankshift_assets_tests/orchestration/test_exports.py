"""The asset that exports a model, and the results that an export keeps from being cleaned."""

import dagster as dg
import pytest

from rankshift_assets import load_model
from rankshift_assets.cli import deploying, stored
from rankshift_assets_tests.helpers import CHEAPEST, Local, write_study
from rankshift_assets_tests.orchestration.loaded_study import contents

pytestmark = pytest.mark.slow


def test_an_export_that_is_not_whole_is_written_again(reload):
    ui = reload()
    ui.materialise(["export"])
    (folder,) = ui.project.folder.path.glob("exports/*")
    written = (folder / "model.onnx").stat().st_ino
    ui.materialise(["export"])
    assert (folder / "model.onnx").stat().st_ino == written
    (folder / "notes.txt").write_text("mine")
    for name in ("model.onnx", "MODEL_CARD.md"):
        (folder / name).unlink()
        ui.materialise(["export"])
        assert (folder / name).is_file()
        assert load_model(folder).recipe.origin.results == folder.name
    assert [path.read_text() for path in ui.project.folder.path.glob("set-aside/**/notes.txt")] == ["mine"]


def test_a_damaged_release_is_a_sentence_for_the_export_and_for_a_users_asset(reload, tmp_path):
    @dg.asset(ins={"cohort": dg.AssetIn(["small", "cohort"])})
    def mine(cohort):
        pytest.fail("there is no cohort to read")

    ui = reload()
    (tmp_path / "cases.csv").unlink()
    with pytest.raises(dg.Failure, match=r"cases\.csv"):
        ui.materialise(["export"])
    with pytest.raises(dg.Failure, match=r"cases\.csv"):
        dg.materialize([*ui.defs.assets, mine], selection=[mine], resources=ui.defs.resources)


@pytest.mark.parametrize("by_the_asset", [False, True])
def test_clean_keeps_and_names_the_results_that_a_model_came_from(reload, tmp_path, capsys, by_the_asset):
    ui = reload()
    study = tmp_path / "study.yaml"
    old = ui.project.folder.linked("current")
    if by_the_asset:
        ui.materialise(["export"])
        ui.instance.wipe_assets([dg.AssetKey(["small", "export"])])
    else:
        deploying.export(study, ui.project.out, tmp_path / "model", None, tested=True)
    before = contents(old)
    Local(write_study(tmp_path, **CHEAPEST | {"analysis": CHEAPEST["analysis"] | {"resamples": 101}})).publish()
    assert ui.project.folder.linked("current") != old
    stored.clean(study, ui.project.out, 0, delete=True)
    assert contents(old) == before
    model = old.parents[1] / "exports" / old.name if by_the_asset else tmp_path / "model"
    assert f"results/{old.name}, to {model}" in capsys.readouterr().out
