"""The script that a researcher would write to score a CSV file with an exported ONNX file. It checks nothing.

Run it as `python benchmarks/plain_predict.py MODEL CASES TO [MEASUREMENTS]`.
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import pandas as pd

WINDOW_HOURS = 24


def summaries(file):
    """Return each case's first, last, lowest, highest and mean value of each signal, from a long table."""
    rows = pd.read_csv(file).query(f"0 <= hour < {WINDOW_HOURS}").sort_values("hour")
    table = rows.groupby(["id", "signal"])["value"].agg(["first", "last", "min", "max", "mean"]).unstack()
    table.columns = [f"{signal}_{statistic}" for statistic, signal in table.columns]
    flags = {f"{signal}_measured": table[f"{signal}_mean"].notna() for signal in rows["signal"].unique()}
    return table.assign(**flags)


def main(model, cases_file, to, measurements_file=None):
    cases = pd.read_csv(cases_file)
    if measurements_file:
        cases = cases.join(summaries(measurements_file), on="id")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{model}/model.onnx", options)
    feeds = {}
    for declared in session.get_inputs():
        if declared.type == "tensor(string)":
            feeds[declared.name] = cases[declared.name].to_numpy(object, na_value="")[:, None]
        else:
            feeds[declared.name] = cases[declared.name].to_numpy(np.float32)[:, None]
    (risks,) = session.run(["risk"], feeds)
    pd.DataFrame({"case_id": cases["id"], "risk": risks}).to_csv(to, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
