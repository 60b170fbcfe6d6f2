"""CPU seconds of `predict`, `export` and `recalibrate` on synthetic cases: `python -m benchmarks.deployment FOLDER`.

Each is timed in a new process, imports included, as a command and from Python. Plain predictions are also timed with
`plain_predict.py`, whose risks must be the same. The studies and the files are made once, and kept in FOLDER.
"""

import argparse
import resource
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import yaml

from benchmarks.measuring import RANKSHIFT

PLAIN_SCRIPT = Path(__file__).with_name("plain_predict.py")
STUDY_YEARS = range(2015, 2021)
LATER_YEARS = range(2021, 2023)
WARDS = ["medical", "surgical", "cardiac", "stroke", "elderly"]
READINGS = 5
"""The number of readings that each case has of each signal."""


def cpu_seconds(*words):
    """Run a command, and return the user and system time that it and its child processes took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process = subprocess.run([*map(str, words)], capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stdout + process.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def python_seconds(statement):
    return cpu_seconds(sys.executable, "-c", f"import rankshift_assets as rankshift; {statement}")


def write_csv(table, path):
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path, options)


@dataclass(frozen=True)
class Study:
    """A synthetic study with one trial and one seed, whose files lie in `folder`."""

    folder: Path
    n_cases: int
    n_numbers: int
    n_categories: int
    n_signals: int = 0

    @property
    def file(self):
        return self.folder / "study.yaml"

    @property
    def results(self):
        return self.folder / "results"

    def _draw_cases(self, n_cases, years, rng):
        normal = rng.normal(size=(n_cases, self.n_numbers))
        numbers = np.where(rng.random(normal.shape) < 0.1, np.nan, (50 + 10 * normal).round(2))
        cases = pd.DataFrame(numbers).add_prefix("number_")
        categories = pd.DataFrame(rng.choice(WARDS, (n_cases, self.n_categories))).add_prefix("category_")
        log_odds = normal[:, :10].sum(axis=1) / 2 + normal[:, 0] * normal[:, 1] - 1.5
        died = rng.binomial(1, 1 / (1 + np.exp(-log_odds)))
        roles = pd.DataFrame({"id": np.arange(n_cases), "year": rng.choice(years, n_cases), "died": died})
        return pd.concat([roles, cases, categories], axis=1)

    def _draw_measurements(self, cases, rng):
        rows = cases.loc[cases.index.repeat(self.n_signals * READINGS), ["id", "died"]]
        signals = [f"signal_{number}" for number in range(self.n_signals)]
        rows["signal"] = np.resize(signals, len(rows))
        rows["hour"] = rng.uniform(0, 23.9, len(rows)).round(5)
        rows["value"] = rng.normal(80 + rows.pop("died"), 10).round(1)
        return rows

    def tables(self, n_cases, years=LATER_YEARS):
        """Return the file of so many cases, followed by the file of their measurements if the study has any."""
        files = [self.folder / f"cases-{years[0]}-{n_cases}.csv"]
        if self.n_signals:
            files.append(self.folder / f"measurements-{years[0]}-{n_cases}.csv")
        if not files[-1].exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            rng = np.random.default_rng([years[0], n_cases])
            cases = self._draw_cases(n_cases, years, rng)
            write_csv(cases, files[0])
            if self.n_signals:
                write_csv(self._draw_measurements(cases, rng), files[1])
        return files

    def run(self):
        """Run the study, which trains nothing if its results are stored and current."""
        files = self.tables(self.n_cases, STUDY_YEARS)
        source = {"kind": "tables", "cases": files[0].name, "id": "id", "time": "year", "outcome": "died"}
        source["predictors"] = list(pd.read_csv(files[0], nrows=0).columns.drop(["id", "year", "died"]))
        if self.n_signals:
            columns = {"signal": "signal", "value": "value", "hour": "hour"}
            source["measurements"] = {"path": files[1].name, "window_hours": 24, **columns}
        keys = {
            "name": self.folder.name,
            "source": source,
            "eras": {"train": [2015, 2018], "test": [2019, 2020]},
            "algorithms": ["logistic_regression", "lightgbm"],
            "budget": {"preset": "quick", "trials": 1, "seeds": 1},
            "analysis": {"resamples": 100, "shift": False, "updating": False},
            "compute": {"cores": 1},
        }
        self.file.write_text(yaml.safe_dump(keys))
        cpu_seconds(RANKSHIFT, "run", self.file, "--out", self.results)

    def export_seconds(self, to):
        return cpu_seconds(RANKSHIFT, "export", self.file, "--out", self.results, "--algorithm", "lightgbm", "--to", to)

    def model(self):
        """Return the folder of the study's exported LightGBM."""
        model = self.folder / "model"
        if not model.exists():
            self.run()
            self.export_seconds(model)
        return model

    def new_path(self, name):
        """Return a path in the study's folder, after deleting the file or folder that was there."""
        path = self.folder / name
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        return path


