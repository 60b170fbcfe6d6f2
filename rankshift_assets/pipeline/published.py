"""One folder of published results: copies of the store's files, and the record of what they were made from."""

import filecmp
import json
import shutil
from pathlib import Path

import duckdb

from rankshift_assets.engine.results import Json, write_json
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.store import FORMAT, Store, require_known_format, whole_folder
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.graph import with_ancestors
from rankshift_assets.report.results import StudyResults, read_results

LINEAGE, VIEWS = "lineage.json", "rankshift.duckdb"
PRIVATE = (".parquet", ".npz")


class Damaged(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing. Run the study, which publishes it again from the store.")


def read_lineage(results: Path) -> Json:
    try:
        lineage = json.loads((results / LINEAGE).read_bytes())
        stored = {name: lineage[name] for name in ("format", "files", "steps")}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise Damaged(results / LINEAGE) from None
    require_known_format(stored, results)
    return lineage


def damaged_files(results: Path) -> list[str]:
    """Those that are absent or of another size. No file is read but the lineage."""
    try:
        lineage = read_lineage(results)
    except Damaged:
        return [LINEAGE]
    sizes = {name: (results / name).stat().st_size for name in lineage["files"] if (results / name).exists()}
    published = lineage.get("sizes", sizes)
    return [name for name in lineage["files"] if name not in sizes or sizes[name] != published[name]]


def _readable(folder: Path) -> StudyResults | None:
    try:
        return read_results(folder)
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def results_in(results: Path, store: Store) -> StudyResults | None:
    """Its results.json or, if that is damaged, the store's. None if both are lost."""
    if found := _readable(results):
        return found
    try:
        reports = [made for made in read_lineage(results)["steps"] if made["asset"] == "report"]
    except Damaged:
        return None
    return _readable(store.root / "report" / reports[-1]["fingerprint"]) if reports else None


def _originals(store: Store, roots: list[Asset]) -> dict[str, Path]:
    """The store's files, by the names that they are published under."""
    found: dict[str, Path] = {}
    for step in with_ancestors(roots):
        for name in step.published:
            folder = store.get(step).path
            paths = [folder / name, *(folder / name).rglob("*")]
            found |= {str(path.relative_to(folder)): path for path in paths if path.is_file()}
    return dict(sorted(found.items()))


def _write_views(results: Path, names: list[str]) -> None:
    """The file is built aside and renamed, so a notebook that has the old one open blocks nothing."""
    draft = results / f"{VIEWS}.partial"
    for left in results.glob(f"{draft.name}*"):
        left.unlink()
    with duckdb.connect(draft, config={"autoinstall_known_extensions": False}) as connection:
        for path in (results / name for name in names):
            if path.parent == results and path.suffix in (".parquet", ".csv"):
                reader = f"read_{path.suffix[1:]}({file_literal(path)}, hive_partitioning = false)"
                connection.execute(f"CREATE VIEW {path.stem} AS FROM {reader}")
    draft.chmod(0o600)
    draft.replace(results / VIEWS)


def _set_modes(results: Path, names: list[str]) -> None:
    for path in (results / name for name in [*names, LINEAGE]):
        path.chmod(0o600 if path.suffix in PRIVATE or path.name == LINEAGE else 0o644)
    for folder in {parent for name in [*names, LINEAGE] for parent in Path(name).parents}:
        (results / folder).chmod(0o755)


def write_published(results: Path, store: Store, roots: list[Asset]) -> None:
    """A folder that is there already is written anew if any of its files differs from the store's."""
    originals = _originals(store, roots)
    intact = not damaged_files(results) and all(
        (results / name).exists() and filecmp.cmp(original, results / name, shallow=False)
        for name, original in originals.items()
    )
    if not intact:
        results.parent.mkdir(exist_ok=True)
        with whole_folder(results) as draft:
            for name, original in originals.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original, draft / name)
            sizes = {name: original.stat().st_size for name, original in originals.items()}
            steps = store.lineage(roots)
            write_json(draft / LINEAGE, {"format": FORMAT, "files": list(sizes), "sizes": sizes, "steps": steps})
    # A copy of the folder may have lost its modes, and views hold absolute paths.
    _set_modes(results, list(originals))
    _write_views(results, list(originals))
