"""Opens a file, a folder or a data frame as a `Sheet`, and records a study's table files as a `Release`."""

import csv
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, TypeAlias

import pandas as pd
import pyarrow as pa
from isal import igzip

from rankshift_assets.engine.results import digest
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.checksums import CORRUPT, Checksums
from rankshift_assets.sources.files import packages
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.sheet import Opener, Sheet
from rankshift_assets.sources.files.text import open_text
from rankshift_assets.sources.files.typed import ParquetFolder, open_folder, open_frame, open_parquet
from rankshift_assets.sources.files.workbook import open_workbook
from rankshift_assets.sources.release import Release

Origin: TypeAlias = Path | ParquetFolder | pd.DataFrame
"""Where a table is read from: a file, a folder of Parquet files, or a data frame."""
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", *packages.READERS)
UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".rds", ".rda", ".rdata")
DAMAGED_FILE_ERRORS = (
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    csv.Error,
    ValueError,
    KeyError,
    *CORRUPT,
)


def release_of(kind: str, tables: dict[str, Path], checksums: Checksums) -> Release:
    """Return a release with the checksum of each table's file.

    A folder's files are named `<table>/<path in folder>`.
    """
    files = {}
    errors = ErrorCollector()
    for name, path in tables.items():
        with errors.noted():
            if path.is_dir():
                for file in ParquetFolder.at(path).files:
                    files[f"{name}/{file.relative_to(path).as_posix()}"] = checksums.examine(file)
            else:
                files[name] = checksums.examine(path)
    errors.refuse()
    return Release(label=f"{kind} {digest([file.sha256 for file in files.values()])[:8]}", files=files)


def origin_in(release: Release, name: str) -> Path | ParquetFolder:
    """Return the file, or the folder of Parquet files, that holds the release's table of the given name."""
    if name in release.files:
        return release.files[name].path
    members = {key: file.path for key, file in release.files.items() if key.startswith(f"{name}/")}
    key, path = next(iter(members.items()))
    return ParquetFolder(path.parents[key.count("/") - 1], tuple(members.values()))


def display_name(origin: Origin) -> str:
    """Return the name by which error messages refer to a table's file, folder or data frame."""
    if isinstance(origin, pd.DataFrame):
        return "The data frame"
    if isinstance(origin, ParquetFolder):
        return str(origin.path)
    return str(origin)


@contextmanager
def translating_read_errors(place: str) -> Iterator[None]:
    """Turn errors in reading the file `place` into an InputError, without their text, which may quote a row."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{place}: {error.strerror}.") from None
    except (*DAMAGED_FILE_ERRORS, OSError):
        raise InputError(f"{place} is empty, damaged or not the kind of file that its name says.") from None


def _in_zip(path: Path) -> tuple[str, Opener]:
    """Return the name of the one table in a zip file, and a function that opens that table."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not PurePath(member.filename).name.startswith(".")]
    files = [member for member in members if not member.is_dir()]
    tables = [member for member in files if member.filename.lower().endswith(TABLE_SUFFIXES)] or files
    if len(tables) != 1:
        raise InputError(f"{path} holds {len(tables)} tables. Unpack it, and name the one to read.")
    is_encrypted = tables[0].flag_bits & 1
    if is_encrypted:
        raise InputError(f"{path} needs a password. Unpack it, and name the table.")

    def opener() -> IO[bytes]:
        with zipfile.ZipFile(path) as archive:
            return archive.open(tables[0])

    return tables[0].filename, opener


def _unpacked(path: Path) -> tuple[str, Opener]:
    """Return a table's file name and a function that opens it. A zip or gzip file gives the table inside it."""
    if path.suffix.lower() == ".zip":
        return _in_zip(path)
    if path.suffix.lower() == ".gz":
        return path.stem, lambda: igzip.open(path, "rb")
    return path.name, lambda: path.open("rb")


def open_sheet(origin: Origin, wanted: Sequence[str], format: FileFormat) -> Sheet:
    """Open a table of any supported format. `wanted` are column names, which help to recognise the header row."""
    if isinstance(origin, pd.DataFrame):
        return open_frame(origin)
    if isinstance(origin, ParquetFolder):
        return open_folder(origin)
    if origin.is_dir():
        return open_folder(ParquetFolder.at(origin))
    name, opener = _unpacked(origin)
    suffix = PurePath(name).suffix.lower()
    if suffix in UNSUPPORTED_SUFFIXES:
        raise InputError(f"{origin}: a {suffix} file cannot be read. Save the table as CSV, Parquet or xlsx.")
    if suffix in packages.READERS:
        return packages.open_package(suffix, opener)
    if suffix == ".parquet":
        return open_parquet(opener)
    if suffix == ".xlsx":
        return open_workbook(str(origin), opener, wanted, format)
    return open_text(str(origin), opener, wanted, format)
