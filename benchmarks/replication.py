"""`init --replicate --published-params` on a synthetic release of the published study's size, beside a plain script.

The scores of such a run describe made-up patients, and say nothing about the published figures.
"""

import resource
import shutil
import sys
from pathlib import Path

import pandas as pd
import yaml
from sklearn.metrics import roc_auc_score

from benchmarks import measuring, protocol, training
from rankshift_assets.pipeline.steps.fits import FitStep

PATIENTS = 40_650  # They leave a cohort of about 32,200 stays.
DESIGNS = ("random", "temporal")
TOO_SLOW_IN_THE_SCRIPT = "ft_transformer"
"""A stock transformer attends between all 330 columns, so that one of its fits takes hours."""


def _cpu_minutes_of_commands():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) / 60


def _fits(study, out):
    """Return each fit's CPU seconds, with those of loading and storing, and its test AUROC."""
    project, graph = training.opened(study, out)
    rows = []
    for fit in graph.steps:
        if isinstance(fit, FitStep):
            stored = project.folder.store.get(fit)
            tested = stored.frame("predictions").query("split == 'test'")
            rows.append(
                {
                    "algorithm": fit.algorithm.name,
                    "design": fit.splits.design.name,
                    "seconds": stored.manifest.cpu_seconds,
                    "auroc": roc_auc_score(tested["outcome"], tested["risk"]),
                }
            )
    return pd.DataFrame(rows)


def _published_study(folder):
    release = measuring.release(folder, PATIENTS)
    return yaml.safe_load(
        measuring.command(measuring.RANKSHIFT, "init", release, "--replicate", "--published-params").output
    )


def _run(folder, keys):
    """Run a study from an empty store, print what the whole took, and return the study's file and output folder."""
    study = folder / "published-params.yaml"
    study.write_text(yaml.safe_dump(keys))
    out = folder / "published-params"
    shutil.rmtree(out, ignore_errors=True)
    minutes_before = _cpu_minutes_of_commands()
    reading = measuring.command(measuring.RANKSHIFT, "run", study, "--out", out)
    minutes = _cpu_minutes_of_commands() - minutes_before
    print(f"rankshift, from the synthetic release to the report: {reading}, {minutes:.1f} CPU minutes", flush=True)
    return study, out


def published_params(folder):
    """Run the whole study, and print its wall time, its peak memory and the CPU seconds of its fits."""
    fits = _fits(*_run(folder, _published_study(folder)))
    print(fits.pivot_table("seconds", "algorithm", "design", "sum", margins=True).round().to_string())


def against_script(folder):
    """Fit one seed of nine algorithms under both designs with rankshift and with the script, and print the ratios."""
    keys = _published_study(folder)
    keys["budget"]["seeds"] = 1
    keys["algorithms"] = [entry for entry in keys["algorithms"] if entry["name"] != TOO_SLOW_IN_THE_SCRIPT]
    study, out = _run(folder, keys)

    splits = folder / "published-splits"
    splits.mkdir(exist_ok=True)
    for design in DESIGNS:
        protocol.write_split(study, out, design, splits / design)
    script = Path(__file__).with_name("published_script.py")
    names = [entry["name"] for entry in keys["algorithms"]]
    reading = measuring.command(sys.executable, script, splits, "--seeds", 1, "--algorithms", *names)
    print(f"The script, from the features to the scores: {reading}")

    sides = {"script": pd.read_csv(splits / "scores.csv"), "rankshift": _fits(study, out)}
    seconds = pd.DataFrame({side: fits.groupby("algorithm")["seconds"].sum() for side, fits in sides.items()})
    seconds.loc["all"] = seconds.sum()
    seconds["times as fast"] = seconds["script"] / seconds["rankshift"]
    auroc = pd.DataFrame({f"AUROC, {side}": fits.groupby("algorithm")["auroc"].mean() for side, fits in sides.items()})
    print("CPU seconds of the fits, and their mean test AUROC on the synthetic patients:")
    print(seconds.round(1).join(auroc.round(4)).to_string())
