"""What Dagster loads: the study files that RANKSHIFT_STUDY names, or else the demo. Results go to RANKSHIFT_OUT."""

import os
from pathlib import Path

from rankshift_assets.orchestration.job import definitions, loaded_projects
from rankshift_assets.orchestration.server import OUT_VARIABLE, STUDY_VARIABLE
from rankshift_assets.pipeline import demo
from rankshift_assets.pipeline.project import Project

_out = Path(os.environ.get(OUT_VARIABLE, "results"))
_files = [Path(path) for path in os.environ.get(STUDY_VARIABLE, "").split(os.pathsep) if path]

defs = definitions(loaded_projects(_files, _out) or [Project(demo.study(_out), _out)])
