"""Contributions against Shapley values that are worked out from their definition."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import rankshift_assets as rankshift
from rankshift_assets.deployed.explanation import Explainer, risk_limits, typical_case
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import Baseline
from rankshift_assets.deployed.shapley import MOST_EXACT
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets_tests.deployed.small_study import SMALL
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study


def log_odds(x):
    return x[..., 0] - x[..., 1] * x[..., 2] + np.tanh(x[..., 0] * x[..., 3] + x[..., 4:].sum(-1) / 3)


def by_definition(case, baseline):
    count = len(case)
    coalitions = np.array(list(itertools.product([False, True], repeat=count)))
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    found = []
    for player in range(count):
        without = coalitions[~coalitions[:, player]]
        joined = without | (np.arange(count) == player)
        gains = log_odds(np.where(joined, case, baseline)) - log_odds(np.where(without, case, baseline))
        found.append(weights[without.sum(1)] @ gains)
    return found


@pytest.mark.parametrize(("count", "tolerance"), [(MOST_EXACT, 1e-9), (MOST_EXACT + 3, 0.1)])
def test_contributions_are_shapley_values(count, tolerance):
    rng, names = np.random.default_rng(0), [f"x{at}" for at in range(count)]
    cases, baseline = rng.normal(size=(20, count)), rng.normal(0, 0.3, count)
    cases[:, 5] = baseline[5]
    explainer = Explainer(
        lambda inputs: expit(log_odds(np.column_stack(list(inputs.columns.values())))),
        Baseline(table=dict(zip(names, baseline, strict=True)), hourly=None),
        [PredictorGroup(name, [name]) for name in names],
    )
    inputs, state = ModelInputs.of(pd.DataFrame(cases, columns=names)), np.random.get_state()[1].copy()
    found = explainer(inputs)
    exact = np.array([by_definition(case, baseline) for case in cases])
    assert np.abs(found.iloc[:, 1:].to_numpy() - exact).mean() < tolerance / 5
    np.testing.assert_allclose(found.iloc[:, 1:], exact, atol=3 * tolerance)
    np.testing.assert_allclose(found.sum(axis=1), log_odds(cases), atol=1e-9)
    np.testing.assert_allclose(explainer(inputs[3:4]), found[3:4], atol=1e-12)
    assert not found["contribution_x5"].round(12).any()
    assert (np.random.get_state()[1] == state).all()


def test_the_baseline_is_typical_and_has_no_single_patients_value():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"lab": rng.normal(50, 5, 301), "ward": ["a", "a", "b"] * 100 + ["c"], "seldom": np.nan})
    table.loc[:99, "seldom"] = 1.0
    hourly = np.full((301, 2, 1), np.nan)
    hourly[:, 0] = 7
    found = typical_case(table, hourly, np.arange(301))
    assert found.table == {"lab": pytest.approx(50, abs=1), "ward": "a", "seldom": None}
    assert found.table["lab"] not in set(table["lab"])
    assert found.hourly == [[7], [None]]


def test_only_a_model_that_reaches_the_bounds_gets_limits():
    assert risk_limits(np.array([1e-30, 0.2, 1.0])) is None
    limits = risk_limits(np.array([0, 0.1, 0.2]))
    assert (limits.low, limits.high) == (0.001, 0.991)


def only_the_old_die(count, seed):
    cases = made_up_cases(count, seed=seed)
    chance = np.where(cases["age"] > cases["age"].quantile(0.7), 0.5, 0)
    return cases.assign(died=(np.random.default_rng(seed).random(count) < chance).astype(int))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_forest_whose_typical_case_has_no_risk_has_moderate_contributions_that_add_up(tmp_path):
    forest = {"name": "random_forest", "space": {"n_estimators": 30, "max_features": 1.0}}
    local = Local(write_study(tmp_path, only_the_old_die(900, 0), algorithms=["logistic_regression", forest], **SMALL))
    local.make("report")
    recipe = export(local.project, tmp_path / "forest", "random_forest")
    assert export(local.project, tmp_path / "regression", "logistic_regression").risk_limits is None
    later = only_the_old_die(600, 1).assign(year=2021, id=lambda cases: cases["id"] + 5000)
    later.to_csv(tmp_path / "later.csv", index=False)
    line = recalibrate(tmp_path / "forest", tmp_path / "later.csv", tmp_path / "child").recalibrations[-1].line
    low = recipe.risk_limits.low
    assert low == pytest.approx(0.15 / 100, abs=0.0006)
    for name, least in {"forest": low, "child": line(np.array([low]))[0]}.items():
        explained = rankshift.load_model(tmp_path / name).predict(later, explain=True).dropna(subset="risk")
        assert (explained["risk"] < least).mean() > 0.5
        assert explained["baseline"].iloc[0] == pytest.approx(logit(least))
        total = explained.filter(regex="^(baseline|contribution_)").sum(axis=1)
        np.testing.assert_allclose(total, logit(explained["risk"].clip(lower=least)), atol=1e-5)
        assert f"any risk under {least:.3g} as" in (tmp_path / name / "MODEL_CARD.md").read_text()
