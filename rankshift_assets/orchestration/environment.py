"""The environment variables that tell Dagster's processes which studies to load."""

import base64
import json
import os
import zlib
from pathlib import Path

from rankshift_assets.config.loading import load_study
from rankshift_assets.config.study import Study
from rankshift_assets.pipeline import demo
from rankshift_assets.pipeline.project import Project

STUDY_VARIABLE = "RANKSHIFT_STUDY"
"""The variable that lists the study files, separated like the entries of PATH."""
OUT_VARIABLE = "RANKSHIFT_OUT"
"""The variable that names the folder for all results."""
LOADED_VARIABLE = "RANKSHIFT_LOADED"
"""The variable in which a code server passes the studies that it has loaded on to the processes of its runs."""


def _pass_on(files: list[str], studies_json: list[str]) -> None:
    """Put the loaded studies into the environment, where child processes find them."""
    record = json.dumps([os.getpid(), files, studies_json])
    # The record is compressed because a variable holds at most 128 KB, and a study may name thousands of predictors.
    os.environ[LOADED_VARIABLE] = base64.b64encode(zlib.compress(record.encode())).decode()


def _inherited(files: list[str]) -> list[str] | None:
    """Return the studies, as JSON, that a parent process loaded from these files. Return None if no parent did."""
    packed = os.environ.get(LOADED_VARIABLE)
    if not packed:
        return None
    loader_pid, loaded_files, studies_json = json.loads(zlib.decompress(base64.b64decode(packed)))
    if loader_pid == os.getpid() or loaded_files != files:
        return None
    return studies_json


def projects_from_environment() -> list[Project]:
    """Return the studies that RANKSHIFT_STUDY names, or the demo study if the variable names none.

    The process of a run gets the studies as its code server loaded them, even if the files were edited since.
    """
    out = Path(os.environ.get(OUT_VARIABLE, "results"))
    paths = [Path(path) for path in os.environ.get(STUDY_VARIABLE, "").split(os.pathsep) if path]
    if not paths:
        return [Project(demo.study(out), out)]
    files = [str(path.absolute()) for path in paths]
    studies_json = _inherited(files)
    if studies_json is None:
        studies_json = [load_study(path).model_dump_json() for path in paths]
        _pass_on(files, studies_json)
    studies = map(Study.model_validate_json, studies_json)
    return [Project(study, out, Path(file)) for study, file in zip(studies, files, strict=True)]
