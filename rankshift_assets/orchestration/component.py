"""The Dagster component by which a team adds a study to a Dagster project of its own."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from rankshift_assets.config.loading import load_study
from rankshift_assets.orchestration.definitions import study_definitions
from rankshift_assets.pipeline.project import Project


class StudyComponent(dg.Component, dg.Model, dg.Resolvable):
    """A rankshift study: its assets and checks, its job, and the schedule that rebuilds it on a new data release.

    Args:
        study: The study file.
        out: The folder for the results.

    Example:
        >>> component = rankshift.StudyComponent(study="study.yaml", out="results")
    """

    study: str = Field(description="The study file. A relative path starts at the root of the Dagster project.")
    out: str = Field(
        default="results",
        description="The folder for the results, which hold patient rows. A relative path starts at the root of the"
        " Dagster project.",
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        study_file = context.project_root / Path(self.study).expanduser()
        out = context.project_root / Path(self.out).expanduser()
        return study_definitions(Project(load_study(study_file), out, study_file))
