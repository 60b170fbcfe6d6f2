"""A study's folder: its store, its published results, and the links to the latest."""

import contextlib
import logging
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from rankshift_assets.engine.files import SET_ASIDE, atomic_write, files_in, make_private, set_aside
from rankshift_assets.engine.records import LINEAGE
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.results import results_in, unchanged_published_files, write_published
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.report.cells import Table
from rankshift_assets.report.overview import Overview, history_table
from rankshift_assets.report.sentences import first_few

IN_OUT = {".dagster", ".run.lock", ".ui.lock"}
IN_A_STUDY = {
    "store",
    "results",
    "runs",
    "checksums",
    "frames",
    "exports",
    "recalibrations",
    SET_ASIDE,
    "history.txt",
    "history.csv",
    "study.yaml",
}
LINKS = ("current", "preview")
IN_THE_DEMO = {"release", "demo.yaml", ".demo.lock"}
MOST_NAMED = 20

log = logging.getLogger(__name__)


def _protect(folder: Path, names: set[str]) -> None:
    for path in (folder / name for name in names):
        with contextlib.suppress(FileNotFoundError):
            make_private(path)


def _holds_only(folder: Path, names: set[str]) -> bool:
    """Return whether a folder is this user's own, is not a shared one like /tmp, and has no entry besides `names`."""
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & stat.S_ISVTX:
        return False
    return {path.name for path in folder.iterdir()} <= names


class StudyFolder:
    def __init__(self, out: Path, name: str) -> None:
        self.out = out.expanduser().resolve()
        self.path = self.out / name
        self.store = Store(self.path / "store")

    def create(self) -> None:
        """Create the study's folder, and make rankshift's files in `out` private. Other files keep their modes."""
        try:
            self._close_open_studies()
            for folder in (self.out, self.path, self.out / ".dagster", self.path / "checksums"):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _protect(self.out, IN_OUT)
            _protect(self.path, IN_A_STUDY)
        except OSError as error:
            raise InputError(f"--out: cannot create {self.path}: {error.strerror}.") from None

    def _close_open_studies(self) -> None:
        """Make private the studies' folders that others can read, as after a copy, if they hold only our files."""
        stores = [locks.parent for locks in self.out.glob("*/store/locks")]
        studies = [store.parent for store in stores if store.stat().st_uid == os.getuid()]
        left_open = [study for study in studies if study.stat().st_mode & 0o077]
        for study in left_open:
            _protect(study, IN_A_STUDY)
            if _holds_only(study, {*IN_A_STUDY, *LINKS, *IN_THE_DEMO}):
                make_private(study)
                if _holds_only(self.out, IN_OUT | {study.name for study in studies}) and self.out != Path.cwd():
                    make_private(self.out)

    def linked(self, link: str) -> Path | None:
        """Return the results that `current` or `preview` leads to."""
        return (self.path / link).resolve() if (self.path / link).is_dir() else None

    def history(self) -> Iterator[Path]:
        """Yield the complete results that are still stored, the last published first."""
        file = self.path / "history.txt"
        names = file.read_text(errors="replace").replace("\0", "").split() if file.exists() else []
        if (self.path / "current").is_symlink():
            names.append((self.path / "current").readlink().name)
        folders = (self.path / "results" / name for name in dict.fromkeys(names[::-1]))
        return (folder for folder in folders if (folder / LINEAGE).exists() or (folder / "results.json").exists())

    def published(self) -> Iterator[tuple[Path, Overview]]:
        """Yield the folders of the history that can be read, each with its overview."""
        return ((folder, results) for folder in self.history() if (results := results_in(folder, self.store)))

    def require_no_training(self) -> None:
        """Refuse to write a validation into the folder of a study that has trained models."""
        if any(results.comparison for _, results in self.published()):
            raise InputError(f"{self.path} holds another study's results. Choose another --name.")

    def history_table(self, *, short: bool = False) -> Table:
        return history_table({folder.name: results for folder, results in self.published()}, short=short)

    def write_history(self, *, after_cleaning: bool = False) -> None:
        """Write history.csv. If the old file has a line that the new one lacks, it may be edited, and is set aside."""
        path = self.path / "history.csv"
        with atomic_write(path) as draft:
            self.history_table().write_csv(draft, synthetic=False)  # The name of a synthetic release says so.
            lines = set(path.read_bytes().splitlines()) if path.exists() else set()
            if not after_cleaning and not lines <= set(draft.read_bytes().splitlines()):
                set_aside([path], self.path)

    def results_of(self, roots: list[StudyStep]) -> Path:
        """Return the folder in which the results of `roots` are published. It is kept when newer ones replace them."""
        return self.path / "results" / digest([step.identity for step in roots])

    def _name_users_files(self, results: Path) -> None:
        """Log a warning that names the files which were added to a folder of results, or edited there."""
        changed = set(files_in(results)) - set(unchanged_published_files(results, self.store))
        if names := sorted(str(path.relative_to(results)) for path in changed):
            log.warning(
                "Files that were added or may have been edited stay in %s: %s", results, first_few(names, MOST_NAMED)
            )

    def _point(self, link: str, results: Path) -> None:
        """Point the link `current` or `preview` at a folder of results."""
        link_path = self.path / link
        before = self.linked(link)
        if before == link_path:
            # The study was copied by a tool that follows links, so a real folder stands in place of the link.
            before = link_path.rename(results.with_name(f"copy-of-{link}-{uuid.uuid4().hex[:8]}"))
        elif link_path.exists() and not link_path.is_symlink():
            set_aside([link_path], self.path)
        with atomic_write(link_path) as draft:
            draft.symlink_to(results.relative_to(self.path))
        if before:
            self._name_users_files(before)

    def publish_variant(self, report: StudyStep) -> None:
        """Publish a sensitivity analysis in its `results_of`, where it can be read before the main study is done."""
        self.create()
        with FileLock(self.store.root / "locks" / "publish"):
            write_published(self.results_of([report]), self.store, [report])

    def publish(self, link: str, roots: list[StudyStep]) -> Path:
        """Copy what users read out of the store, then point `link` at it in one step.

        Files that the user added or edited are kept, and named in a warning of the `logging` module.
        """
        results = self.results_of(roots)
        self.create()
        with FileLock(self.store.root / "locks" / "publish"):
            write_published(results, self.store, roots)
            self._name_users_files(results)
            if link == "current" and results != next(self.history(), None):
                (self.path / "history.txt").touch(0o600)
                with (self.path / "history.txt").open("a") as names:
                    names.write(f"\n{results.name}")
            if self.linked(link) != results.resolve():
                self._point(link, results)
            if link == "current":
                self.write_history()
        return self.path / link
