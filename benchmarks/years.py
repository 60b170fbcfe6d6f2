"""Disk space and run time of a study that monitors a model daily for three years: `python -m benchmarks.years`.

Making all 1,095 runs would take hours. So a few real scheduled runs are made, on the synthetic table as it would be on
a few of the days. What each run leaves behind after pruning is interpolated between those days, and summed.
"""

import os
import shutil
import tempfile
import time
import uuid
from pathlib import Path
from unittest import mock

import dagster as dg
import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from rankshift_assets.config.loading import load_study
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.instance import home, open_instance
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.patient_rows import pruning_note
from rankshift_assets.pipeline.publishing.pruning import KEPT_RUNS

CASES_A_DAY = 500
DAYS = 1095
MEASURED_DAYS = [30, 180, 730, DAYS]
SMALL_DAYS = 10
"""The age in days of the table in the runs that only set up the study, or push the measured runs out of the latest."""
DETECTIONS = 3
"""The number of runs that are assumed to have detected a change. Each is counted at the size of the last day."""
TICK_BYTES = 2000
"""An allowance for one of the daemon's ticks, which this benchmark does not make. One takes under 1,000 bytes."""
KEPT_TICKS = DAYS + 7 * 24 * 60
"""The schedule's daily ticks, and the last week of the sensor's, which Dagster keeps."""
STUDY = {
    "name": "years",
    "source": {
        "kind": "tables",
        "tables": {"scores": "scores.parquet"},
        "cases": {"sql": "SELECT * FROM scores"},
        "id": "id",
        "time": "time",
        "outcome": "died",
        "subgroups": ["sex", "ward"],
    },
    "existing_models": {"vendor": {"column": "risk"}},
    "algorithms": [],
    "compute": {"cores": 1},
}


def synthetic_scores():
    """Return three years of cases, with the risks of a model that is right."""
    rng = np.random.default_rng(0)
    count = CASES_A_DAY * DAYS
    risk = expit(rng.normal(-2.7, 1.3, count))
    seconds = np.sort(rng.integers(0, DAYS * 24 * 3600, count))
    columns = {
        "id": rng.permutation(count) + 10_000_000,
        "time": pd.Timestamp("2022-01-01") + pd.to_timedelta(seconds, "s"),
        "risk": risk,
        "died": (rng.random(count) < risk).astype(int),
        "sex": rng.choice(["F", "M"], count),
        "ward": rng.choice(["north", "south", "east", "west"], count),
    }
    return pd.DataFrame(columns)


def disk_bytes(*folders):
    """Return the space that the folders take on the disk, in whole blocks as `du` counts it."""
    paths = [path for folder in folders for path in [folder, *folder.rglob("*")]]
    return sum(path.lstat().st_blocks * 512 for path in paths)


class MonitoredStudy:
    def __init__(self, folder):
        (folder / "study.yaml").write_text(yaml.safe_dump(STUDY))
        self.table = folder / "scores.parquet"
        self.scores = synthetic_scores()
        self.project = Project(load_study(folder / "study.yaml"), folder / "out")
        self.path = self.project.folder.path
        self.job = definitions([self.project]).resolve_job_def("years_study")
        self.project.folder.create()

    def run_on_day(self, day):
        """Let the schedule look at the table of this day, make the run that it asks for, and return the CPU seconds."""
        self.scores[: CASES_A_DAY * day].to_parquet(self.table)
        started = time.process_time()
        with open_instance(self.project.out) as instance, mock.patch.object(schedule, "QUIET_SECONDS", 0):
            request = schedule.tick(self.project, instance)
            quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
            self.job.execute_in_process(run_config=quiet, instance=instance, tags=request.tags)
        return time.process_time() - started

    def folders_with_rows(self):
        """Return the folders of all stored steps, snapshots and results."""
        steps = [path.parent for path in self.path.glob("store/**/manifest.json")]
        return {*steps, *self.project.snapshots.folders(), *self.path.glob("results/*")}

    def bookkeeping_bytes(self):
        """Return the space of the study's folder apart from its steps, snapshots and results."""
        return disk_bytes(self.path) - disk_bytes(*self.folders_with_rows())

    def invent_earlier_runs(self, pruned_results):
        """Put `DAYS` copies of one pruned result at the start of the history, and as many runs into Dagster's."""
        names = [uuid.uuid4().hex[:24] for _ in range(DAYS)]
        history = self.path / "history.txt"
        history.write_text("\n".join([*names, history.read_text()]))
        with open_instance(self.project.out) as instance:
            for name in names:
                shutil.copytree(pruned_results, self.path / "results" / name, copy_function=os.link)
                instance.add_run(dg.DagsterRun(self.job.name, status=dg.DagsterRunStatus.SUCCESS))


