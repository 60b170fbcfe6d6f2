"""The ensemble, from the study file to an exported model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from rankshift_assets import load_model, load_results
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets.pipeline.steps.training import TrainingStep
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

HALVES = """
from sklearn.linear_model import LogisticRegression
from rankshift_assets import Learner

class Age(Learner):
    def read(self, inputs):
        return inputs.numeric[:, :1]

    def fit(self, train, validation):
        self.model = LogisticRegression().fit(self.read(train.inputs), train.outcome)

    def predict(self, inputs):
        return self.model.predict_proba(self.read(inputs))[:, 1] ** (1 + self.seed / 10)

class Pulse(Age):
    hourly = True

    def read(self, inputs):
        return inputs.values[:, 0]
"""
AGE, PULSE = ({"name": name.lower(), "class": f"halves.{name}"} for name in ("Age", "Pulse"))
LONG = {"path": "rows.csv", "signal": "signal", "value": "value", "hour": "hour", "window_hours": 2}


def graph_of(folder, *algorithms, **keys):
    return Graph(Snapshot(study=load_study(write_study(folder, algorithms=list(algorithms), **keys))))


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """Each member sees one of the two things that tell the outcome, so their mean is the best."""
    folder, cases = tmp_path_factory.mktemp("ensemble"), made_up_cases(1800)
    pulse = np.random.default_rng(1).normal(size=len(cases)) + 1.2 * cases["died"]
    pd.DataFrame({"id": cases["id"], "hour": 0, "signal": "pulse", "value": pulse}).to_csv(folder / "rows.csv")
    (folder / "halves.py").write_text(HALVES)
    keys = {"algorithms": ["ensemble", PULSE, AGE], "analysis": {"resamples": 100}}
    return Local(write_study(folder, cases, {"measurements": LONG}, **keys))


@pytest.fixture(scope="module")
def results(local):
    return load_results(local.publish())


@pytest.mark.parametrize(
    ("algorithms", "message"),
    [
        (["lightgbm", "ensemble"], "two or more other algorithms, and has lightgbm alone"),
        (["lightgbm", "mlp", {"name": "ensemble", "members": []}], "and has none"),
        (["lightgbm", "mlp", {"name": "ensemble", "members": ["mlp", "MLP"]}], "and has mlp alone"),
        (["lightgbm", "mlp", {"name": "ensemble", "members": ["mlp", "ensemble"]}], "'ensemble' is not another"),
        (["lightgbm", "mlp", {"name": "ensemble", "members": ["mlp", "lightgmb"]}], "mean 'lightgbm'"),
        (["lightgbm", "mlp", {"name": "ensemble", "space": {"weights": 1}}], "no hyperparameters"),
        (["lightgbm", {"name": "mlp", "members": ["lightgbm"]}], "only the built-in 'ensemble'"),
    ],
)
def test_what_is_refused(tmp_path, algorithms, message):
    with pytest.raises(InputError, match=message):
        graph_of(tmp_path, *algorithms)


def test_a_users_class_may_still_bear_its_name(tmp_path):
    graph = graph_of(tmp_path, "lightgbm", {"name": "ensemble", "class": "sklearn.ensemble.BaggingClassifier"})
    assert isinstance(graph.assets["fit/ensemble/random"][0], TrainingStep)


def test_it_has_every_asset_of_a_member_and_trains_nothing_more(tmp_path):
    keys = {
        "source": {"site": "ward"},
        "designs": {"sites": 2, "past_random": True, "random_repeats": 1},
        "budget": {"preset": "quick", "placebos": 19, "tune_placebos": True},
    }
    without = graph_of(tmp_path, "lightgbm", "mlp", "xgboost", **keys)
    graph = graph_of(
        tmp_path, {"name": "ensemble", "members": ["mlp", "lightgbm"]}, "xgboost", "mlp", "lightgbm", **keys
    )

    def trained(graph):
        return {step.identity for step in graph.steps if isinstance(step, TrainingStep)}

    def places(name):
        steps = [
            step
            for step in graph.models.fits + graph.models.placebos + graph.models.tunings
            if step.algorithm.name == name
        ]
        return [(step.asset.replace(name, ""), step.part, step.partition) for step in steps]

    assert trained(graph) == trained(without)
    assert places("ensemble") == places("mlp")
    assert {"fit//forward", "fit//site_2", "placebo/"} <= {asset for asset, *_ in places("ensemble")}
    for step in [*graph.assets["placebo/ensemble"], *graph.assets["fit/ensemble/forward"]]:
        assert [(each.algorithm.name, each.part) for each in step.members] == [
            ("lightgbm", step.part),
            ("mlp", step.part),
        ]


def test_its_risks_are_the_mean_of_its_members_for_each_case_design_and_seed(local):
    made = local.make("predictions")
    rows = made.frame("predictions")
    wide = rows.pivot(index=["design", "seed", "split", "case_id", "outcome"], columns="algorithm", values="risk")
    np.testing.assert_array_equal(wide["ensemble"], (wide["age"] + wide["pulse"]) / 2)
    tested = wide.loc[("temporal", 1, "test")].reset_index()
    fit = next(fit for fit in made.result.fits if (fit.algorithm, fit.design, fit.seed) == ("ensemble", "temporal", 1))
    assert fit.test_auprc == pytest.approx(average_precision_score(tested["outcome"], tested["ensemble"]))


def test_its_cost_is_its_members_also_after_a_longer_search_that_chooses_the_same(tmp_path):
    (tmp_path / "halves.py").write_text(HALVES)
    for trials in (1, 2):
        keys = {
            "algorithms": [AGE, AGE | {"name": "twin"}, "ensemble"],
            "budget": {"preset": "quick", "trials": trials},
        }
        local = Local(write_study(tmp_path, **keys))
        seconds = {name: local.make(f"tuning/{name}/random").result.cpu_seconds for name in ("age", "twin", "ensemble")}
        assert seconds["ensemble"] == seconds["age"] + seconds["twin"]


@pytest.mark.slow
def test_the_plan_times_only_its_members(local, tmp_path):
    plan = make_plan(Local(local.project.study.folder / "study.yaml", tmp_path).project)
    assert {row.algorithm: row.trials for row in plan.training} == {"ensemble": 0, "pulse": 4, "age": 4}


@pytest.mark.slow
def test_once_recommended_it_is_explained_through_both_members(results):
    shift = results.summary["shift"]
    assert results.answer["recommended"] == shift["algorithm"] == results.summary["updating"]["algorithm"] == "ensemble"
    relied_on = {row["name"] for row in shift["predictors"] if row["reliance_before"] > 0.02}
    assert relied_on == {"age", "pulse"}


@pytest.mark.slow
def test_the_report_says_that_it_was_averaged_and_not_tuned(results):
    page = " ".join((results.path / "report.html").read_text().lower().split())
    assert "for each kind of split, age and pulse were each tuned" in page
    assert "its risk was the mean of those of age and pulse" in page
    assert "time is the sum of its members" in " ".join(
        (results.path / "shareable/tables/tuning.tex").read_text().split()
    )


@pytest.mark.slow
def test_an_export_gives_the_tested_risks_and_a_refit_gives_the_mean_of_its_members_refits(
    local, results, tmp_path, monkeypatch
):
    folder = local.project.study.folder
    # Each algorithm would otherwise be refitted by its own updating advice.
    monkeypatch.setattr("rankshift_assets.pipeline.publishing.final_model._updating", lambda *_, **__: None)

    def risks(name, *, tested=False):
        export(local.project, to := tmp_path / f"{name}-{tested}", name, tested=tested)
        return load_model(to).score(folder / "cases.csv", folder / "rows.csv").risks.set_index("case_id")["risk"]

    stored = results.predictions.query("algorithm == 'ensemble' and design == 'temporal' and seed == 0")
    np.testing.assert_allclose(risks("ensemble", tested=True)[stored["case_id"]], stored["risk"], rtol=1e-12)
    np.testing.assert_allclose(risks("ensemble"), (risks("age") + risks("pulse")) / 2, rtol=1e-12)
    assert "mean of those of age, pulse" in (tmp_path / "ensemble-False/MODEL_CARD.md").read_text()


@pytest.mark.slow
def test_the_methods_do_not_claim_that_it_was_tuned(results):
    assert "age and pulse were each tuned" in results.summary["methods"]
    assert "Ensemble was not tuned: its risk was the mean of those of age and pulse." in results.summary["methods"]
