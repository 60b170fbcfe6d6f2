"""The `plan` command, which checks a study's input and estimates the work of a run without training for real."""

from pathlib import Path

from rankshift_assets.cli.console import show
from rankshift_assets.config.loading import load_study
from rankshift_assets.operations.planning import plan_study
from rankshift_assets.pipeline.project import Project


def plan(study_file: Path, out: Path) -> None:
    """Print the study's splits and predictors, what a run would train, and roughly how long that would take."""
    for block in plan_study(Project(load_study(study_file), out)).text:
        if isinstance(block, str):
            print(f"\n{block}")
        else:
            show(block)
