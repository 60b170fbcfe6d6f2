"""The data files that a study lists for a user's class, and the checks that these files have not changed.

Nothing here tries to detect what a class reads. A library that is written in C opens files without Python's knowledge,
so any detection can miss a file, and a fit on an older version of that file would then be reused.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from rankshift_assets.engine.files import sha256
from rankshift_assets.engine.results import digest
from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import Stamp, stamp

ABSENT = "absent"
"""The checksum of a path at which there is no file and no folder."""


class DataChanged(InputError, OSError):
    """A data file of a user's class is missing or has changed.

    This is an OSError so that the store does not record the error as a failure of the algorithm.
    """


class DataFile(BaseModel):
    """A file or folder that a user's class reads, with its checksum."""

    path: str
    """The path as the study gives it. `locations` says where a relative path leads."""
    sha256: str
    stamp: Stamp | None = None
    """The file's size and times when the checksum was taken. A file with the same stamp is not read again."""
    needed_to_predict: bool = True
    """False if the class reads the file only while it is fitted."""

    def matches(self, location: Path) -> bool:
        """Return whether the file or folder at `location` has the recorded content."""
        if location.exists() and stamp(location) == self.stamp:
            return True
        return checksum(location) == self.sha256


def _visible_names(folder: Path) -> list[str]:
    return sorted(name for name in os.listdir(folder) if not name.startswith((".", "__")))


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file, a digest of the names in a folder, or `ABSENT` if the path does not exist."""
    if path.is_dir():
        return digest(_visible_names(path))
    return sha256(path) if path.is_file() else ABSENT


def locations(path: str, folder: Path) -> list[Path]:
    """Return the places where `path` exists or, if it exists nowhere, the place where it is expected.

    A class may take a relative path from `folder`, which holds its code, or from the working directory. Both places
    count, unless the path begins with `./`, which stands for the working directory alone.
    """
    bases = [Path.cwd()] if path.startswith("./") else [folder, Path.cwd()]
    candidates = [Path(os.path.abspath(base / os.path.expanduser(path))) for base in bases]
    existing = [candidate for candidate in dict.fromkeys(candidates) if candidate.exists()]
    return existing or candidates[:1]


def record_files(path: str, folder: Path, results: Path, *, needed_to_predict: bool) -> list[DataFile]:
    """Return the checksum of the file at `path`, or those of the folder at `path` and of everything in that folder.

    `folder` is the study's folder, and `results` is the folder to which the study writes.
    """
    location, *namesakes = locations(path, folder)
    if not location.exists():
        raise InputError(f"{location} does not exist.")
    if results.resolve().is_relative_to(location.resolve()):
        raise InputError(f"{location} holds the study's results, which every run changes. List the data files instead.")
    file = DataFile(path=path, stamp=stamp(location), sha256=checksum(location), needed_to_predict=needed_to_predict)
    for namesake in namesakes:
        if not file.matches(namesake):
            raise InputError(
                f"{location} and {namesake} differ, and the class could read either. Rename one of them, or run the"
                " study from its own folder."
            )
    files = [file]
    if location.is_dir():
        for name in _visible_names(location):
            files += record_files(os.path.join(path, name), folder, results, needed_to_predict=needed_to_predict)
    return files


def first_changed(files: Iterable[DataFile], folder: Path) -> Path | None:
    """Return the first of the files that is missing or has changed, or None. `folder` holds the class's code."""
    for file in files:
        for location in locations(file.path, folder):
            if not file.matches(location):
                return location
    return None


def missing_from_export(files: Iterable[DataFile], folder: Path) -> list[str]:
    """Return a sentence for each data file that the user must add to an export. `folder` holds the exported code."""
    sentences = []
    for file in files:
        if file.path.startswith("./"):
            place = f"{file.path.removeprefix('./')} in the working directory"
        else:
            place = str(folder / os.path.expanduser(file.path))
        sentences.append(
            f"The model needs {place}, as the study had it. It is not copied into the export, since a data file may"
            " hold patients."
        )
    return sentences
