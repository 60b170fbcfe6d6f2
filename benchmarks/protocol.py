"""What the `paper` budget costs, and how well `plan` foresees it."""

import json
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks import measuring, training
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets.pipeline.steps.features import read_features
from rankshift_assets.pipeline.steps.training import TrainingStep

PUBLISHED_STAYS = 32_000
PUBLISHED_HOURS = 24


def write_split(study, out, design, folder):
    """Write one design's split as the files that `fits.py` reads."""
    training.make(study, out, "splits")
    folder.mkdir(exist_ok=True)
    project, graph = training.opened(study, out)
    store = project.folder.store
    (summary, _), (static, hourly) = (
        read_features(store.get(step).path) for step in (graph.data.summary, graph.data.hourly)
    )
    cases = summary[["case_id"]].merge(store.get(graph.data.cohort).frame("cohort"))
    cases = cases.merge(store.get(graph.splits.main[design]).frame("splits")[["case_id", "split"]], how="left")
    cases[["split", "outcome"]].to_parquet(folder / "cases.parquet")
    summary.drop(columns="case_id").to_parquet(folder / "summary.parquet")
    static.drop(columns="case_id").to_parquet(folder / "static.parquet")
    np.savez_compressed(folder / "hourly.npz", hourly=hourly)
    return folder


def _fits(split, *options):
    """Run `fits.py` for each algorithm, on a core each and the costliest first, and return what it prints."""
    names = sorted(BUILT_IN, key=lambda name: (name != "ft_transformer", -BUILT_IN[name].cost))

    def run(name):
        words = sys.executable, Path(__file__).with_name("fits.py"), split, name, *options
        found = json.loads(measuring.command(*words, with_memory=False).output.splitlines()[-1])
        print(found, flush=True)
        return found

    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        return list(pool.map(run, names))


def _with_features(folder, study):
    """Build a study's features, and return the study with its output folder."""
    measuring.command(measuring.RANKSHIFT, "run", study, "--until", "features", "--out", folder / "own")
    return study, folder / "own"


def scores(folder, study):
    """Print the forward AUROC with the first trial's hyperparameters, on a study that has measurements."""
    split = write_split(*_with_features(folder, study), "temporal", folder / "own-split")
    for fit in _fits(split, "--trials", 0, "--seeds", 3):
        print(f"{fit['learner']}: {statistics.mean(fit['auroc']):.4f}")


def costs(study, out):
    """Return each algorithm's CPU minutes in a finished study, and their projection to 32,000 stays of 24 hours.

    The projection takes time to be in proportion to the cases and, for a sequence model, to the hours.
    """
    project, graph = training.opened(study, out)
    store = project.folder.store
    cases, hours, _ = read_features(store.get(graph.data.hourly).path)[1].shape
    rows = [
        {
            "algorithm": step.algorithm.name,
            "step": type(step).__name__,
            "minutes": store.get(step).manifest.cpu_seconds / 60,
            "factor": PUBLISHED_STAYS / cases * (PUBLISHED_HOURS / hours if step.algorithm.learner.hourly else 1),
        }
        for step in graph.steps
        if isinstance(step, TrainingStep)
    ]
    steps = pd.DataFrame(rows)
    table = steps.pivot_table("minutes", "algorithm", "step", "sum", margins=True)
    projected = (steps["minutes"] * steps["factor"]).groupby(steps["algorithm"]).sum()
    return table.assign(projected=pd.concat([projected, pd.Series({"All": projected.sum()})]))


def paper(folder, study):
    """Run a study that has measurements, and print what it cost beside what `plan` foresaw."""
    shutil.rmtree(folder / "own", ignore_errors=True)
    project, _ = training.opened(*_with_features(folder, study))
    planned = pd.Series({row.algorithm: row.seconds / 60 for row in make_plan(project).training})
    print(measuring.command(measuring.RANKSHIFT, "run", study, "--out", project.out))
    print(costs(study, project.out).assign(planned=planned).round(1).to_string())
