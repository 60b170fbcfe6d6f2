"""Imported once by the process that a run's steps are forked from. What it does there, no step has to do again."""

import gc
import json
import os
import tempfile
from pathlib import Path

import pandas as pd

from rankshift_assets.orchestration.job import JOB_VARIABLE, study_job
from rankshift_assets.orchestration.runs import open_instance

# Dagster and pandas import their storage code on first use.
with tempfile.TemporaryDirectory() as _out, open_instance(Path(_out)) as _instance:
    _instance.get_runs()
pd.io.parquet.get_engine("pyarrow")

if JOB_VARIABLE in os.environ:
    study_job(*json.loads(os.environ[JOB_VARIABLE]))

# The collector would otherwise touch, and so copy, all this memory in every step.
gc.freeze()
