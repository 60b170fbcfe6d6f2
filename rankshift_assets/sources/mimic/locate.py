"""Finds the newest complete release under a path, and says what it passed over."""

import re
from collections.abc import Collection
from pathlib import Path

from rankshift_assets.errors import InputError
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
from rankshift_assets.sources.release import UNLABELLED, Checksums, Release, SourceFile, lacks_last_line_break

SUFFIXES = (".csv.gz", ".csv", ".parquet")
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".aria2", ".tmp")
# A shard's number, and perhaps the number of shards: chartevents_007.csv.gz, part-0-of-4.parquet.
NUMBERED = re.compile(r"[a-z_.-]*(\d+)(?:-of-(\d+))?(?:\.csv\.gz|\.csv|\.parquet)")


def _published_checksums(folder: Path) -> dict[Path, str]:
    lines = re.findall(r"^([0-9a-f]{64})\s+\*?(.+?)\s*$", text_of(folder / LISTING), re.M)
    return {folder / name: sha256 for sha256, name in lines}


def _files_like(folder: Path, table: str) -> list[Path]:
    """Return the files whose names begin with the table's, and those in a folder of its name."""
    module = (folder / table).parent
    name = Path(table).name
    found = [*module.glob(f"{name}*"), *module.glob(f"{name}/**/*"), *module.glob(f"{name}.parquet/**/*")]
    return sorted(path for path in found if path.is_file() and not path.name.startswith((".", "_")))


def _paths(folder: Path, table: str) -> dict[str, Path]:
    """Return the table's one file, or else its shards, by their names in the release."""
    if whole := [path for suffix in SUFFIXES if (path := folder / f"{table}{suffix}").is_file()]:
        return {table: whole[0]}
    module = (folder / table).parent
    return {
        f"{table}/{path.relative_to(module).as_posix()}": path
        for path in _files_like(folder, table)
        if (NUMBERED.fullmatch(path.name) if path.parent == module else path.name.endswith(SUFFIXES))
    }


def _shard_error(table: str, shards: list[Path]) -> str | None:
    """Return why the shards may not hold each of the table's rows exactly once."""
    if len({path.suffix for path in shards}) > 1:
        return f"{table} has shards of several formats, which may repeat each other. Keep those of one."
    if any("_temporary" in path.parts for path in shards):
        return f"{table} is still being written."
    numbered = [found for path in shards if (found := NUMBERED.fullmatch(path.name))]
    numbers = {int(found[1]) for found in numbered}
    # Numbers that start higher may be years or ids, which have gaps.
    if numbers and (min(numbers) <= 1 or numbered[0][2]):
        expected = int(numbered[0][2] or max(numbers) - min(numbers) + 1)
        if len(numbers) < expected:
            return f"{table} has only {len(numbers)} of its {expected} numbered shards."
    return None


def _file_error(folder: Path, table: str, path: Path, *, is_listed: bool) -> str | None:
    if absent := set(TABLES[table]) - OPTIONAL - set(header(path)):
        return f"{path.relative_to(folder)} lacks the columns {', '.join(sorted(absent))}."
    if not is_listed and lacks_last_line_break(path):
        return (
            f"{path.relative_to(folder)} ends in the middle of a row. Copy it again or, if it is whole,"
            " end it with a line break."
        )
    return None


def _tables(folder: Path, checksums: Checksums, may_be_empty: Collection[str] = ()) -> dict[str, SourceFile]:
    paths = {table: _paths(folder, table) for table in TABLES}
    errors = []
    if not any(paths.values()):
        raise InputError(f"The release in {folder} has none of its tables yet.")
    for table, named in paths.items():
        errors.append(_shard_error(table, list(named.values())) if named else f"{table}.csv.gz is missing.")
        errors += [
            f"{path.relative_to(folder)} is still being downloaded. If it is left over, delete it."
            for path in _files_like(folder, table)
            if path.suffix in UNFINISHED
        ]
    files = {}
    published = _published_checksums(folder)
    # Checksums take a while, so of a release that lacks tables only the headers are read.
    checksums = checksums.headers_only() if any(errors) else checksums
    for table, named in paths.items():
        try:
            for name, path in named.items():
                files[name] = checksums.examine(path, published.get(path))
                errors.append(_file_error(folder, table, path, is_listed=path in published))
            if named and table not in may_be_empty and not any(map(has_rows, named.values())):
                errors.append(f"{table} has a header and no rows. Copy it again.")
        except InputError as error:
            errors.append(str(error))
    if any(errors):
        raise InputError(f"The release in {folder} is not complete:\n  " + "\n  ".join(filter(None, errors)))
    return files


def _may_be_real(folder: ReleaseFolder, checksums: Checksums) -> bool:
    """Return whether a release is labelled as real, or is whole. A partial, unlabelled copy may be synthetic."""
    if folder.label != UNLABELLED or folder.synthetic:
        return not folder.synthetic
    try:
        return bool(_tables(folder.path, checksums))
    except InputError:
        return False


def _label_error(folder: ReleaseFolder, others: list[ReleaseFolder]) -> str | None:
    """Return an error for a release without a label among labelled ones: it may be unfinished, and synthetic."""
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
    """Return why a release was passed over, or None if it is plainly older."""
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
    if not path.is_dir():
        hint = "Unpack it first." if path.suffix == ".zip" else "Give the folder that holds hosp/ and icu/."
        raise InputError(f"source.path: {path} is not a folder. {hint}")
    top = path.parent if path.name in MODULES else path
    if not (folders := folders_under(top, checksums)):
        raise InputError(f"source.path: no MIMIC-IV release (a folder with hosp/ and icu/) lies under {path}.")
    refused: dict[ReleaseFolder, str] = {}
    # Synthetic patients must never take the place of real ones.
    use_synthetic = any(each.synthetic for each in folders) and not any(
        _may_be_real(each, checksums) for each in folders
    )
    for folder in (each for each in folders if each.synthetic == use_synthetic):
        try:
            release = _examine(folder, folders, checksums, may_be_empty)
        except InputError as error:
            refused[folder] = str(error)
            continue
        others = (_skip_reason(each, folder, folders) for each in folders if each not in (folder, *refused))
        beside = {
            "picked_in": None if folder.path == top else folder.path,
            "passed_over": list(refused.values()),
            "set_aside": [f"Passed over: {reason}" for reason in others if reason],
        }
        return release.model_copy(update=beside)
    unused = [] if use_synthetic else [each.path for each in folders if each.synthetic]
    hints = [f"{each} is synthetic, and is used only if source.path names it." for each in unused]
    raise InputError("\n".join([*refused.values(), *hints]))
