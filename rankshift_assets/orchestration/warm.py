"""Imported once by the process that a run's workers are forked from. What it does there, no worker has to do again."""

import contextlib
import gc
import importlib
import os
from pathlib import Path

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import forking

# Dagster and pandas import their storage code on first use.
ALWAYS = (
    "rankshift_assets.orchestration.job",
    *(f"dagster._core.storage.{name}" for name in ("sqlite_storage", "event_log.sqlite", "runs.sqlite")),
    *("dagster._core.storage.schedules.sqlite", "pandas.core.arrays.arrow.extension_types", "pyarrow.dataset"),
)


def _for_the_study() -> list[str]:
    from rankshift_assets.pipeline.project import Project
    from rankshift_assets.study.loading import load_study

    if study := os.environ.pop(forking.TRAINS_VARIABLE, None):
        # The command reads the same file, and says what is wrong with it.
        with contextlib.suppress(InputError, OSError):
            return forking.needed_by_models([Project(load_study(Path(study)), Path())])
    return []


gc.disable()
for _name in (*ALWAYS, *_for_the_study()):
    importlib.import_module(_name)
# The collector would otherwise touch, and so copy, all this memory in every worker.
gc.freeze()
gc.enable()
