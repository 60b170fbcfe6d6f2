"""The folders under a path that hold a release, or the start of one, and what each says of its version."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.sources.mimic.schema import SYNTHETIC_MARKER
from rankshift_assets.sources.release import UNLABELLED, Checksums, Version, version_in_label

MODULES = ("hosp", "icu", "core")
MAX_DEPTH = 5  # a wget mirror's release lies four folders down
DEMO = "demo"
CHANGELOG = "CHANGELOG.txt"
LISTING = "SHA256SUMS.txt"
# The three files that changed between 3.0 and 3.1. The big one is read only if the others match.
SHA256_OF_3_1 = {
    "hosp/d_labitems.csv.gz": "b7afdda77b637a7a",
    "icu/icustays.csv.gz": "3c590ed37f1fb7a7",
    "hosp/labevents.csv.gz": "2cd5e09b7e48c018",
}
_IN_CHANGELOG = re.compile(r"MIMIC-IV v(\d+(?:\.\d+)+)")
_DEMO_TITLE = re.compile(r"^\W*MIMIC-IV (Clinical Database )?Demo\b", re.I | re.M)
# 3.1 or v4, but not 2023 or 2023.10.01.
_IN_NAME = re.compile(r"(?<![\d.])\d{1,2}(\.\d{1,2}){1,2}(?!\.?\d)|(?<![a-z])v\d{1,2}(?!\.?\d)", re.I)


@dataclass(frozen=True)
class ReleaseFolder:
    path: Path
    label: str
    version: Version | None
    synthetic: bool

    @property
    def age(self) -> tuple[Version, list[int], str]:
        """Return the sort key, greatest for the newest. Names decide only between equal or absent versions."""
        return self.version or (), [int(digits) for digits in re.findall(r"\d+", self.path.name)], str(self.path)


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="latin-1")
    except OSError:
        return ""


def _has_release_files(folder: Path) -> bool:
    """Return whether it has the top-level files of a release, which a copy may bring first."""
    return bool(
        (folder / SYNTHETIC_MARKER).exists()
        or _IN_CHANGELOG.search(text_of(folder / CHANGELOG))
        or "hosp/patients." in text_of(folder / LISTING)
    )


def _paths(folder: Path, depth: int = 0) -> list[Path]:
    try:
        children = sorted(child for child in folder.iterdir() if child.is_dir() and not child.name.startswith("."))
    except (PermissionError, FileNotFoundError):
        return []
    if any(child.name in MODULES for child in children):
        return [folder]
    beneath = [found for child in children if depth < MAX_DEPTH for found in _paths(child, depth + 1)]
    return beneath or ([folder] if _has_release_files(folder) else [])


def _synthetic_label(marker: Path) -> str:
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
    names = folder.relative_to(top).parts or (top.name,)
    return next((version_in_label(found[0]) for name in names[::-1] if (found := _IN_NAME.search(name))), None)


def folders_under(top: Path, checksums: Checksums) -> list[ReleaseFolder]:
    """Return the folders under `top` that hold a release, the newest first."""
    found = []
    for path in _paths(top):
        label = _label(path, checksums)
        version = None if label == DEMO else version_in_label(label) or _version_in_names(path, top)
        found.append(ReleaseFolder(path, label, version, synthetic=(path / SYNTHETIC_MARKER).exists()))
    return sorted(found, key=lambda folder: folder.age, reverse=True)
