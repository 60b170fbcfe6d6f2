"""What the `paper` budget costs, and how well `plan` foresees it."""

import json
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np

from benchmarks import measuring, training
from rankshift_assets.config.study import PRESETS
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.pipeline.assets.models import TrainingStep, read_features
from rankshift_assets.pipeline.running.planning import make_plan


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
    cases = cases.merge(store.get(graph.splits[design]).frame("splits")[["case_id", "split"]], how="left")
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


def paper(folder):
    """Project the budget's cost as each algorithm's first trial times the number of its trials and fits."""
    budget = PRESETS["paper"]
    times = len(training.DESIGNS) * (budget["trials"] + budget["seeds"]) + budget["placebos"]
    found = _fits(write_split(*training.fresh(folder), "random", folder / "split"))
    hours = times * sum(fit["trial_seconds"][0] for fit in found) / 3600
    print(f"{times} like each first trial are {hours:.1f} CPU h", flush=True)


def _with_features(folder, study):
    """Build a study's features, and return the study with its output folder."""
    measuring.command(measuring.RANKSHIFT, "run", study, "--until", "features", "--out", folder / "own")
    return study, folder / "own"


def scores(folder, study):
    """Print the forward AUROC with the first trial's hyperparameters, on a study that has measurements."""
    split = write_split(*_with_features(folder, study), "temporal", folder / "own-split")
    for fit in _fits(split, "--trials", 0, "--seeds", 3):
        print(f"{fit['learner']}: {statistics.mean(fit['auroc']):.4f}")


def estimate(folder, study):
    """Print `plan`'s estimate beside the CPU time that the trials and fits then take."""
    shutil.rmtree(folder / "own", ignore_errors=True)
    project, _ = training.opened(*_with_features(folder, study))
    planned = make_plan(project).training
    print(", ".join(f"{row.algorithm} {row.seconds:.0f} s" for row in planned), flush=True)
    measuring.command(measuring.RANKSHIFT, "run", study, "--out", project.out, with_memory=False)
    project, graph = training.opened(study, project.out)
    for row in planned:
        steps = [
            step for step in graph.steps if isinstance(step, TrainingStep) and step.algorithm.name == row.algorithm
        ]
        took = sum(project.folder.store.get(step).result.cpu_seconds for step in steps)
        print(f"{row.algorithm}: planned {row.seconds:.0f} s, took {took:.0f} s, {row.seconds / took - 1:+.0%}")
