"""From the user's own tables to both feature formats: long ones, and wide ones."""

import os
import shutil
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import yaml

from benchmarks import measuring, plain_features
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.sql import literal
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.machine import limit_to_one_thread

ROWS_A_CASE = 500
SIGNALS = 30
HOURS = 24
CASES = "SELECT range AS id, 2010 + hash(range) % 10 AS year, hash(range, 1) % 2 AS died FROM range({cases})"
# In no order at all, which is the hardest.
MEASUREMENTS = f"""
SELECT hash(range) % {{cases}} AS id, 'signal ' || hash(range, 1) % {SIGNALS} AS what,
    round(hash(range, 2) % {HOURS * 60} / 60, 4) AS hour, hash(range, 3) % 20000 / 100 AS value
FROM range({{rows}})
"""
TIMED_CASES = """
SELECT 'E' || range AS id, 2010 + hash(range) % 10 AS year, (hash(range, 1) % 8 = 0)::INT AS died,
    make_date(year::INT, 1, 1) + to_minutes((hash(range, 2) % 500000)::INT) AS admitted
FROM range({cases})
"""
# About 140 signals, of which most are rare, in order of time. A third of the rows lie outside the window.
TIMED_MEASUREMENTS = f"""
SELECT id, 'lab ' || (hash(range, 1) % 100) * (hash(range, 2) % 100) // 65 AS what,
    admitted + to_minutes((hash(range, 3) % (72 * 60))::INT - 300) AS taken, hash(range, 4) % 2000 / 10 AS value
FROM range({{rows}}) JOIN ({TIMED_CASES}) ON id = 'E' || hash(range) % {{cases}}
ORDER BY taken
"""


def _study(folder, **source):
    keys = {
        "name": "bench",
        "source": {"kind": "tables", "cases": "cases.csv", "id": "id", "outcome": "died", "time": "year"} | source,
        "eras": {"train": [2010, 2015], "validation": [2016, 2017], "test": [2018, 2019]},
        "budget": "quick",
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(keys))
    return folder / "study.yaml"


def _write_once(folder, rows, queries):
    folder.mkdir(exist_ok=True)
    for name, query in queries.items():
        if not (folder / name).exists():
            duckdb.sql(f"COPY ({query.format(cases=rows // ROWS_A_CASE, rows=rows)}) TO {literal(str(folder / name))}")


def _long(folder, rows):
    _write_once(folder, rows, {"cases.csv": CASES, "long.csv": MEASUREMENTS})
    long = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": HOURS}
    return _study(folder, predictors=[], measurements=long)


def _timestamped(folder, rows):
    _write_once(folder, rows, {"cases.csv": TIMED_CASES, "long.csv": TIMED_MEASUREMENTS})
    long = {"path": "long.csv", "signal": "what", "value": "value", "timestamp": "taken", "start": "admitted"}
    return _study(folder, predictors=[], measurements=long | {"window_hours": 48})


def _wide(folder, columns):
    folder.mkdir(exist_ok=True)
    values = pd.DataFrame(np.random.default_rng(0).uniform(10, 99, (2000, columns))).add_prefix("x")
    cases = pd.concat([duckdb.sql(CASES.format(cases=len(values))).df(), values], axis=1)
    cases.to_csv(folder / "cases.csv", index=False, float_format="%.3f")
    return _study(folder, predictors=list(values))


def cpu_seconds_to_features(study, out):
    """Return the CPU seconds of all threads, with the checksums and the checks, and without imports or Dagster."""
    shutil.rmtree(out, ignore_errors=True)
    limit_to_one_thread()
    started = time.process_time()
    project = Project(load_study(Path(study)), Path(out))
    for (step,) in Graph(project.snapshot(with_models=False)).until("features").values():
        project.folder.store.make(step, "benchmark", project.connect)
    return time.process_time() - started


def _require_same_features(ours, theirs):
    """Raise an AssertionError unless rankshift and the plain script stored the same summaries and hourly tensor."""
    (summary_file,) = ours.glob("*/store/summary_features/*/features.parquet")
    (tensor_file,) = ours.glob("*/store/hourly_features/*/hourly.npy")
    summaries = pd.read_parquet(summary_file).set_index("case_id").select_dtypes("number")
    plain_summaries = pd.read_parquet(theirs / "features.parquet")
    np.testing.assert_allclose(summaries, plain_summaries[summaries.columns])
    np.testing.assert_allclose(np.load(tensor_file), np.load(theirs / "hourly.npy"), rtol=1e-6)


def beside_pandas(work, folder, study):
    """Print the CPU time from a study's tables to its features, beside that of a pandas script that checks nothing."""
    ours = measuring.function(cpu_seconds_to_features, study, folder / "features")
    theirs = measuring.function(plain_features.cpu_seconds_to_features, study, folder / "plain-features")
    _require_same_features(folder / "features", folder / "plain-features")
    measuring.side_by_side(f"{work}, CPU time", ours, "pandas", theirs)


def features(folder, study):
    """Time the features of the user's study, which reads clean CSV files and has a long table of measurements."""
    beside_pandas(f"{study.name} to features", folder, study)


def long_tables(folder):
    """Time the features of two synthetic long tables."""
    beside_pandas("10 million measurements", folder, _long(folder / "long-10000000", 10_000_000))
    timestamped = _timestamped(folder / "timestamped", 2_000_000)
    beside_pandas("2 million measurements with timestamps, of many rare signals", folder, timestamped)


def from_postgresql(folder, rows=10_000_000):
    """Stream measurements that the server in BENCHMARK_DB makes up, through to the features."""
    (folder := folder / "postgresql").mkdir(exist_ok=True)
    cases = (
        f"SELECT n AS id, 2010 + n % 10 AS year, n / 10 % 2 AS died FROM generate_series(1, {rows // ROWS_A_CASE}) n"
    )
    sql = f"""
        SELECT 1 + abs(hashint4(n)) % {rows // ROWS_A_CASE} AS id, 'signal ' || n % {SIGNALS} AS what,
            random() * {HOURS} AS hour, round(random() * 20000) / 100 AS value FROM generate_series(1, {rows}) n
    """
    long = {"sql": sql, "signal": "what", "value": "value", "hour": "hour", "window_hours": HOURS}
    study = _study(folder, cases={"sql": cases}, database="BENCHMARK_DB", predictors=[], measurements=long)
    whole = measuring.command(measuring.RANKSHIFT, "run", study, "--until", "features", "--out", folder / "out")
    print(f"{rows:,} measurements from PostgreSQL, `run --until features`, wall time: {whole}", flush=True)


def tables(folder):
    if "BENCHMARK_DB" in os.environ:
        from_postgresql(folder)
    short, long = (_long(folder / f"long-{rows}", rows) for rows in (10_000_000, 100_000_000))
    for millions, study in ((10, short), (100, long)):
        shutil.rmtree(out := study.with_name("out"), ignore_errors=True)
        whole = measuring.command(measuring.RANKSHIFT, "run", study, "--until", "features", "--out", out)
        print(f"{millions} million measurements, `run --until features`, wall time: {whole}", flush=True)
        shutil.rmtree(out)
    for columns in (120, 480, 1920):
        reading = measuring.function(cpu_seconds_to_features, _wide(folder / "wide", columns), folder / "features")
        print(f"{columns:,} columns of 2,000 values such as 12.345, CPU time: {reading}", flush=True)
