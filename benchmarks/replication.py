"""The time and memory of `init --replicate --published-params`, on a synthetic release of the published study's size.

The scores of such a run describe made-up patients, and say nothing about the published figures.
"""

import resource
import shutil

import pandas as pd

from benchmarks import measuring, training
from rankshift_assets.pipeline.steps.fits import FitStep

PATIENTS = 40_650  # They leave a cohort of about 32,200 stays.


def _cpu_minutes_of_commands():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) / 60


def _fit_minutes(study, out):
    """Return the CPU minutes of each algorithm's fits under each design."""
    project, graph = training.opened(study, out)
    store = project.folder.store
    rows = [
        {
            "algorithm": fit.algorithm.name,
            "design": fit.splits.design.name,
            "minutes": store.get(fit).manifest.cpu_seconds / 60,
        }
        for fit in graph.steps
        if isinstance(fit, FitStep)
    ]
    return pd.DataFrame(rows).pivot_table("minutes", "algorithm", "design", "sum", margins=True)


def published_params(folder):
    """Run the study from an empty store, and print its wall time, its peak memory and its CPU minutes."""
    release = measuring.release(folder, PATIENTS)
    study = folder / "published-params.yaml"
    study.write_text(
        measuring.command(measuring.RANKSHIFT, "init", release, "--replicate", "--published-params").output
    )
    out = folder / "published-params"
    shutil.rmtree(out, ignore_errors=True)
    minutes_before = _cpu_minutes_of_commands()
    reading = measuring.command(measuring.RANKSHIFT, "run", study, "--out", out)
    print(reading.output)
    print(f"Synthetic data: {reading}, {_cpu_minutes_of_commands() - minutes_before:.1f} CPU minutes", flush=True)
    print(_fit_minutes(study, out).round(1).to_string())
