"""Finds the patients that an exported model has learnt from, so that a validation can leave them out.

An export holds no patient's id, nor a hash of one. The ids stay with the study: those of training are in its results,
and those of each recalibration are in a file that `recalibrate` writes into the study's folder.
"""

import uuid
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from rankshift_assets.deployed.recipe import RecalibrationRecord, Recipe
from rankshift_assets.engine.files import atomic_write, sha256
from rankshift_assets.engine.records import LINEAGE, Lineage, ModelLineage, read_record
from rankshift_assets.errors import InputError

COHORT = "cohort.parquet"
RECALIBRATIONS = "recalibrations"
"""The folder, within a study's folder, that lists the patients of each recalibration of the study's models."""
NEEDS_TRAINED_ON = (
    "This model's dates cannot show which patients it learnt from, and those must be left out. Give the results of the"
    " study that made it, as --trained-on RESULTS. If it learnt from none of these patients, as at another hospital,"
    " say so with --trained-on none. In a study file, the key is 'trained_on'."
)


class LearntPatients(BaseModel):
    """The files that list the patients whom an exported model has learnt from."""

    cohort: Path
    """The path of cohort.parquet in the results of the study that trained the model. It lists the patients' ids."""
    with_test_era: bool
    """Whether the model has also learnt from the patients of its study's test era. That is so for a model that was
    refitted for export, and not for the model that the study tested."""
    recalibrations: list[Path]
    checksums: list[str]

    def ids(self) -> pd.Index:
        """Return the patients' ids as text."""
        cohort = pd.read_parquet(self.cohort, columns=["patient_id", "era"])
        if not self.with_test_era:
            cohort = cohort[cohort["era"] != "test"]
        tables = [cohort, *map(pd.read_parquet, self.recalibrations)]
        return pd.Index(pd.concat(table["patient_id"].astype("str") for table in tables).unique())

    def write_patients(self, patient_ids: pd.Series) -> str:
        """Write the patients of a new recalibration beside the study's results, and return the name of that file."""
        folder = _recalibrations_folder(self.cohort.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        name = f"{uuid.uuid4().hex}.parquet"
        with atomic_write(folder / name) as draft:
            patient_ids.to_frame("patient_id").to_parquet(draft, index=False)
        return name


def _recalibrations_folder(results: Path) -> Path:
    """Return the folder that lists the patients of recalibrations: in the study's folder, or in a copy of results."""
    study = results.parent.parent
    is_in_a_study = results.parent.name == "results" and (study / "history.txt").exists()
    return (study if is_in_a_study else results) / RECALIBRATIONS


def model_lineage(model: Path) -> ModelLineage:
    """Return the lineage of the model in the folder `model`, or raise an `InputError` if it cannot be read."""
    lineage = read_record(model / LINEAGE, ModelLineage)
    if lineage is None:
        raise InputError(f"{model / LINEAGE} is damaged or missing. Export the model again.")
    return lineage


def _has_cohort(results: Path, fingerprint: str) -> bool:
    """Return whether a folder of results holds, unchanged, the cohort that the step with this fingerprint stored."""
    lineage = read_record(results / LINEAGE, Lineage)
    if lineage is None or not (results / COHORT).is_file():
        return False
    checksums = [(step.sha256 or {}).get(COHORT) for step in lineage.steps if step.key == ("cohort", fingerprint)]
    return bool(checksums) and sha256(results / COHORT) in checksums


def _results_with_cohort(given: Path, model: Path, recipe: Recipe) -> Path:
    """Return the folder of results that holds the cohort on which the model in the folder `model` was trained.

    `given` is that folder itself, or a study's folder that contains it. Otherwise an `InputError` is raised.
    """
    fingerprint = next(step.fingerprint for step in model_lineage(model).steps if step.asset == "cohort")
    for results in [given, *sorted(given.glob("results/*")), given / "current"]:
        if _has_cohort(results, fingerprint):
            return results.resolve()
    raise InputError(
        f"--trained-on: {given} does not hold the cohort that this model was trained on, or that cohort's file has"
        f" changed. Give the folder of the study '{recipe.study}', such as results/{recipe.study}, which keeps the"
        f" model's results as results/{recipe.origin.results}."
    )


def _recalibration_file(record: RecalibrationRecord, name: str, results: Path) -> Path:
    path = _recalibrations_folder(results) / name
    try:
        is_whole = len(pd.read_parquet(path, columns=["patient_id"])) == record.cases
    except (OSError, ValueError):
        is_whole = False
    if not is_whole:
        raise InputError(
            f"--trained-on: the model was also recalibrated, on the patients in {path}, and that file is missing or"
            " damaged. Give the folder that `recalibrate` was given, or recalibrate the first model again."
        )
    return path


def learnt_patients(
    model: Path, recipe: Recipe, trained_on: Path | Literal["none"] | None, source_kind: str
) -> LearntPatients | None:
    """Return the files with the patients to leave out when the model in the folder `model` is validated.

    Return None if no patient is to be left out by id. Raise an `InputError` if `trained_on` is needed and missing, or
    cannot be right. `source_kind` is the kind of source that the validation reads.
    """
    if trained_on is None:
        if recipe.source.kind != "tables":
            raise InputError(NEEDS_TRAINED_ON)
        return None
    if trained_on == "none":
        return None
    if recipe.source.kind == "tables" and not (recipe.source.id or recipe.source.patient):
        raise InputError("--trained-on: this model's study had no ids, so its results cannot name its patients.")
    results = _results_with_cohort(trained_on, model, recipe)
    recalibrations = []
    for record in recipe.recalibrations:
        if record.patients_file:
            recalibrations.append(_recalibration_file(record, record.patients_file, results))
        elif record.source_kind == source_kind and record.until is None:
            raise InputError(
                "--trained-on: the model was recalibrated with --trained-on none, so no record says which patients"
                " those were, and they may be among these. Recalibrate the first model again, with its study's results."
            )
    files = [results / COHORT, *recalibrations]
    return LearntPatients(
        cohort=results / COHORT,
        with_test_era=not recipe.training.is_tested,
        recalibrations=recalibrations,
        checksums=[sha256(path) for path in files],
    )
