"""`model.onnx` gives the study's risks with ONNX Runtime and NumPy alone, and its card is enough to use it."""

import functools
import json
import math
import re
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import logit

import rankshift_assets as rankshift
from rankshift_assets.analysis.shift.recalibration import Recalibration
from rankshift_assets.deployed.checksums import with_checksums
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.onnx_file import to_onnx, with_recalibration
from rankshift_assets.deployed.recipe import read_recipe
from rankshift_assets.deployed.runtime import OnnxModel
from rankshift_assets.engine.records import write_record
from rankshift_assets.engine.results import to_json
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.conversion import graph, nodes
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.training.fitting import Fitted, Predictors
from rankshift_assets.training.preprocessing import Preprocessor
from rankshift_assets.training.refitting import FittedModel
from rankshift_assets_tests.deployed.small_study import BRIEF, NEW, ROWS, SMALL
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.learners import planted_cases
from rankshift_assets_tests.learners.planted_cases import LEARNERS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

RNG = np.random.default_rng(0)
CASES = made_up_cases().assign(
    ph=lambda cases: (7.4 - 0.1 * cases["died"] + RNG.normal(0, 0.1, 900)).round(1),
    load=lambda cases: np.where(RNG.random(900) < 0.8, RNG.integers(1, 9, 900), 10 ** RNG.uniform(5, 9, 900)),
    risk=RNG.random(900).round(2),
    pressure=lambda cases: cases["pressure"].mask(RNG.random(900) < 0.2),
)
PREDICTORS = ["age", "pressure", "ward", "ph", "load", "risk"]
ONLY_THE_RUNTIME = """
import sys
class Barred:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "onnxruntime"}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Barred())
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    ROWS.to_csv(folder / "long.csv", index=False)
    long = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4}
    algorithms = [
        {"name": name, "space": {key: value for key, value in BRIEF.items() if key in learner.space(True)}}
        for name, learner in LEARNERS.items()
    ]
    ensemble = {"name": "ensemble", "members": ["logistic_regression", "xgboost", "lstm"]}
    keys = SMALL | {"analysis": SMALL["analysis"] | {"alert": {"sensitivity": 0.8}}, "designs": {"forward": False}}
    source = {"predictors": PREDICTORS, "measurements": long}
    local = Local(write_study(folder, CASES, source, algorithms=[*algorithms, ensemble], **keys))
    local.publish()
    return local


@pytest.fixture(scope="module")
def exported(study, tmp_path_factory):
    @functools.cache
    def folder_of(name):
        export(study.project, folder := tmp_path_factory.mktemp(name), name, tested=True)
        return folder

    return folder_of


def stored(study, name):
    return study.make(f"fit/{name}/temporal").frame("predictions").set_index("case_id")["risk"]


@pytest.mark.parametrize("name", [*LEARNERS, "ensemble"])
def test_the_file_alone_gives_the_stored_risks(study, exported, name):
    folder, table, expected = exported(name), study.features().rename(columns={"risk": "risk_"}), stored(study, name)
    files = {"model.onnx", "check_cases.json", "recipe.json", "lineage.json", "MODEL_CARD.md"}
    assert {path.name for path in folder.iterdir()} == files
    session, feeds = onnxruntime.InferenceSession(folder / "model.onnx"), {}
    hourly = np.load(study.make("hourly_features").path / "hourly.npz")
    for each in session.get_inputs():
        if each.name in ("values", "mask"):
            feeds[each.name] = np.where(hourly["mask"], hourly[each.name], hourly[each.name].dtype.type(0))
        elif each.type == "tensor(string)":
            feeds[each.name] = table[[each.name]].fillna("").to_numpy(object)
        else:
            feeds[each.name] = table[[each.name]].to_numpy(np.float32)
    risks = pd.Series(session.run(["risk"], feeds)[0], table.index)
    np.testing.assert_allclose(risks[expected.index], expected, 0, 1e-5)
    alone = session.run(["risk"], {key: values[-1:] for key, values in feeds.items()})[0]
    assert alone == pytest.approx(risks.iloc[-1], abs=1e-6)
    by_command = rankshift.load_model(folder).predict(CASES, ROWS).set_index("case_id")["risk"]
    np.testing.assert_allclose(by_command[expected.index], expected, 0, 1e-5)


def test_the_cards_script_has_ten_lines_and_needs_no_other_package(exported):
    script = re.search(r"```python\n(.*?)\n```", (exported("ensemble") / "MODEL_CARD.md").read_text(), re.DOTALL)[1]
    assert len(script.splitlines()) <= 10
    subprocess.run([sys.executable, "-c", ONLY_THE_RUNTIME + script], cwd=exported("ensemble"), check=True)


def by_hand(card, case):
    """Follow the card's words."""
    text = card.partition("## The equation")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")]
    total = float(re.search(r"intercept, (\S+)\.\n", text)[1])
    tail = float(re.search(r"coefficient \* (\S+) \* ln", text)[1])
    for name, *figures in [row for row in rows if len(row) == 5][2:]:
        (centre, spread, coefficient, if_missing), x = map(float, figures), case[name]
        if unit := re.search(rf"For {name}, x is arcsinh\(value / (\S+)\)", text):
            x = math.asinh(x / float(unit[1]))
        if math.isnan(x):
            total += if_missing
            continue
        z = (x - centre) / spread
        if abs(z) > 50:
            total += coefficient * math.copysign(tail * math.log(abs(z) / 50), z)
            z = math.copysign(50, z)
        total += coefficient * z / math.sqrt(1 + z**2 / 16)
    levels = {level: float(value) for name, level, value in (row for row in rows if len(row) == 3) if name == "ward"}
    total += levels.get("(missing)" if pd.isna(case["ward"]) else case["ward"], levels["(any other)"])
    for intercept, slope in re.findall(r"L = (\S+) \+ (\S+) \* ln", text):
        total = float(intercept) + float(slope) * total
    return 1 / (1 + math.exp(-total))


