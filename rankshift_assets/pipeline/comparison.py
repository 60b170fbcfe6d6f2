"""The ranking, verdict and report of predictions that were made elsewhere. No model is fitted, so no job is run."""

import json
import re
import uuid
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from pydantic import ValidationError

from rankshift_assets.analysis.imported_predictions import read_predictions
from rankshift_assets.config.loading import explain
from rankshift_assets.config.study import NAME_PATTERN, AnalysisConfig
from rankshift_assets.engine.files import frame_digest
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.steps.predictions import GivenPredictionsStep
from rankshift_assets.pipeline.steps.report import ReportStep, ResultsOnlyStep
from rankshift_assets.pipeline.steps.source import ReleaseStep
from rankshift_assets.pipeline.wiring.analyses import verdict_step
from rankshift_assets.report.results import StudySummary
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.release import Release

DESCRIPTION = "The predictions came from models that had been trained beforehand, under a random and a temporal split."


def _is_synthetic(source: Path | pd.DataFrame) -> bool:
    """Return whether imported predictions are marked as synthetic.

    A data frame is marked in `attrs["synthetic"]`, and a file by a results.json in the same folder.
    """
    if isinstance(source, pd.DataFrame):
        return bool(source.attrs.get("synthetic"))
    try:
        return bool(json.loads(source.with_name("results.json").read_text())["source"]["synthetic"])
    except (OSError, ValueError, KeyError, TypeError):
        return False


def compare_into(
    source: Path | pd.DataFrame, out: Path, name: str, *, with_report: bool = True, **analysis: Any
) -> Path:
    """Analyse the predictions, publish the results, and return their folder. `with_report` adds the report to it."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError("--name: use up to 64 letters, digits, '-' and '_'.")
    try:
        settings = AnalysisConfig.model_validate({key: value for key, value in analysis.items() if value is not None})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    try:
        settings.require_thresholds_of_risk()
    except ValueError as error:
        raise InputError(f"{error}.") from None
    rows = read_predictions(source)
    folder = StudyFolder(out, name)
    synthetic = _is_synthetic(source)
    if (folder.path / "runs").exists():
        raise InputError(f"{folder.path} holds a study's results. Choose another --name.")
    folder.create()
    files = {"predictions": Checksums(folder.path / "checksums").examine(source)} if isinstance(source, Path) else {}
    label = f"predictions {frame_digest(rows)[:8]}"
    if synthetic:
        label += " (synthetic)"
    release = ReleaseStep(release=Release(label=label, synthetic=synthetic, files=files))
    predictions = GivenPredictionsStep(release=release, given=rows)
    about = StudySummary(name=name, kind="predictions", description=DESCRIPTION)
    verdict = verdict_step(predictions, settings)
    report = ReportStep(
        release=release,
        predictions=predictions,
        ranking=verdict.ranking,
        adjustment=verdict.adjustment,
        clinical=verdict.clinical,
        verdict=verdict,
        study=about,
    )
    if not with_report:
        report = ResultsOnlyStep.in_place_of(report)
    folder.store.make_with_inputs([report], str(uuid.uuid4()), duckdb.connect)
    return folder.publish("current", [report])
