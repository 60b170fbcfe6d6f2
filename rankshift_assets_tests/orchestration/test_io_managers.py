"""What a Dagster user's own assets get."""

import re
import sys

import dagster as dg
import numpy as np
import pandas as pd
import pytest

import rankshift_assets
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.history import AssetHistory
from rankshift_assets.orchestration.views.columns import FURTHER_COLUMN
from rankshift_assets.orchestration.views.metadata import metadata
from rankshift_assets_tests.helpers import ROOT, Local, made_up_cases, write_study

pytestmark = pytest.mark.slow
CASES = made_up_cases(500)
LONG = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 2}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    CASES.assign(hour=1, what="pulse", value=CASES["pressure"]).to_csv(folder / "long.csv")
    local = Local(write_study(folder, CASES, {"measurements": LONG}, name="demo"))
    local.publish()
    return local


def test_the_manuals_example(local, monkeypatch):
    monkeypatch.setenv("RANKSHIFT_STUDY", str(local.project.out.parent / "study.yaml"))
    monkeypatch.setenv("RANKSHIFT_OUT", str(local.project.out))
    monkeypatch.delitem(sys.modules, "rankshift_assets.definitions", raising=False)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/own-assets.md").read_text(), re.S)[1]
    names = {}
    exec(example, names)
    del sys.modules["rankshift_assets.definitions"]
    defs = names["defs"]
    dg.Definitions.validate_loadable(defs)
    # With `cohort` in the same run, and the others from an earlier one.
    done = dg.materialize(defs.assets, selection=["demo/cohort", "mean_age", "mean_risk"], resources=defs.resources)
    assert done.output_for_node("mean_age")["test"] == pytest.approx(CASES["age"][CASES["year"] >= 2018].mean())
    rows = rankshift_assets.load_results(local.project.folder.path).predictions
    expected = rows.query("design == 'temporal' and split == 'test'").groupby("algorithm")["risk"].mean()
    assert done.output_for_node("mean_risk").set_index("algorithm")["risk"].to_dict() == pytest.approx(dict(expected))


def test_assets_load_as_the_published_tables(local):
    defs = definitions([local.project])
    published = rankshift_assets.load_results(local.project.folder.path)
    pairs = {"predictions": "predictions", "ranking": "scores", "splits": "splits", "summary_features": "features"}
    for asset, table in pairs.items():
        pd.testing.assert_frame_equal(defs.load_asset_value(["demo", asset]), getattr(published, table))
    assert defs.load_asset_value(["demo", "verdict"])["verdict"] == published.verdict
    assert set(defs.load_asset_value(["demo", "fit", "lightgbm", "random"], partition_key="1")["seed"]) == {1}
    assert set(defs.load_asset_value(["demo", "fit", "lightgbm", "random"])["seed"]) == {0, 1}
    for hourly in (defs.load_asset_value(["demo", "hourly_features"]), published.hourly):
        assert (hourly.channels, hourly.mask[0].tolist()) == (["pulse"], [[False], [True]])
        np.testing.assert_array_equal([hourly.case_id, hourly.values[:, 1, 0]], CASES[["id", "pressure"]].T)


def test_an_outdated_table_is_not_handed_out(local):
    changed = write_study(local.project.out.parent / "other", CASES, name="demo")
    with pytest.raises(dg.Failure, match="ranking is missing or outdated"):
        definitions([Local(changed, local.project.out).project]).load_asset_value(["demo", "ranking"])


def test_every_table_shows_its_schema_and_its_rows(local):
    tables = {asset: steps for asset, steps in local.graph.assets.items() if steps[-1].table}
    assert {"cohort", "measurements", "summary_features", "splits", "predictions", "ranking"} <= set(tables)
    history = AssetHistory(local.project, local.graph, dg.DagsterInstance.ephemeral())
    defs = definitions([local.project])
    for asset, steps in tables.items():
        key = history.names.asset(asset)
        label = "columns" if asset == "ranking" else "dagster/column_schema"
        stored = metadata(history, steps)
        frame = defs.load_asset_value(key)
        assert [column.name for column in stored[label].schema.columns] == list(frame)
        assert stored["dagster/row_count"] == len(frame)
        before_any_run = defs.resolve_assets_def(key).metadata_by_key[key][label].schema.columns
        for column in [*stored[label].schema.columns, *before_any_run]:
            assert column.description not in (None, FURTHER_COLUMN), (asset, column.name)


def test_a_tensor_that_no_algorithm_reads_cannot_stop_the_study(local, tmp_path, monkeypatch):
    monkeypatch.setattr("rankshift_assets.features.hourly.MAX_CELLS", 10)
    study = local.project.out.parent / "study.yaml"
    assert "past the limit" in Local(study, tmp_path).make("hourly_features").result.not_made
    source = {"measurements": LONG | {"path": str(study.with_name("long.csv"))}}
    with pytest.raises(rankshift_assets.InputError, match="past the limit"):
        Local(write_study(tmp_path, CASES, source, algorithms=["lstm", "mlp"])).make("hourly_features")
