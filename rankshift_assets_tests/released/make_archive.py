"""Stores a small synthetic study with the rankshift that Python finds: `python make_archive.py ARCHIVE.tar.xz`.

Run it with a release's checkout on PYTHONPATH to record that release. `format_1.tar.xz` is of commit c355455.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

OWN_MODEL = """\
from sklearn.naive_bayes import GaussianNB

from rankshift_assets import Learner, between, one_of


class Bayes(Learner):
    @classmethod
    def space(cls, quick):
        return {"smoothing": between(1e-9, 1e-3, 1e-6, log=True), "unused": one_of(1)}

    def fit(self, train, validation):
        self.model = GaussianNB(var_smoothing=self.params["smoothing"]).fit(train.inputs.matrix(), train.outcome)

    def predict(self, inputs):
        return self.model.predict_proba(inputs.matrix())[:, 1]
"""
STUDY = """\
name: old
source:
  kind: tables
  cases: cases.csv
  id: id
  outcome: died
  time: year
  predictors: [age, pressure, ward]
  subgroups: [ward]
  reference_scores: [score]
  measurements: {path: long.csv, signal: what, value: value, hour: hour, window_hours: 3}
eras: {train: [2010, 2015], validation: [2016, 2017], test: [2018, 2019]}
algorithms:
  - logistic_regression
  - {name: random_forest, space: {n_estimators: 5}}
  - {name: xgboost, space: {rounds: 10}}
  - {name: lightgbm, space: {rounds: 10}}
  - {name: catboost, space: {rounds: 10}}
  - {name: mlp, space: {epochs: 2, d_hidden: 8}}
  - {name: ft_transformer, space: {epochs: 2, d_token: 8}}
  - {name: lstm, space: {epochs: 2, d_hidden: 8}}
  - {name: gru_d, space: {epochs: 2, d_hidden: 8}}
  - {name: tft, space: {epochs: 2, d_hidden: 4}}
  - {name: bayes, class: my_models.Bayes}
  - {name: tree, class: sklearn.tree.DecisionTreeClassifier, space: {max_depth: 3}}
budget: {preset: quick, trials: 1, seeds: 1}
analysis: {resamples: 100}
"""


def write_inputs(folder, count=400):
    rng = np.random.default_rng(0)
    age, pulse = rng.normal(60, 12, count).round(), rng.normal(80, 10, count)
    cases = pd.DataFrame(
        {
            "id": np.arange(1, count + 1),
            "age": age,
            "pressure": np.where(rng.random(count) < 0.2, np.nan, rng.normal(120, 20, count).round()),
            "ward": rng.choice(["north", "south", ""], count),
            "score": age + rng.integers(20, size=count),
            "year": rng.integers(2010, 2020, count),
            "died": (rng.logistic(size=count) < (age - 66) / 9 + (pulse - 80) / 10).astype(int),
        }
    )
    readings = pd.concat(
        pd.DataFrame({"id": cases["id"], "what": what, "hour": hour, "value": rng.normal(level, 3, count).round()})
        for what, level in (("pulse", pulse), ("breaths", 18))
        for hour in range(3)
    )
    cases.to_csv(folder / "cases.csv", index=False)
    readings.sample(frac=0.7, random_state=0).to_csv(folder / "long.csv", index=False)
    (folder / "study.yaml").write_text(STUDY)
    (folder / "my_models.py").write_text(OWN_MODEL)


def main(archive):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        for words in (
            ["run", "study.yaml", "--until", "features"],
            ["run", "study.yaml"],
            ["compare", "results/old/current/predictions.parquet"],
        ):
            subprocess.run([sys.executable, "-B", "-m", "rankshift_assets", *words], cwd=folder, check=True)
        # Dagster's history is in Dagster's own format, the checksums are a cache, and one store is enough.
        for spare in (".dagster", "old/checksums", "comparison/checksums", "comparison/store"):
            shutil.rmtree(folder / "results" / spare)
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(folder, ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
