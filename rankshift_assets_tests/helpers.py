"""Small studies, and ways to run them."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil
import yaml
from scipy.special import expit

from rankshift_assets.config.loading import load_study
from rankshift_assets.config.study import Study
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.steps.predictions import score_fit

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("rankshift"))
ERAS = {"train": [2010, 2015], "validation": [2016, 2017], "test": [2018, 2019]}
CHEAPEST = {
    "budget": {"preset": "quick", "trials": 1, "seeds": 1},
    "analysis": {"resamples": 100, "shift": False, "updating": False},
}
"""Keys of `write_study`, for a test that needs results but does not read them."""


def made_up_cases(count=900, seed=0):
    rng = np.random.default_rng(seed)
    age, pressure = rng.normal(60, 12, count).round(1), rng.normal(120, 20, count).round()
    ward = rng.choice(["north", "south", "east"], count)
    died = rng.random(count) < expit(-1.3 + (age - 60) / 9 + 0.8 * (ward == "east"))
    year = rng.integers(2010, 2020, count)
    columns = {"age": age, "pressure": pressure, "ward": ward, "year": year, "died": died.astype(int)}
    return pd.DataFrame({"id": 770_001 + np.arange(count), **columns})


def write_study(folder, /, cases=None, source=None, **keys):
    """A study of two fast algorithms and one forward split. `cases` is written unless the folder has them."""
    folder.mkdir(parents=True, exist_ok=True)
    if cases is not None or not (folder / "cases.csv").exists():
        (made_up_cases() if cases is None else cases).to_csv(folder / "cases.csv", index=False)
    tables = {"kind": "tables", "cases": "cases.csv", "id": "id", "outcome": "died", "time": "year"}
    study = {
        "name": "small",
        "source": tables | {"predictors": ["age", "pressure", "ward"]} | (source or {}),
        "eras": ERAS,
        "algorithms": ["logistic_regression", "lightgbm"],
        "designs": {"forward": False},
        "budget": {"preset": "quick", "trials": 2, "seeds": 2},
        "analysis": {"resamples": 200},
    } | keys
    if (source or {}).get("kind") == "mimic-iv":
        study |= {"source": source, "eras": keys.get("eras")}
    (folder / "study.yaml").write_text(yaml.safe_dump({key: value for key, value in study.items() if value}))
    return folder / "study.yaml"


class Local:
    """Makes a study's steps in this process, without Dagster."""

    def __init__(self, study_file, out=None, graph=None):
        self.project = Project(load_study(study_file), out or study_file.parent / "out")
        self.graph, self.store = graph or Graph(self.project.snapshot()), self.project.folder.store

    def make(self, asset, run="test"):
        steps = self.graph.assets[asset]
        return self.store.make_with_inputs(steps, run, duckdb.connect)[steps[-1]]

    def view(self, asset):
        """What the UI shows of a stored asset."""
        from rankshift_assets.orchestration.views.steps import StoredAsset, view

        steps = self.graph.assets[asset]
        return view(steps[-1], StoredAsset(steps, self.store, self.graph))

    def publish(self):
        self.make("release_comparison")
        return self.project.folder.publish("current", [self.graph.report])

    def features(self):
        return self.make("summary_features").frame("features").set_index("case_id")


def auroc_of(fit):
    """The AUROC of a stored fit on its test cases."""
    return score_fit(fit.frame("predictions")).test_auroc


def study_keys():
    schema = Study.model_json_schema()
    return {key for section in [schema, *schema["$defs"].values()] for key in section.get("properties", ())}


def patient_ids_in(text):
    """Those of `made_up_cases`, also as 770001.0 or 770,001. Digits inside a hash, a decimal or base64 are none."""
    return re.findall(r"(?<![\w.+/])77[01],?\d{3}(?![\w+/])", text)


def rankshift(*arguments, expect=0, **environment):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment, check=False
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def wait_for(condition, seconds=240):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def alive(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


def graphql(url, query, token=""):
    headers = {"Content-Type": "application/json", "Authorization": f"token {token}"}
    request = urllib.request.Request(f"{url}/graphql", json.dumps({"query": query}).encode(), headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=240) as answer:
            return json.load(answer)["data"]
    except OSError:
        return None


def asset_keys(url, token=""):
    nodes = (graphql(url, "{ assetNodes { assetKey { path } } }", token) or {}).get("assetNodes", [])
    return {"/".join(node["assetKey"]["path"]) for node in nodes}
