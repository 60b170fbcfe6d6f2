"""Given hyperparameters, the designs that take them, and the entries of `algorithms` that are refused."""

import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.learners.catalogue import BUILT_IN, OPTIONAL, VARIANTS
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets.pipeline.steps.fits import FitStep
from rankshift_assets.pipeline.steps.tuning import TrialStep
from rankshift_assets.training.tuning import propose
from rankshift_assets_tests.helpers import write_study

TREE = {"name": "tree", "class": "sklearn.tree.DecisionTreeClassifier"}
LEARNERS = [*BUILT_IN.values(), *OPTIONAL.values()]
LEARNERS += [learner for variants in VARIANTS.values() for learner in variants.values()]


def graph_of(folder, entry, **keys):
    study = load_study(write_study(folder, algorithms=[entry, "catboost"], **keys))
    return Graph(Snapshot(study=study, forward_periods=2))


def given(name, **params):
    return {"name": name, "params": {"random": params, "temporal": params}}


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_default_spaces_hold_only_allowed_values(learner):
    allowed = learner.allowed()
    for quick in (False, True):
        for number in (1, 2):
            params = propose(learner.space(quick), [], "auprc", number)
            assert [name for name, value in params.items() if not allowed[name].includes(value)] == []
            assert learner.conflict(params) is None


def test_designs_by_time_take_the_temporal_values_and_nothing_is_tuned(tmp_path):
    entry = {"name": "logistic_regression", "params": {"random": {"C": 1}, "temporal": {"C": 2}}}
    graph = graph_of(
        tmp_path,
        entry,
        designs={"rolling": 1, "past_random": True, "random_repeats": 1},
        budget={"preset": "quick", "placebos": 19, "tune_placebos": True},
    )
    steps = [step for step in graph.steps if step.asset.startswith(("fit/log", "placebo/log", "tuning/log"))]
    assert not any(isinstance(step, TrialStep) for step in steps)
    values = {(step.splits.design.id.kind, step.tuning.params["C"]) for step in steps if isinstance(step, FitStep)}
    assert {kind for kind, value in values if value == 1} == {"random", "past_random", "subsample"}
    assert {kind for kind, value in values if value == 2} == {
        "temporal",
        "rolling",
        "forward",
        "forward_latest",
        "placebo",
    }


def test_what_params_leaves_out_is_fixed_by_the_space_or_takes_its_default(tmp_path):
    space = {"patience": 0, "rounds": {"low": 7, "high": 7}, "num_leaves": {"low": 4, "high": 8}}
    params = graph_of(tmp_path, given("lightgbm", num_leaves=200) | {"space": space}).algorithms[0].given_params
    assert params["random"] == {
        "num_leaves": 200,
        "patience": 0,
        "rounds": 7,
        "learning_rate": 0.05,
        "min_data_in_leaf": 30,
        "bagging_fraction": 0.8,
        "feature_fraction": 0.5,
        "lambda_l2": 5.0,
    }


def test_a_users_class_takes_given_params(tmp_path):
    params = graph_of(tmp_path, given("tree", max_depth=None) | TREE).algorithms[0].given_params
    assert params == {"random": {"max_depth": None}, "temporal": {"max_depth": None}}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (given("xgboost", max_dept=3), "params.random: no hyperparameter 'max_dept'. Did you mean 'max_depth'"),
        (given("tree", depth=3) | TREE, "params.random: no hyperparameter 'depth'"),
        (given("xgboost", subsample=1.5), "params.random.subsample: 1.5 is not valid. It must be a number above 0 and"),
        (given("xgboost", rounds=10.5), "It must be a whole number, 1 or more"),
        (given("xgboost", rounds=True), "It must be a whole number, 1 or more"),
        (given("logistic_regression", C=float("nan")), "It must be a finite number above 0"),
        (given("random_forest", max_samples=1), "max_samples: 1 is not valid. It must be a share of the cases with a"),
        (given("xgboost", rounds=[1, 2]), "give one value"),
        (given("ft_transformer", d_token=30, n_heads=8), "'d_token' must be a multiple of 'n_heads'"),
        (given("xgboost") | {"space": {"rounds": [10, 20]}}, "params.random: 'rounds' is missing"),
        (given("ensemble"), "ensemble.params: it has no hyperparameters"),
        ({"name": "mlp", "params": {"random": {}}}, "'temporal' is missing"),
        ({"name": "mlp", "params": {"random": {}, "temporl": {}}}, "Did you mean 'temporal'"),
        ({"name": "mlp", "space": {"stop_on": "auroc"}}, "It must be log_loss or auprc"),
        ({"name": "mlp", "space": {"dropout": {"low": 0, "high": 1}}}, "space.dropout: 1 is not valid"),
        ({"name": "mlp", "variant": "scikit-learn", "space": {"hidden_layers": "8,4"}}, "such as 256 or 256x128"),
        ({"name": "mlp", "variant": "sklearn"}, "there is no 'sklearn'. Give scikit-learn"),
        ({"name": "xgboost", "variant": "reduced"}, "only mlp and tft have variants"),
        ({"name": "xgboost", "static_predictors": False}, "only a sequence model can do without them"),
        ({"name": "ensemble", "class_weights": "balanced"}, "ensemble: it is not trained"),
    ],
)
def test_refusals(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        graph_of(tmp_path, entry)


@pytest.mark.parametrize(
    ("entry", "keys"),
    [
        ({"class_weights": "balanced"}, {}),
        ({"variant": "scikit-learn"}, {}),
        ({}, {"preprocessing": {"scaling": "standard"}}),
    ],
)
def test_a_key_that_changes_the_training_changes_the_fingerprints_of_fits(tmp_path, entry, keys):
    before = graph_of(tmp_path, {"name": "mlp"}).assets["fit/mlp/random"][0]
    after = graph_of(tmp_path, {"name": "mlp"} | entry, **keys).assets["fit/mlp/random"][0]
    assert before.recipe != after.recipe
