"""Each algorithm of `init --replicate --published-params`, against a counterpart written with its library alone."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from torch import nn
from torch.nn import functional

from rankshift_assets.config.loading import validated
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.onnx_file import to_onnx
from rankshift_assets.deployed.runtime import OnnxModel
from rankshift_assets.learners.algorithms import algorithms
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.sources.kinds import replication
from rankshift_assets.training import fitting
from rankshift_assets.training.refitting import FittedModel

TRAIN = np.arange(512)
VALIDATION = np.arange(512, 700)
TEST = np.arange(700, 800)
NUMBERS = ["a", "b", "c", "d"]
HOURS = 6
SIGNALS = 3
SEED = 3
BRIEF = {"rounds": 15, "n_estimators": 10, "epochs": 2}


def made_up_cases():
    """Every value is shared by ten patients or more, so the pooling of rare values changes nothing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice([0.0, 1, 2, 3, 5, 8, 40], (800, 4)), columns=NUMBERS)
    table["ward"] = rng.choice(["east", "north", "south"], 800)
    hourly = rng.integers(0, 7, (800, HOURS, SIGNALS)).astype(np.float32)
    log_odds = -4.5 + 0.05 * table["a"] + (table["ward"] == "east") + 0.6 * hourly[:, -2:, 0].mean(1)
    outcome = (rng.random(800) < expit(log_odds)).to_numpy(int)
    table[NUMBERS] = table[NUMBERS].mask(rng.random((800, 4)) < 0.15)
    hourly[rng.random(hourly.shape) < 0.3] = np.nan
    return table, hourly, outcome


TABLE, HOURLY, OUTCOME = made_up_cases()
WEIGHT = compute_sample_weight("balanced", OUTCOME[TRAIN])


def plain_matrix():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    transformer = make_column_transformer((numbers, NUMBERS), (OneHotEncoder(sparse_output=False), ["ward"]))
    return transformer.fit(TABLE.iloc[TRAIN]).transform(TABLE).astype(np.float32)


def plain_tensor():
    """The standardised hours with values carried forward, and the training mean before the first reading."""
    scaler = StandardScaler().fit(HOURLY[TRAIN].reshape(-1, SIGNALS))
    cases = [pd.DataFrame(scaler.transform(case)).ffill().fillna(0) for case in HOURLY]
    return torch.tensor(np.array(cases), dtype=torch.float32)


MATRIX = plain_matrix()


@pytest.fixture(scope="module")
def fit(synthetic_release):
    """Return a function that fits an algorithm as the study file says, with the `random` values and any changes."""
    study = validated(yaml.safe_load(replication(synthetic_release, published_params=True)), synthetic_release)
    by_name = {algorithm.name: algorithm for algorithm in algorithms(study, {}, hourly=True)}
    cases = pd.DataFrame({"patient_id": np.arange(800), "outcome": OUTCOME, "weight": 1.0})

    def fitted(name, **changes):
        algorithm = by_name[name]
        params = {key: (BRIEF | changes).get(key, value) for key, value in algorithm.given_params["random"].items()}
        predictors = fitting.Predictors(TABLE, HOURLY if algorithm.learner.hourly else None)
        preprocessing = fitting.Preprocessing(
            study.preprocessing.missing_indicators, study.preprocessing.scaling, algorithm.static_predictors
        )
        data = fitting.prepare_training(predictors, cases.iloc[TRAIN], cases.iloc[VALIDATION], preprocessing)
        return FittedModel(data.preprocessor, fitting.fit(algorithm, params, SEED, 1, data))

    return fitted


def risks(model):
    return model.risks(fitting.Predictors(TABLE, HOURLY).at(TEST))


def assert_same_risks(model, classifier, *, dtype=np.float32, tolerance=1e-6, **fit_arguments):
    matrix = MATRIX.astype(dtype)
    expected = classifier.fit(matrix[TRAIN], OUTCOME[TRAIN], **fit_arguments).predict_proba(matrix[TEST])[:, 1]
    assert expected.std() > 0.01
    np.testing.assert_allclose(risks(model), expected, atol=tolerance)


