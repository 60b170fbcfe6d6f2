"""What one patient alone has is nowhere in an export."""

import gzip
import json
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import rankshift_assets as rankshift
from rankshift_assets.deployed.disclosure import write_pickle
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.final_model import final_model
from rankshift_assets.report.results import read_results
from rankshift_assets_tests.deployed.small_study import BRIEF, SMALL, assert_stored_risks
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.learners import planted_cases

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

CASES = made_up_cases().assign(dose=0.0, assay=np.nan, score=np.random.default_rng(1).normal(500, 90, 900))
LONERS = CASES.index[CASES["year"] == 2010][:4]
"""Several, so that one at least is among the training cases of every fit."""
PLANTED = {
    "age": [1234.5678, -876.54321, 1357.9135, -975.31975],
    "dose": [43.218765, 54.329876, 65.430987, 76.541098],
    "assay": [7.6543219, 8.7654321, 9.8765432, 6.5432198],
}
for column, values in (PLANTED | {"ward": [f"Zebra ward {at}" for at in range(4)], "died": [1] * 4}).items():
    CASES.loc[LONERS, column] = values
LEARNERS = {name: each for name, each in BUILT_IN.items() if name not in ("gru_d", "tft", "ft_transformer")}
"""The other networks are written by the same exporter."""
LEVEL = 31.415926
ROWS = pd.concat(
    [
        pd.DataFrame({"id": CASES["id"], "what": "pulse", "hour": 1, "value": CASES["pressure"]}),
        *(
            pd.DataFrame({"id": CASES["id"][at], "what": f"Zebra level {at}", "hour": np.r_[:4:0.25], "value": LEVEL})
            for at in LONERS
        ),
    ]
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    ROWS.to_csv(folder / "long.csv", index=False)
    source = {
        "predictors": ["age", "ward", "dose", "assay", "score"],
        "measurements": {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4},
    }
    brief = BRIEF | {"n_estimators": 20}
    algorithms = [
        {"name": name, "space": {key: value for key, value in brief.items() if key in learner.space(True)}}
        for name, learner in LEARNERS.items()
    ]
    local = Local(write_study(folder, CASES, source, algorithms=[*algorithms, "ensemble"], **SMALL))
    local.make("report")
    return local


def found_in(content, values, *, rounded=True):
    """The values that stand in the bytes as a float of either size and byte order, or as text."""
    written = np.array([float(each) for each in re.findall(rb"-?\d+\.\d{4,}(?:[eE][-+]?\d+)?", content)])
    forms = ("<f8", ">f8", "<f4", ">f4") if rounded else ("<f8", ">f8")
    return [
        value
        for value in values
        if any(np.array(value, form).tobytes() in content for form in forms)
        or np.isclose(written, value, rtol=2e-7 if rounded else 1e-13, atol=0).any()
    ]


@pytest.mark.parametrize(
    ("name", "tested"),
    [*((name, True) for name in LEARNERS), ("ensemble", False)],
)
def test_no_planted_name_or_value_is_exported(study, tmp_path, name, tested):
    export(study.project, tmp_path, name, tested=tested)
    content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    secrets = [LEVEL, *np.concatenate(list(PLANTED.values()))]
    graph = study.graph
    results = read_results(study.store.get(graph.report).path)
    for member in final_model(study.project, graph, results, name, tested=tested).members:
        fitted = member.preprocessor
        scaled = fitted(CASES.loc[LONERS].reindex(columns=[*fitted.numbers, "ward"])).numeric
        secrets += list(scaled[scaled != 0])
    assert len(secrets) > 13
    assert not found_in(content, secrets)
    assert not found_in(content, [*CASES["score"], *CASES["score"].astype(np.float32).tolist()], rounded=False)
    assert b"zebra" not in content.lower()
    for folder in (study.project.study.folder, Path(rankshift.__file__).parent):
        assert str(folder).encode() not in content
    if tested:
        assert_stored_risks(study, name, rankshift.load_model(tmp_path).predict(CASES, ROWS))


def test_the_padding_of_a_record_array_is_not_written(tmp_path):
    nodes = np.frombuffer(bytearray(b"\1Zebra l" + bytes(8)), np.dtype([("left", "u1"), ("cut", "f8")], align=True))
    write_pickle({"nodes": nodes}, tmp_path / "model")
    assert b"Zebra" in pickle.dumps(nodes)
    assert b"Zebra" not in gzip.decompress((tmp_path / "model").read_bytes())
    assert joblib.load(tmp_path / "model")["nodes"].tolist() == [(1, 0)]


def test_no_small_count_is_exported(study, tmp_path):
    export(study.project, tmp_path, "logistic_regression", tested=True)
    known = {
        each["predictor"]: each["known"] for each in json.loads((tmp_path / "recipe.json").read_text())["profiles"]
    }
    steps = json.loads((tmp_path / "lineage.json").read_text())["steps"]
    assert (known["assay"], known["age"]) == (0, 1)
    assert {step["asset"].split("/")[0] for step in steps if step["summary"]} == {"release", "tuning"}


@planted_cases.every_algorithm
def test_a_learner_keeps_no_cases_weight_or_log_odds(name):
    rng = np.random.default_rng(0)
    cases = [
        Labelled(part.inputs, part.outcome, rng.uniform(1, 2, len(part.outcome)))
        for part in planted_cases.planted("static")[:2]
    ]
    learner = planted_cases.fit(name, cases=cases, epochs=1, n_estimators=20)
    content, risks = pickle.dumps(learner), learner.predict(cases[1].inputs).astype(float)
    if name == "catboost":
        assert not found_in(content, learner.model.predict(cases[1].inputs.matrix(), "RawFormulaVal"), rounded=False)
    assert not found_in(content, [*risks, *np.log(risks / (1 - risks))], rounded=False)
    # A leaf of one case holds its weight as its own, with nothing to say whose it is.
    assert len(found_in(content, cases[0].weight, rounded=False)) < len(cases[0].weight) / 10
