"""A study's folder: its store, its published results, and the links to the latest."""

import itertools
import logging
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from rankshift_assets.engine.files import atomic_write, files_in, set_aside
from rankshift_assets.engine.records import LINEAGE
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.state_file import StateFile
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.history_rows import HistoryRows, history_rows, renew_cache
from rankshift_assets.pipeline.publishing.layout import StudyPlace
from rankshift_assets.pipeline.publishing.patient_rows import pruning_note
from rankshift_assets.pipeline.publishing.results import results_in, unchanged_published_files, write_published
from rankshift_assets.pipeline.publishing.scheduled import Scheduled
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.report.cells import Table
from rankshift_assets.report.overview import COST, HISTORY_TITLE, Overview
from rankshift_assets.report.sentences import first_few
from rankshift_assets.sources.release import ReleaseRecord

MOST_NAMED = 20

log = logging.getLogger(__name__)


class StudyFolder(StudyPlace):
    """A study's folder with its contents: the store of steps, the published results and their history."""

    def __init__(self, out: Path, name: str) -> None:
        super().__init__(out, name)
        self.store = Store(self.path / "store")
        self.automation = self.path / "automation"
        """The folder of the small files with the state of the schedule and the sensor, and the history's cache."""
        self.scheduled = StateFile(self.automation / "scheduled.json", Scheduled)
        """The record of what may be pruned. It is changed only under `publishing_lock`."""
        self._history_cache = StateFile(self.automation / "history_rows.json", HistoryRows)

    def publishing_lock(self) -> FileLock:
        """Return the lock that a process holds while it publishes or prunes the study's results."""
        return FileLock(self.store.root / "locks" / "publish")

    def linked(self, link: str) -> Path | None:
        """Return the folder of results to which the study's link `current` or `preview` points, or None without one."""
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

    def published_releases(self) -> Iterator[ReleaseRecord]:
        """Yield the release of the data behind each of the published results, the last published first."""
        for _, row in history_rows(self.history(), self.store, self._history_cache):
            yield row.source

    def published_from(self, is_wanted: Callable[[ReleaseRecord], bool]) -> Iterator[tuple[Path, Overview]]:
        """Yield the folder and the overview of each result whose release of the data `is_wanted`, the latest first.

        The other results are not opened, so that a search through years of history is quick.
        """
        for folder, row in history_rows(self.history(), self.store, self._history_cache):
            if is_wanted(row.source) and (overview := results_in(folder, self.store)):
                yield folder, overview

    def require_no_training(self) -> None:
        """Refuse to write a validation into the folder of a study that has trained models."""
        # Only a study that trains has the cost of a random split in its history, whose rows are cached.
        if COST in self.history_table().header:
            raise InputError(f"{self.path} holds another study's results. Choose another --name.")

    def first_detected_a_change(self, results: Path) -> bool:
        """Return whether a folder of results found a change in a model that the results before it had not found."""
        overview = results_in(results, self.store)
        if overview is None or not overview.has_new_change_since(None):
            return False
        from_these_on = itertools.dropwhile(lambda folder: folder.name != results.name, self.history())
        earlier = (results_in(folder, self.store) for folder in itertools.islice(from_these_on, 1, None))
        return overview.has_new_change_since(next(filter(None, earlier), None))

    def history_table(self, *, latest: int | None = None) -> Table:
        """Return a table of all published results, or of the `latest` so many, with the current results first."""
        rows = history_rows(itertools.islice(self.history(), latest), self.store, self._history_cache)
        return Table(HISTORY_TITLE, [row.cells for _, row in rows])

    def _write_history(self) -> None:
        """Write history.csv. If the old file has a line that the new one lacks, it may be edited, and is set aside."""
        path = self.path / "history.csv"
        rows = renew_cache(self.history(), self.store, self._history_cache)
        table = Table(HISTORY_TITLE, [row.cells for row in rows])
        with atomic_write(path) as draft:
            table.write_csv(draft, synthetic=False)  # The name of a synthetic release says so.
            lines = set(path.read_bytes().splitlines()) if path.exists() else set()
            if not lines <= set(draft.read_bytes().splitlines()):
                set_aside([path], self.path)

    def results_of(self, roots: list[StudyStep]) -> Path:
        """Return the path `results/<digest>` in which the outputs of the final steps `roots` are published.

        The digest identifies those steps, so newer results get another folder and this one is kept.
        """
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
        """Publish a sensitivity analysis's report in a folder of its own, to be read before the main study is done."""
        self.create()
        with self.publishing_lock():
            write_published(self.results_of([report]), self.store, [report])

    def _note_who_publishes(self, results: Path, *, is_prunable: bool) -> None:
        """Record whether results may be pruned later. Results that a person has published are never handed over."""
        scheduled = self.scheduled.read() or Scheduled()
        is_listed = results.name in scheduled.results
        if is_prunable and (is_listed or not results.exists() or pruning_note(results)):
            self.scheduled.write(scheduled.with_results(results.name))
        elif is_listed:
            self.scheduled.write(scheduled.without_results(results.name))

    def publish(self, link: str, roots: list[StudyStep], *, is_prunable: bool = False) -> Path:
        """Copy what users read out of the store, then point `link` at it in one step.

        Files that the user added or edited are kept, and named in a warning of the `logging` module.
        `is_prunable` says that a schedule publishes the results, and may later delete their patient rows.
        """
        results = self.results_of(roots)
        self.create()
        with self.publishing_lock():
            self._note_who_publishes(results, is_prunable=is_prunable)
            write_published(results, self.store, roots)
            self._name_users_files(results)
            if link == "current" and results != next(self.history(), None):
                (self.path / "history.txt").touch(0o600)
                with (self.path / "history.txt").open("a") as names:
                    names.write(f"\n{results.name}")
            if self.linked(link) != results.resolve():
                self._point(link, results)
            if link == "current":
                self._write_history()
        return self.path / link