def test_imputation_scaling_and_one_hot_columns_are_scikit_learns(fit):
    np.testing.assert_allclose(fit("logistic_regression").preprocessor(TABLE).matrix(), MATRIX, atol=1e-6)


def test_logistic_regression(fit):
    plain = LogisticRegression(C=3.74, l1_ratio=0.392, class_weight="balanced", solver="saga", tol=1e-8, max_iter=9999)
    assert_same_risks(fit("logistic_regression"), plain, dtype=float, tolerance=1e-5)


def test_the_random_forest_is_as_close_to_scikit_learns_as_two_seeds_of_that_are(fit):
    def plain_risks(seed):
        plain = RandomForestClassifier(
            200, max_depth=18, min_samples_leaf=13, max_features=0.516, class_weight="balanced", random_state=seed
        )
        return plain.fit(MATRIX[TRAIN], OUTCOME[TRAIN]).predict_proba(MATRIX[TEST])[:, 1]

    expected = plain_risks(0)
    distance = np.abs(risks(fit("random_forest", n_estimators=200)) - expected).mean()
    assert distance < 1.5 * np.abs(plain_risks(1) - expected).mean()


def test_xgboost(fit):
    from xgboost import XGBClassifier

    plain = XGBClassifier(
        n_estimators=15,
        max_depth=5,
        learning_rate=0.0301,
        subsample=0.62,
        colsample_bytree=0.569,
        min_child_weight=12,
        reg_lambda=0.126,
        reg_alpha=0.879,
        random_state=SEED,
        n_jobs=1,
    )
    assert_same_risks(fit("xgboost"), plain, sample_weight=WEIGHT)


def test_lightgbm_whose_row_sampling_has_no_effect(fit):
    from lightgbm import LGBMClassifier

    plain = LGBMClassifier(
        n_estimators=15,
        num_leaves=104,
        learning_rate=0.184,
        min_child_samples=86,
        subsample=0.6,
        colsample_bytree=0.583,
        reg_lambda=0.0081,
        class_weight="balanced",
        random_state=SEED,
        n_jobs=1,
        verbosity=-1,
    )
    assert_same_risks(fit("lightgbm"), plain)


