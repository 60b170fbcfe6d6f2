import re
import shutil
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.designs import shuffled
from rankshift_assets.designs.in_time import Temporal
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import feed
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.runs import all_seeds
from rankshift_assets.pipeline.project import Project
from rankshift_assets.sources import window
from rankshift_assets.sources.windowing.queries import query_template
from rankshift_assets.training import fitting
from rankshift_assets_tests.helpers import ROOT, Local, made_up_cases, write_study

pytestmark = pytest.mark.slow
MANUAL = ROOT / "docs/ui.md"


def materialise(local, asset, **how):
    """Runs one asset in Dagster, after making what it needs without."""
    for upstream in {each.asset for step in local.graph.assets[asset] for each in step.inputs.values()} - {asset}:
        if upstream not in how.get("without", ()):
            local.make(upstream)
    defs = definitions([local.project])
    result = dg.materialize(
        defs.assets,
        selection=[dg.AssetKey(["small", *asset.split("/")])],
        resources=defs.resources,
        raise_on_error=False,
        partition_key=how.get("seed"),
        tags=None if "seed" in how else all_seeds(local.project.study),
    )
    failed = {each.check_name: each for each in result.get_asset_check_evaluations() if not each.passed}
    return result, failed


def assert_blocked(local, asset, check, problem, **how):
    result, failed = materialise(local, asset, **how)
    assert not result.success
    assert failed[check].severity == dg.AssetCheckSeverity.ERROR
    assert problem in str(failed[check].metadata["problems"].value)
    assert asset not in [event.asset_key.path[-1] for event in result.get_asset_materialization_events()]
    assert not all(map(local.store.find, local.graph.assets[asset]))


def test_the_graph_of_the_demo():
    from rankshift_assets.definitions import defs

    dg.Definitions.validate_loadable(defs)
    specs = {"/".join(spec.key.path[1:]): spec for spec in defs.resolve_all_asset_specs()}
    assert sum(name.startswith(("tuning/", "fit/")) for name in specs) == 80
    assert len({spec.group_name for spec in specs.values()}) == 13
    assert all(spec.description and spec.kinds for spec in specs.values())
    assert [name for name, spec in specs.items() if not spec.code_version] == ["source"]
    for spec in specs.values():
        (reference,) = spec.metadata["dagster/code_references"].code_references
        lines = Path(reference.file_path).read_text().splitlines()
        assert f" {reference.label}(" in lines[reference.line_number - 1]
    assert specs["ranking"].metadata["dagster/code_references"].code_references[0].label == "RankingStep"
    assert specs["fit/tft/temporal"].partitions_def.get_partition_keys() == ["0", "1", "2"]
    assert specs["fit/tft/temporal"].kinds == {"fit", "tft"}
    needs = {name: {"/".join(dep.asset_key.path[1:]) for dep in spec.deps} for name, spec in specs.items()}
    assert needs["release"] == {"source"}
    assert needs["extract"] == needs["cohort"] == {"release"}
    assert needs["fit/tft/temporal"] == {"tuning/tft/temporal", "hourly_features", "splits", "cohort"}
    assert needs["verdict"] == {
        *("ranking", "prevalence_adjustment", "resamples", "predictions", "clinical_measures"),
        *("cohort", "summary_features", "reference_scores"),
    }


def test_the_manual_lists_every_check_with_its_asset_and_whether_it_blocks():
    from rankshift_assets.definitions import defs

    listed = {
        name: (asset, blocks == "yes")
        for asset, names, blocks in re.findall(r"^\| `(\w+)`.* \| (.+) \| (yes|no) \|$", MANUAL.read_text(), re.M)
        for name in re.findall(r"`(\w+)`", names.partition(":")[0])
    }
    source = "".join(path.read_text() for path in (ROOT / "rankshift_assets").rglob("*.py"))
    of_steps = re.findall(r'(?:\bCheck\(\s*|warnings_check\(\s*)"(\w+)"', source)
    assert set(listed) == {*of_steps, feed.ACCEPTED, feed.MOVING}
    for spec in (spec for asset in [*defs.assets, *defs.asset_checks] for spec in asset.check_specs):
        assert listed[spec.name] == (spec.asset_key.path[-1], spec.blocking)


def test_a_check_that_does_not_apply_blocks_nothing_in_dagster(tmp_path):
    long = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4}
    for algorithm, blocks in (("mlp", False), ("lstm", True)):
        study = write_study(tmp_path, source={"measurements": long}, algorithms=["lightgbm", algorithm])
        assets = definitions([Project(load_study(study), tmp_path)]).assets
        specs = {spec.name: spec for asset in assets for spec in asset.check_specs}
        assert specs["no_signal_gives_the_outcome"].blocking == blocks


def test_the_checkouts_settings_are_the_packaged_ones():
    assert (ROOT / "dagster.yaml").read_text() == (ROOT / "rankshift_assets/orchestration/dagster.yaml").read_text()


def test_studies_load_side_by_side_unless_their_keys_clash(tmp_path):
    def project(name, **keys):
        return Project(load_study(write_study(tmp_path, name=name, **keys)), tmp_path)

    dg.Definitions.validate_loadable(definitions([project("a-b"), project("2020", budget="paper")]))
    with pytest.raises(InputError, match="a-b and a_b would share"):
        definitions([project("a-b"), project("a_b")])
    with pytest.raises(InputError, match="'daily please' is no cron line"):
        definitions([project("a", schedule="daily please")])


