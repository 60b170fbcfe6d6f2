"""Keeps the results of a study's queries as snapshots: Parquet files, each in a folder named after its checksum."""

import contextlib
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from rankshift_assets.engine.files import atomic_write, files_in, set_aside, sha256
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import Json, Result, digest, write_json
from rankshift_assets.sources.checksums import Checksums, QueriedFile
from rankshift_assets.sources.files.opening import release_of
from rankshift_assets.sources.release import EXTRA_COLUMNS, FileRecord, Release, ReleaseRecord
from rankshift_assets.sources.sql.file_tables import is_repeatable, mentions, open_table
from rankshift_assets.sources.sql.queries import Database, FileTables, FileView, Queries
from rankshift_assets.sources.sql.results import write_result

VERSION = 2
"""The version of the code that runs queries on files. Raise it when the same files can give a different snapshot."""
NAME_LENGTH = 24
RESULTS = ("cases", "measurements", EXTRA_COLUMNS)
LATEST = "latest.json"
DRAFTS = "drafts.partial"
LOCK = ".lock"


class Latest(Result):
    """The record, kept in `latest.json`, of the snapshots that were taken most recently."""

    release: ReleaseRecord
    inputs: str | None
    """A hash of the files and settings that the queries ran on.

    While it stays the same, the queries are not run again. It is None for a database, and for a query that uses the
    clock or random numbers.
    """


def _as_queried(files: Release) -> list[QueriedFile]:
    """Return the name, size and checksum of each file that a query read."""
    return [QueriedFile(file=file.file, bytes=file.bytes, sha256=file.sha256) for file in files.record().files]