def test_catboost(fit):
    from catboost import CatBoostClassifier

    plain = CatBoostClassifier(
        iterations=15,
        depth=7,
        learning_rate=0.0435,
        l2_leaf_reg=2.69,
        random_seed=SEED,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    assert_same_risks(fit("catboost"), plain, sample_weight=WEIGHT)


def test_the_mlp_is_scikit_learns_and_has_no_class_weights(fit):
    plain = MLPClassifier(
        (256, 128),
        alpha=0.00234,
        learning_rate_init=0.000124,
        early_stopping=True,
        n_iter_no_change=15,
        max_iter=300,
        random_state=SEED,
    )
    assert_same_risks(fit("mlp", hidden_layers="256x128", epochs=300), plain)
    assert plain.n_iter_ < 300


def test_an_lstm_on_the_tensor_alone_is_trained_by_plain_adamw_and_stopped_on_auprc(fit, monkeypatch):
    # The plain script below trains in float32, so the learner does too.
    monkeypatch.setattr("rankshift_assets.learners.networks.precision.has_fast_bfloat16", lambda: False)
    model = fit("lstm", d_hidden=8, dropout=0.0, batch_size=32, learning_rate=0.03, weight_decay=0.1, epochs=60)
    hours = plain_tensor()
    torch.manual_seed(SEED)
    layers = nn.ModuleList([nn.LSTM(SIGNALS, 8, batch_first=True), nn.Linear(8, 1)])
    nn.init.constant_(layers[0].bias_ih_l0[8:16], 2.0)
    optimiser = torch.optim.AdamW(layers.parameters(), 0.03, weight_decay=0.1)
    outcome = torch.tensor(OUTCOME, dtype=torch.float32)
    weight = torch.tensor(WEIGHT, dtype=torch.float32)

    def log_odds(rows):
        return layers[1](layers[0](hours[rows])[0][:, -1]).squeeze(1)

    scores = []
    states = []
    while len(scores) < 60 and (not scores or len(scores) - 1 - np.argmax(scores) < 8):
        for rows in torch.randperm(len(TRAIN)).split(32):
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(log_odds(rows), outcome[rows], weight[rows]).backward()
            optimiser.step()
        scores.append(average_precision_score(OUTCOME[VALIDATION], log_odds(VALIDATION).detach()))
        states.append(copy.deepcopy(layers.state_dict()))
    assert 9 < len(scores) < 60
    layers.load_state_dict(states[np.argmax(scores)])
    np.testing.assert_allclose(risks(model), log_odds(TEST).sigmoid().detach(), atol=1e-3)


def plain_attention(ours, n_heads):
    """Return PyTorch's attention layer with the weights of ours."""
    plain = nn.MultiheadAttention(ours.query.in_features, n_heads, batch_first=True)
    plain.in_proj_weight.copy_(torch.cat([ours.query.weight, ours.key.weight, ours.value.weight]))
    plain.in_proj_bias.copy_(torch.cat([ours.query.bias, ours.key.bias, ours.value.bias]))
    plain.out_proj.load_state_dict(ours.out.state_dict())
    return plain


@pytest.mark.parametrize("n_blocks", [1, 3])
def test_the_ft_transformer_has_full_attention_between_one_hot_tokens(fit, n_blocks):
    model = fit("ft_transformer", d_token=16, n_blocks=n_blocks, learning_rate=0.01)
    network = model.fitted.learner.model.network
    assert network.tokeniser.weight.shape == (MATRIX.shape[1], 16)
    with torch.no_grad():
        tokens = torch.tensor(MATRIX[TEST])[..., None] * network.tokeniser.weight + network.tokeniser.bias
        tokens = torch.cat([network.class_token.expand(len(TEST), 1, 16), tokens], 1)
        for block in network.blocks:
            assert block.narrow.in_features == 2 * 16
            normed = block.attention_norm(tokens)
            tokens = tokens + plain_attention(block.attention, 8)(normed, normed, normed)[0]
            signal, gate = block.widen(block.feed_norm(tokens)).chunk(2, -1)
            tokens = tokens + block.narrow(signal * gate.relu())
        expected = network.head(tokens[:, 0]).squeeze(1).sigmoid()
    np.testing.assert_allclose(risks(model), expected, atol=1e-5)


def test_the_reduced_tft(fit):
    model = fit("tft", d_hidden=8, learning_rate=0.01)
    network = model.fitted.learner.model.network
    hours = plain_tensor()[TEST]
    (output,) = network.head.layers
    with torch.no_grad():
        states, _ = network.lstm(network.projection(torch.sigmoid(network.gate(hours)) * hours))
        attended, _ = plain_attention(network.attention, 2)(states, states, states)
        expected = output(network.norm(states + attended)[:, -1]).squeeze(1).sigmoid()
    np.testing.assert_allclose(risks(model), expected, atol=1e-5)


@pytest.mark.parametrize(("name", "sees_the_mask"), [("lstm", False), ("tft", False), ("gru_d", True)])
def test_a_sequence_model_reads_no_static_predictor_and_only_gru_d_the_mask(fit, name, sees_the_mask):
    model = fit(name, d_hidden=8)
    inputs = model.preprocessor(TABLE, HOURLY)
    assert inputs.matrix().shape == (800, 0)
    repeated = replace(inputs, values=plain_tensor().numpy(), mask=np.ones_like(inputs.mask))
    is_same = np.allclose(model.fitted.risks(inputs), model.fitted.risks(repeated), rtol=0, atol=1e-6)
    assert is_same != sees_the_mask


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_the_onnx_file_gives_the_same_risks(fit, name):
    model = fit(name, d_hidden=8, d_token=16, hidden_layers="8x4")
    is_hourly = model.fitted.learner.hourly
    columns = [] if is_hourly else list(TABLE)
    file = to_onnx([model], columns, (HOURS, SIGNALS) if is_hourly else ())
    inputs = ModelInputs.of(TABLE[columns].iloc[TEST], HOURLY[TEST] if is_hourly else None)
    np.testing.assert_allclose(OnnxModel(file, columns).risks(inputs), risks(model), atol=1e-5)
