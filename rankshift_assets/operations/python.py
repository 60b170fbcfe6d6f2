"""`plan`, `export` and `recalibrate` for Python: each turns its arguments into those of the command's own function."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rankshift_assets.api.preparing import naming_frames, prepared_study, saved_frame
from rankshift_assets.api.results import Results, StrPath
from rankshift_assets.api.studies import as_trained_on
from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.errors import InputError, naming_keywords
from rankshift_assets.operations.exporting import export_model
from rankshift_assets.operations.planning import StudyPlan, plan_study
from rankshift_assets.operations.written_model import WrittenModel
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing import recalibrating


def _with_warnings(model: WrittenModel) -> WrittenModel:
    """Return the model, after raising its warnings at the line of the user's call."""
    if model.warnings:
        warnings.warn("\n".join(model.warnings), stacklevel=4)
    return model


@naming_keywords
def plan(
    study: StrPath | Mapping[str, Any],
    *,
    cases: pd.DataFrame | None = None,
    measurements: pd.DataFrame | None = None,
    out: StrPath = "results",
) -> StudyPlan:
    """Check a study's input, and estimate what a run would train and how long that would take.

    Args:
        study: A study file, or a dictionary of its keys.
        cases: A data frame in place of the file `source.cases`.
        measurements: A data frame in place of the file `source.measurements.path`.
        out: The folder for all results. Work that is stored there counts as done.

    Example:
        >>> plan = rankshift.plan("study.yaml", cases=frame)
        >>> print(plan.seconds, plan.splits)
    """
    prepared, folder, frames = prepared_study(study, cases, measurements, out)
    with naming_frames(frames):
        return plan_study(Project(prepared, folder.out))


@naming_keywords
def export(
    study: Results | StrPath | Mapping[str, Any],
    to: StrPath,
    *,
    algorithm: str | None = None,
    tested: bool = False,
    out: StrPath | None = None,
) -> WrittenModel:
    """Write a model that can score new cases, with its model card.

    The `WrittenModel` that is returned describes the folder. Pass it to `load_model` to score cases.

    Args:
        study: The `Results` that `run` returned; or a study that has been run, as its file or a dictionary of its keys.
        to: A new or empty folder for the model.
        algorithm: The algorithm to export. By default, the recommended one.
        tested: Whether to export the very model that was tested, and not one that is refitted on all eras.
        out: The folder that the study was run into, by default "results". `Results` know their own.

    Example:
        >>> results = rankshift.run(study, cases=frame)
        >>> model = rankshift.export(results, "model", algorithm="lightgbm")
        >>> risks = rankshift.load_model(model).predict(new_cases)
    """
    target = Path(to).expanduser()
    if not isinstance(study, Results):
        prepared, folder, _ = prepared_study(study, None, None, out or "results")
        return _with_warnings(export_model(Project(prepared, folder.out), target, algorithm, tested=tested))
    if study.run_of is None:
        raise InputError(
            "Only the results that `run` returned can be exported. Give the study's file; or call `run` again, which"
            " trains nothing that is stored, and export what it returns."
        )
    if out is not None:
        raise InputError("Results know the folder that they were run into, so leave out 'out'.")
    project = Project(*study.run_of)
    return _with_warnings(export_model(project, target, algorithm, tested=tested, results=study.path))


@naming_keywords
def recalibrate(
    model: StrPath,
    cases: pd.DataFrame | StrPath,
    to: StrPath,
    *,
    measurements: pd.DataFrame | StrPath | None = None,
    extra_columns: pd.DataFrame | StrPath | None = None,
    trained_on: Results | StrPath | None = None,
    outcome: str | None = None,
    time: str | None = None,
    id: str | None = None,
    patient: str | None = None,
    outcome_delay: float | None = None,
    encounter: str | None = None,
    event_time: str | None = None,
    horizon_hours: float | None = None,
    duplicates: str | None = None,
    accept_drift: bool = False,
    accept_missing: bool = False,
    missing: str | Sequence[str] = (),
    alert: Mapping[str, float] | None = None,
    out: StrPath = "results",
) -> WrittenModel:
    """Write an exported model anew, with its risks fitted to the outcomes of cases that it has not learnt from.

    The `WrittenModel` that is returned describes the new folder. Pass it to `load_model` to score cases.

    Args:
        model: The folder of an exported model, or what `export` returned.
        cases: A data frame or a file of cases with their outcomes. For a model of MIMIC-IV, it may be a release.
        to: A new or empty folder for the recalibrated model.
        measurements: The measurements, if the model reads them. For MEDS, the data set's root.
        extra_columns: With a release, the table in place of the file that the model's study joined to its own.
        trained_on: For a model of MIMIC-IV or MEDS: its study's results, whose patients are left out, or "none".
        outcome, time, id, patient: The names of these columns, where they differ from those that the model expects.
        outcome_delay: How many days it takes until every outcome is known.
        encounter, event_time, horizon_hours: For a log of repeated scores, as in `validate`.
        duplicates: "keep" or "drop", for rows that repeat far beyond chance.
        accept_drift: Whether to go on if an input seems to have another unit, or is unlike training.
        accept_missing: Whether to go on if another hospital's data lack some of the model's inputs.
        missing: Texts that mean "unknown" in any column, such as "clotted".
        alert: A threshold or an aim in place of the model's own, such as {"sensitivity": 0.8}.
        out: The folder of results whose UI shows the new model with its parent, if any study has been run there.

    Example:
        >>> updated = rankshift.recalibrate("model", later_cases, "model-2")
        >>> rankshift.validate(still_later_cases, model=updated)
    """
    from rankshift_assets.orchestration.recalibrations import record_recalibration

    target = Path(to).expanduser()
    with scratch_folder() as scratch:
        paths = {}
        frames = {}
        for name, table in {"cases": cases, "measurements": measurements, "extra_columns": extra_columns}.items():
            if isinstance(table, str | os.PathLike):
                paths[name] = Path(table).expanduser()
            elif table is not None:
                frames[name] = saved_frame(name, table, scratch)
        paths |= frames
        with naming_frames(frames):
            recipe = recalibrating.recalibrate(
                Path(model).expanduser(),
                paths["cases"],
                target,
                measurements=paths.get("measurements"),
                extra_columns=paths.get("extra_columns"),
                trained_on=as_trained_on(trained_on),
                outcome=outcome,
                time=time,
                id=id,
                patient=patient,
                outcome_delay=outcome_delay,
                encounter=encounter,
                event_time=event_time,
                horizon_hours=horizon_hours,
                duplicates=duplicates,
                accept_drift=accept_drift,
                accept_missing=accept_missing,
                missing=missing,
                alert=alert,
            )
    record_recalibration(Path(out), target, recipe)
    return _with_warnings(WrittenModel.recalibrated(recipe, target))
