"""A whole study on a synthetic cohort of the published study's size, and access to a study's steps."""

import json
import shutil
from pathlib import Path

import joblib

from benchmarks import measuring
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project

PATIENTS = 41_000  # They leave a cohort of about 32,300 stays.


def opened(study, out):
    project = Project(load_study(Path(study)), Path(out))
    return project, Graph(project.snapshot())


def make(study, out, asset):
    project, graph = opened(study, out)
    return [project.folder.store.make(step, "benchmark", project.connect) for step in ancestry(graph.assets[asset])][-1]


def whole_study(folder):
    study = measuring.study(folder, measuring.release(folder, PATIENTS))
    out = folder / "whole"
    shutil.rmtree(out, ignore_errors=True)
    run = measuring.command(measuring.RANKSHIFT, "run", study, "--out", out)
    steps = json.loads((out / "bench/current/lineage.json").read_text())["steps"]
    own = sum(
        step["summary"]["cpu_seconds"] for step in steps if step["asset"].startswith(("tuning", "fit")) and step["part"]
    )
    cases = next(step["summary"]["cases"] for step in steps if step["asset"] == "cohort")
    ideal = own / joblib.cpu_count()
    print(
        f"A quick study of {cases:,} stays: {run} | its trials and fits over the cores: {ideal:,.0f} s"
        f" | {run.seconds / ideal:.2f} times that"
    )
    print(run.output.partition("\n\n")[0])
    print(f"A run with nothing to do: {measuring.command(measuring.RANKSHIFT, 'run', study, '--out', out)}")
    print(f"rankshift --help: {measuring.command(measuring.RANKSHIFT, '--help').seconds:.2f} s", flush=True)
