"""Finds the folders under a path that hold a release of MIMIC-IV, even an unfinished one, and reads their versions."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.mimic.schema import SYNTHETIC_MARKER
from rankshift_assets.sources.release import UNLABELLED, Version, version_in_label

MODULES = ("hosp", "icu", "core")
"""The subfolders that mark a release of MIMIC-IV. Only releases up to 1.0 have `core`."""
MAX_DEPTH = 5
"""How many folders deep to search for a release. A download with wget puts the release four folders down."""
DEMO = "demo"
CHANGELOG = "CHANGELOG.txt"
LISTING = "SHA256SUMS.txt"
SHA256_OF_3_1 = {
    "hosp/d_labitems.csv.gz": "b7afdda77b637a7a",
    "icu/icustays.csv.gz": "3c590ed37f1fb7a7",
    "hosp/labevents.csv.gz": "2cd5e09b7e48c018",
}
"""The start of the checksum of each file that changed between releases 3.0 and 3.1.

The large file comes last, so that it is read only if the others match.
"""
_IN_CHANGELOG = re.compile(r"MIMIC-IV v(\d+(?:\.\d+)+)")
_DEMO_TITLE = re.compile(r"^\W*MIMIC-IV (Clinical Database )?Demo\b", re.I | re.M)
_IN_NAME = re.compile(r"(?<![\d.])\d{1,2}(\.\d{1,2}){1,2}(?!\.?\d)|(?<![a-z])v\d{1,2}(?!\.?\d)", re.I)
"""A pattern for a version in a folder's name. It matches 3.1 and v4, but not 2023 or 2023.10.01."""


@dataclass(frozen=True)
class ReleaseFolder:
    """A folder that holds a release of MIMIC-IV, complete or not, with the label and version that it gives."""

    path: Path
    label: str
    version: Version | None
    synthetic: bool

    @property
    def recency(self) -> tuple[Version, list[int], str]:
        """A sort key that is greatest for the newest release: the version, then the numbers in the folder's name."""
        numbers_in_name = [int(digits) for digits in re.findall(r"\d+", self.path.name)]
        return self.version or (), numbers_in_name, str(self.path)


def text_of(path: Path) -> str:
    """Return a file's text, or an empty string if the file cannot be read."""
    try:
        return path.read_text(encoding="latin-1")
    except OSError:
        return ""


def _has_release_files(folder: Path) -> bool:
    """Return whether a folder has a release's top-level files, which may arrive before its tables during a copy."""
    return bool(
        (folder / SYNTHETIC_MARKER).exists()
        or _IN_CHANGELOG.search(text_of(folder / CHANGELOG))
        or "hosp/patients." in text_of(folder / LISTING)
    )


def _paths(folder: Path, depth: int = 0) -> list[Path]:
    """Return the folders at or under `folder` that hold a release, or the first files of one."""
    try:
        children = sorted(child for child in folder.iterdir() if child.is_dir() and not child.name.startswith("."))
    except (PermissionError, FileNotFoundError):
        return []
    if any(child.name in MODULES for child in children):
        return [folder]
    beneath = []
    if depth < MAX_DEPTH:
        for child in children:
            beneath += _paths(child, depth + 1)
    if not beneath and _has_release_files(folder):
        return [folder]
    return beneath


def _synthetic_label(marker: Path) -> str:
    """Return the label in a synthetic release's marker file, with "(synthetic)" added unless the label says so."""
    try:
        label = str(json.loads(marker.read_text())["release"])
    except (OSError, ValueError, KeyError, TypeError):
        return UNLABELLED
    return label if "synthetic" in label.lower() else f"{label} (synthetic)"


def _has_checksums_of_3_1(folder: Path, checksums: Checksums) -> bool:
    try:
        return all(checksums.sha256(folder / name).startswith(start) for name, start in SHA256_OF_3_1.items())
    except OSError:
        return False


def _label(folder: Path, checksums: Checksums) -> str:
    """Return a release's label, such as "3.1" or "demo", from its marker file, README, change log or checksums."""
    if (marker := folder / SYNTHETIC_MARKER).exists():
        return _synthetic_label(marker)
    if (folder / "demo_subject_id.csv").exists() or _DEMO_TITLE.search(text_of(folder / "README.txt")[:200]):
        return DEMO
    if version := _IN_CHANGELOG.search(text_of(folder / CHANGELOG)):
        return version[1]
    if (folder / "core").is_dir():
        return "1.0 or earlier"
    return "3.1" if _has_checksums_of_3_1(folder, checksums) else UNLABELLED


def _version_in_names(folder: Path, top: Path) -> Version | None:
    """Return the version in the name of `folder`, or else in the name of its nearest parent under `top`, if any."""
    names = folder.relative_to(top).parts or (top.name,)
    for name in reversed(names):
        if match := _IN_NAME.search(name):
            return version_in_label(match[0])
    return None


def folders_under(top: Path, checksums: Checksums) -> list[ReleaseFolder]:
    """Return the folders under `top` that hold a release, the newest first."""
    folders = []
    for path in _paths(top):
        label = _label(path, checksums)
        version = None if label == DEMO else version_in_label(label) or _version_in_names(path, top)
        folders.append(ReleaseFolder(path, label, version, synthetic=(path / SYNTHETIC_MARKER).exists()))
    return sorted(folders, key=lambda folder: folder.recency, reverse=True)
