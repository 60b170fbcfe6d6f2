"""Stores small synthetic studies with the rankshift that Python finds: `python -P make_archive.py COMMIT.tar.xz`.

Run it with a release's checkout on PYTHONPATH to record that release. An archive holds:

    study.yaml, results/old     every learner, with a store and a preview
    results/comparison          `compare` of those predictions

and, of a release that can export:

    wide/, results/wide         a horizon outcome, with forward periods, sites, shift and updating
    models/<study>/<name>/      exported models, also of MIMIC-IV and MEDS studies whose results are not kept
    new/<study>/                new cases, with missing values and unseen categories
    risks/<study>/<name>.csv    what the release gave them

and, of a release that can validate:

    watch/, results/watch       two validations of a growing table, with a store; the first raised an alarm
    models/<study>/child/       what `recalibrate` made of a portable model, and of a pickled one
    risks/<study>/<name>.id     the id that the release gave each model
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import yaml

import rankshift_assets

CAN_EXPORT = hasattr(rankshift_assets, "load_model")
CAN_VALIDATE = hasattr(rankshift_assets, "validate")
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
compute: {cores: 1}
"""
LATER_ALGORITHMS = [
    {"name": "tabm", "space": {"epochs": 2, "k": 2, "d_block": 8}},
    {"name": "ensemble", "members": ["logistic_regression", "lightgbm", "gru_d", "bayes"]},
]
TWO_ALGORITHMS = ["logistic_regression", {"name": "lightgbm", "space": {"rounds": 10}}]
ONLY_THE_TWO_DESIGNS = {
    "designs": {"forward": False},
    "analysis": {"resamples": 100, "shift": False, "updating": False},
}


def made_up_tables(count, seed=0):
    rng = np.random.default_rng(seed)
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
    return cases, readings.sample(frac=0.7, random_state=0)


def new_tables():
    """Some lack a predictor that training always had, or all readings, or come from an unseen ward."""
    cases, readings = made_up_tables(24, seed=1)
    cases.loc[:2, "age"], cases.loc[2:4, "ward"], cases.loc[5, "ward"], cases.loc[6, "age"] = None, "west", "North", 400
    return cases.drop(columns="died"), readings[readings["id"] < 23]


def write_meds(folder, cases, readings):
    time = pd.to_datetime(cases["year"].astype(str)).set_axis(cases["id"])
    timed = readings.rename(columns={"id": "subject_id", "what": "code", "value": "numeric_value"})
    timed["time"] = timed["subject_id"].map(time) - pd.to_timedelta(timed.pop("hour") + 0.5, "h")
    each = pd.DataFrame({"subject_id": cases["id"]})
    events = pd.concat(
        [
            timed,
            each.assign(code="MEDS_BIRTH", time=time.to_numpy() - pd.to_timedelta(cases["age"].clip(0, 99) * 365, "D")),
            each.assign(code="ward", text_value=cases["ward"])[cases["ward"] != ""],
            each.assign(code="intubated", time=time.to_numpy() - pd.Timedelta(hours=1))[::3],
        ]
    ).astype({"numeric_value": "float32", "time": "datetime64[us]"})
    events = events[(events["code"] != "MEDS_BIRTH") | events["time"].notna()].sort_values(["subject_id", "time"])
    (folder / "measurements/data").mkdir(parents=True)
    events.to_parquet(folder / "measurements/data/0.parquet", index=False)
    labels = each.assign(prediction_time=time.to_numpy())
    if "died" in cases:
        labels["boolean_value"] = cases["died"] == 1
    labels.to_parquet(folder / "cases.parquet", index=False)


def command(folder, *words, exit_code=0):
    arguments = [sys.executable, "-B", "-P", "-m", "rankshift_assets", *map(str, words)]
    assert subprocess.run(arguments, cwd=folder, check=False).returncode == exit_code, words


