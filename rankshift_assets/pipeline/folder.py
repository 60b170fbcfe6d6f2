"""A study's folder: its store, its published results, and the links to the latest."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import duckdb
from filelock import FileLock

from rankshift_assets.engine.results import Json, digest, write_json
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.store import FORMAT, Store, require_known_format, whole_folder
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.graph import with_ancestors

LINEAGE, VIEWS = "lineage.json", "rankshift.duckdb"
PRIVATE = (".parquet", ".npz")


def _write_views(results: Path) -> None:
    """The file is built aside and renamed, so a notebook that has the old one open blocks nothing."""
    draft = results / f"{VIEWS}.partial"
    for left in results.glob(f"{draft.name}*"):
        left.unlink()
    with duckdb.connect(draft, config={"autoinstall_known_extensions": False}) as connection:
        for path in [*results.glob("*.parquet"), *results.glob("*.csv")]:
            reader = f"read_{path.suffix[1:]}({file_literal(path)}, hive_partitioning = false)"
            connection.execute(f"CREATE VIEW {path.stem} AS FROM {reader}")
    draft.chmod(0o600)
    draft.replace(results / VIEWS)


def read_lineage(results: Path) -> Json:
    lineage = json.loads((results / LINEAGE).read_text())
    require_known_format(lineage, results)
    return lineage


class StudyFolder:
    def __init__(self, out: Path, name: str) -> None:
        self.out = out.expanduser().resolve()
        self.path = self.out / name
        self.store = Store(self.path / "store")

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out: cannot create {self.path}: {error.strerror}.") from None

    def linked(self, link: str) -> Path | None:
        """The results that `current` or `preview` leads to."""
        return (self.path / link).resolve() if (self.path / link / LINEAGE).exists() else None

    def history(self) -> Iterator[Path]:
        """The complete results that are still stored, the last published first."""
        log = self.path / "history.txt"
        names = log.read_text().split() if log.exists() else []
        folders = (self.path / "results" / name for name in dict.fromkeys(names[::-1]))
        return (folder for folder in folders if (folder / LINEAGE).exists())

    def _fill(self, draft: Path, roots: list[Asset]) -> None:
        for step in with_ancestors(roots):
            for source in (self.store.get(step).path / name for name in step.published):
                if source.is_dir():
                    shutil.copytree(source, draft / source.name)
                elif source.exists():
                    shutil.copy(source, draft / source.name)
        files = [str(path.relative_to(draft)) for path in sorted(draft.rglob("*")) if path.is_file()]
        write_json(draft / LINEAGE, {"format": FORMAT, "files": files, "steps": self.store.lineage(roots)})
        for path in [*draft.rglob("*"), draft]:
            private = path.suffix in PRIVATE or path.name == LINEAGE
            path.chmod(0o755 if path.is_dir() else 0o600 if private else 0o644)

    def publish(self, link: str, roots: list[Asset]) -> Path:
        """Copy what users read out of the store, then point `link` at it in one step."""
        name = digest([step.identity for step in roots])
        results, pointer, standing = self.path / "results" / name, self.path / f".{link}", self.path / link
        with FileLock(self.store.root / "locks" / "publish"):
            listed = read_lineage(results)["files"] if (results / LINEAGE).exists() else [LINEAGE]
            if not all((results / file).exists() for file in listed):
                results.parent.mkdir(exist_ok=True)
                with whole_folder(results) as draft:
                    self._fill(draft, roots)
            # Views hold absolute paths, so they are written anew in case the folder has moved.
            _write_views(results)
            if self.linked(link) != results:
                if link == "current":
                    with (self.path / "history.txt").open("a") as log:
                        log.write(f"\n{name}")
                if standing.is_dir() and not standing.is_symlink():
                    raise InputError(f"{standing} is a folder, where a link should be. Move it away and run again.")
                pointer.unlink(missing_ok=True)
                pointer.symlink_to(results.relative_to(self.path))
                os.replace(pointer, standing)
        return standing
