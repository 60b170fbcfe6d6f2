"""Finds the newest complete release under a path, and names it from its own files."""

import json
import re
from pathlib import Path

from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic.files import header
from rankshift_assets.sources.mimic.schema import OPTIONAL, SYNTHETIC_MARKER, TABLES
from rankshift_assets.sources.release import Checksums, Release

MODULES = ("hosp", "icu", "core")
SUFFIXES = (".csv.gz", ".csv", ".parquet")
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".aria2", ".tmp")
MAX_DEPTH = 5  # a wget mirror's release lies four folders down
# The three files that changed between 3.0 and 3.1.
SHA256_OF_3_1 = {
    "hosp/labevents": "2cd5e09b7e48c018",
    "icu/icustays": "3c590ed37f1fb7a7",
    "hosp/d_labitems": "b7afdda77b637a7a",
}


def _releases(folder: Path, depth: int = 0) -> list[Path]:
    try:
        children = sorted(child for child in folder.iterdir() if child.is_dir() and not child.name.startswith("."))
    except PermissionError:
        return []
    if any(child.name in MODULES for child in children):
        return [folder]
    return [found for child in children if depth < MAX_DEPTH for found in _releases(child, depth + 1)]


def _label(folder: Path) -> str:
    if (marker := folder / SYNTHETIC_MARKER).exists():
        label = str(json.loads(marker.read_text())["release"])
        return label if "synthetic" in label.lower() else f"{label} (synthetic)"
    notes = {
        name: (folder / name).read_text(encoding="latin-1") if (folder / name).exists() else ""
        for name in ("CHANGELOG.txt", "README.txt")
    }
    if (folder / "demo_subject_id.csv").exists() or "demo" in notes["README.txt"][:200].lower():
        return "demo"
    if version := re.search(r"MIMIC-IV v(\d+(?:\.\d+)+)", notes["CHANGELOG.txt"]):
        return version[1]
    return "1.0 or earlier" if (folder / "core").is_dir() else "unknown"


def _age(folder: Path) -> tuple[list[int], list[int], str]:
    """Orders releases by the numbers in their label, or failing that in their folder's name."""
    in_label, in_name = ([int(digits) for digits in re.findall(r"\d+", text)] for text in (_label(folder), folder.name))
    return in_label or in_name, in_name, str(folder)


def _published_checksums(folder: Path) -> dict[Path, str]:
    listing = folder / "SHA256SUMS.txt"
    lines = (
        re.findall(r"^([0-9a-f]{64})\s+\*?(.+?)\s*$", listing.read_text("latin-1"), re.M) if listing.exists() else []
    )
    return {folder / name: sha256 for sha256, name in lines}


def _examine(folder: Path, checksums: Checksums) -> Release:
    label = _label(folder)
    if (folder / "core").is_dir():
        raise InputError(
            f"{folder} holds MIMIC-IV {label}, with its patients in core/. The study needs release 3.1,"
            " which has the patients of 2020 to 2022 and today's layout."
        )
    paths, faults = {}, []
    for table in TABLES:
        if present := [path for suffix in SUFFIXES if (path := folder / f"{table}{suffix}").is_file()]:
            paths[table] = present[0]
        else:
            faults.append(f"{table}.csv.gz is missing.")
        faults += [
            f"{path.relative_to(folder)} is still being downloaded."
            for path in (folder / table).parent.glob(f"{Path(table).name}.*")
            if path.suffix in UNFINISHED
        ]
    files, published = {}, _published_checksums(folder)
    # Checksums take a while, so of a release that lacks tables only the headers are read.
    checksums = checksums.headers_only() if faults else checksums
    for table, path in paths.items():
        try:
            files[table] = checksums.examine(path, published.get(path))
            if absent := set(TABLES[table]) - OPTIONAL - set(header(path)):
                faults.append(f"{path.relative_to(folder)} lacks the columns {', '.join(sorted(absent))}.")
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(f"The release in {folder} is not complete:\n  " + "\n  ".join(faults))
    if label == "unknown" and all(files[table].sha256.startswith(start) for table, start in SHA256_OF_3_1.items()):
        label = "3.1"
    return Release(label=label, synthetic=(folder / SYNTHETIC_MARKER).exists(), files=files)


def find_release(path: Path, checksums: Checksums) -> Release:
    if not path.is_dir():
        cure = "Unpack it first." if path.suffix == ".zip" else "Give the folder that holds hosp/ and icu/."
        raise InputError(f"source.path: {path} is not a folder. {cure}")
    folders = _releases(path.parent if path.name in MODULES else path)
    if not folders:
        raise InputError(f"source.path: no MIMIC-IV release (a folder with hosp/ and icu/) lies under {path}.")
    # Made-up patients must never take the place of real ones.
    folders = [folder for folder in folders if not (folder / SYNTHETIC_MARKER).exists()] or folders
    passed_over: list[str] = []
    for folder in sorted(folders, key=_age, reverse=True):
        try:
            return _examine(folder, checksums).model_copy(update={"passed_over": passed_over})
        except InputError as error:
            passed_over.append(str(error))
    raise InputError(passed_over[0])
