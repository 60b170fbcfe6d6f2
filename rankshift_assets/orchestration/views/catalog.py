"""How an asset is listed in Dagster's catalog: its group, its icons, and the link to its source code."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import dagster as dg

from rankshift_assets.config.variants import SENSITIVITY
from rankshift_assets.engine.results import Json
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.training import ModelStep

GROUPS = {
    "data": [
        "release",
        "extra_columns",
        "cohort",
        "cohort_as_read",
        "extract",
        "measurements",
        "static_predictors",
        "reference_scores",
        "subgroups",
        "summary_features",
        "hourly_features",
        "splits",
        "placebo_splits",
    ],
    "validation": ["existing", "validation"],
}
"""The assets in each Dagster group, by the first word of their names. Unlisted assets go into `results`."""
KINDS = {
    "file": ["release", "extra_columns"],
    "duckdb": ["cohort", "cohort_as_read", "extract", "measurements", "static_predictors", "reference_scores"],
    "pandas": ["subgroups", "summary_features", "splits", "placebo_splits", "existing", "cohort_description"],
    "numpy": ["hourly_features"],
    "parquet": ["predictions"],
    "html": ["report"],
    "python": ["release_comparison"],
}
"""The assets of each Dagster kind (the icon on an asset), by the first word of their names. The default is `scipy`."""
LONGEST_KIND = 50
"""The most characters of an algorithm's name that are used as a Dagster kind, whose length Dagster limits."""


def group_of(step: StudyStep, variant: str | None = None) -> str:
    """Return the group of a step's asset, given the sensitivity analysis that the step belongs to, if any.

    Each sensitivity analysis has a group of its own, and so have the main study's tunings and fits of each algorithm.
    """
    if variant:
        return f"{SENSITIVITY}_{variant}"
    if isinstance(step, ModelStep):
        return step.algorithm.name
    return next((group for group, stages in GROUPS.items() if step.stage in stages), "results")


def kinds_of(step: StudyStep) -> set[str]:
    """Return the Dagster kinds of a step's asset, which the UI shows as icons and labels."""
    if isinstance(step, ModelStep):
        # The UI titles an asset by the last word of its key, such as `temporal`, so the kinds name the algorithm.
        return {step.key, step.algorithm.name[:LONGEST_KIND]}
    return {next((kind for kind, stages in KINDS.items() if step.stage in stages), "scipy")}


@functools.cache
def _location_of(code: Callable[..., Any]) -> dg.LocalFileCodeReference:
    _, line_number = inspect.getsourcelines(code)
    return dg.LocalFileCodeReference(file_path=inspect.getfile(code), line_number=line_number, label=code.__name__)


def code_reference(code: Callable[..., Any]) -> Json:
    """Return the asset metadata that links to the file and line where a class or function is defined."""
    return {"dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[_location_of(code)])}
