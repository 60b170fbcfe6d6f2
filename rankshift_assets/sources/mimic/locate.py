"""Finds the newest complete release of MIMIC-IV under a path, and records why other releases were not used."""

import re
from collections.abc import Collection
from pathlib import Path

from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import Checksums, SourceFile, lacks_last_line_break
from rankshift_assets.sources.mimic.files import has_rows, header
from rankshift_assets.sources.mimic.folders import (
    CHANGELOG,
    DEMO,
    LISTING,
    MODULES,
    ReleaseFolder,
    folders_under,
    text_of,
)
from rankshift_assets.sources.mimic.schema import OPTIONAL, SYNTHETIC_MARKER, TABLES
from rankshift_assets.sources.release import UNLABELLED, Release

SUFFIXES = (".csv.gz", ".csv", ".parquet")
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".aria2", ".tmp")
"""The suffixes that download tools give to a file that is not yet complete."""
NUMBERED = re.compile(r"[a-z_.-]*(\d+)(?:-of-(\d+))?(?:\.csv\.gz|\.csv|\.parquet)")
"""A pattern for a shard's file name, such as chartevents_007.csv.gz or part-0-of-4.parquet.

The groups are the shard's number and, if given, the number of shards.
"""


def _published_checksums(folder: Path) -> dict[Path, str]:
    """Return the SHA-256 of each file that the release's SHA256SUMS.txt lists, by path."""
    lines = re.findall(r"^([0-9a-f]{64})\s+\*?(.+?)\s*$", text_of(folder / LISTING), re.M)
    return {folder / name: sha256 for sha256, name in lines}


def _files_like(folder: Path, table: str) -> list[Path]:
    """Return the release's files whose names begin with the table's name, or that lie in a folder of that name."""
    module = (folder / table).parent
    name = Path(table).name
    paths = [*module.glob(f"{name}*"), *module.glob(f"{name}/**/*"), *module.glob(f"{name}.parquet/**/*")]
    return sorted(path for path in paths if path.is_file() and not path.name.startswith((".", "_")))


def _paths(folder: Path, table: str) -> dict[str, Path]:
    """Return the table's single file or else its shards, each by the name under which `Release.files` holds it."""
    for suffix in SUFFIXES:
        path = folder / f"{table}{suffix}"
        if path.is_file():
            return {table: path}
    module = (folder / table).parent
    shards = {}
    for path in _files_like(folder, table):
        is_shard = NUMBERED.fullmatch(path.name) if path.parent == module else path.name.endswith(SUFFIXES)
        if is_shard:
            shards[f"{table}/{path.relative_to(module).as_posix()}"] = path
    return shards


def _shard_error(table: str, shards: list[Path]) -> str | None:
    """Return a message if a table's shards may miss or repeat some of its rows, or None if they look complete."""
    if len({path.suffix for path in shards}) > 1:
        return f"{table} has shards of several formats, which may repeat each other. Keep those of one."
    if any("_temporary" in path.parts for path in shards):
        return f"{table} is still being written."
    matches = [match for path in shards if (match := NUMBERED.fullmatch(path.name))]
    if not matches:
        return None
    numbers = {int(match[1]) for match in matches}
    stated_count = matches[0][2]
    # Shard numbers that start above 1 may be years or ids, in which gaps are normal.
    if min(numbers) <= 1 or stated_count:
        expected = int(stated_count or max(numbers) - min(numbers) + 1)
        if len(numbers) < expected:
            return f"{table} has only {len(numbers)} of its {expected} numbered shards."
    return None


def _cut_short(folder: Path, path: Path) -> str:
    return (
        f"{path.relative_to(folder)} ends in the middle of a row. Copy it again or, if it is whole,"
        " end it with a line break."
    )


def _file_error(folder: Path, table: str, path: Path, *, is_listed: bool) -> str | None:
    """Return a message if a file lacks a column or is cut short. `is_listed` means that its checksum was verified."""
    absent = set(TABLES[table]) - OPTIONAL - set(header(path))
    if absent:
        return f"{path.relative_to(folder)} lacks the columns {', '.join(sorted(absent))}."
    if not is_listed and lacks_last_line_break(path):
        return _cut_short(folder, path)
    return None


def _listing_errors(folder: Path, table: str, paths: list[Path]) -> list[str]:
    """Return the faults of a table that show in its file names: a missing file or shard, or an unfinished download."""
    errors = []
    if not paths:
        errors.append(f"{table}.csv.gz is missing.")
    elif shard_error := _shard_error(table, paths):
        errors.append(shard_error)
    for path in _files_like(folder, table):
        if path.suffix in UNFINISHED:
            errors.append(f"{path.relative_to(folder)} is still being downloaded. If it is left over, delete it.")
    return errors


def _tables(folder: Path, checksums: Checksums, may_be_empty: Collection[str] = ()) -> dict[str, SourceFile]:
    """Return the files of all the release's tables with their checksums, or raise an `InputError` with every fault."""
    paths_by_table = {table: _paths(folder, table) for table in TABLES}
    if not any(paths_by_table.values()):
        raise InputError(f"The release in {folder} has none of its tables yet.")
    errors = []
    for table, paths in paths_by_table.items():
        errors += _listing_errors(folder, table, list(paths.values()))
    if errors:
        # Checksums are slow, and the release will be refused anyway. Read only the headers, to list any other faults.
        checksums = checksums.headers_only()
    files = {}
    published = _published_checksums(folder)
    for table, paths in paths_by_table.items():
        try:
            for name, path in paths.items():
                files[name] = checksums.examine(path, published.get(path))
                if file_error := _file_error(folder, table, path, is_listed=path in published):
                    errors.append(file_error)
            if paths and table not in may_be_empty and not any(map(has_rows, paths.values())):
                errors.append(f"{table} has a header and no rows. Copy it again.")
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError(f"The release in {folder} is not complete:\n  " + "\n  ".join(errors))
    return files


