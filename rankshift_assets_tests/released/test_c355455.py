"""What users stored with commit c355455 still opens, and what they wrote against it still works."""

import inspect
import json
import sys
import tarfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml

import rankshift_assets
from rankshift_assets.cli import plan, stored
from rankshift_assets.cli.commands import commands
from rankshift_assets.engine.results import plain
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.report.results import read_results
from rankshift_assets_tests.helpers import Local, study_keys

SURFACE = json.loads(Path(__file__).with_name("surface_c355455.json").read_text())


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("old"))


def only(folder):
    (entry,) = folder.iterdir()
    return entry


def holds(new, old):
    """Whether `new` has all that `old` has, at any depth."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["old", "comparison"])
def test_results_open_whole(old, name):
    results = rankshift_assets.load_results(old / "results" / name)
    assert holds(plain(read_results(results.path)), results.summary)
    assert results.verdict["result"] == "inconclusive"
    assert len(results.scores) == len(results.summary["scores"]) == 12 * 2 * 9
    assert results.predictions["algorithm"].nunique() == results.seed_scores["algorithm"].nunique() == 12


def test_the_cohort_opens_in_the_results_and_in_the_preview(old):
    current, preview = (rankshift_assets.load_results(old / "results/old" / link) for link in ("current", "preview"))
    assert (len(current.cohort), len(current.splits), current.attrition["cases"].iloc[-1]) == (400, 800, 400)
    pd.testing.assert_frame_equal(preview.features, current.features)


@pytest.mark.parametrize("name", [*BUILT_IN, "bayes", "tree"])
def test_a_pickle_predicts_what_it_did(old, name, request, monkeypatch):
    monkeypatch.syspath_prepend(old)
    request.addfinalizer(lambda: sys.modules.pop("my_models", None))
    store = old / "results/old/store"
    fit = only(store / "fit" / name / "temporal")
    model, rows = joblib.load(fit / "model.joblib"), pd.read_parquet(fit / "predictions.parquet")
    features = only(store / ("hourly_features" if model["learner"].hourly else "summary_features"))
    table = pd.read_parquet(features / "features.parquet").set_index("case_id")
    hourly = np.load(features / "hourly.npy") if model["learner"].hourly else None
    inputs = model["preprocessor"](table, hourly)[table.index.get_indexer(rows["case_id"])]
    np.testing.assert_allclose(model["learner"].predict(inputs), rows["risk"], atol=1e-5)


def test_lineage_reads_the_old_store(old, capsys):
    stored.lineage(old / "study.yaml", "ranking", old / "results")
    steps = {step["title"]: step for step in yaml.safe_load(capsys.readouterr().out)["steps"]}
    assert steps["tuning/tree/temporal"]["best_hyperparameters"] == {"max_depth": 3}
    assert [file["file"] for file in steps["release"]["files"]] == ["cases.csv", "long.csv"]


@pytest.mark.slow
def test_an_upgrade_says_that_it_refits_keeps_the_old_results_and_gives_the_same(tmp_path, capsys):
    study, out = unpack(tmp_path) / "study.yaml", tmp_path / "results"
    before = rankshift_assets.load_results(out / "old")
    study.write_text(f"{study.read_text()}preprocessing: {{missing_indicators: false}}\ndesigns: {{forward: false}}\n")
    plan.plan(study, out)
    assert "will be refitted once" in capsys.readouterr().out
    stored.clean(study, out, 0, delete=True)
    assert len(list(out.glob("old/store/fit/*/*/*/model.joblib"))) == 24
    local = Local(study, out)
    after = rankshift_assets.load_results(local.publish())
    assert list(local.project.folder.history()) == [after.path, before.path]
    for table in ("cohort", "attrition", "features"):
        pd.testing.assert_frame_equal(getattr(after, table), getattr(before, table))
    # The forest is now grown on binned values and a share of the rows, so its five trees are others.
    forest = before.predictions["algorithm"] == "random_forest"
    # Another processor may round otherwise, which a network's training can widen.
    pd.testing.assert_frame_equal(after.predictions[~forest], before.predictions[~forest], atol=2e-3)
    assert set(before.summary) <= set(after.summary)
    assert set(before.verdict) <= set(after.verdict)
    assert {path.name for path in before.path.iterdir()} <= {path.name for path in after.path.iterdir()}


def test_the_asset_keys_stay(old):
    lineage = json.loads((old / "results/old/current/lineage.json").read_text())
    today = Local(old / "study.yaml", old / "elsewhere").graph.assets
    assert {step["asset"] for step in lineage["steps"]} | {"release_comparison"} <= set(today)


def test_the_commands_and_the_study_keys_stay():
    for name, words in SURFACE["commands"].items():
        assert set(words) <= {word for parameter in commands.commands[name].params for word in parameter.opts}
    assert set(SURFACE["study_keys"]) <= study_keys()


@pytest.mark.parametrize("name", SURFACE["python"])
def test_the_python_names_stay(name):
    found, released = getattr(rankshift_assets, name), SURFACE["python"][name]
    assert name in rankshift_assets.__all__
    assert set(released["members"]) <= set(dir(found))
    if arguments := released["arguments"]:
        today = list(inspect.signature(found).parameters.values())
        assert [each.name for each in today[: len(arguments)]] == arguments
        assert all(each.default is not each.empty for each in today[len(arguments) :])
