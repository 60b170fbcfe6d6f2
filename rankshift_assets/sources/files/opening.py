"""Opening a path or a data frame as a sheet, and recording tables as a release."""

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
from rankshift_assets.sources.files import packages
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.sheet import Opener, Sheet
from rankshift_assets.sources.files.text import open_text
from rankshift_assets.sources.files.typed import ParquetFolder, open_folder, open_frame, open_parquet
from rankshift_assets.sources.files.workbook import open_workbook
from rankshift_assets.sources.release import CORRUPT, Checksums, Release

Origin: TypeAlias = Path | ParquetFolder | pd.DataFrame
TABLES = (".csv", ".tsv", ".parquet", ".xlsx", *packages.READERS)
UNREAD = (".xls", ".ods", ".rds", ".rda", ".rdata")
DAMAGE = (pa.ArrowException, zipfile.BadZipFile, zlib.error, EOFError, csv.Error, ValueError, KeyError, *CORRUPT)


def release_of(kind: str, tables: dict[str, Path], checksums: Checksums) -> Release:
    """Return the release of these tables. The files of a folder are named `table/` and their path within it."""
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
    if name in release.files:
        return release.files[name].path
    members = {key: file.path for key, file in release.files.items() if key.startswith(f"{name}/")}
    key, path = next(iter(members.items()))
    return ParquetFolder(path.parents[key.count("/") - 1], tuple(members.values()))


def display_name(origin: Origin) -> str:
    return "The data frame" if isinstance(origin, pd.DataFrame) else str(getattr(origin, "path", origin))


@contextmanager
def translating_read_errors(place: str) -> Iterator[None]:
    """Turn the libraries' errors into an InputError without their messages, which may quote a row."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{place}: {error.strerror}.") from None
    except (*DAMAGE, OSError):
        raise InputError(f"{place} is empty, damaged or not the kind of file that its name says.") from None


def _in_zip(path: Path) -> tuple[str, Opener]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not PurePath(member.filename).name.startswith(".")]
    files = [member for member in members if not member.is_dir()]
    tables = [member for member in files if member.filename.lower().endswith(TABLES)] or files
    if len(tables) != 1:
        raise InputError(f"{path} holds {len(tables)} tables. Unpack it, and name the one to read.")
    if tables[0].flag_bits & 1:
        raise InputError(f"{path} needs a password. Unpack it, and name the table.")

    def opener() -> IO[bytes]:
        with zipfile.ZipFile(path) as archive:
            return archive.open(tables[0])

    return tables[0].filename, opener


def _unpacked(path: Path) -> tuple[str, Opener]:
    """Return the name of the table inside a zip or gzip file, and a function that opens it."""
    if path.suffix.lower() == ".zip":
        return _in_zip(path)
    if path.suffix.lower() == ".gz":
        return path.stem, lambda: igzip.open(path, "rb")
    return path.name, lambda: path.open("rb")


def open_sheet(origin: Origin, wanted: Sequence[str], format: FileFormat) -> Sheet:
    """Open a table of any supported format. `wanted` are the names by which its header is recognised."""
    if isinstance(origin, pd.DataFrame):
        return open_frame(origin)
    if isinstance(origin, ParquetFolder) or origin.is_dir():
        return open_folder(origin if isinstance(origin, ParquetFolder) else ParquetFolder.at(origin))
    name, opener = _unpacked(origin)
    suffix = PurePath(name).suffix.lower()
    if suffix in UNREAD:
        raise InputError(f"{origin}: a {suffix} file cannot be read. Save the table as CSV, Parquet or xlsx.")
    if suffix in packages.READERS:
        return packages.open_package(suffix, opener)
    if suffix == ".parquet":
        return open_parquet(opener)
    return (open_workbook if suffix == ".xlsx" else open_text)(str(origin), opener, wanted, format)
