"""A release: the source's files as they were at one moment, known by their checksums."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib
from joblib import Memory
from pydantic import BaseModel

from rankshift_assets.engine.files import sha256 as sha256_of
from rankshift_assets.engine.results import Json, Result, digest, omitted_if_none
from rankshift_assets.errors import InputError

Stamp = tuple[int, int, int]
Version = tuple[int, ...]
CORRUPT: Any = (igzip.BadGzipFile, isal_zlib.error)
UNLABELLED = "unknown"
TAIL_BYTES = 1_000_000


class SourceFile(BaseModel):
    path: Path
    stamp: Stamp
    sha256: str
    query: str | None = None
    """The SQL whose result the file is, if it is a snapshot."""

    def has_changed(self) -> bool:
        return not self.path.exists() or stamp(self.path) != self.stamp


class FileRecord(Result):
    file: str
    bytes: int
    sha256: str
    query: str | None = omitted_if_none()


class ReleaseRecord(Result):
    """A release as results name it, with no path."""

    release: str
    synthetic: bool
    files: list[FileRecord]
    version: Version | None = omitted_if_none()
    """The version in its folder's name, where the label has none."""

    def is_of(self, release: "Release") -> bool:
        """Return whether this records `release`. Files that were too large to be read are compared by their sizes."""
        theirs = release.record().files
        fact = "sha256" if all(file.sha256 for file in theirs) else "bytes"
        same_files = sorted(getattr(file, fact) for file in self.files) == sorted(
            getattr(file, fact) for file in theirs
        )
        return self.release == release.label and same_files


def version_in_label(label: str) -> Version | None:
    found = re.search(r"\bv?(\d{1,4}(\.\d+)*)\b", label, re.I)
    return tuple(map(int, found[1].split("."))) if found else None


class Release(BaseModel):
    label: str
    synthetic: bool = False
    files: dict[str, SourceFile] = {}
    version: Version | None = None
    picked_in: Path | None = None
    """Its folder, if it was picked from a folder of releases and not named by the study."""
    passed_over: list[str] = []
    """Why each newer release beside this one cannot be used yet."""
    set_aside: list[str] = []
    """Why others beside it, which may be newer or older, were not considered."""
    queried_files: dict[str, SourceFile] = {}
    """The files that its queries read. They are no part of its identity: only the rows that came of them are."""

    @classmethod
    def of_queries(cls, files: dict[str, SourceFile]) -> "Release":
        return cls(label=f"query {digest([files[name].sha256 for name in sorted(files)])[:8]}", files=files)

    def with_snapshots(self, taken: "Release") -> "Release":
        """Return a release of these files and of the snapshots in `taken`."""
        files = self.files | {name: file for name, file in taken.files.items() if file.query}
        return self.of_queries(files).model_copy(update={"queried_files": taken.queried_files})

    @property
    def tables(self) -> list[str]:
        """The names of its tables. One that is a folder has a file for each part."""
        return list(dict.fromkeys(name.partition("/")[0] for name in self.files))

    @property
    def notes(self) -> list[str]:
        return [f"A newer release is not ready. {reason}" for reason in self.passed_over] + self.set_aside

    @property
    def identity(self) -> Json:
        checksums = {name: file.sha256 for name, file in self.files.items()}
        identity: Json = {"label": self.label, "synthetic": self.synthetic, "checksums": checksums}
        queries = {name: file.query for name, file in self.files.items() if file.query}
        return identity | ({"queries": queries} if queries else {})

    @property
    def fingerprint(self) -> str:
        return digest(self.identity)

    def record(self) -> ReleaseRecord:
        """Return the release without its paths. A table's parts keep their folders, since their names may repeat."""
        files = [
            FileRecord(
                file=name if name.endswith(f"/{file.path.name}") else file.path.name,
                bytes=file.stamp[0],
                sha256=file.sha256,
                query=file.query,
            )
            for name, file in self.files.items()
        ]
        version = None if version_in_label(self.label) else self.version
        return ReleaseRecord(release=self.label, synthetic=self.synthetic, files=files, version=version)

    def _is_older(self, current: ReleaseRecord, earlier: Iterator[ReleaseRecord]) -> bool:
        """Return whether this release is older than `current`, or may be for all that can be told."""
        if self.synthetic != current.synthetic:
            return self.synthetic
        standing = version_in_label(current.release) or current.version
        if self.version and standing and self.version != standing:
            return self.version < standing
        if any(record.is_of(self) for record in earlier):
            return True
        if self.version and standing:
            return False
        return bool(standing or self.passed_over)

    def require_no_step_back(self, published: Iterator[ReleaseRecord]) -> None:
        """Refuse to go back to an older release, unless the study names it. `published` starts with the current one."""
        current = next(published, None) if self.picked_in else None
        if current and not current.is_of(self) and self._is_older(current, published):
            reason = " ".join(self.notes) or "Its files are no longer there."
            raise InputError(
                f"The results are of release {current.release}, and are not taken back to release {self.label}."
                f" {reason}\nTo go back all the same, set source.path to {self.picked_in}."
            )

    def require_unchanged(self) -> None:
        for file in self.files.values():
            if file.has_changed():
                raise InputError(f"{file.path} changed while the study ran. Run it again.")


