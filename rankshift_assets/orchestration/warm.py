"""Imported once by the process that a run's steps are forked from. What it does there, no step has to do again."""

import gc
import json
import os
from pathlib import Path

import dagster as dg
import pandas as pd

from rankshift_assets.orchestration.job import JOB_VARIABLE, study_job
from rankshift_assets.orchestration.runs import open_instance

# Dagster and pandas import their storage code on first use.
pd.io.parquet.get_engine("pyarrow")
if JOB_VARIABLE in os.environ:
    _study, _out, _models = json.loads(os.environ[JOB_VARIABLE])
    study_job(_study, _out, _models)
    open_instance(Path(_out)).dispose()
elif "DAGSTER_HOME" in os.environ:
    dg.DagsterInstance.get().dispose()

# The collector would otherwise touch, and so copy, all this memory in every step.
gc.freeze()
