"""The functions `run`, `compare` and `validate`, which do from Python what the commands of the same names do."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rankshift_assets.api.launching import run_command
from rankshift_assets.api.preparing import naming_frames, prepared_study
from rankshift_assets.api.results import Results, StrPath, load_results
from rankshift_assets.config.loading import validated
from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.errors import InputError, naming_keywords


@naming_keywords
def compare(
    predictions: pd.DataFrame,
    *,
    metric: str | None = None,
    margin: float | None = None,
    reference_prevalence: float | None = None,
    thresholds: Sequence[float] | None = None,
    resamples: int | None = None,
    alert: dict[str, float] | None = None,
    out: StrPath | None = None,
    name: str = "comparison",
) -> Results:
    """Rank and judge predictions that were made elsewhere.

    Args:
        predictions: A row for each case, algorithm, design and seed, with the columns that the manual lists.
        metric: The metric that ranks the algorithms.
        margin: The largest regret that is good enough.
        reference_prevalence: The prevalence to which AUPRC is adjusted. By default, that of the cases.
        thresholds: The risks at which net benefit and alerts are reported.
        resamples: The number of bootstrap resamples behind each interval.
        alert: A threshold or an aim, such as {"sensitivity": 0.8}.
        out: The folder to publish the report in. Without it, no file is kept.
        name: The name of the comparison's folder within `out`.

    Example:
        >>> rankshift.compare(results.predictions, metric="auroc").verdict
    """
    from rankshift_assets.pipeline.comparison import compare_into

    with scratch_folder() as scratch:
        published = compare_into(
            predictions,
            Path(out or scratch),
            name,
            with_report=out is not None,
            thresholds=thresholds,
            resamples=resamples,
            metric=metric,
            margin=margin,
            reference_prevalence=reference_prevalence,
            alert=alert,
        )
        results = load_results(published)
        if out is None:
            results._detach(("scores", "seed_scores", "predictions"))
    return results


@naming_keywords
def run(
    study: StrPath | Mapping[str, Any],
    *,
    cases: pd.DataFrame | None = None,
    measurements: pd.DataFrame | None = None,
    out: StrPath = "results",
) -> Results:
    """Run a study, reusing all that is stored, and print its progress.

    Args:
        study: A study file, or a dictionary of its keys.
        cases: A data frame in place of the file `source.cases`. It is kept in the study's folder.
        measurements: A data frame in place of the file `source.measurements.path`.
        out: The folder for all results.

    Example:
        >>> results = rankshift.run("study.yaml", cases=frame)
        >>> results.answer["recommended"]
    """
    prepared, folder, frames = prepared_study(study, cases, measurements, out)
    with naming_frames(frames):
        run_command(prepared, folder)
    results = load_results(folder.path / "current")
    results.run_of = (prepared, folder.out)
    return results


def _require_no_training(out: Path, study_name: str) -> None:
    """Refuse to write a validation into the folder of a study that has trained models."""
    # Reading earlier results needs the code of all analyses, which the caller's process otherwise never imports.
    from rankshift_assets.pipeline.publishing.folder import StudyFolder

    StudyFolder(out, study_name).require_no_training()


def _validate_in_this_process(keys: Mapping[str, Any], frames: Mapping[str, pd.DataFrame], scratch: Path) -> Results:
    """Return the results of the validation study with these keys, whose files are written to the folder `scratch`."""
    from rankshift_assets.pipeline.project import Project
    from rankshift_assets.pipeline.unrecorded_validation import validate_unrecorded

    study, _, saved_frames = prepared_study(keys, frames.get("cases"), frames.get("measurements"), scratch)
    with naming_frames(saved_frames):
        return load_results(validate_unrecorded(Project(study, scratch)))


@naming_keywords
def validate(
    cases: pd.DataFrame | StrPath,
    *,
    model: StrPath | None = None,
    risk: str | None = None,
    score: str | None = None,
    version: str | None = None,
    outcome: str | None = None,
    event_time: str | None = None,
    horizon_hours: float | None = None,
    time: str | None = None,
    time_zone: str | None = None,
    id: str | None = None,
    patient: str | None = None,
    encounter: str | None = None,
    site: str | None = None,
    subgroup: str | Sequence[str] = (),
    alert: Mapping[str, float] | None = None,
    outcome_delay: float | None = None,
    measurements: pd.DataFrame | StrPath | None = None,
    extra_columns: StrPath | None = None,
    trained_on: Results | StrPath | None = None,
    accept_missing: bool = False,
    missing: str | Sequence[str] = (),
    duplicates: str | None = None,
    by: str | None = None,
    title: Mapping[str, str] | None = None,
    out: StrPath | None = None,
    name: str = "validation",
) -> Results:
    """Judge an existing model on cases whose outcomes have arrived. A model that does not hold raises no error.

    Args:
        cases: A data frame or a file of cases. For a model of MIMIC-IV, it may be a release.
        model: The folder of an exported model, or what `export` returned.
        risk, score: In place of `model`, a column of risks from 0 to 1, or a column of points.
        version: The column of the model's version. Only the live one is judged.
        outcome: The column of outcomes, which is blank while one is not known.
        event_time, horizon_hours: In place of `outcome`: when the event happened, and how soon after a score it counts.
        time: The column that says when each score was given. The periods and the alarm need it.
        time_zone: The hospital's zone, such as "America/New_York".
        id, patient, encounter: The columns that identify the case, the patient, and an encounter with many scores.
        site, subgroup: The column of hospitals or units, and the columns to report results by.
        alert: A threshold or an aim, such as {"sensitivity": 0.8}.
        outcome_delay: How many days it takes until every outcome is known.
        measurements: The measurements, if the model reads them. For MEDS, the data set's root.
        extra_columns: With a release, the file in place of the one that the model's study joined to its own.
        trained_on: For a model of MIMIC-IV or MEDS: its study's results, whose patients are left out, or "none".
        accept_missing: Whether to go on if another hospital's data lack some of the model's inputs.
        missing: Texts that mean "unknown" in any column, such as "clotted".
        duplicates: "keep" or "drop", for rows that repeat far beyond chance.
        by: The length of the periods: "week", "month", "quarter" or "year".
        title: Words for the report's title, such as {"outcome": "sepsis", "population": "ICU stays"}.
        out: The folder to publish the report in. Without it, no file is kept.
        name: The name of the validation's folder within `out`.

    Example:
        >>> results = rankshift.validate(later_cases, model="model")
        >>> results.validation["model"]["result"]
    """
    from rankshift_assets.pipeline.validation_study import validation_study

    given = {"cases": cases}
    if measurements is not None:
        given["measurements"] = measurements
    frames = {key: table for key, table in given.items() if isinstance(table, pd.DataFrame)}
    paths = {key: Path("frame" if key in frames else table).expanduser() for key, table in given.items()}
    keys = validation_study(
        paths["cases"],
        name=name,
        model=None if model is None else Path(model).expanduser(),
        risk=risk,
        score=score,
        version=version,
        measurements=paths.get("measurements"),
        extra_columns=None if extra_columns is None else Path(extra_columns).expanduser(),
        trained_on=as_trained_on(trained_on),
        accept_missing=accept_missing,
        missing=missing,
        by=by,
        title=title,
        outcome_delay=outcome_delay,
        outcome=outcome,
        event_time=event_time,
        horizon_hours=horizon_hours,
        time=time,
        time_zone=time_zone,
        id=id,
        patient=patient,
        encounter=encounter,
        site=site,
        subgroup=[subgroup] if isinstance(subgroup, str) else subgroup,
        alert=alert,
        duplicates=duplicates,
    )
    study = validated(keys, Path.cwd())
    if out:
        _require_no_training(Path(out), study.name)
    with scratch_folder() as scratch:
        # A release of MIMIC-IV or MEDS takes minutes to read, so it gets a run with its progress and its own process.
        if out is None and study.source.kind == "tables":
            results = _validate_in_this_process(keys, frames, scratch)
        else:
            results = run(keys, **frames, out=out or scratch)
            results.run_of = None
        if out is None:
            results._detach(("existing_risks", "cohort", "attrition", "exclusions"))
    return results


def as_trained_on(given: Results | StrPath | None) -> str | Path | None:
    """Convert the argument `trained_on` to a value for a study. `Results` become the path of their folder.

    A path-like object becomes a `Path`. A text, such as "none", and None are returned as they are.
    """
    if isinstance(given, Results) and given.path is None:
        raise InputError("'trained_on' takes the results of the model's study, and these results have no files.")
    if isinstance(given, Results):
        return given.path
    return Path(given) if isinstance(given, os.PathLike) else given
