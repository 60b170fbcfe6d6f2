"""The ranking, verdict and report of predictions that were made elsewhere. No model is fitted, so no job is run."""

import hashlib
import json
import re
import uuid
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from pydantic import ValidationError

from rankshift_assets.errors import InputError
from rankshift_assets.evaluation.external import read_predictions
from rankshift_assets.evaluation.steps import evaluation_steps
from rankshift_assets.folder import StudyFolder
from rankshift_assets.graph import ancestry
from rankshift_assets.report.steps import report_step
from rankshift_assets.sources.interface import release_step
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.steps import Json, Step, Work, write_json
from rankshift_assets.study import NAME_PATTERN, Analysis, explain

DESCRIPTION = "The predictions were made elsewhere, under a random and a temporal design."


def _is_synthetic(source: Path | pd.DataFrame) -> bool:
    """A study's own predictions lie beside its results, and the frames of `load_results` carry a mark."""
    if isinstance(source, pd.DataFrame):
        return bool(source.attrs.get("synthetic"))
    try:
        return bool(json.loads(source.with_name("results.json").read_text())["source"]["synthetic"])
    except (OSError, ValueError, KeyError, TypeError):
        return False


def compare_into(source: Path | pd.DataFrame, out: Path, name: str, **analysis: Any) -> Path:
    """Returns the folder of the published results."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError("--name: use up to 64 letters, digits, '-' and '_'.")
    try:
        settings = Analysis.model_validate({key: value for key, value in analysis.items() if value is not None})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    rows, folder, synthetic = read_predictions(source), StudyFolder(out, name), _is_synthetic(source)
    if (folder.path / "runs").exists():
        raise InputError(f"{folder.path} holds a study's results. Choose another --name.")
    folder.create()
    content = hashlib.sha256(pd.util.hash_pandas_object(rows).to_numpy().tobytes()).hexdigest()
    files = {"predictions": Checksums(folder.path / "checksums").examine(source)} if isinstance(source, Path) else {}
    label = f"predictions {content[:8]}{' (synthetic)' * synthetic}"
    release = release_step(Release(label=label, synthetic=synthetic, files=files))

    def keep(work: Work, **_: str) -> Json:
        work.save("predictions", rows)
        write_json(work.folder / "tuning.json", [])
        return {"rows": len(rows), "splits": []}

    predictions = Step("predictions", keep, ("comparison.py",), {"release": release}, {"content": content})
    about = {"name": name, "kind": "predictions", "description": DESCRIPTION}
    report = report_step(evaluation_steps(predictions, settings, []), [release, predictions], about, {})
    run_id = str(uuid.uuid4())
    for step in ancestry([report]):
        folder.store.make(step, run_id, duckdb.connect)
    return folder.publish("current", [report])
