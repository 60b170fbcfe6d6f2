"""One folder of published results: copies of the store's files, and the record of what they were made from."""

import os
import shutil
from pathlib import Path

import duckdb

from rankshift_assets.config.variants import SENSITIVITY
from rankshift_assets.engine.files import atomic_write, delete_files, files_in, make_private, set_aside, sha256
from rankshift_assets.engine.records import LINEAGE, Lineage, read_record, write_record
from rankshift_assets.engine.results import Json, digest
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.step import ancestry
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.migrations import unchecked
from rankshift_assets.pipeline.publishing.patient_rows import PRUNED, pruning_note
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.sensitivity import SensitivityStep
from rankshift_assets.report.overview import Overview, read_overview

VIEWS = "rankshift.duckdb"
TABLE_SUFFIXES = (".parquet", ".csv")
OFFLINE: Json = {"autoinstall_known_extensions": False}
DEFINED_IN_A_DATABASE = """
    SELECT view_name FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT 'table' FROM duckdb_tables()
    UNION ALL SELECT 'macro' FROM duckdb_functions() WHERE NOT internal
"""


class Damaged(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing. Run the study, which publishes it again from the store.")


def read_lineage(results: Path) -> Lineage:
    """Read the lineage of a folder of published results, or raise an error that says how to restore it."""
    if lineage := read_record(results / LINEAGE, Lineage):
        return lineage
    raise Damaged(results / LINEAGE)


def variant_folder(results: Path, name: str) -> Path:
    """Return the folder, within a study's published results, of those of its sensitivity analysis `name`."""
    return results / SENSITIVITY / name


def variant_folders(results: Path) -> list[Path]:
    """Return the folders of the sensitivity analyses that a folder of results was published with."""
    lineage = read_record(results / LINEAGE, Lineage)
    steps = [step for step in lineage.steps if step.asset == SensitivityStep.key] if lineage else []
    return [variant_folder(results, name) for step in steps for name, _ in step.settings["changes"]]


def _stored_copies(lineage: Lineage, store: Store, name: str) -> list[Path]:
    """Return the files in the store that the published file `name` may have been copied from."""
    paths = (store.root / step.asset / step.fingerprint / name for step in lineage.steps if name in step.files)
    return [path for path in paths if path.is_file()]


def _may_be_intact(path: Path, lineage: Lineage, name: str) -> bool:
    """Return whether the file at `path` has the checksum that `lineage` records for the published file `name`.

    A lineage of an old format has no checksums, so the file's size is compared instead, if that was recorded.
    """
    if not path.is_file():
        return False
    if lineage.sha256 is None:
        return unchecked.has_recorded_size(path, name, lineage.sizes)
    return sha256(path) == lineage.sha256.get(name)


def damaged_files(results: Path) -> list[str]:
    """Return the names of the published files that are absent or have been changed."""
    lineage = read_record(results / LINEAGE, Lineage)
    if lineage is None:
        return [LINEAGE]
    damaged = [name for name in lineage.files if not _may_be_intact(results / name, lineage, name)]
    for folder in variant_folders(results):
        damaged += [str(folder.relative_to(results) / name) for name in damaged_files(folder)]
    return damaged


def _receipt_for_views(results: Path, store: Store, names: list[str]) -> Path:
    """Return the path of an empty file that exists if rankshift wrote the DuckDB file in `results` just as it is now.

    The file's name covers the database's checksum, its folder and the published files `names` that it has views of.
    Finding the file is a hundred times as fast as opening the database.
    """
    return store.root.parent / "checksums" / "views" / digest([sha256(results / VIEWS), results, names])


def _holds_only_views(database: Path, names: list[str]) -> bool:
    """Return whether a DuckDB file holds nothing but views of the published files `names`, and so no user's work."""
    try:
        with duckdb.connect(database, read_only=True, config=OFFLINE) as connection:
            defined = {name for (name,) in connection.execute(DEFINED_IN_A_DATABASE).fetchall()}
    except duckdb.Error:
        return False
    return defined <= {Path(name).stem for name in names}


def _unchanged_own_files(results: Path, store: Store) -> list[Path]:
    """Return the unchanged files that rankshift wrote into a published folder, but not into its variants' folders."""
    lineage = read_record(results / LINEAGE, Lineage)
    if lineage is None:
        return []

    def is_unchanged(path: Path) -> bool:
        name = str(path.relative_to(results))
        if name == VIEWS:
            # DuckDB keeps a user's new tables in a log beside the database, which itself changes only later.
            has_log = (results / f"{VIEWS}.wal").exists()
            has_receipt = not has_log and _receipt_for_views(results, store, lineage.files).exists()
            return has_receipt or _holds_only_views(path, lineage.files)
        if name == PRUNED:
            return pruning_note(results) is not None
        if name not in lineage.files:
            return False
        if lineage.sha256 is None:
            return unchecked.equals_a_stored_copy(path, _stored_copies(lineage, store, name))
        return _may_be_intact(path, lineage, name)

    unchanged = [path for path in files_in(results) if not path.is_symlink() and is_unchanged(path)]
    return [*unchanged, results / LINEAGE]


def unchanged_published_files(results: Path, store: Store) -> list[Path]:
    """Return the files in a published folder that rankshift wrote and that nobody has changed since."""
    # A link in place of a variant's folder is the user's, and so are the files that it leads to.
    variants = [path for path in variant_folders(results) if not (path.is_symlink() or path.parent.is_symlink())]
    return [path for folder in [*variants, results] for path in _unchanged_own_files(folder, store)]


def results_in(results: Path, store: Store) -> Overview | None:
    """Return the main facts of the results.json in the folder `results`, or None if no intact copy can be read.

    If the published file is damaged, its original in the store is read.
    """
    name = "results.json"
    copies = [results / name]
    if lineage := read_record(results / LINEAGE, Lineage):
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
    """Return the store's files that are published with `roots`, by the names that they are published under."""
    originals: dict[str, Path] = {}
    for step in ancestry(roots, own_only=True):
        if isinstance(step, StudyStep) and step.published:
            entry = store.get(step)
            names = [name for name in entry.manifest.files if Path(name).parts[0] in step.published]
            originals |= {name: entry.path / name for name in names}
    return dict(sorted(originals.items()))


def _write_views(results: Path, store: Store, names: list[str]) -> None:
    """Write a DuckDB file with a view of each published table. It is a new file, so no reader of the old one blocks.

    The views hold absolute paths, so an existing file is kept only if it was written for this very folder.
    """
    if (results / VIEWS).is_file() and _receipt_for_views(results, store, names).exists():
        make_private(results / VIEWS)
        return
    with atomic_write(results / VIEWS) as draft, duckdb.connect(draft, config=OFFLINE) as connection:
        for path in (results / name for name in names):
            if path.parent == results and path.suffix in TABLE_SUFFIXES:
                reader = f"read_{path.suffix[1:]}({file_literal(path)}, hive_partitioning = false)"
                connection.execute(f"CREATE VIEW {path.stem} AS FROM {reader}")
    with atomic_write(_receipt_for_views(results, store, names)) as draft:
        draft.touch()


def _repair(results: Path, store: Store, originals: dict[str, Path], lineage: Lineage) -> None:
    """Restore the files of a published folder. A user's files stay, or are set aside if they are in the way."""
    present = set(files_in(results))
    unchanged = set(_unchanged_own_files(results, store))
    intact = {results / name for name in originals if _may_be_intact(results / name, lineage, name)}
    up_to_date = {path for path in intact & present if not path.is_symlink()}
    targets = {results / name for name in [*originals, LINEAGE, VIEWS, f"{VIEWS}.wal"]}
    files_in_place_of_folders = {parent for path in targets for parent in path.parents} & present
    changed_targets = {
        path
        for path in targets - up_to_date - unchanged
        if os.path.lexists(path) and files_in_place_of_folders.isdisjoint(path.parents)
    }
    set_aside(sorted(files_in_place_of_folders | changed_targets), store.root.parent)
    for name, original in originals.items():
        if results / name not in up_to_date:
            with atomic_write(results / name) as draft:
                shutil.copyfile(original, draft)
    delete_files(results, sorted(unchanged - targets))
    if read_record(results / LINEAGE, Lineage) != lineage:
        with atomic_write(results / LINEAGE) as draft:
            write_record(draft, lineage)
    # If the user copied the folder, its files may have become readable by others.
    for name in [*originals, LINEAGE]:
        for part in (Path(name), *Path(name).parents):
            make_private(results / part)


def _write_variants(results: Path, store: Store, step: SensitivityStep) -> None:
    """Publish each sensitivity analysis in its own folder within `results`. A user's file in the way is set aside."""
    for name, report in step.reports_by_name.items():
        folder = variant_folder(results, name)
        for path in (folder.parent, folder):
            if path.is_symlink() or path.is_file():
                set_aside([path], store.root.parent)
        write_published(folder, store, [report])
        make_private(folder.parent)


def write_published(results: Path, store: Store, roots: list[StudyStep]) -> None:
    """Copy the published files of `roots` from the store to `results`. A new folder appears whole or not at all."""
    originals = _originals(store, roots)
    lineage = Lineage(
        files=list(originals),
        sizes={name: path.stat().st_size for name, path in originals.items()},
        sha256={name: sha256(path) for name, path in originals.items()},
        steps=store.lineage(roots),
    )
    if results.exists():
        _repair(results, store, originals, lineage)
    else:
        with atomic_write(results) as draft:
            draft.mkdir()
            for name, original in originals.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, draft / name)
            write_record(draft / LINEAGE, lineage)
    _write_views(results, store, list(originals))
    for step in ancestry(roots, own_only=True):
        if isinstance(step, SensitivityStep):
            _write_variants(results, store, step)
