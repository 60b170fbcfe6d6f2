"""From gzipped files to both feature formats."""

import shutil
import time
from pathlib import Path

import duckdb
from isal import igzip

from benchmarks import measuring
from rankshift_assets.sources.mimic.schema import TABLES

# Patients, at MIMIC-IV's rows for each. The last is the size of release 3.1.
SMALL = 670
MIDDLE = 6700
FULL = 67_000
BIG_FILES = ("icu/chartevents", "hosp/labevents")


def load_into_duckdb(release, target):
    started = time.perf_counter()
    with duckdb.connect(target) as connection:
        for table in TABLES:
            reader = (
                f"read_csv('{release}/{table}.csv.gz', quote = '\"', escape = '\"', types = {{'value': 'VARCHAR'}})"
            )
            reader = reader if table in BIG_FILES else f"read_csv('{release}/{table}.csv.gz', all_varchar = true)"
            connection.execute(f"CREATE TABLE {Path(table).name} AS FROM {reader}")
        print(sum(connection.sql(f"SELECT count(*) FROM {Path(table).name}").fetchall()[0][0] for table in BIG_FILES))
    Path(target).unlink()
    return time.perf_counter() - started


def inflate(release):
    started = time.perf_counter()
    for table in TABLES:
        with igzip.open(f"{release}/{table}.csv.gz") as file:
            while file.read(1 << 20):
                pass
    return time.perf_counter() - started


def _features(folder, release, **source):
    study = measuring.study(folder, release, source)
    return measuring.command(measuring.RANKSHIFT, "run", study, "--until", "features", "--out", folder / "out")


def _fresh(folder, patients):
    release = measuring.release(folder, patients, full_density=True)
    shutil.rmtree(folder / "out", ignore_errors=True)
    return release, _features(folder, release)


def extraction(folder):
    print(f"Features of {SMALL:,} patients: {_fresh(folder, SMALL)[1]}", flush=True)
    release, ours = _fresh(folder, MIDDLE)
    loaded = measuring.function(load_into_duckdb, release, folder / "all.duckdb")
    work = f"Features of {MIDDLE:,} patients, {int(loaded.output.split()[-2]):,} chart and lab rows"
    measuring.side_by_side(work, ours, "loading into a DuckDB file", loaded)
    measuring.side_by_side(work, ours, "inflating alone", measuring.function(inflate, release))
    print(ours.output.partition("\n\n")[0])


def full_size(folder):
    release, first = _fresh(folder, FULL)
    print(f"Features of {FULL:,} patients: {first}", first.output.partition("\n\n")[0], sep="\n", flush=True)
    print(f"Stored: {sum(path.stat().st_size for path in (folder / 'out').rglob('*')) / 1e9:.1f} GB", flush=True)
    for change in ({"window_hours": 12}, {"min_stay_hours": 48}, {"era_rule": "interval"}):
        measuring.side_by_side(f"Again with {change}", _features(folder, release, **change), "the first time", first)
