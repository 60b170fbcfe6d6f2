"""The studies that a Dagster server has loaded.

A run's processes load the definitions again. They must get the studies that the UI shows, even if the files have been
edited since, or the run would ask for assets that they do not have. Its first step then asks for a reload.
"""

import base64
import json
import os
import zlib
from pathlib import Path

from rankshift_assets.pipeline.project import Project
from rankshift_assets.study.keys import Study
from rankshift_assets.study.loading import load_study

LOADED_VARIABLE = "RANKSHIFT_LOADED"


def _inherited(files: list[str]) -> list[str] | None:
    if packed := os.environ.get(LOADED_VARIABLE):
        loader, loaded_files, studies = json.loads(zlib.decompress(base64.b64decode(packed)))
        if loader != os.getpid() and loaded_files == files:
            return studies
    return None


def loaded_projects(paths: list[Path], out: Path) -> list[Project]:
    files = [str(path.absolute()) for path in paths]
    if (studies := _inherited(files)) is None:
        studies = [load_study(path).model_dump_json() for path in paths]
        record = json.dumps([os.getpid(), files, studies])
        # A variable holds 128 KB at most, and a study may name thousands of predictors.
        os.environ[LOADED_VARIABLE] = base64.b64encode(zlib.compress(record.encode())).decode()
    loaded = map(Study.model_validate_json, studies)
    return [Project(study, out, Path(file)) for study, file in zip(loaded, files, strict=True)]