def test_the_cards_equation_gives_the_risk_by_hand(study, exported):
    card, expected = (
        (exported("logistic_regression") / "MODEL_CARD.md").read_text(),
        stored(study, "logistic_regression"),
    )
    cases = study.features().loc[expected.index]
    assert "For load, x is arcsinh" in card
    np.testing.assert_allclose([by_hand(card, case) for _, case in cases.iterrows()], expected, 0, 1e-5)
    odd = CASES[CASES["id"] == cases.index[0]].assign(age=1e5, ward="elsewhere")
    risk = rankshift.load_model(exported("logistic_regression")).predict(odd, ROWS)["risk"].item()
    assert by_hand(card, {**cases.iloc[0], "age": 1e5, "ward": "elsewhere"}) == pytest.approx(risk, abs=1e-5)
    assert re.search(r"\| ward \| string \| east, north, south \|", card)
    assert re.search(r"\| ph \| float32 \| 7\.\d* to 7\.\d* \| 100% \|", card)


def test_the_alert_is_the_studys_and_a_refit_meets_the_aim_itself(study, exported, tmp_path):
    chosen = rankshift.load_results(study.publish()).summary["chosen_alerts"]
    (threshold,) = (row["threshold"] for row in chosen if row["algorithm"] == "lightgbm")
    risks = rankshift.load_model(exported("lightgbm")).predict(CASES, ROWS)
    assert risks["alert"].to_list() == (risks["risk"] >= threshold).to_list()
    assert 0 < risks["alert"].mean() < 1
    export(study.project, tmp_path, "logistic_regression")
    alerts = rankshift.load_model(tmp_path).predict(CASES, ROWS)["alert"]
    assert alerts[CASES["died"] == 1].mean() == pytest.approx(0.8, abs=0.12)


