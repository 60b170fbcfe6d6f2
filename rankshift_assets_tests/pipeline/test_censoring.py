"""Studies, validations and recalibrations of simulated cohorts in which the sick are censored sooner."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from benchmarks.censoring import HORIZON, SICK, draw_eras, weighted_three_ways
from rankshift_assets import load_model, load_results, migrations
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets_tests.helpers import Local, write_study

SOURCE = {
    "outcome": {"event": "event", "follow_up": "years", "horizon": HORIZON},
    "predictors": [f"x{number}" for number in range(5)],
}
TWO_ERAS = {"train": [1, 1], "test": [2, 2]}
SMALL = {"budget": {"preset": "quick", "trials": 1, "seeds": 1}, "analysis": {"resamples": 100}}


@pytest.fixture(scope="module")
def table():
    return draw_eras(np.random.default_rng(0), SICK, 3000)


def weights(rows):
    return rows.drop_duplicates("case_id").set_index("case_id")["weight"].sort_index().to_dict()


def competing_question(results):
    (text,) = (warning["detail"] for warning in results.answer["warnings"] if warning["kind"] == "sicker_leavers")
    return text


def test_a_validation_weights_by_the_risk_publishes_those_weights_and_asks(table, tmp_path):
    keys = {"algorithms": [], "existing_models": {"risk": {"column": "risk"}}, "eras": None}
    source = {"outcome": SOURCE["outcome"], "predictors": []}
    study = write_study(tmp_path, table[table["year"] == 2], source, **keys, analysis={"resamples": 100})
    study.write_text(study.read_text() + "algorithms: []\n")
    local = Local(study)
    local.make("report")
    results = load_results(local.project.folder.publish("current", [local.graph.report]))
    expected = weights(weighted_three_ways(table)["validate"])
    assert weights(results.cohort) == pytest.approx(expected)
    assert weights(pd.read_parquet(results.path / "existing_risks.parquet")) == pytest.approx(expected)
    assert "'source.outcome.competing'" in competing_question(results)
    assert "The risk was the validated model's own." in results.summary["methods"]


def splits_of(design, folder, table):
    eras = {"train": [1, 6], "validation": [7, 8], "test": [9, 10]}
    designs = {"rolling": 4, "sites": 2}
    local = Local(write_study(folder, table, SOURCE | {"site": "site"}, designs=designs, eras=eras, **SMALL))
    (wanted,) = (step for step in local.graph.assets["splits"] if step.design.name == design)
    return [local.store.make(step, "test", duckdb.connect) for step in ancestry([wanted])][-1].frame("splits")


@pytest.mark.parametrize("design", ["temporal", "forward_1", "rolling_1", "site_1", "random"])
def test_no_test_case_and_no_later_case_enters_a_designs_training_weights(design, table, tmp_path):
    table = table[:2500].assign(year=table["id"] % 10 + 1, site=(table["id"] // 10 % 4).astype("str"))
    before = splits_of(design, tmp_path / "before", table)
    is_seen = before["split"].isin(["train"] if design in ("temporal", "rolling_1") else ["train", "validation"])
    # This changes what the other cases say of risk and of censoring, and moves no case to another split.
    others = ~table["id"].isin(before["case_id"][is_seen])
    sooner = table["years"].mask(others & (table["years"] < HORIZON), table["years"] / 2)
    changed = table.assign(x0=table["x0"].mask(others, -table["x0"]), years=sooner)
    after = splits_of(design, tmp_path / "after", changed)
    assert weights(after[is_seen]) == weights(before[is_seen])
    assert weights(after[~is_seen]) != weights(before[~is_seen])


@pytest.mark.slow
def test_a_study_shares_one_set_of_weights_and_its_export_is_recalibrated_by_risk(table, tmp_path):
    existing = {"existing_models": {"true": {"column": "risk"}}}
    local = Local(write_study(tmp_path, table, SOURCE, eras=TWO_ERAS, **SMALL, **existing))
    results = load_results(local.publish())
    expected = weights(weighted_three_ways(table)["study"])
    temporal = results.predictions.query("design == 'temporal' and split == 'test'")
    assert weights(results.cohort.query("era == 'test'")) == pytest.approx(expected)
    assert weights(pd.read_parquet(results.path / "existing_risks.parquet")) == pytest.approx(expected)
    for _, rows in temporal.groupby("algorithm"):
        assert weights(rows) == pytest.approx(expected)
    regression = temporal.query("algorithm == 'logistic_regression'")
    assert regression["risk"].mean() == pytest.approx(table["risk"][regression["case_id"]].mean(), rel=0.1)
    assert "'source.outcome.competing'" in competing_question(results)
    assert results.summary["cohort"]["censoring_method"] == "by_risk"

    export(local.project, tmp_path / "model", algorithm="logistic_regression")
    later = draw_eras(np.random.default_rng(1), SICK, 20_000).assign(year=3)
    later.to_csv(tmp_path / "later.csv", index=False)
    recalibrate(tmp_path / "model", tmp_path / "later.csv", tmp_path / "child")
    risks = load_model(tmp_path / "child").predict(later)["risk"]
    assert risks.mean() == pytest.approx(later["risk"].mean(), rel=0.05)


def test_a_study_without_a_horizon_has_no_further_step(tmp_path):
    assets = Local(write_study(tmp_path)).graph.assets
    assert "cohort_as_read" not in assets
    assert list(assets["cohort"][0].inputs) == ["release"]


@pytest.mark.parametrize("kind", [{"verdict": {}}, {"validation": {}}])
def test_results_of_format_2_say_that_they_were_weighted_by_kaplan_meier(kind, monkeypatch):
    monkeypatch.setattr(migrations.format_2, "STUDY_CHANGES", ())
    for era, method in (({"effective_cases": 120}, "kaplan_meier"), ({}, None)):
        cohort = migrations.upgrade("results", {"format": 2, "cohort": {"eras": [era]}, **kind}, None)["cohort"]
        assert cohort.get("censoring_method") == method
        assert cohort["eras"] == [era]