def stamp(path: Path) -> Stamp:
    """Return a file's size, modification time and change time. The last moves even where a copy keeps the second."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _last_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        return re.split(r"\r\n?|\n", file.read().replace(b"\0", b"").decode("latin-1"))


def lacks_last_line_break(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt") and _last_lines(path)[-1] != ""


def ends_in_mid_row(path: Path) -> bool:
    """Return whether a text file is cut short: it has no final line break, and its last row has too few fields."""
    if not lacks_last_line_break(path) or len(lines := _last_lines(path)) < 2:
        return False
    separator = max(",;\t|", key=lines[-2].count)
    try:
        before, last = (len(next(csv.reader([line], delimiter=separator), [])) for line in lines[-2:])
    except csv.Error:
        return False
    return last < before


def _sha256(path: str, _: Stamp) -> str:
    return sha256_of(Path(path))


def _gzip_error(path: str, sha256: str) -> str | None:
    try:
        with igzip.open(path) as file:
            while file.read(1 << 20):
                pass
    except EOFError:
        return "is cut short"
    except CORRUPT:
        return "is corrupt"
    return None


class Checksums:
    """Reads each state of a file once, and remembers what it found. A file larger than `up_to_bytes` is not read."""

    def __init__(self, folder: Path, up_to_bytes: int | None = None) -> None:
        memory = Memory(folder, verbose=0)
        self.folder = folder
        self.up_to_bytes = up_to_bytes
        self._sha256: Any = memory.cache(_sha256)
        self._gzip_error: Any = memory.cache(_gzip_error, ignore=["path"])

    def headers_only(self) -> "Checksums":
        return Checksums(self.folder, up_to_bytes=0)

    def sha256(self, path: Path) -> str:
        """Return a file's SHA-256, even if it is larger than `up_to_bytes`."""
        return self._sha256(str(path), stamp(path))

    def examine(self, path: Path, published_sha256: str | None = None) -> SourceFile:
        try:
            state = stamp(path)
            with path.open("rb") as file:
                start = file.read(200).lstrip().lower()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        if not start:
            raise InputError(f"{path} is empty.")
        if start.startswith((b"<!doctype html", b"<html")):
            raise InputError(f"{path} is a web page, probably a login page. Log in and download it again.")
        if self.up_to_bytes is not None and state[0] > self.up_to_bytes:
            return SourceFile(path=path, stamp=state, sha256="")
        sha256 = self._sha256(str(path), state)
        # DuckDB does not check a gzip file's own checksum, so a file that no list vouches for is inflated here.
        if (
            sha256 != published_sha256
            and path.suffix.lower() == ".gz"
            and (fault := self._gzip_error(str(path), sha256))
        ):
            raise InputError(f"{path} {fault}. Finish the download, or download it again.")
        if published_sha256 not in (None, sha256):
            raise InputError(f"{path} does not match SHA256SUMS.txt. Download it again.")
        return SourceFile(path=path, stamp=state, sha256=sha256)
