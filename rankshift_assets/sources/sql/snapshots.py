"""A study's snapshots: the results of its queries, each in a folder that is named after its checksum."""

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
from rankshift_assets.sources.files.opening import release_of
from rankshift_assets.sources.release import Checksums, FileRecord, Release, ReleaseRecord
from rankshift_assets.sources.sql.database import fetch
from rankshift_assets.sources.sql.file_tables import is_repeatable, mentions, open_table
from rankshift_assets.sources.sql.queries import Database, FileTables, Queries
from rankshift_assets.sources.sql.results import write_result

VERSION = 2
"""Raise it when the same query over the same files can give another snapshot."""
NAME_LENGTH = 24
RESULTS = ("cases", "measurements")
LATEST = "latest.json"
DRAFTS = "drafts.partial"
LOCK = ".lock"


class Latest(Result):
    """The snapshots that were taken last."""

    release: ReleaseRecord
    inputs: str | None
    """A digest of all that they were made from, if that is known: of files, and not of a database."""


@dataclass(frozen=True)
class Snapshots:
    folder: Path
    checksums: Checksums

    def _path(self, file: str, checksum: str) -> Path:
        return self.folder / checksum[:NAME_LENGTH] / file

    def _latest(self) -> Latest | None:
        try:
            return Latest.model_validate_json((self.folder / LATEST).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _is_intact(self, path: Path) -> bool:
        return path.is_file() and self.checksums.sha256(path)[:NAME_LENGTH] == path.parent.name

    def _release(self, queries: Queries, paths: dict[str, Path]) -> Release:
        files = {name: self.checksums.examine(path) for name, path in paths.items()}
        return Release.of_queries(
            {name: file.model_copy(update={"query": queries.sql[name]}) for name, file in files.items()}
        )

    def recorded_in(self, record: ReleaseRecord, queries: Queries) -> Release | None:
        """Return the snapshots that `record` names, if they are of these queries, and still whole."""
        known = {(file.file, file.query): self._path(file.file, file.sha256) for file in record.files}
        paths = {name: known.get((f"{name}.parquet", sql)) for name, sql in queries.sql.items()}
        intact = {name: path for name, path in paths.items() if path and self._is_intact(path)}
        return self._release(queries, intact) if len(intact) == len(paths) else None

    def last_taken(self, queries: Queries) -> Release | None:
        return self.recorded_in(latest.release, queries) if (latest := self._latest()) else None

    @contextlib.contextmanager
    def _drafts(self) -> Iterator[Path]:
        """Yield an empty, private folder. What a killed process left there goes first."""
        shutil.rmtree(drafts := self.folder / DRAFTS, ignore_errors=True)
        drafts.mkdir(mode=0o700)
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts)

    def _keep(self, draft: Path) -> Path:
        """Move a result to its place. An equal one stays untouched, since a run may be reading it."""
        path = self._path(draft.name, sha256(draft))
        if not self._is_intact(path):
            set_aside([path] if path.exists() else [], self.folder.parent)
            with atomic_write(path) as moved:
                draft.rename(moved)
        return path

    def _run(self, queries: Queries, files: Release, study_folder: Path, engine: Json) -> Release:
        """Run all the queries, and keep their results only if each is whole."""
        with self._drafts() as drafts:
            engine = engine | {"temp_directory": str(drafts / "spill")}
            targets = {name: drafts / f"{name}.parquet" for name in queries.sql}
            if isinstance(queries.on, Database):
                for name, rows in fetch(queries.on, queries.sql, study_folder, drafts).items():
                    write_result(
                        name, "FROM fetched", {"fetched": rows}, targets[name], engine, sort=queries.sorts(name)
                    )
            else:
                text = "\n".join(queries.sql.values())
                tables = {
                    name: open_table(files, name, queries.on.format, drafts)
                    for name in queries.on.paths
                    if mentions(text, name)
                }
                for name, sql in queries.sql.items():
                    write_result(
                        name,
                        sql,
                        tables,
                        targets[name],
                        engine,
                        sort=queries.sorts(name),
                        time_zone=queries.on.time_zone,
                    )
                files.require_unchanged()
            return self._release(queries, {name: self._keep(draft) for name, draft in targets.items()})

    def take(self, queries: Queries, study_folder: Path, engine: Json) -> Release:
        """Return the queries' results as they are now. Queries over unchanged files are not run again."""
        files = Release(label="")
        inputs = None
        if isinstance(queries.on, FileTables):
            files = release_of("tables", queries.on.paths, self.checksums)
            if all(map(is_repeatable, queries.sql.values())):
                settings = [queries.on.format, queries.on.time_zone, queries.has_ids]
                inputs = digest([VERSION, recorded_versions(), files.identity, *settings])
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self.folder / LOCK):
            latest = self._latest()
            release = self.last_taken(queries) if latest and inputs and latest.inputs == inputs else None
            if release is None:
                release = self._run(queries, files, study_folder, engine)
                with atomic_write(self.folder / LATEST) as draft:
                    write_json(draft, Latest(release=release.record(), inputs=inputs))
        return release.model_copy(update={"queried_files": files.files})

    def stored(self) -> dict[Path, list[Path]]:
        """Return each snapshot's folder, with those of its files that are as they were written."""
        folders = (path for path in self.folder.glob("*") if re.fullmatch(f"[0-9a-f]{{{NAME_LENGTH}}}", path.name))
        return {
            folder: [path for path in folder.glob("*.parquet") if path.stem in RESULTS and self._is_intact(path)]
            for folder in sorted(folders)
            if folder.is_dir() and not folder.is_symlink()
        }

    def folders_of(self, files: Iterable[FileRecord]) -> set[Path]:
        return {self._path(file.file, file.sha256).parent for file in files if file.query}

    def left_by_a_crash(self) -> dict[Path, list[Path]]:
        """Return the drafts of a query that was killed, by their folder."""
        if not (drafts := self.folder / DRAFTS).exists():
            return {}
        try:
            with FileLock(self.folder / LOCK, timeout=0):
                return {drafts: files_in(drafts)}
        except Timeout:
            return {}
