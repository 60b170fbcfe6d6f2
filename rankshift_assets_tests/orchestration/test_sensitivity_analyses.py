"""A study with sensitivity analyses, from its plan to its published results. The tests share one run, in order."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from rankshift_assets import load_results
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.records import MANIFEST, Manifest, read_record
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.running import Tally, run_study
from rankshift_assets.orchestration.runs import all_seeds
from rankshift_assets.orchestration.ui.reports import report_address
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.garbage_collection import usage
from rankshift_assets.pipeline.publishing.results import damaged_files
from rankshift_assets.pipeline.publishing.tracing import trace
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets_tests.helpers import CHEAPEST, made_up_cases, write_study

pytestmark = pytest.mark.slow

CASES = made_up_cases(600).assign(discharged=lambda cases: 1 - cases["died"])
MEASUREMENTS = {"path": "pulse.csv", "hour": "hour", "signal": "signal", "value": "value", "window_hours": 48}
VARIANTS = {
    "window_24": {"source": {"measurements": {"window_hours": 24}}},
    "wide_margin": {"analysis": {"margin": 0.5}},
}
ADDED = {"window_12": {"source": {"measurements": {"window_hours": 12}}}}
FITS = 4
"""Two algorithms under two designs, with one seed."""


def project_in(folder, variants):
    path = write_study(
        folder,
        CASES if not (folder / "cases.csv").exists() else None,
        {"measurements": MEASUREMENTS},
        sensitivity_analyses=variants,
        compute={"cores": 1},
        **CHEAPEST,
    )
    if not (folder / "pulse.csv").exists():
        rows = pd.DataFrame({"id": CASES["id"].repeat(3), "hour": np.tile([6, 18, 36], len(CASES)), "signal": "pulse"})
        rows["value"] = np.random.default_rng(0).normal(80, 10, len(rows)).round()
        rows.to_csv(folder / "pulse.csv", index=False)
    return Project(load_study(path), folder / "out")


def stored(project, stage):
    """The manifests of all stored steps of a stage, such as `fit`."""
    return [read_record(path, Manifest) for path in (project.folder.store.root / stage).rglob(MANIFEST)]


def materialise(project, selection):
    """Run the selected assets as the UI would, and return the result."""
    defs = definitions([project])
    project.folder.create()
    with open_instance(project.folder.out) as instance:
        return dg.materialize(
            defs.assets,
            resources=defs.resources,
            instance=instance,
            selection=selection,
            tags=all_seeds(project.study),
            raise_on_error=False,
        )


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensitivity")
    project = project_in(folder, VARIANTS)
    finished = run_study(project)
    return SimpleNamespace(folder=folder, project=project, finished=finished, current=finished.published.resolve())


def test_work_that_analyses_share_is_done_once(first):
    assert first.finished.fits == Tally(trained=2 * FITS, reused=FITS)
    assert first.finished.fits_by_variant == {"window_24": Tally(FITS, 0), "wide_margin": Tally(0, FITS)}
    assert len(stored(first.project, "extract")) == 1
    assert run_study(first.project).fits == Tally(trained=0, reused=3 * FITS)


def test_each_row_agrees_with_the_analysis_own_results(first):
    table = load_results(first.current).sensitivity_analyses.set_index("name")
    assert list(table.index) == ["main", *sorted(VARIANTS)]
    for name, row in table.iterrows():
        results = load_results(first.current if name == "main" else first.current / "sensitivity" / name)
        assert (row["cases"], row["positives"]) == (len(CASES), CASES["died"].sum())
        assert row["recommended"] == results.answer["recommended"]
        assert row["verdict"] == results.verdict["result"]
        assert row["test_winners"] == results.verdict["test_winners"]
        assert row["tau_b"] == results.summary["agreement"]["auprc"]["tau_b"]
    assert table.loc["wide_margin", "verdict"] == "good_enough"


def test_each_analysis_has_its_own_features_report_and_lineage(first):
    pulse = pd.read_csv(first.folder / "pulse.csv").set_index(["hour", "id"])["value"]
    for folder, prefix, last_hour in [("", "", 36), ("sensitivity/window_24", "sensitivity/window_24/", 18)]:
        features = load_results(first.current / folder).features
        assert list(features["pulse_last"]) == list(pulse[last_hour][features["case_id"].astype(int)])
        traced = trace(first.project, f"{prefix}report").ancestry.steps
        windows = [step.record.settings["window"] for step in traced if step.record.asset == "measurements"]
        assert windows == [24 if prefix else 48]
        assert not any(step.deleted_inputs for step in traced)
    assert 'href="sensitivity/window_24/report.html"' in (first.current / "shareable/report.html").read_text()
    assert "window_24" in (first.current / "shareable/sensitivity/window_24/report.html").read_text()


def test_clean_keeps_all_that_the_analyses_use(first):
    found = usage(first.project)
    assert (found.spare.files, found.left_alone) == ({}, [])


def test_the_schedule_notices_damage_to_an_analysis_and_a_run_repairs_it(first, monkeypatch):
    monkeypatch.setattr(schedule, "QUIET_SECONDS", 0)
    with open_instance(first.project.folder.out) as instance:
        assert isinstance(schedule.tick(first.project, instance), dg.SkipReason)
        shutil.rmtree(first.current / "sensitivity/window_24")
        assert isinstance(schedule.tick(first.project, instance), dg.RunRequest)
    run_study(first.project)
    assert damaged_files(first.current) == []


def test_an_added_analysis_is_planned_and_trained_alone(first):
    project = project_in(first.folder, VARIANTS | ADDED | {"window_12_again": ADDED["window_12"]})
    plan = make_plan(project)
    fits = {name: sum(row.fits for row in variant.training) for name, variant in plan.variants.items()}
    assert fits == {"window_24": 0, "wide_margin": 0, "window_12": FITS, "window_12_again": 0}
    assert plan.seconds == 0 < plan.seconds_with_variants

    project = project_in(first.folder, VARIANTS | ADDED)
    before = len(stored(project, "fit"))
    result = materialise(project, dg.AssetSelection.groups("small_sensitivity_window_12"))
    assert result.success
    assert len(stored(project, "fit")) - before == before / 2
    assert project.folder.linked("current") == first.current
    (event,) = result.asset_materializations_for_node("small__sensitivity__window_12__report")
    alone = Path(event.metadata["dagster/uri"].value).parent
    assert report_address(alone) in event.metadata["report"].value

    finished = run_study(project)
    assert finished.fits == Tally(trained=0, reused=4 * FITS)
    assert list(load_results(finished.published).sensitivity_analyses["name"]) == ["main", *sorted(VARIANTS | ADDED)]
    assert load_results(alone).summary == load_results(finished.published / "sensitivity/window_12").summary


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"eras": {"test": [2030, 2031]}}, "test"),
        ({"source": {"include": {"Old": "age > 88"}}}, "outcome|cases"),
        ({"source": {"predictors": ["age", "presure"]}}, "presure"),
        ({"source": {"predictors": ["age", "discharged"]}}, "discharged"),
        ({"algorithms": ["lightgbm", "xgbost"]}, "xgbost"),
    ],
)
def test_an_analysis_that_cannot_run_is_refused_before_anything_is_trained(tmp_path, changes, message):
    project = project_in(tmp_path, {"faulty": changes})
    with pytest.raises(InputError, match=rf"(?s)^sensitivity_analyses\.faulty: .*({message})"):
        run_study(project)
    assert stored(project, "tuning") == []


def test_the_ui_refuses_a_leaking_analysis_before_anything_is_trained(tmp_path):
    project = project_in(tmp_path, {"faulty": {"source": {"predictors": ["age", "discharged"]}}})
    result = materialise(project, [f"small/{asset}" for asset in project.blueprint.assets])
    messages = {event.step_failure_data.user_failure_data.description for event in result.get_step_failure_events()}
    assert [message.startswith("sensitivity_analyses.faulty: A check failed") for message in messages] == [True]
    assert stored(project, "tuning") == []
