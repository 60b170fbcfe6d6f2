"""Runs in which models hang and crash, or the run's own process does."""

import subprocess
import sys

import pytest

from rankshift_assets_tests.helpers import ROOT, Local, rankshift, write_study

pytestmark = pytest.mark.slow


def test_each_failure_is_named_when_it_happens_and_the_others_finish(tmp_path):
    module = "rankshift_assets_tests.cli.failing_models"
    failing_algorithms = [
        {"name": name.lower(), "class": f"{module}.{name}", "reads": []} for name in ("Hangs", "Crashes", "IsKilled")
    ]
    study = write_study(
        tmp_path,
        algorithms=[*failing_algorithms, "logistic_regression"],
        folder=str(ROOT),
        budget={"preset": "quick", "trials": 1, "seeds": 1},
        compute={"time_limit_minutes": 0.15},
    )
    while_running, _, at_the_end = rankshift("run", study, "--out", tmp_path / "out", expect=1).stderr.partition(
        "rankshift: "
    )
    for message in (
        "tuning/hangs/random failed: hangs was stopped (SIGALRM), as one trial or fit took longer than compute.time",
        "tuning/crashes/temporal failed: crashes crashed (SIGSEGV). Upgrade its library",
        "tuning/iskilled/random failed: iskilled was killed (SIGKILL), most likely for lack of memory. Lower",
    ):
        assert message in while_running
        assert message in at_the_end
    local = Local(study)
    assert all(map(local.store.find, local.graph.assets["fit/logistic_regression/temporal"]))


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ("Crashes", "The run crashed (Segmentation fault) while making cohort."),
        ("IsKilled", "The run was killed while making cohort: from outside, or for lack of memory."),
    ],
)
def test_the_death_of_the_runs_own_process_is_named(tmp_path, mishap, message):
    script = f"""
from rankshift_assets.cli import main
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets_tests.cli.failing_models import {mishap}
CohortStep.make = lambda *_: {mishap}.fit(None, None, None)
main()
"""
    command = [sys.executable, "-c", script, "run", write_study(tmp_path), "--out", tmp_path, "--until", "cohort"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stderr.splitlines()[-1].startswith(f"rankshift: {message}")