def time_predict(study, n_cases, *, explain=False):
    model = study.model()
    cases, *measurements = study.tables(n_cases)
    risks = study.new_path("risks.csv")
    words = [RANKSHIFT, "predict", model, cases, "--to", risks]
    if measurements:
        words += ["--measurements", *measurements]
    if explain:
        words.append("--explain")
    files = [str(file) for file in (cases, *measurements)]
    seconds = {
        "command": cpu_seconds(*words),
        "Python": python_seconds(f"rankshift.load_model({str(model)!r}).predict(*{files}, explain={explain})"),
    }
    if not explain:
        plain_risks = study.new_path("plain.csv")
        seconds["plain script"] = cpu_seconds(sys.executable, PLAIN_SCRIPT, model, cases, plain_risks, *measurements)
        np.testing.assert_allclose(pd.read_csv(risks)["risk"], pd.read_csv(plain_risks)["risk"], atol=1e-9)
    return seconds


def time_export(study):
    study.run()
    arguments = f"{str(study.file)!r}, {str(study.new_path('by-python'))!r}, out={str(study.results)!r}"
    return {
        "command": study.export_seconds(study.new_path("by-command")),
        "Python": python_seconds(f"rankshift.export({arguments}, algorithm='lightgbm')"),
    }


def time_recalibrate(study, n_cases):
    model = study.model()
    (cases,) = study.tables(n_cases)
    words = [RANKSHIFT, "recalibrate", model, cases, "--to", study.new_path("by-command"), "--out", study.results]
    arguments = f"{str(model)!r}, {str(cases)!r}, {str(study.new_path('by-python'))!r}, out={str(study.results)!r}"
    return {"command": cpu_seconds(*words), "Python": python_seconds(f"rankshift.recalibrate({arguments})")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", metavar="TEXT", help="Time only the work whose name holds this text.")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    usual = Study(folder / "usual", n_cases=4000, n_numbers=26, n_categories=4)
    wide = Study(folder / "wide", n_cases=400, n_numbers=2900, n_categories=100)
    measured = Study(folder / "measured", n_cases=1500, n_numbers=10, n_categories=2, n_signals=10)
    timings = {
        "predict, one row of 30 predictors": lambda: time_predict(usual, 1),
        "predict, one row of 3,000 predictors": lambda: time_predict(wide, 1),
        "predict, one row with 50 measurements": lambda: time_predict(measured, 1),
        "predict, 500,000 rows": lambda: time_predict(usual, 500_000),
        "predict, 40,000 rows with 2 million measurements": lambda: time_predict(measured, 40_000),
        "predict --explain, one row": lambda: time_predict(usual, 1, explain=True),
        "predict --explain, 1,000 rows": lambda: time_predict(usual, 1000, explain=True),
        "export, 4,000 cases": lambda: time_export(usual),
        "recalibrate, 1,000 cases": lambda: time_recalibrate(usual, 1000),
        "recalibrate, 200,000 cases": lambda: time_recalibrate(usual, 200_000),
    }
    for work, timing in timings.items():
        if arguments.only in work:
            figures = ", ".join(f"{way} {seconds:.2f}" for way, seconds in timing().items())
            print(f"{work}: {figures} (CPU seconds, synthetic data)", flush=True)


if __name__ == "__main__":
    main()
