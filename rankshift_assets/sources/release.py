"""A release: the source's files as they were at one moment, known by their checksums."""

import hashlib
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib
from joblib import Memory
from pydantic import BaseModel

from rankshift_assets.engine.results import Json, Result, digest
from rankshift_assets.errors import InputError

Stamp = tuple[int, int, int]
CORRUPT: Any = (igzip.BadGzipFile, isal_zlib.error)


class SourceFile(BaseModel):
    path: Path
    stamp: Stamp
    sha256: str


class FileRecord(Result):
    file: str
    bytes: int
    sha256: str


class ReleaseRecord(Result):
    """A release as results name it, with no path."""

    release: str
    synthetic: bool
    files: list[FileRecord]

    def is_of(self, release: "Release") -> bool:
        checksums = sorted(file.sha256 for file in release.files.values())
        return self.release == release.label and sorted(file.sha256 for file in self.files) == checksums


class Release(BaseModel):
    label: str
    synthetic: bool = False
    files: dict[str, SourceFile] = {}
    passed_over: list[str] = []
    """Why each newer release beside this one cannot be used yet."""

    @property
    def identity(self) -> Json:
        checksums = {name: file.sha256 for name, file in self.files.items()}
        return {"label": self.label, "synthetic": self.synthetic, "checksums": checksums}

    @property
    def fingerprint(self) -> str:
        return digest(self.identity)

    def record(self) -> ReleaseRecord:
        files = [
            FileRecord(file=file.path.name, bytes=file.stamp[0], sha256=file.sha256) for file in self.files.values()
        ]
        return ReleaseRecord(release=self.label, synthetic=self.synthetic, files=files)

    def require_unchanged(self) -> None:
        for file in self.files.values():
            if not file.path.exists() or stamp(file.path) != file.stamp:
                raise InputError(f"{file.path} changed while the study ran. Run it again.")


def stamp(path: Path) -> Stamp:
    """What changes with a file's content. The change time does so even where a copy keeps the modification time."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _sha256(path: str, _: Stamp) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _gzip_fault(path: str, sha256: str) -> str | None:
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
        memory, self.folder, self.up_to_bytes = Memory(folder, verbose=0), folder, up_to_bytes
        self._sha256: Any = memory.cache(_sha256)
        self._gzip_fault: Any = memory.cache(_gzip_fault, ignore=["path"])

    def headers_only(self) -> "Checksums":
        return Checksums(self.folder, up_to_bytes=0)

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
            and (fault := self._gzip_fault(str(path), sha256))
        ):
            raise InputError(f"{path} {fault}. Finish the download, or download it again.")
        if published_sha256 not in (None, sha256):
            raise InputError(f"{path} does not match SHA256SUMS.txt. Download it again.")
        return SourceFile(path=path, stamp=state, sha256=sha256)
