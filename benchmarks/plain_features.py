"""The pandas script that a researcher would write to make the summary table and the hourly tensor.

It reads clean files, checks nothing and imports nothing from rankshift.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml


def _measurements_in_window(folder, source, cases):
    """Return the measurements inside the window, with the columns `case`, `signal`, `hour` and `value`."""
    long = source["measurements"]
    names = {source["id"]: "case", long["signal"]: "signal", long["value"]: "value"}
    rows = pd.read_csv(folder / long["path"], dtype={long["signal"]: "category"}, keep_default_na=False, na_values="")
    rows = rows.rename(columns=names)
    if "hour" in long:
        rows["hour"] = rows[long["hour"]]
    else:
        start = rows["case"].map(pd.to_datetime(cases[long["start"]]))
        rows["hour"] = (pd.to_datetime(rows[long["timestamp"]]) - start) / pd.Timedelta(hours=1)
    is_inside = rows["hour"].between(0, long["window_hours"], inclusive="left")
    return rows.loc[is_inside, ["case", "signal", "hour", "value"]].dropna()


def _summaries(rows, cases):
    """Return each signal's statistics by case. Readings at one time are averaged for the first and the last value."""
    at_times = rows.groupby(["case", "signal", "hour"])["value"].mean()
    ends = at_times.groupby(["case", "signal"]).agg(["first", "last"])
    statistics = rows.groupby(["case", "signal"])["value"].agg(["min", "max", "mean"])
    table = ends.join(statistics).unstack().reindex(cases.index)
    measured = table["mean"].notna().astype(float).add_suffix("_measured")
    table.columns = [f"{signal}_{statistic}" for statistic, signal in table.columns]
    return table.join(measured)


def _hourly_means(rows, cases, hours):
    """Return the mean of each hour's readings as (cases, hours, signals)."""
    means = rows.groupby(["case", rows["hour"].astype(int), "signal"])["value"].mean().unstack()
    means = means.reindex(pd.MultiIndex.from_product([cases.index, range(hours)]))
    return means.to_numpy(np.float32).reshape(len(cases), hours, -1)


def cpu_seconds_to_features(study, out):
    """Write `features.parquet` and `hourly.npy` for a study's tables to the folder `out`. Return the CPU seconds."""
    started = time.process_time()
    folder = Path(study).parent
    source = yaml.safe_load(Path(study).read_text())["source"]
    cases = pd.read_csv(folder / source["cases"], index_col=source["id"]).sort_index()
    rows = _measurements_in_window(folder, source, cases)
    Path(out).mkdir(exist_ok=True)
    cases[source["predictors"]].join(_summaries(rows, cases)).to_parquet(Path(out, "features.parquet"))
    np.save(Path(out, "hourly.npy"), _hourly_means(rows, cases, source["measurements"]["window_hours"]))
    return time.process_time() - started
