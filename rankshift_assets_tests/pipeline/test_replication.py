"""The study file of `init --replicate --published-params`, run on a small synthetic release and exported."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import kendalltau
from sklearn.metrics import average_precision_score

import rankshift_assets as rankshift
from rankshift_assets.deployed.recipe import NO_PROBABILITIES
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets.report.results import read_results
from rankshift_assets.report.sections import methods
from rankshift_assets.report.sections import published as published_section
from rankshift_assets.sources.kinds import replication
from rankshift_assets_tests.helpers import Local

pytestmark = pytest.mark.slow

BRIEF = {
    "logistic_regression": {"C": 0.01},
    "lightgbm": {"rounds": 5},
    "mlp": {"epochs": 2},
    "tft": {"epochs": 1},
}


@pytest.fixture(scope="module")
def study(synthetic_release, tmp_path_factory):
    keys = yaml.safe_load(replication(synthetic_release, published_params=True))
    keys["algorithms"] = [entry for entry in keys["algorithms"] if entry["name"] in BRIEF]
    for entry in keys["algorithms"]:
        for params in entry["params"].values():
            params |= BRIEF[entry["name"]]
    keys["algorithms"].append({"name": "ensemble", "members": ["lightgbm", "mlp"]})
    keys["budget"]["seeds"] = 2
    keys["analysis"]["resamples"] = 100
    path = tmp_path_factory.mktemp("replication") / "study.yaml"
    path.write_text(yaml.safe_dump(keys))
    local = Local(path)
    local.publish()
    return local


def scored(folder, release):
    return rankshift.load_model(folder).score(release, accept_drift=True)


def test_the_results_say_how_each_algorithm_was_trained(study):
    results = read_results(study.make("report").path).comparison
    tuned = results.tuning_under("temporal")
    assert {name for name, row in tuned.items() if row.params_given} == set(BRIEF)
    assert {name for name, row in tuned.items() if not row.class_weights} == {"mlp"}
    assert not any(row.trials for row in tuned.values())
    assert (tuned["tft"].variant, tuned["tft"].static_predictors) == ("reduced", False)
    assert tuned["lightgbm"].best_hyperparameters["num_leaves"] == 106
    assert results.tuning_under("random")["lightgbm"].best_hyperparameters["num_leaves"] == 104
    assert len(study.make("predictions").result.fits) == 5 * 2 * 2
    assert "tuning_curve" not in study.view("tuning/lightgbm/random")


def test_every_score_is_that_of_the_seeds_mean_risk(study):
    comparison = read_results(study.make("report").path).comparison
    predictions = study.make("predictions").frame("predictions")
    expected = {}
    for (algorithm, design, split), rows in predictions.groupby(["algorithm", "design", "split"]):
        cases = rows.groupby("case_id")[["outcome", "risk"]].mean()
        by_seed = [average_precision_score(fit["outcome"], fit["risk"]) for _, fit in rows.groupby("seed")]
        expected[algorithm, design, split] = (average_precision_score(cases["outcome"], cases["risk"]), np.std(by_seed))
    ranking = comparison.ranking
    for split, scores in {"test": ranking.scores, "validation": ranking.validation_scores}.items():
        reported = {(row.algorithm, row.design): (row.mean, row.sd) for row in scores if row.metric == "auprc"}
        assert len(reported) == 10
        for (algorithm, design), mean_and_sd in reported.items():
            assert mean_and_sd == pytest.approx(expected[algorithm, design, split], abs=1e-9)
    for row in comparison.recommendation.algorithms:
        assert row.score.estimate == pytest.approx(expected[row.algorithm, "temporal", "test"][0])
    random, temporal = (
        [expected[name, design, "test"][0] for name in comparison.algorithms] for design in ranking.compared
    )
    assert ranking.agreement["auprc"].tau_b == pytest.approx(kendalltau(random, temporal).statistic)


def test_the_scoring_of_seeds_changes_no_fit(study, tmp_path):
    keys = yaml.safe_load((study.project.study.folder / "study.yaml").read_text())
    del keys["analysis"]["seed_scoring"]
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
    other = Local(tmp_path / "study.yaml", study.project.study.folder / "out")
    assert other.make("predictions").fingerprint == study.make("predictions").fingerprint
    assert other.make("resamples").fingerprint != study.make("resamples").fingerprint


def test_the_published_table_is_previewed_beside_ours(study):
    report = study.make("report").path
    results = read_results(report)
    scores = pd.read_csv(report / "shareable/tables/published_auprc.csv").set_index(["Design", "Algorithm"])
    ours = next(row for row in results.comparison.ranking.ranked("temporal") if row.algorithm == "lightgbm")
    columns = ["This study", "Published", "Difference", "Seed SD", "Published SD"]
    expected = [ours.mean, 0.6372, ours.mean - 0.6372, ours.sd, 0.0019]
    assert list(scores.loc[("temporal", "lightgbm"), columns]) == pytest.approx(expected)
    assert np.isnan(scores.loc[("random", "xgboost"), "This study"])
    assert scores.loc[("random", "modified_sofa"), "This study"] > 0
    assert set(scores["Data"]) == {"synthetic"}
    cohort = study.make("cohort").frame("cohort")
    latest = cohort[cohort["era"] == "test"]
    counts = pd.read_csv(report / "shareable/tables/published_cases.csv").set_index("Era or split")
    assert counts.loc["2020 to 2022 (test)", "Difference in positives"] == latest["outcome"].sum() - 807
    assert counts.loc["All eras", "Difference in cases"] == len(cohort) - 32_315
    section = published_section.section(results.comparison, results.study)
    part = " ".join([section.answer, *section.sentences])
    assert part.startswith("This is a preview on synthetic patients")
    assert "does not follow the published protocol" in part
    assert "that study's choice is LightGBM under both designs" in part


def test_the_methods_and_caveats_are_true_of_this_study(study):
    results = read_results(study.make("report").path)
    for statement in (
        "scaled by the mean and standard deviation",
        "The hyperparameters of LightGBM, logistic regression, MLP and TFT were specified in advance",
        "the number of seeds (2 instead of 5); the hyperparameters of logistic regression, LightGBM, MLP and TFT;",
        "rankshift's own code replaced scikit-learn's for logistic regression;",
        "The categorical predictors were admission location, admission type, first care unit, race and sex.",
        "Insurance and marital status were missing for every case",
        "with that of the modified SOFA and the modified SAPS-II",
        "All but MLP had balanced class weights",
        "LightGBM grew all trees, without early stopping",
        "TFT stopped early on the validation AUPRC",
        "TFT had no static predictors",
        "compared by Kendall's tau-b",
        "risks were averaged over the seeds before scoring",
        "without the patients used for selection. One-sided",
    ):
        assert statement in results.methods
    assert "Optuna" not in results.methods
    assert "_" not in results.methods
    as_published = results.comparison.published_study.model_copy(update={"departures": ["params (of mlp, tft)"]})
    comparison = results.comparison.model_copy(update={"published_study": as_published})
    text = methods.text_of(results.model_copy(update={"comparison": comparison}), [], resamples=100)
    assert "of LightGBM and logistic regression were not tuned, but were those that the published study" in text
    assert "of MLP and TFT were specified in advance" in text
    caveats = " ".join(results.caveats)
    assert "cannot know on which patients they were tuned" in caveats
    assert "Class weights make the risks of" in caveats
    assert "luck of tuning, which was done" not in caveats


@pytest.mark.parametrize("name", ["logistic_regression", "tft", "ensemble"])
def test_a_tested_model_keeps_its_weighted_risks_and_says_so(study, synthetic_release, tmp_path, name):
    recipe = export(study.project, tmp_path, name, tested=True)
    result = scored(tmp_path, synthetic_release)
    stored = study.store.get(study.graph.assets[f"fit/{name}/temporal"][0]).frame("predictions")
    risks = stored["case_id"].map(result.risks.set_index("case_id")["risk"])
    np.testing.assert_allclose(risks, stored["risk"], rtol=0, atol=1e-5)
    assert NO_PROBABILITIES in result.warnings
    assert NO_PROBABILITIES in (tmp_path / "MODEL_CARD.md").read_text()
    assert (recipe.inputs == []) == (name == "tft")
    assert ("age" in {profile.predictor for profile in recipe.profiles}) == (name != "tft")


def test_an_export_of_a_weighted_model_is_recalibrated(study, synthetic_release, tmp_path):
    prevalence = study.make("cohort").frame("cohort")["outcome"].mean()
    assert study.make("fit/logistic_regression/random").frame("predictions")["risk"].mean() > 2 * prevalence
    recipe = export(study.project, tmp_path, "logistic_regression")
    result = scored(tmp_path, synthetic_release)
    assert len(recipe.recalibrations) == 1
    assert result.risks["risk"].mean() == pytest.approx(prevalence, abs=0.03)
    assert NO_PROBABILITIES not in result.warnings
    assert NO_PROBABILITIES not in (tmp_path / "MODEL_CARD.md").read_text()


def test_a_model_without_class_weights_is_not_recalibrated(study, tmp_path):
    recipe = export(study.project, tmp_path, "mlp")
    assert recipe.recalibrations == []
    assert NO_PROBABILITIES not in recipe.warnings


def test_the_equation_on_the_card_gives_the_risks_under_standard_scaling(study, tmp_path):
    equation = export(study.project, tmp_path, "logistic_regression", tested=True).equation
    stored = study.store.get(study.graph.assets["fit/logistic_regression/temporal"][0]).frame("predictions")
    table = study.features().loc[stored["case_id"]]
    log_odds = equation.intercept
    for term in equation.numbers:
        log_odds += (term.coefficient * (table[term.predictor] - term.centre) / term.spread).fillna(term.if_missing)
    for term in equation.categories:
        log_odds += table[term.predictor].fillna("").map(term.coefficients).fillna(term.otherwise)
    np.testing.assert_allclose(1 / (1 + np.exp(-log_odds)), stored["risk"], rtol=0, atol=1e-5)
    assert "sqrt" not in (tmp_path / "MODEL_CARD.md").read_text()


def test_a_plan_times_the_given_params(study, tmp_path):
    keys = yaml.safe_load((study.project.study.folder / "study.yaml").read_text())
    keys["algorithms"] = [entry for entry in keys["algorithms"] if entry["name"] in ("lightgbm", "mlp")]
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
    plan = make_plan(Local(tmp_path / "study.yaml").project)
    assert [(row.trials, row.fits, row.split_fits, row.subsample_fits) for row in plan.training] == [(0, 4, 0, 0)] * 2
    assert all(row.seconds > 0 for row in plan.training)
    assert not plan.wants_a_gpu