def test_one_seed_is_fitted_alone_with_its_own_metadata(tmp_path):
    local = Local(write_study(tmp_path))
    result, _ = materialise(local, "fit/lightgbm/random", seed="1")
    (materialisation,) = (event.materialization for event in result.get_asset_materialization_events())
    assert (
        materialisation.partition,
        materialisation.metadata["seed"].value,
        materialisation.metadata["dagster/row_count"].value,
    ) == ("1", 1, 270)
    assert [bool(local.store.find(step)) for step in local.graph.assets["fit/lightgbm/random"]] == [False, True]
    result, _ = materialise(local, "fit/lightgbm/random")
    seeds = {
        event.partition: event.materialization.metadata["seed"].value
        for event in result.get_asset_materialization_events()
    }
    assert seeds == {"0": 0, "1": 1}


def test_a_patient_in_two_splits_blocks(tmp_path, monkeypatch):
    at_random = shuffled.at_random
    monkeypatch.setattr(
        shuffled, "at_random", lambda cohort, *rest: at_random(cohort.assign(patient_id=cohort["case_id"]), *rest)
    )
    cases = made_up_cases().assign(who=lambda cases: cases["year"] * 100 + cases["id"] % 20)
    assert_blocked(
        Local(write_study(tmp_path, cases, {"patient": "who"})), "splits", "no_patient_in_two_splits", "of random"
    )


def test_temporal_splits_out_of_order_block(tmp_path, monkeypatch):
    monkeypatch.setattr(
        Temporal, "assign_splits", lambda _, cohort: cohort["era"].replace({"test": "train", "train": "test"})
    )
    assert_blocked(Local(write_study(tmp_path)), "splits", "forward_in_time", "train does not end before validation")


def test_a_measurement_outside_the_window_blocks(tmp_path, monkeypatch):
    def three_hours_late(name):
        return query_template(name).replace("AS cell, hour,", "AS cell, hour + 3 AS hour,")

    monkeypatch.setattr(window, "query_template", three_hours_late)
    pd.DataFrame({"id": 770_001, "what": "pulse", "hour": [1, 4], "value": 80}).to_csv(tmp_path / "long.csv")
    long = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4}
    assert_blocked(
        Local(write_study(tmp_path, source={"measurements": long})), "measurements", "inside_window", "1 measurements"
    )


def test_predictions_for_training_cases_block(tmp_path, monkeypatch):
    prepare = fitting.prepare

    def with_a_training_case(table, hourly, splits, cohort, preprocessing):
        tested_too = splits[splits["split"] == "train"].head(1).assign(split="test")
        return prepare(table, hourly, pd.concat([splits, tested_too]), cohort, preprocessing)

    monkeypatch.setattr(fitting, "prepare", with_a_training_case)
    assert_blocked(
        Local(write_study(tmp_path)), "predictions", "no_prediction_for_a_training_case", "training cases of"
    )


def test_an_outdated_fit_blocks(tmp_path):
    Local(write_study(tmp_path)).make("predictions")
    local = Local(
        write_study(tmp_path, algorithms=["logistic_regression", {"name": "lightgbm", "space": {"num_leaves": 5}}])
    )
    problem = "fit/lightgbm/temporal (1) is missing or outdated"
    outdated = "{}/lightgbm/temporal"
    without = [outdated.format(stage) for stage in ("tuning", "fit")]
    assert_blocked(local, "predictions", "every_fit_is_current", problem, without=without)


def test_a_vouched_leak_and_a_change_of_coverage_warn(tmp_path):
    cases = made_up_cases()
    cases = cases.assign(
        days_to_death=cases["age"].where(cases["died"] == 1), pressure=cases["pressure"].where(cases["year"] < 2018)
    )
    source = {"predictors": ["age", "pressure", "ward", "days_to_death"], "known_in_time": ["days_to_death"]}
    local = Local(write_study(tmp_path, cases, source))
    result, failed = materialise(local, "summary_features")
    assert result.success
    assert {each.severity for each in failed.values()} == {dg.AssetCheckSeverity.WARN}
    named = {name: re.findall("'(.+?)'", each.metadata["problems"].text) for name, each in failed.items()}
    assert "days_to_death" in result.get_asset_materialization_events()[0].materialization.metadata["warning"].text
    assert named == {"no_predictor_is_vouched_for": ["days_to_death"], "predictor_coverage": ["pressure"]}


def test_a_check_that_does_not_apply_to_the_release_has_no_result(tmp_path, synthetic_release):
    release = shutil.copytree(synthetic_release, tmp_path / "release")
    study = write_study(tmp_path, source={"kind": "mimic-iv", "path": "release"})
    result, _ = materialise(Local(study), "cohort")
    assert (result.success, result.get_asset_check_evaluations()) == (True, [])
    (release / "SYNTHETIC.json").unlink()
    (release / "CHANGELOG.txt").write_text("Changes in MIMIC-IV v3.1.")
    assert list(materialise(Local(study), "cohort")[1]) == ["published_counts"]


def test_only_two_modules_import_dagsters_private_parts():
    sources = {path.name: path.read_text() for path in (ROOT / "rankshift_assets/orchestration").rglob("*.py")}
    assert {name for name, text in sources.items() if "from dagster._" in text} == {"running.py", "webserver.py"}
