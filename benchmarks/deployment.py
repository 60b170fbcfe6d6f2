"""How fast an exported model scores one case, and explains many: `python -m benchmarks.deployment STUDY`.

STUDY is a study of one CSV table that has logistic regression and LightGBM, such as the stroke trial's.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

import rankshift_assets as rankshift
from benchmarks.measuring import RANKSHIFT, command
from rankshift_assets.config.loading import load_study
from rankshift_assets.deployed.inputs import input_names
from rankshift_assets.deployed.runtime import as_feeds, onnxruntime

SINGLE_CASES = 300
EXPLAINED = 1000


def median_milliseconds(call, arguments):
    def timed(argument):
        started = time.perf_counter()
        call(argument)
        return time.perf_counter() - started

    return 1000 * statistics.median(map(timed, arguments))


def measure(folder, cases):
    model = rankshift.load_model(folder)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    _, inputs = model.read({"cases": cases})
    feeds = [as_feeds(inputs[at : at + 1], input_names(model.recipe.inputs)) for at in range(SINGLE_CASES)]
    alone = median_milliseconds(lambda feed: session.run(["risk"], feed), feeds)
    through = median_milliseconds(model.predict, [cases[at : at + 1] for at in range(SINGLE_CASES)])
    cases.to_csv(file := folder.with_suffix(".csv"), index=False)
    explained = command(RANKSHIFT, "predict", folder, file, "--explain", "--to", folder.with_suffix(".parquet"))
    print(f"{folder.name}: one case {alone:.2f} ms in ONNX Runtime, {through:.1f} ms through load_model;", end=" ")
    print(f"{len(cases):,} cases explained in {explained}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--out", default="results")
    study = parser.parse_args().study
    out = parser.parse_args().out
    warnings.simplefilter("ignore")
    command(RANKSHIFT, "run", study, "--out", out)
    cases = pd.read_csv(load_study(study).source.cases, low_memory=False).sample(EXPLAINED, random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("logistic_regression", "lightgbm"):
            command(RANKSHIFT, "export", study, "--out", out, "--algorithm", name, "--to", Path(scratch, name))
            measure(Path(scratch, name), cases)


if __name__ == "__main__":
    main()
