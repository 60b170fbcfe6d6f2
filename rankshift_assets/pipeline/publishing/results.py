"""One folder of published results: copies of the store's files, and the record of what they were made from."""

import os
import shutil
from pathlib import Path

import duckdb

from rankshift_assets.engine.files import atomic_write, delete_files, files_in, make_private, set_aside, sha256
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.store import Store, read_record, write_record
from rankshift_assets.errors import InputError
from rankshift_assets.migrations import FORMAT
from rankshift_assets.pipeline.graph import with_ancestors
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.report.releases import Overview, read_overview

LINEAGE = "lineage.json"
VIEWS = "rankshift.duckdb"
TABLES = (".parquet", ".csv")
OFFLINE: Json = {"autoinstall_known_extensions": False}
DEFINED_IN_A_DATABASE = """
    SELECT view_name FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT 'table' FROM duckdb_tables()
    UNION ALL SELECT 'macro' FROM duckdb_functions() WHERE NOT internal
"""


class Damaged(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing. Run the study, which publishes it again from the store.")


def read_lineage(results: Path) -> Json:
    if lineage := read_record(results / LINEAGE):
        return lineage
    raise Damaged(results / LINEAGE)


def _stored_copies(lineage: Json, store: Store, name: str) -> list[Path]:
    steps = [made for made in lineage["steps"] if name in made["files"]]
    return [path for made in steps if (path := store.root / made["asset"] / made["fingerprint"] / name).is_file()]


def _may_be_intact(path: Path, lineage: Json, name: str) -> bool:
    """Compare a file with what the lineage records of it: a checksum, a size or nothing."""
    if not path.is_file():
        return False
    if lineage["sha256"]:
        return sha256(path) == lineage["sha256"].get(name)
    return not lineage["sizes"] or path.stat().st_size == lineage["sizes"].get(name)


def damaged_files(results: Path) -> list[str]:
    """Return the names of the published files that are absent or have been changed."""
    if not (lineage := read_record(results / LINEAGE)):
        return [LINEAGE]
    return [name for name in lineage["files"] if not _may_be_intact(results / name, lineage, name)]


def _holds_only_views(database: Path, names: list[str]) -> bool:
    """Return False if the user has saved something in the database, or may have."""
    try:
        with duckdb.connect(database, read_only=True, config=OFFLINE) as connection:
            defined = {name for (name,) in connection.execute(DEFINED_IN_A_DATABASE).fetchall()}
    except duckdb.Error:
        return False
    return defined <= {Path(name).stem for name in names}


def unchanged_published_files(results: Path, store: Store) -> list[Path]:
    """Return the files in a published folder that rankshift wrote and nobody has changed."""
    if not (lineage := read_record(results / LINEAGE)):
        return []

    def is_unchanged(path: Path) -> bool:
        name = str(path.relative_to(results))
        if name == VIEWS:
            return _holds_only_views(path, lineage["files"])
        if name not in lineage["files"]:
            return False
        if lineage["sha256"]:
            return _may_be_intact(path, lineage, name)
        # With no checksum, only the store's copy can vouch for a file.
        return sha256(path) in map(sha256, _stored_copies(lineage, store, name))

    return [*(path for path in files_in(results) if not path.is_symlink() and is_unchanged(path)), results / LINEAGE]


def results_in(results: Path, store: Store) -> Overview | None:
    """Return the overview of its results.json or, if that is damaged, of the store's. None if both are lost."""
    name = "results.json"
    copies = [results / name]
    if lineage := read_record(results / LINEAGE):
        copies += _stored_copies(lineage, store, name)
        copies = [path for path in copies if _may_be_intact(path, lineage, name)]
    for path in copies:
        try:
            return read_overview(path.parent)
        except InputError:
            raise
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            continue
    return None


def _originals(store: Store, roots: list[StudyStep]) -> dict[str, Path]:
    """Return the store's files, by the names that they are published under."""
    found: dict[str, Path] = {}
    for step in with_ancestors(roots):
        if step.published:
            entry = store.get(step)
            names = [name for name in entry.manifest["files"] if Path(name).parts[0] in step.published]
            found |= {name: entry.path / name for name in names}
    return dict(sorted(found.items()))


def _write_views(results: Path, names: list[str]) -> None:
    """Write the database anew, so that a notebook that has the old one open blocks nothing."""
    with atomic_write(results / VIEWS) as draft, duckdb.connect(draft, config=OFFLINE) as connection:
        for path in (results / name for name in names):
            if path.parent == results and path.suffix in TABLES:
                reader = f"read_{path.suffix[1:]}({file_literal(path)}, hive_partitioning = false)"
                connection.execute(f"CREATE VIEW {path.stem} AS FROM {reader}")


def _repair(results: Path, store: Store, originals: dict[str, Path], lineage: Json) -> None:
    """Bring a published folder up to date. The user's files stay, or are set aside where ours must go."""
    present = set(files_in(results))
    unchanged = set(unchanged_published_files(results, store))
    intact = {results / name for name in originals if _may_be_intact(results / name, lineage, name)}
    right = {path for path in intact & present if not path.is_symlink()}
    ours = {results / name for name in [*originals, LINEAGE, VIEWS, f"{VIEWS}.wal"]}
    not_folders = {parent for path in ours for parent in path.parents} & present
    taken = {
        path for path in ours - right - unchanged if os.path.lexists(path) and not_folders.isdisjoint(path.parents)
    }
    set_aside(sorted(not_folders | taken), store.root.parent)
    for name, original in originals.items():
        if results / name not in right:
            with atomic_write(results / name) as draft:
                shutil.copyfile(original, draft)
    delete_files(results, sorted(unchanged - ours))
    if read_record(results / LINEAGE) != lineage:
        with atomic_write(results / LINEAGE) as draft:
            write_record(draft, lineage)
    # A copy of the folder may have lost its modes.
    for name in [*originals, LINEAGE]:
        for part in (Path(name), *Path(name).parents):
            make_private(results / part)


def write_published(results: Path, store: Store, roots: list[StudyStep]) -> None:
    """Copy the store's files to `results`, which appears whole or, if it is there already, is repaired."""
    originals = _originals(store, roots)
    lineage = {
        "format": FORMAT,
        "files": list(originals),
        "sizes": {name: path.stat().st_size for name, path in originals.items()},
        "sha256": {name: sha256(path) for name, path in originals.items()},
        "steps": store.lineage(roots),
    }
    if results.exists():
        _repair(results, store, originals, lineage)
    else:
        with atomic_write(results) as draft:
            draft.mkdir()
            for name, original in originals.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, draft / name)
            write_record(draft / LINEAGE, lineage)
    # Views hold absolute paths, and the folder may have moved.
    _write_views(results, list(originals))
