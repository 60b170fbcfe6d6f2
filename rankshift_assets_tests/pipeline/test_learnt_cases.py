"""Which of the cases that a model has learnt from cannot be left out, and which files are refused for that reason."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.learnt_cases import UntraceableCases, require_other_files, untraceable_cases
from rankshift_assets.sources.checksums import SourceFile
from rankshift_assets.sources.release import Release

UNDATED = {"source_kind": "tables", "until": None, "patients_file": None}
DATED = UNDATED | {"until": "2020-12-31"}
LISTED = {"source_kind": "mimic-iv", "until": None, "patients_file": "patients.parquet"}
WITHOUT_TRAINED_ON = UNDATED | {"source_kind": None}


def release_step(checksum):
    return SimpleNamespace(asset="release", summary={"files": [{"sha256": checksum}]})


@pytest.mark.parametrize(
    ("kind", "record", "has_times", "trained_on", "expected"),
    [
        ("mimic-iv", UNDATED, False, "results", ["later"]),
        ("mimic-iv", UNDATED, True, "none", ["first", "later"]),
        ("mimic-iv", DATED, False, "results", ["later"]),
        ("mimic-iv", DATED, True, "none", ["first"]),
        ("mimic-iv", LISTED, False, "results", []),
        ("mimic-iv", LISTED, True, "none", ["first", "later"]),
        ("tables", WITHOUT_TRAINED_ON, True, None, []),
        ("tables", WITHOUT_TRAINED_ON, True, "none", ["first", "later"]),
        ("tables", WITHOUT_TRAINED_ON, False, "results", ["later"]),
    ],
)
def test_cases_are_untraceable_unless_a_date_or_their_ids_leave_them_out(kind, record, has_times, trained_on, expected):
    at_export = SimpleNamespace(**WITHOUT_TRAINED_ON)
    recipe = SimpleNamespace(
        source=SimpleNamespace(kind=kind),
        training=SimpleNamespace(until=2019),
        recalibrations=[at_export, SimpleNamespace(**record)],
    )
    steps = [release_step("first"), release_step("later"), SimpleNamespace(asset="recalibration")]
    untraceable = untraceable_cases(
        recipe,
        SimpleNamespace(steps=steps),
        has_times=has_times,
        has_results=trained_on == "results",
        is_vouched=trained_on == "none",
    )
    assert untraceable == [UntraceableCases(name == "later", {name}) for name in expected]


def release_with(checksums):
    files = {
        name: SourceFile.model_construct(path=Path(f"{name}.csv"), sha256=checksum)
        for name, checksum in checksums.items()
    }
    return Release(label="new", files=files)


def test_one_shared_file_is_refused_unless_it_holds_no_patient():
    untraceable = [UntraceableCases(is_recalibration=True, checksums={"cases", "readings", "tests", "metadata"})]
    require_other_files(untraceable, release_with({"cases": "new", "hosp/d_labitems": "tests", "about": "metadata"}))
    with pytest.raises(InputError, match=r"^measurements\.csv is one of the very files .* recalibrated on"):
        require_other_files(untraceable, release_with({"cases": "sorted", "measurements": "readings"}))
