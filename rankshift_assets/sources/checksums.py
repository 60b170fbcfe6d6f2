"""Examines a source's data files: caches their checksums, and detects a file that is damaged or cut short."""

import csv
import os
import re
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib
from pydantic import BaseModel

from rankshift_assets.engine.files import sha256 as sha256_of
from rankshift_assets.engine.results import Result
from rankshift_assets.errors import InputError

Stamp = tuple[int, int, int]
"""A file's size in bytes, and its modification time and change time in nanoseconds."""
CORRUPT: Any = (igzip.BadGzipFile, isal_zlib.error)
"""The exceptions that reading a corrupt gzip file raises."""
TAIL_BYTES = 1_000_000
"""How many bytes at the end of a text file are read to see whether the file is cut short."""


class QueriedFile(Result):
    """A file that a query read: its name, size and checksum, without its path."""

    file: str
    bytes: int
    sha256: str


class SourceFile(BaseModel):
    """One file of a data release, with its checksum. `sha256` is empty if the file was too large to be read."""

    path: Path
    stamp: Stamp
    sha256: str
    query: str | None = None
    """The SQL that produced the file, if the file is a saved query result."""
    queried: list[QueriedFile] | None = None
    """The name, size and checksum of each MIMIC-IV file that was queried, if this file is such a query's result."""

    def has_changed(self) -> bool:
        """Return whether the file has been removed or touched since its checksum was taken."""
        return not self.path.exists() or stamp(self.path) != self.stamp


def stamp(path: Path) -> Stamp:
    """Return a file's size, modification time and change time, which together show whether the file has changed.

    The change time moves even if a file is replaced by a copy that preserves the modification time.
    """
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _last_lines(path: Path) -> list[str]:
    """Return the lines at the end of a text file. The last one is empty if the file ends with a line break."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - TAIL_BYTES))
        # Dropping the zero bytes lets the line breaks of a UTF-16 file be found too.
        text = file.read().replace(b"\0", b"").decode("latin-1")
    return re.split(r"\r\n?|\n", text)


def lacks_last_line_break(path: Path) -> bool:
    """Return whether the file is an uncompressed text table that does not end with a line break."""
    return path.suffix.lower() in (".csv", ".tsv", ".txt") and _last_lines(path)[-1] != ""


def ends_in_mid_row(path: Path) -> bool:
    """Return whether a text file is cut short: it has no final line break, and its last row has too few fields."""
    if not lacks_last_line_break(path):
        return False
    lines = _last_lines(path)
    if len(lines) < 2:
        return False
    separator = max(",;\t|", key=lines[-2].count)
    try:
        previous_row = next(csv.reader([lines[-2]], delimiter=separator), [])
        last_row = next(csv.reader([lines[-1]], delimiter=separator), [])
    except csv.Error:
        return False
    return len(last_row) < len(previous_row)


def _sha256(path: str, _: Stamp) -> str:
    """Return a file's SHA-256. The stamp is an argument only so that the cache misses when the file changes."""
    return sha256_of(Path(path))


def _gzip_error(path: str, sha256: str) -> str | None:
    """Decompress a gzip file, and return what is wrong with it, or None. `sha256` serves only as the cache's key."""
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
    """Computes files' checksums, and caches them in `folder`, so that a file is read again only after it changes.

    `examine` does not read a file that is larger than `up_to_bytes`, and gives that file an empty checksum.
    """

    def __init__(self, folder: Path, up_to_bytes: int | None = None) -> None:
        from joblib import Memory

        memory = Memory(folder, verbose=0)
        self.folder = folder
        self.up_to_bytes = up_to_bytes
        self._sha256: Any = memory.cache(_sha256)
        self._gzip_error: Any = memory.cache(_gzip_error, ignore=["path"])

    def headers_only(self) -> "Checksums":
        """Return a copy whose `examine` looks only at the first bytes of each file, and computes no checksum."""
        return Checksums(self.folder, up_to_bytes=0)

    def sha256(self, path: Path) -> str:
        """Return a file's SHA-256, even if it is larger than `up_to_bytes`."""
        return self._sha256(str(path), stamp(path))

    def examine(self, path: Path, published_sha256: str | None = None) -> SourceFile:
        """Return a data file with its checksum.

        Raise an `InputError` if the file is unreadable, empty, a web page or a damaged gzip file, or if its checksum is
        not `published_sha256`.
        """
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
        # DuckDB does not verify a gzip file's own checksum. So decompress the file here, unless it matches a
        # published checksum.
        if sha256 != published_sha256 and path.suffix.lower() == ".gz":
            fault = self._gzip_error(str(path), sha256)
            if fault:
                raise InputError(f"{path} {fault}. Finish the download, or download it again.")
        if published_sha256 not in (None, sha256):
            raise InputError(f"{path} does not match SHA256SUMS.txt. Download it again.")
        return SourceFile(path=path, stamp=state, sha256=sha256)
