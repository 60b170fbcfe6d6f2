"""The default study, which judges every forward period."""

import json

import dagster as dg
import duckdb
import joblib
import pandas as pd
import pytest

import rankshift_assets
from rankshift_assets.engine.step import ancestry
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.runs import all_seeds
from rankshift_assets.pipeline import demo
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.publishing.final_model import final_model
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets.pipeline.steps.training import TrainingStep
from rankshift_assets.report.results import read_results
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, rankshift, write_study

pytestmark = pytest.mark.slow
CASES = made_up_cases(1500)


def test_a_run_gives_the_answer_first_and_compare_repeats_it(tmp_path):
    printed = rankshift("run", write_study(tmp_path, CASES, designs=None), "--out", tmp_path / "out").stdout
    results = rankshift_assets.load_results(tmp_path / "out/small")
    answer, page = results.answer, (results.path / "report.html").read_text()
    assert printed.index(answer["title"]) < printed.index(answer["headline"]) < printed.index("Does a random split")
    assert page.index(answer["headline"]) < page.index("</header>") < page.index("selecting on a random split cost?")
    assert printed.endswith("learning curves: 6 trained, 0 reused\nfits: 24 trained, 0 reused\n")
    judged = results.splits.query("design_kind in ('forward', 'forward_latest') and split == 'test'").merge(
        results.cohort
    )
    assert [results.verdict[key] for key in ("periods", "cases", "positives")] == [
        4,
        len(judged),
        judged["outcome"].sum(),
    ]
    again = rankshift_assets.compare(results.predictions, resamples=200)
    assert again.verdict["regret"] == pytest.approx(results.verdict["regret"])
    assert again.answer["training_size"] == answer["training_size"]
    curve = results.learning_curve
    assert list(curve) == ["algorithm", "training_cases", "score", "low", "high"]
    assert sorted(set(curve["training_cases"])) == pytest.approx([131, 262, 525, 1050], abs=3)
    assert (results.path / "shareable/figures/learning_curve.png").exists()
    assert (
        "forward_2"
        in rankshift("lineage", tmp_path / "study.yaml", "fit/lightgbm/forward/1", "--out", tmp_path / "out").stdout
    )


def test_the_size_that_the_answer_names_is_the_exports(tmp_path):
    local = Local(write_study(tmp_path, CASES, **CHEAPEST))
    results = read_results(local.publish())
    exported = final_model(local.project, local.graph, results, None, tested=False)
    assert results.comparison.recommendation.training_size.export == pytest.approx(exported.training.cases, abs=2)


def test_forward_seeds_take_contending_trials_and_the_protocols_seeds_the_best(tmp_path):
    budget = {"preset": "quick", "trials": 4, "seeds": 4}
    local = Local(write_study(tmp_path, CASES, designs=None, budget=budget))
    tuned = local.make("tuning/logistic_regression/temporal").result

    def fitted_with(asset, design):
        fits = [fit for fit in local.graph.assets[asset] if fit.splits.design.name == design]
        entries = [[local.store.make(step, "test", duckdb.connect) for step in ancestry([fit])][-1] for fit in fits]
        return [joblib.load(entry.path / "model.joblib")["learner"].params for entry in entries]

    assert fitted_with("fit/logistic_regression/temporal", "temporal") == [tuned.best_hyperparameters] * 4
    first, *others = fitted_with("fit/logistic_regression/forward", "forward_latest")
    assert first == tuned.best_hyperparameters
    assert any(params != first for params in others)
    assert all(params in [trial.params for trial in tuned.trials] for params in others)


def test_flipping_a_periods_outcomes_and_all_later_ones_changes_no_risk_in_it(tmp_path):
    def risks(cases):
        local = Local(write_study(tmp_path, cases, designs=None))
        local.make("fit/lightgbm/forward")
        fits = [local.store.get(fit).frame("predictions") for fit in local.graph.assets["fit/lightgbm/forward"]]
        return pd.concat(fits).query("design == 'forward_1' and split == 'test'")

    plain = risks(CASES)
    begins = CASES.set_index("id")["year"][plain["case_id"]].min()
    flipped = risks(CASES.assign(died=CASES["died"].mask(CASES["year"] >= begins, 1 - CASES["died"])))
    assert (plain["outcome"] != flipped["outcome"]).all()
    assert plain["risk"].to_list() == flipped["risk"].to_list()


def test_a_cohort_with_no_earlier_period_runs_whole_in_dagster(tmp_path):
    local = Local(write_study(tmp_path, made_up_cases(260), designs=None))
    assert local.graph.splits.forward == []
    defs = definitions([local.project])
    assert dg.materialize(defs.assets, resources=defs.resources, tags=all_seeds(local.project.study)).success
    assert json.loads((tmp_path / "out/small/current/results.json").read_text())["verdict"]["periods"] == 1


def test_on_mimic_the_periods_add_under_two_fifths_to_the_rows_that_the_protocol_trains_on(tmp_path):
    from rankshift_assets.sources.synthetic.release import write_release

    write_release(tmp_path / "release", 6000)
    project = Local(
        write_study(tmp_path, source={"kind": "mimic-iv", "path": "release"}, designs=None, budget="paper")
    ).project
    rows = {size.design: size.cases for size in project.preflight() if size.split == "train"}
    trainings = [step.splits.design.name for step in Graph(project.snapshot()).steps if isinstance(step, TrainingStep)]
    cost = pd.Series([rows.get(name, rows["temporal"]) for name in trainings], trainings)
    added = cost[cost.index.str.startswith("forward")].sum()
    assert 0.1 < added / (cost.sum() - added) < 0.4


def test_plan_says_what_the_answer_will_rest_on(tmp_path):
    expected = make_plan(Local(write_study(tmp_path, CASES, designs=None)).project).evidence
    assert (expected.periods, expected.margin) == (4, 0.02)
    assert expected.positives == CASES["died"][CASES["year"] >= 2012].sum()


def test_the_demo_plants_a_truth_that_a_booster_falls_for(tmp_path):
    study = demo.write(tmp_path)
    study.write_text(f"{study.read_text()}algorithms: [logistic_regression, lightgbm]\n")
    found = Local(study, tmp_path).make("verdict").result
    assert (found.verdict.result, found.findings.recommended) == ("worse", "logistic_regression")
    assert demo.found_the_truth(found.findings, found.verdict)
    assert not demo.found_the_truth(found.findings.model_copy(update={"as_good": ["lightgbm"]}), found.verdict)
