"""Trials and fits are redone when what they read has changed, and only then."""

import gzip
import shutil

import pandas as pd
import pytest

from rankshift_assets.engine import libraries
from rankshift_assets.pipeline.publishing.tracing import trace
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets.pipeline.steps.training import ModelStep
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study


def retrained(local, asset="predictions"):
    local.make(asset, "again")
    models = [entry for step in local.graph.steps if isinstance(step, ModelStep) and (entry := local.store.find(step))]
    assert models
    return {entry.manifest.asset for entry in models if entry.run_id == "again"}


@pytest.mark.slow
def test_a_table_that_is_saved_anew_refits_nothing_and_lineage_names_the_new_file(tmp_path):
    Local(write_study(tmp_path)).make("predictions")
    local = Local(write_study(tmp_path, made_up_cases()[::-1].assign(unused=1)))
    assert [(row.trials, row.fits) for row in make_plan(local.project).training] == [(0, 0), (0, 0)]
    assert retrained(local) == set()
    steps = {step["title"]: step for step in trace(local.project, "fit/lightgbm/random/0").ancestry.as_json()["steps"]}
    assert steps["fit/lightgbm/random (seed 0)"]["run_id"] == "test"
    assert steps["release"]["files"][0]["sha256"] == local.graph.release.files["cases"].sha256


@pytest.mark.slow
@pytest.mark.parametrize("column", ["pressure", "died"])
def test_one_changed_cell_refits_all(tmp_path, column):
    Local(write_study(tmp_path, cases := made_up_cases(400))).make("predictions")
    cases.loc[0, column] = 1 - cases.loc[0, column]
    assert len(retrained(Local(write_study(tmp_path, cases)))) == 12


def test_another_space_that_chooses_the_same_refits_nothing(tmp_path):
    def local(*choices):
        entries = [{"name": "logistic_regression", "space": {"C": list(choices)}}, "lightgbm"]
        return Local(write_study(tmp_path, algorithms=entries, budget={"preset": "quick", "trials": 1}))

    local(1.0).make("fit/logistic_regression/random")
    assert retrained(local(1.0, 2.0), "fit/logistic_regression/random") == {"tuning/logistic_regression/random"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "change", "redone"),
    [
        ("numpy", lambda version: f"{version}1", set()),
        ("pandas", lambda _: "9.0.0", set()),
        ("lightgbm", lambda version: f"{version}1", {"lightgbm"}),
        ("numpy", lambda _: "9.0.0", {"lightgbm", "logistic_regression"}),
    ],
)
def test_which_upgrades_refit(tmp_path, monkeypatch, library, change, redone):
    Local(path := write_study(tmp_path, budget={"preset": "quick", "trials": 1, "seeds": 1})).make("predictions")
    installed = libraries._installed
    monkeypatch.setattr(
        libraries, "_installed", lambda name: change(installed(name)) if name == library else installed(name)
    )
    monkeypatch.setattr(libraries.platform, "python_version", lambda: "3.99.0")
    assert {asset.split("/")[1] for asset in retrained(Local(path))} == redone


@pytest.mark.slow
def test_a_release_with_other_bytes_and_unused_rows_refits_nothing(synthetic_release, tmp_path):
    def local(release):
        keys = {"algorithms": ["logistic_regression", {"name": "lstm", "space": {"epochs": 1}}]}
        budget = {"preset": "quick", "trials": 1, "seeds": 1}
        return Local(write_study(tmp_path, source={"kind": "mimic-iv", "path": str(release)}, budget=budget, **keys))

    local(synthetic_release).make("predictions")
    shutil.copytree(synthetic_release, new := tmp_path / "new", ignore=shutil.ignore_patterns("SHA256SUMS.txt"))
    for path in new.rglob("*.gz"):
        path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()), 1, mtime=1))
    chart = pd.read_csv(path := new / "icu/chartevents.csv.gz", dtype=str, keep_default_na=False)
    pd.concat([chart[:500].assign(itemid="999999"), chart]).to_csv(path, index=False)
    assert retrained(local(new)) == set()