@dataclass(frozen=True)
class Snapshots:
    """The folder of a study's query results, which can take new snapshots and find earlier ones."""

    folder: Path
    checksums: Checksums
    variant: str | None = None
    """The name of the sensitivity analysis that runs these queries, or None if they are the main study's queries."""

    @property
    def _latest_file(self) -> Path:
        return self.folder / (f"{self.variant}.{LATEST}" if self.variant else LATEST)

    def _path(self, file: str, checksum: str) -> Path:
        return self.folder / checksum[:NAME_LENGTH] / file

    def _latest(self) -> Latest | None:
        try:
            return Latest.model_validate_json(self._latest_file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _is_intact(self, path: Path) -> bool:
        """Return whether a snapshot's file exists and still has the checksum that its folder is named after."""
        return path.is_file() and self.checksums.sha256(path)[:NAME_LENGTH] == path.parent.name

    def _release(self, queries: Queries, paths: dict[str, Path], queried: list[QueriedFile] | None) -> Release:
        files = {name: self.checksums.examine(path) for name, path in paths.items()}
        return Release.of_queries(
            {
                name: file.model_copy(update={"query": queries.sql[name], "queried": queried})
                for name, file in files.items()
            }
        )

    def recorded_in(self, record: ReleaseRecord, queries: Queries) -> Release | None:
        """Return the stored query results that `record` lists, as a release of data, without running any query.

        Return None if `record` was made by other SQL than `queries`, or if a stored file is missing or damaged.
        """
        known = {(file.file, file.query): self._path(file.file, file.sha256) for file in record.files}
        paths = {}
        for name, sql in queries.sql.items():
            path = known.get((f"{name}.parquet", sql))
            if path is None or not self._is_intact(path):
                return None
            paths[name] = path
        queried = next((file.queried for file in record.files if file.query), None)
        return self._release(queries, paths, queried)

    def last_taken(self, queries: Queries) -> Release | None:
        """Return the most recent snapshots without running anything, or None if they are not of these queries."""
        latest = self._latest()
        return self.recorded_in(latest.release, queries) if latest else None

    @contextlib.contextmanager
    def _drafts(self) -> Iterator[Path]:
        """Yield an empty, private folder for unfinished results, after deleting what a killed process left there."""
        drafts = self.folder / DRAFTS
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir(mode=0o700)
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts)

    def _keep(self, draft: Path) -> Path:
        """Move a finished result to its checksum's folder. An intact file there is left, as a run may be reading it."""
        path = self._path(draft.name, sha256(draft))
        if not self._is_intact(path):
            set_aside([path] if path.exists() else [], self.folder.parent)
            with atomic_write(path) as moved:
                draft.rename(moved)
        return path

    def _run(
        self, queries: Queries, files: Release, views: dict[str, FileView], study_folder: Path, engine: Json
    ) -> Release:
        """Run all the queries, and keep their results as snapshots only if every query succeeds."""
        with self._drafts() as drafts:
            engine = engine | {"temp_directory": str(drafts / "spill")}
            targets = {name: drafts / f"{name}.parquet" for name in queries.sql}
            if isinstance(queries.on, Database):
                # SQLAlchemy is slow to import, and only a study of a database needs it.
                from rankshift_assets.sources.sql.database import fetch

                for name, rows in fetch(queries.on, queries.sql, study_folder, drafts).items():
                    write_result(
                        name, "FROM fetched", {"fetched": rows}, targets[name], engine, sort=queries.sorts(name)
                    )
            else:
                all_sql = "\n".join(queries.sql.values())
                tables = {
                    name: open_table(files, name, queries.on.format, drafts)
                    for name in queries.on.paths
                    if mentions(all_sql, name)
                }
                for name, sql in queries.sql.items():
                    write_result(
                        name,
                        sql,
                        tables | views,
                        targets[name],
                        engine,
                        sort=queries.sorts(name),
                        time_zone=queries.on.time_zone,
                        hint=queries.on.hint,
                    )
                files.require_unchanged()
            paths = {name: self._keep(draft) for name, draft in targets.items()}
            return self._release(queries, paths, _as_queried(files) if views else None)

    def take(self, queries: Queries, study_folder: Path, engine: Json) -> Release:
        """Run the queries, and return their results as a release.

        Repeatable queries on unchanged files are not rerun.
        """
        files = Release(label="")
        views = {}
        inputs = None
        if isinstance(queries.on, FileTables):
            files = release_of("tables", queries.on.paths, self.checksums)
            if queries.on.find_views:
                views = queries.on.find_views(self.checksums)
                view_files = {name: file for view in views.values() for name, file in view.files.items()}
                files = files.model_copy(update={"files": files.files | view_files})
            if all(map(is_repeatable, queries.sql.values())):
                settings = [queries.on.format, queries.on.time_zone, queries.has_ids]
                inputs = digest([VERSION, recorded_versions(), files.identity, *settings])
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self.folder / LOCK):
            latest = self._latest()
            is_unchanged = latest and inputs and latest.inputs == inputs
            release = self.last_taken(queries) if is_unchanged else None
            if release is None:
                release = self._run(queries, files, views, study_folder, engine)
                with atomic_write(self._latest_file) as draft:
                    write_json(draft, Latest(release=release.record(), inputs=inputs))
        return release.model_copy(update={"queried_files": files.files})

    def folders(self) -> list[Path]:
        """Return the folders of all snapshots."""
        checksum = re.compile(f"[0-9a-f]{{{NAME_LENGTH}}}")
        named = [path for path in sorted(self.folder.glob("*")) if checksum.fullmatch(path.name)]
        return [path for path in named if path.is_dir() and not path.is_symlink()]

    def stored(self) -> dict[Path, list[Path]]:
        """Return each snapshot's folder, with the result files in it that still match their checksum."""
        snapshots = {}
        for folder in self.folders():
            results = [path for path in folder.glob("*.parquet") if path.stem in RESULTS]
            snapshots[folder] = [path for path in results if self._is_intact(path)]
        return snapshots

    def folders_of(self, files: Iterable[FileRecord]) -> set[Path]:
        """Return the snapshot folders of those of a release's `files` that are the results of queries."""
        return {self._path(file.file, file.sha256).parent for file in files if file.query}

    def left_by_a_crash(self) -> dict[Path, list[Path]]:
        """Return the unfinished files of a killed query, keyed by their folder.

        It is empty while a query is running.
        """
        drafts = self.folder / DRAFTS
        if not drafts.exists():
            return {}
        try:
            with FileLock(self.folder / LOCK, timeout=0):
                return {drafts: files_in(drafts)}
        except Timeout:
            return {}
