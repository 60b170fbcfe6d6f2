"""A study's folder: its store, its published results, and the links to the latest."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from rankshift_assets.engine.results import digest
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.published import results_in, write_published
from rankshift_assets.report.cells import Table
from rankshift_assets.report.releases import history_table
from rankshift_assets.report.results import StudyResults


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
        return (self.path / link).resolve() if (self.path / link).is_dir() else None

    def history(self) -> Iterator[Path]:
        """The complete results that are still stored, the last published first."""
        log = self.path / "history.txt"
        names = log.read_text(errors="replace").replace("\0", "").split() if log.exists() else []
        if (self.path / "current").is_symlink():
            names.append((self.path / "current").readlink().name)
        folders = (self.path / "results" / name for name in dict.fromkeys(names[::-1]))
        return (folder for folder in folders if folder.is_dir())

    def published(self) -> Iterator[tuple[Path, StudyResults]]:
        """Those of the history that can be read."""
        return ((folder, results) for folder in self.history() if (results := results_in(folder, self.store)))

    def history_table(self) -> Table:
        return history_table({folder.name: results for folder, results in self.published()})

    def write_history(self) -> None:
        draft = self.path / "history.partial"
        self.history_table().write_csv(draft, synthetic=False)  # The name of a synthetic release says so.
        draft.replace(self.path / "history.csv")

    def results_of(self, roots: list[Asset]) -> Path:
        """Where they are published. It stays when `current` moves on."""
        return self.path / "results" / digest([step.identity for step in roots])

    def _point(self, link: str, results: Path) -> None:
        pointer, standing = self.path / f".{link}", self.path / link
        if standing.is_dir() and not standing.is_symlink():
            # A copy that followed the link left a folder. It may hold files of the user's, so it is left to `clean`.
            standing.rename(results.with_name(f"copy-of-{link}-{uuid.uuid4().hex[:8]}"))
        pointer.unlink(missing_ok=True)
        pointer.symlink_to(results.relative_to(self.path))
        os.replace(pointer, standing)

    def publish(self, link: str, roots: list[Asset]) -> Path:
        """Copy what users read out of the store, then point `link` at it in one step."""
        results = self.results_of(roots)
        with FileLock(self.store.root / "locks" / "publish"):
            self.store.root.chmod(0o700)
            write_published(results, self.store, roots)
            if link == "current" and results != next(self.history(), None):
                with (self.path / "history.txt").open("a") as log:
                    log.write(f"\n{results.name}")
            if self.linked(link) != results:
                self._point(link, results)
            if link == "current":
                self.write_history()
        return self.path / link