@pytest.mark.parametrize("name", ["lightgbm", "lstm"])
def test_contributions_sum_to_the_log_odds_in_any_batch(exported, name):
    model = rankshift.load_model(exported(name))
    found = model.predict(CASES[:30], ROWS, explain=True)
    parts = found.filter(regex="^(baseline$|contribution_)")
    assert list(parts) == ["baseline", *(f"contribution_{each}" for each in [*PREDICTORS, "Na", "pulse"])]
    np.testing.assert_allclose(parts.sum(axis=1), logit(found["risk"]), atol=1e-5)
    assert parts["contribution_pulse"].std() > 0
    pd.testing.assert_frame_equal(model.predict(CASES[7:8], ROWS, explain=True), found[7:8], atol=1e-5)


def test_the_report_names_the_predictors_that_the_model_uses(study):
    results = rankshift.load_results(study.publish())
    used = {row["name"]: row["reliance"] for row in results.summary["importance"]["predictors"]}
    assert used["ph"]["low"] > used["risk"]["high"] - 0.01
    assert used["ph"]["estimate"] > 0.03 > abs(used["risk"]["estimate"])
    assert re.search("relies most on [^.]*ph", (results.path / "report.html").read_text())


@pytest.mark.parametrize(("damage", "message"), [("other", "off by"), ("cut", "cannot be opened"), ("lost", "missing")])
def test_a_model_that_does_not_pass_its_check_cases_is_refused(exported, tmp_path, damage, message):
    folder = shutil.copytree(exported("lightgbm"), tmp_path / "model")
    if damage == "lost":
        (folder / "check_cases.json").unlink()
    else:
        other = (exported("xgboost") / "model.onnx").read_bytes()
        (folder / "model.onnx").write_bytes(other if damage == "other" else other[:500])
        # With matching checksums it stands for a whole file that a runtime gets wrong.
        write_record(folder / "recipe.json", to_json(with_checksums(read_recipe(folder), folder)))
    with pytest.raises(InputError, match=message):
        rankshift.load_model(folder)


def test_a_file_that_differs_from_the_fitted_model_is_not_exported(study, exported, tmp_path):
    other = (exported("xgboost") / "model.onnx").read_bytes()
    with (
        mock.patch("rankshift_assets.deployed.writing.to_onnx", return_value=other),
        pytest.raises(RunFailed, match="differs from the fitted model"),
    ):
        export(study.project, tmp_path / "model", "lightgbm", tested=True)
    assert not list(tmp_path.iterdir())


def test_the_check_cases_are_no_patients(exported):
    inputs = json.loads((exported("lightgbm") / "check_cases.json").read_text())["inputs"]
    made_up = pd.DataFrame({name: np.array(inputs[name], float).ravel() for name in ("age", "pressure", "ph")})
    assert made_up.dropna().round(3).merge(NEW.assign(ph=CASES["ph"])).empty


def fitted_on(name, table, outcome, hourly=None, **changes):
    preprocessor = Preprocessor.fit(table, hourly)
    cases = Labelled(preprocessor(table, hourly), outcome)
    learner = planted_cases.fit(name, cases=(cases, cases), **changes)
    return FittedModel(preprocessor, Fitted(Algorithm(name, type(learner), {}), learner))


@pytest.mark.parametrize("name", ["random_forest", "xgboost", "lightgbm", "catboost"])
def test_a_tree_takes_the_same_branch_at_every_value_around_a_threshold(name):
    rng = np.random.default_rng(1)
    level = rng.integers(0, 12, 3000)
    table, outcome = pd.DataFrame({"x": 0.1 + level / 10}), (rng.random(3000) < 0.1 + 0.8 * (level % 2)).astype(int)
    model = fitted_on(name, table, outcome, rounds=40, n_estimators=10)
    # Each trained value, each point where its scaled value is midway to the next, and the floats around them.
    scaled, grid = model.preprocessor(table).numeric[:, 0], np.linspace(0, 1.3, 400_000)
    levels = np.unique(scaled).astype(float)
    midway = np.interp(
        (levels[1:] + levels[:-1]) / 2, model.preprocessor(pd.DataFrame({"x": grid})).numeric[:, 0], grid
    )
    edges = np.r_[np.unique(table["x"]), midway]
    tried = pd.DataFrame({"x": (edges[:, None] * (1 + 2e-8 * np.arange(-60, 61))).ravel()})
    found = OnnxModel(to_onnx([model], ["x"]), ["x"]).risks(ModelInputs.of(tried))
    assert np.ptp(found) > 0.3
    np.testing.assert_allclose(found, model.risks(Predictors(tried)), 0, 1e-5)