def run_study(folder, name, source, **changes):
    """Runs a study of two fast algorithms in `folder / name`, and returns its file."""
    keys = yaml.safe_load(STUDY) | {"name": name, "source": source, "algorithms": TWO_ALGORITHMS} | changes
    (study := folder / name / "study.yaml").write_text(yaml.safe_dump({key: it for key, it in keys.items() if it}))
    command(folder, "run", study)
    return study


def record_risks(folder, study_name, name):
    """Records the risks that an exported model gives its study's new cases."""
    model = rankshift_assets.load_model(folder / "models" / study_name / name)
    risks = folder / "risks" / study_name / f"{name}.csv"
    risks.parent.mkdir(parents=True, exist_ok=True)
    # Sorted, they are the cases and then any measurements.
    model.predict(*sorted((folder / "new" / study_name).iterdir())).to_csv(risks, index=False)
    if CAN_VALIDATE:
        risks.with_suffix(".id").write_text(model.recipe.id)


def export(folder, study, algorithm, name=None, *, tested=False):
    from rankshift_assets.cli import deploying

    study_name = yaml.safe_load(study.read_text())["name"]
    name = name or algorithm
    deploying.export(study, folder / "results", folder / "models" / study_name / name, algorithm, tested=tested)
    record_risks(folder, study_name, name)


def recalibrate(folder, study_name, parent, *tables):
    models = Path("models", study_name)
    command(folder, "recalibrate", models / parent, *tables, "--to", models / "child")
    record_risks(folder, study_name, "child")


def vendor_risk(cases):
    """Somebody else's risks, whose odds are about a third of the true ones."""
    return (1 / (1 + np.exp(1 - (cases["age"] - 66) / 10))).round(4)


