"""Finds the newest complete release under a path, and says what it passed over."""

import re
from pathlib import Path

from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic.files import header
from rankshift_assets.sources.mimic.folders import CHANGELOG, DEMO, LISTING, MODULES, Folder, folders_under, text_of
from rankshift_assets.sources.mimic.schema import OPTIONAL, SYNTHETIC_MARKER, TABLES
from rankshift_assets.sources.release import UNLABELLED, Checksums, Release, SourceFile, lacks_last_line_break

SUFFIXES = (".csv.gz", ".csv", ".parquet")
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".aria2", ".tmp")


def _published_checksums(folder: Path) -> dict[Path, str]:
    lines = re.findall(r"^([0-9a-f]{64})\s+\*?(.+?)\s*$", text_of(folder / LISTING), re.M)
    return {folder / name: sha256 for sha256, name in lines}


def _tables(folder: Path, checksums: Checksums) -> dict[str, SourceFile]:
    paths, faults = {}, []
    for table in TABLES:
        if present := [path for suffix in SUFFIXES if (path := folder / f"{table}{suffix}").is_file()]:
            paths[table] = present[0]
        else:
            faults.append(f"{table}.csv.gz is missing.")
        faults += [
            f"{path.relative_to(folder)} is still being downloaded. If it is left over, delete it."
            for path in (folder / table).parent.glob(f"{Path(table).name}.*")
            if path.suffix in UNFINISHED
        ]
    if not paths:
        raise InputError(f"The release in {folder} has none of its tables yet.")
    files, published = {}, _published_checksums(folder)
    # Checksums take a while, so of a release that lacks tables only the headers are read.
    checksums = checksums.headers_only() if faults else checksums
    for table, path in paths.items():
        try:
            files[table] = checksums.examine(path, published.get(path))
            if absent := set(TABLES[table]) - OPTIONAL - set(header(path)):
                faults.append(f"{path.relative_to(folder)} lacks the columns {', '.join(sorted(absent))}.")
            elif path not in published and lacks_last_line_break(path):
                faults.append(
                    f"{path.relative_to(folder)} ends in the middle of a row. Copy it again or, if it is whole,"
                    " end it with a line break."
                )
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(f"The release in {folder} is not complete:\n  " + "\n  ".join(faults))
    return files


def _label_fault(folder: Folder, others: list[Folder]) -> str | None:
    """Where other releases have a label, one without may only be waiting for it, and its patients may be synthetic."""
    if folder.label != UNLABELLED:
        return None
    if folder.synthetic:
        return f"{folder.path / SYNTHETIC_MARKER} is empty or damaged. Copy it again."
    if any(other.label not in (UNLABELLED, DEMO) for other in others):
        return (
            f"{folder.path} has no label, in {CHANGELOG} or {SYNTHETIC_MARKER}. If none is to come, set source.path to"
            f" that folder, or write its version into {CHANGELOG} as 'MIMIC-IV v3.2'."
        )
    return None


def _examine(folder: Folder, others: list[Folder], checksums: Checksums) -> Release:
    if (folder.path / "core").is_dir():
        raise InputError(
            f"{folder.path} holds MIMIC-IV {folder.label}, with its patients in core/. The study needs release 3.1,"
            " which has the patients of 2020 to 2022 and today's layout."
        )
    files = _tables(folder.path, checksums)
    if fault := _label_fault(folder, others):
        raise InputError(fault)
    return Release(label=folder.label, synthetic=folder.synthetic, files=files, version=folder.version)


def _why_set_aside(folder: Folder, chosen: Folder, others: list[Folder]) -> str | None:
    """None if it is plainly older."""
    if folder.synthetic and not chosen.synthetic:
        return f"{folder.path} is synthetic, and never takes the place of real patients."
    if folder.label == DEMO or (folder.version and folder.version != chosen.version):
        return None
    if folder.version:
        return f"{folder.path} has the same version as {chosen.path}. To use it, set source.path to it."
    return _label_fault(folder, others) or (
        f"{folder.path} has no version in its label or its name, and is taken to be older than {chosen.path}."
        " If it is newer, put its version, such as 3.2, in its name."
    )


def find_release(path: Path, checksums: Checksums) -> Release:
    if not path.is_dir():
        cure = "Unpack it first." if path.suffix == ".zip" else "Give the folder that holds hosp/ and icu/."
        raise InputError(f"source.path: {path} is not a folder. {cure}")
    top = path.parent if path.name in MODULES else path
    if not (folders := folders_under(top, checksums)):
        raise InputError(f"source.path: no MIMIC-IV release (a folder with hosp/ and icu/) lies under {path}.")
    refused: dict[Folder, str] = {}
    # Made-up patients must never take the place of real ones.
    for folder in [each for each in folders if not each.synthetic] or folders:
        try:
            release = _examine(folder, folders, checksums)
        except InputError as error:
            refused[folder] = str(error)
            continue
        others = (_why_set_aside(each, folder, folders) for each in folders if each not in (folder, *refused))
        beside = {
            "picked_in": None if folder.path == top else folder.path,
            "passed_over": list(refused.values()),
            "set_aside": [f"Passed over: {reason}" for reason in others if reason],
        }
        return release.model_copy(update=beside)
    raise InputError("\n".join(refused.values()))