@pytest.mark.parametrize("name", ["random_forest", "xgboost", "lightgbm"])
def test_trees_with_no_split_give_the_prevalence(name):
    table, outcome = pd.DataFrame({"x": np.arange(400.0)}), np.tile([0, 0, 0, 1], 100)
    never = {"min_samples_leaf": 1000, "min_child_weight": 1e6, "min_data_in_leaf": 1000, "n_estimators": 20}
    model = fitted_on(name, table, outcome, **never)
    risks = OnnxModel(to_onnx([model], ["x"]), ["x"]).risks(ModelInputs.of(table))
    np.testing.assert_allclose(risks, model.risks(Predictors(table)), 0, 1e-6)
    np.testing.assert_allclose(risks, 0.25, 0, 0.03)


@pytest.mark.parametrize("name", ["random_forest", "lightgbm"])
def test_a_file_that_would_be_too_large_to_open_is_refused(name, monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 3))).add_prefix("x")
    model = fitted_on(name, table, (rng.normal(size=2000) < table["x0"]).to_numpy(int), n_estimators=20, rounds=40)
    size = len(to_onnx([model], list(table)))
    if name == "random_forest":
        estimate = nodes.BYTES_OF_A_NODE * model.fitted.learner.model.sizes.sum()
        assert size < estimate < 1.5 * size
    monkeypatch.setattr(graph, "MOST_BYTES", 1.6 * size)
    to_onnx([model], list(table))
    with pytest.raises(RunFailed, match=r"ends at 2 GB.*min_samples_leaf"):
        to_onnx([model, model], list(table))


@pytest.mark.parametrize(
    ("name", "columns", "changes"),
    [
        ("ft_transformer", [f"x{at}" for at in range(70)], {"n_blocks": 2}),
        ("ft_transformer", ["ward"], {"n_blocks": 2}),
        ("tft", [], {}),
        ("lstm", ["x0"], {"n_layers": 2}),
    ],
)
def test_deeper_networks_and_lacking_kinds_of_predictor(name, columns, changes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 70))).add_prefix("x").assign(ward=rng.choice(["a", "b"], 200))[columns]
    hourly = np.where(rng.random((200, 3, 2)) < 0.4, np.nan, rng.normal(size=(200, 3, 2))).astype(np.float32)
    hourly = hourly if LEARNERS[name].hourly else None
    model = fitted_on(name, table, rng.integers(0, 2, 200), hourly, epochs=1, **changes)
    runs = OnnxModel(to_onnx([model], columns, () if hourly is None else (3, 2)), columns)
    np.testing.assert_allclose(
        runs.risks(ModelInputs.of(table, hourly)), model.risks(Predictors(table, hourly)), 0, 1e-5
    )


def test_recalibrations_are_inside_the_file():
    table = pd.DataFrame({"x": np.r_[np.linspace(-3, 3, 200), np.inf, -1e300, np.nan]})
    model = fitted_on("logistic_regression", table[:200], (np.sin(np.arange(200)) < table["x"][:200]).to_numpy(int))
    first, second = Recalibration(-1, 0.8), Recalibration(0.5, 1.5)
    file = with_recalibration(to_onnx([model], ["x"], (), first), second)
    found = OnnxModel(file, ["x"]).risks(ModelInputs.of(table))
    np.testing.assert_allclose(logit(found), 0.5 + 1.5 * (-1 + 0.8 * logit(model.risks(Predictors(table)))), 0, 1e-6)