def every_learner(folder):
    cases, readings = made_up_tables(400)
    cases.to_csv(folder / "cases.csv", index=False)
    readings.to_csv(folder / "long.csv", index=False)
    (folder / "my_models.py").write_text(OWN_MODEL)
    keys = yaml.safe_load(STUDY)
    if CAN_EXPORT:
        keys |= ONLY_THE_TWO_DESIGNS | {"algorithms": keys["algorithms"] + LATER_ALGORITHMS}
    (study := folder / "study.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    command(folder, "run", study, "--until", "features")
    command(folder, "run", study)
    command(folder, "compare", "results/old/current/predictions.parquet")
    if CAN_EXPORT:
        (new := folder / "new/old").mkdir(parents=True)
        for table, name in zip(new_tables(), ("cases.csv", "measurements.csv"), strict=True):
            table.to_csv(new / name, index=False)
        for entry in keys["algorithms"]:
            export(folder, study, entry if isinstance(entry, str) else entry["name"], tested=True)
    if CAN_VALIDATE:
        cases.assign(year=2020, died=cases["died"] * (cases["id"] % 2)).to_csv(folder / "later.csv", index=False)
        recalibrate(folder, "old", "bayes", "later.csv", "--measurements", "long.csv")


def wide(folder, count=1200):
    from rankshift_assets.analysis.shift.updating import final_fit

    cases, rng = made_up_tables(count)[0], np.random.default_rng(2)
    cases["days"] = np.where(cases["died"], rng.integers(1, 36, count), rng.integers(25, 99, count))
    cases["hospital"] = rng.choice(list("ABCD"), count)
    cases["vendor"] = vendor_risk(cases)
    for table, place in ((cases, folder / "wide"), (new_tables()[0], folder / "new/wide")):
        place.mkdir(parents=True)
        table.to_csv(place / "cases.csv", index=False)
    source = yaml.safe_load(STUDY)["source"] | {
        "outcome": {"event": "died", "follow_up": "days", "horizon": 30},
        "site": "hospital",
        "derive": {"decades": "floor(age / 10)"},
        "include": {"adults": "age >= 35"},
        "predictors": ["age", "decades", "pressure", "ward"],
        "measurements": None,
    }
    changes = {"designs": {"sites": 2}}
    if CAN_VALIDATE:
        changes["analysis"] = {"resamples": 100, "outcome_delay": 0, "alert": {"sensitivity": 0.8}}
        changes["existing_models"] = {"vendor": {"column": "vendor"}}
    study = run_study(folder, "wide", source, **changes)
    export(folder, study, "lightgbm")
    if CAN_VALIDATE:
        cases.assign(year=2020, died=cases["died"] * (cases["id"] % 2)).to_csv(folder / "wide/later.csv", index=False)
        recalibrate(folder, "wide", "lightgbm", "wide/later.csv")
        return

    def recalibrating(refitter, cohort, advice, seed):
        return final_fit(refitter, cohort, "recalibrate", seed)

    # So few cases never make the replay advise it.
    with mock.patch("rankshift_assets.pipeline.publishing.exporting.final_fit", recalibrating):
        export(folder, study, "logistic_regression", "recalibrated")


def watch(folder, count=1200):
    """The late rows of the second table would raise the alarm sooner, but the alarm of the first table stands."""
    cases = made_up_tables(count, seed=3)[0]
    cases = cases.assign(year=cases["year"] + 11, vendor=vendor_risk(cases))
    keys = {
        "name": "watch",
        "source": {"kind": "tables", "cases": "cases.csv", "id": "id", "outcome": "died", "time": "year"},
        "existing_models": {"vendor": {"column": "vendor"}, "ours": {"path": "../models/wide/child"}},
        "algorithms": [],
        "analysis": {"resamples": 100},
        "compute": {"cores": 1},
    }
    (folder / "watch").mkdir()
    (folder / "watch/study.yaml").write_text(yaml.safe_dump(keys))
    for table in (cases[cases["year"] >= 2025], cases):
        table.to_csv(folder / "watch/cases.csv", index=False)
        command(folder, "run", "watch/study.yaml", exit_code=3)


def mimic(folder):
    from rankshift_assets.sources.synthetic.release import write_release

    write_release(folder / "mimic/release", 1500)
    write_release(folder / "new/mimic/cases", 12, seed=1)
    study = run_study(folder, "mimic", {"kind": "mimic-iv", "path": "release"}, eras=None, **ONLY_THE_TWO_DESIGNS)
    export(folder, study, "logistic_regression")


def meds(folder):
    write_meds(folder / "meds", *made_up_tables(400))
    write_meds(folder / "new/meds", *new_tables())
    source = {"kind": "meds", "path": "measurements", "labels": "cases.parquet", "window_hours": 3}
    export(folder, run_study(folder, "meds", source, **ONLY_THE_TWO_DESIGNS), "logistic_regression")


def pack(folder, archive):
    # Dagster's history is in Dagster's own format, the checksums are a cache, and one store and one set of figures
    # are enough.
    spare = [".dagster", "*/checksums", "comparison/store", "wide/store", "wide/runs", "mimic", "meds"]
    spare += [f"{name}/current/shareable/figures" for name in ("comparison", "wide")]
    spare += ["watch/results/*/shareable", "watch/store/report/*/shareable"]
    for path in [folder / "mimic", folder / "meds", *(at for each in spare for at in folder.glob(f"results/{each}"))]:
        shutil.rmtree(path, ignore_errors=True)
    with tarfile.open(archive, "w:xz", preset=9) as packed:
        packed.add(folder, ".")


def main(archive):
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as links:
        # A store may record where Python lies, and the archive must not name anybody's home.
        Path(links, "python").symlink_to(sys.base_prefix)
        os.environ["PYTHONHOME"] = str(Path(links, "python"))
        parts = [every_learner]
        if CAN_EXPORT:
            parts += [wide, mimic, meds]
        if CAN_VALIDATE:
            parts.append(watch)
        for make in parts:
            make(Path(scratch))
        pack(Path(scratch), archive)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