def measure_disk(study):
    """Return a row for each of `MEASURED_DAYS`: the bytes of that day's run before and after pruning."""
    study.run_on_day(SMALL_DAYS)
    rows = []
    for day in MEASURED_DAYS:
        folders_before = study.folders_with_rows()
        dagster_before = disk_bytes(home(study.project.out))
        bookkeeping_before = study.bookkeeping_bytes()
        seconds = study.run_on_day(day)
        folders = study.folders_with_rows() - folders_before
        row = {
            "day": day,
            "cpu_seconds": seconds,
            "folders": folders,
            "results": study.project.folder.linked("current"),
            "whole": disk_bytes(*folders),
            "dagster": disk_bytes(home(study.project.out)) - dagster_before,
            "bookkeeping": study.bookkeeping_bytes() - bookkeeping_before,
        }
        rows.append(row)
    for later in range(1, KEPT_RUNS + 1):
        study.run_on_day(SMALL_DAYS + later)
    for row in rows:
        assert pruning_note(row["results"]), f"The run of day {row['day']} was not pruned."
        row["pruned"] = disk_bytes(*(folder for folder in row.pop("folders") if folder.exists()))
    return pd.DataFrame(rows).set_index("day")


def three_years(runs):
    """Return the bytes that three years of daily runs take, by what they are used for."""

    def summed(column):
        return np.interp(np.arange(1, DAYS + 1), runs.index, runs[column]).sum()

    patient_rows = runs.loc[DAYS, "whole"] - runs.loc[DAYS, "pruned"]
    return {
        "aggregates of every run": summed("pruned") + summed("bookkeeping"),
        "Dagster's databases": summed("dagster") + KEPT_TICKS * TICK_BYTES,
        f"patient rows of the latest {KEPT_RUNS} runs": KEPT_RUNS * patient_rows,
        f"patient rows of {DETECTIONS} runs that detected a change": DETECTIONS * patient_rows,
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        study = MonitoredStudy(Path(folder))
        runs = measure_disk(study)
        megabytes = runs[["whole", "pruned", "bookkeeping", "dagster"]] / 1e6
        print(f"Synthetic data. MB that one run adds:\n{megabytes.join(runs['cpu_seconds']).round(2)}\n")
        shares = three_years(runs)
        for use, size in shares.items():
            print(f"{use}: {size / 1e9:.2f} GB")
        print(f"Three years, extrapolated: {sum(shares.values()) / 1e9:.2f} GB")
        unpruned = np.interp(np.arange(1, DAYS + 1), runs.index, runs["whole"] + runs["dagster"]).sum()
        print(f"Without pruning: {unpruned / 1e9:.0f} GB\n")

        day = SMALL_DAYS + KEPT_RUNS
        print(f"CPU seconds of a small run after a few others: {study.run_on_day(day + 1):.1f}")
        study.invent_earlier_runs(runs.loc[DAYS, "results"])
        print(f"After {DAYS:,} others that it must read, as after an upgrade: {study.run_on_day(day + 2):.1f}")
        print(f"After {DAYS:,} others: {study.run_on_day(day + 3):.1f}")


if __name__ == "__main__":
    main()
