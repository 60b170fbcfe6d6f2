"""What Dagster loads: the study files that RANKSHIFT_STUDY names, or else the demo. Results go to RANKSHIFT_OUT."""

import os
from pathlib import Path

from rankshift_assets.orchestration.job import definitions
from rankshift_assets.orchestration.server import OUT_VARIABLE, STUDY_VARIABLE
from rankshift_assets.pipeline import demo
from rankshift_assets.pipeline.project import Project
from rankshift_assets.study.loading import load_study

_out = Path(os.environ.get(OUT_VARIABLE, "results"))
_studies = [load_study(Path(path)) for path in os.environ.get(STUDY_VARIABLE, "").split(os.pathsep) if path]

defs = definitions([Project(study, _out) for study in _studies or [demo.study(_out)]], __name__)
