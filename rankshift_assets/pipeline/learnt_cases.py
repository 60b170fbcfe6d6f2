"""Finds the cases that an exported model has learnt from, and that a validation can leave out by neither date nor id.

Such cases show only in the checksums of their files. A validation on one of those files is refused.
"""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet

from rankshift_assets.deployed.recipe import Recipe
from rankshift_assets.engine.records import ModelLineage
from rankshift_assets.errors import InputError
from rankshift_assets.sources.release import Release

WITHOUT_PATIENTS = ("hosp/d_labitems", "about")
"""The names, in a release, of the files that hold no patient: MIMIC-IV's list of tests, and MEDS's metadata."""


@dataclass(frozen=True)
class UntraceableCases:
    """One set of cases that a model was trained or recalibrated on, and that a validation cannot leave out."""

    is_recalibration: bool
    checksums: set[str]
    """The SHA-256 of each file that the cases were read from."""


def _checksums(lineage: ModelLineage) -> tuple[set[str], list[set[str]]]:
    """Return the checksums of a model's training files, and those of the files of each later recalibration."""
    releases: list[set[str]] = []
    recalibrations = []
    for step in lineage.steps:
        if step.asset == "release":
            releases.append({file["sha256"] for file in step.summary["files"]})
        elif step.asset == "recalibration":
            recalibrations.append(releases.pop() if releases else set())
    return set().union(*releases), recalibrations


def untraceable_cases(
    recipe: Recipe, lineage: ModelLineage, *, has_times: bool, has_results: bool, is_vouched: bool
) -> list[UntraceableCases]:
    """Return the sets of cases that a model has learnt from, and that a validation cannot leave out by date or by id.

    `has_times` says whether the validation reads plain tables with times. `has_results` says whether it was given the
    results of the model's study, which list patients' ids. `is_vouched` says whether it was given `trained_on: none`.
    """
    training_files, recalibration_files = _checksums(lineage)
    has_training_date = recipe.source.kind == "tables" and recipe.training.until is not None
    uses_training_date = has_times and has_training_date and not is_vouched
    untraceable = []
    if not (uses_training_date or has_results):
        untraceable.append(UntraceableCases(is_recalibration=False, checksums=training_files))
    # The recipe may begin with a recalibration on the study's own cases, which has no step in the lineage.
    records = recipe.recalibrations[len(recipe.recalibrations) - len(recalibration_files) :]
    for record, checksums in zip(records, recalibration_files, strict=True):
        by_id = has_results and record.patients_file is not None
        by_own_date = has_times and record.until is not None
        # A recalibration without `trained_on` records no date of its own, and moves the model's training date.
        by_training_date = uses_training_date and record.source_kind is None
        if not (by_id or by_own_date or by_training_date):
            untraceable.append(UntraceableCases(is_recalibration=True, checksums=checksums))
    return untraceable


def _is_empty_parquet(path: Path) -> bool:
    """Return whether a file is Parquet without rows. Two MEDS data sets can have the same empty shard."""
    return path.suffix == ".parquet" and pyarrow.parquet.read_metadata(path).num_rows == 0


def require_other_files(untraceable: list[UntraceableCases], release: Release) -> None:
    """Raise an `InputError` if any file of patients in `release` is one from which `untraceable` cases were read."""
    files = [file for name, file in release.files.items() if not name.startswith(WITHOUT_PATIENTS)]
    for cases in untraceable:
        shared = [file for file in files if file.sha256 in cases.checksums and not _is_empty_parquet(file.path)]
        if not shared:
            continue
        name = "A query's result" if shared[0].query else shared[0].path.name
        if cases.is_recalibration:
            use = "recalibrated"
            remedy = "or recalibrate the first model again, with --time or with its study's results as --trained-on"
        else:
            use = "trained"
            remedy = "or give its study's results as --trained-on"
        raise InputError(
            f"{name} is one of the very files that the model was {use} on, and the cases that it learnt from cannot be"
            f" left out by date or by id. Give files that hold only other patients, {remedy}."
        )