def table_files(folder: Path, table: str, checksums: Checksums) -> dict[str, SourceFile]:
    """Return the files of any table of the release in `folder`, such as `icu/procedureevents`, with their checksums.

    Raise an `InputError` if the table is missing, incomplete or damaged.
    """
    # The shards of emar_detail and poe_detail begin with the name of another table.
    paths = {name: path for name, path in _paths(folder, table).items() if f"{Path(table).name}_detail" not in name}
    if errors := _listing_errors(folder, table, list(paths.values())):
        raise InputError(" ".join(errors))
    published = _published_checksums(folder)
    for path in paths.values():
        if path not in published and lacks_last_line_break(path):
            raise InputError(_cut_short(folder, path))
    return {name: checksums.examine(path, published.get(path)) for name, path in paths.items()}


def _may_be_real(folder: ReleaseFolder, checksums: Checksums) -> bool:
    """Return whether a folder counts as holding real patients: it is not marked synthetic, and is labelled or complete.

    An incomplete folder without a label may be a synthetic release whose marker file has not been copied yet.
    """
    if folder.synthetic:
        return False
    if folder.label != UNLABELLED:
        return True
    try:
        return bool(_tables(folder.path, checksums))
    except InputError:
        return False


def _label_error(folder: ReleaseFolder, others: list[ReleaseFolder]) -> str | None:
    """Return an error message if a folder of MIMIC-IV does not say which version it is but should, or else None.

    A folder marked as synthetic should, and so should a folder whose neighbours `others` do. Without a version, it may
    be an unfinished copy of synthetic data.
    """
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


def _examine(
    folder: ReleaseFolder, others: list[ReleaseFolder], checksums: Checksums, may_be_empty: Collection[str]
) -> Release:
    """Return the release in a folder, or raise an `InputError` if it is too old, incomplete or wrongly unlabelled."""
    if (folder.path / "core").is_dir():
        raise InputError(
            f"{folder.path} holds MIMIC-IV {folder.label}, with its patients in core/. The study needs release 3.1,"
            " which has the patients of 2020 to 2022 and today's layout."
        )
    files = _tables(folder.path, checksums, may_be_empty)
    if fault := _label_error(folder, others):
        raise InputError(fault)
    return Release(label=folder.label, synthetic=folder.synthetic, files=files, version=folder.version)


def _skip_reason(folder: ReleaseFolder, chosen: ReleaseFolder, others: list[ReleaseFolder]) -> str | None:
    """Return why the release in `folder` was not used in place of `chosen`, or None if it is plainly older."""
    if folder.synthetic and not chosen.synthetic:
        return f"{folder.path} is synthetic, and never takes the place of real patients."
    if chosen.synthetic and not folder.synthetic:
        return f"{folder.path} is not complete, and has no label."
    if folder.label == DEMO or (folder.version and folder.version != chosen.version):
        return None
    if folder.version:
        return f"{folder.path} has the same version as {chosen.path}. To use it, set source.path to it."
    return _label_error(folder, others) or (
        f"{folder.path} has no version in its label or its name, and is taken to be older than {chosen.path}."
        " If it is newer, put its version, such as 3.2, in its name."
    )


def find_release(path: Path, checksums: Checksums, may_be_empty: Collection[str] = ()) -> Release:
    """Return the newest complete release of MIMIC-IV at or under `path`, with notes on the releases not used.

    A synthetic release is used only if there is no real one. `may_be_empty` names the tables that need no rows.
    """
    if not path.is_dir():
        hint = "Unpack it first." if path.suffix == ".zip" else "Give the folder that holds hosp/ and icu/."
        raise InputError(f"source.path: {path} is not a folder. {hint}")
    top = path.parent if path.name in MODULES else path
    folders = folders_under(top, checksums)
    if not folders:
        raise InputError(f"source.path: no MIMIC-IV release (a folder with hosp/ and icu/) lies under {path}.")
    synthetic = [folder for folder in folders if folder.synthetic]
    use_synthetic = bool(synthetic) and not any(_may_be_real(folder, checksums) for folder in folders)
    candidates = [folder for folder in folders if folder.synthetic == use_synthetic]
    refused: dict[ReleaseFolder, str] = {}
    for folder in candidates:
        try:
            release = _examine(folder, folders, checksums, may_be_empty)
        except InputError as error:
            refused[folder] = str(error)
            continue
        reasons = [_skip_reason(other, folder, folders) for other in folders if other not in (folder, *refused)]
        choice = {
            "picked_in": None if folder.path == top else folder.path,
            "passed_over": list(refused.values()),
            "set_aside": [f"Passed over: {reason}" for reason in reasons if reason],
        }
        return release.model_copy(update=choice)
    lines = list(refused.values())
    if not use_synthetic:
        lines += [f"{folder.path} is synthetic, and is used only if source.path names it." for folder in synthetic]
    raise InputError("\n".join(lines))
