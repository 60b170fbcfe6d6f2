"""A release of the data: a source's files as they were at one moment, identified by their checksums."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from rankshift_assets.engine.results import Json, Result, digest, omitted_if_none
from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import QueriedFile, SourceFile

Version = tuple[int, ...]
UNLABELLED = "unknown"
"""The label of a release whose files do not say which version they are."""
EXTRA_COLUMNS = "extra_columns"
"""The name under which a study's data files list the table of columns that the user adds to MIMIC-IV.

Data that differ only in this table count as the same release.
"""


def _is_extra(name: str) -> bool:
    """Return whether a name in `Release.files` is that of the user's own table, or of a file in its folder."""
    return name.partition("/")[0] == EXTRA_COLUMNS


class FileRecord(Result):
    """A data file as the published results record it: its name, size and checksum, without its path."""

    file: str
    bytes: int
    sha256: str
    query: str | None = omitted_if_none()
    queried: list[QueriedFile] | None = omitted_if_none()
    """The name, size and checksum of each MIMIC-IV file that was queried, if this file is such a query's result."""
    is_extra: bool | None = omitted_if_none()
    """True for the user's own table of extra columns, and None for the files of the release itself."""


class ReleaseRecord(Result):
    """A data release as the published results record it: its label and its files, without any path."""

    release: str
    synthetic: bool
    files: list[FileRecord]
    version: Version | None = omitted_if_none()
    """The version in the name of the data's folder, such as (3, 1), or None.

    It is recorded only if the label has none.
    """
    synthetic_model: bool | None = omitted_if_none()
    """True if the data are real, but the results are marked synthetic because they validate a model of synthetic data.

    It is otherwise None.
    """

    def is_of(self, release: "Release") -> bool:
        """Return whether this record has the same label and the same files as `release`.

        Files are compared by checksum, or by size if a file of `release` was too large to be read.
        """
        if self.release != release.label:
            return False
        others = release.record().files
        if all(file.sha256 for file in others):
            return sorted(file.sha256 for file in self.files) == sorted(file.sha256 for file in others)
        return sorted(file.bytes for file in self.files) == sorted(file.bytes for file in others)

    def has_files_of(self, release: "Release") -> bool:
        """Return whether this record has the same label and data files as `release`.

        A table of extra columns that the user added to either is ignored.
        """
        files = [file for file in self.files if not file.is_extra]
        return self.model_copy(update={"files": files}).is_of(release.without_extra_columns())


def version_in_label(label: str) -> Version | None:
    """Return the first version number in a label, such as (3, 1) for "MIMIC-IV v3.1", or None if it has none."""
    match = re.search(r"\bv?(\d{1,4}(\.\d+)*)\b", label, re.I)
    return tuple(map(int, match[1].split("."))) if match else None


class Release(BaseModel):
    """One version of a study's data: a label, and the source's files with their checksums, by table name."""

    label: str
    synthetic: bool = False
    """Whether the results rest on made-up patients: the release's own, or those of a model that is validated on it."""
    synthetic_model: bool = False
    """Whether the release's own patients are real, and only a model that is validated on them is synthetic."""
    files: dict[str, SourceFile] = {}
    version: Version | None = None
    picked_in: Path | None = None
    """The release's folder, if it was picked as the newest among several. None if the study names the folder itself."""
    passed_over: list[str] = []
    """For each newer release in the same folder, the reason why that release cannot be used yet."""
    set_aside: list[str] = []
    """A sentence for each other release in the same folder that was not considered, which says why.

    Releases that are plainly older than this one are not mentioned.
    """
    queried_files: dict[str, SourceFile] = {}
    """The files that the source's SQL queries read.

    They do not affect the fingerprint; only the queries' results do.
    """

    @classmethod
    def of_queries(cls, files: dict[str, SourceFile]) -> "Release":
        """Return a release of saved query results, labelled with a short hash of their checksums."""
        checksums = [files[name].sha256 for name in sorted(files)]
        return cls(label=f"query {digest(checksums)[:8]}", files=files)

    def with_snapshots(self, taken: "Release") -> "Release":
        """Return a release that has this release's files, and also the saved query results of the release `taken`."""
        files = self.files | {name: file for name, file in taken.files.items() if file.query}
        labelled = self if EXTRA_COLUMNS in files else self.of_queries(files)
        return labelled.model_copy(update={"files": files, "queried_files": taken.queried_files})

    def without_extra_columns(self) -> "Release":
        """Return the release without the table of the user's own, if a study has joined one to it."""
        files = {name: file for name, file in self.files.items() if not _is_extra(name)}
        return self.model_copy(update={"files": files})

    def with_synthetic_model(self) -> "Release":
        """Return a copy of this release that is marked as synthetic, with "(synthetic model)" added to its label.

        It is for a study that validates, on real patients, a model that was trained on synthetic ones.
        """
        marks = {"label": f"{self.label} (synthetic model)", "synthetic": True, "synthetic_model": True}
        return self.model_copy(update=marks)

    @property
    def tables(self) -> list[str]:
        """The names of the release's tables. A table that is a folder of several files is named once."""
        return list(dict.fromkeys(name.partition("/")[0] for name in self.files))

    @property
    def notes(self) -> list[str]:
        """Sentences that tell the user why other releases in the same folder were not used."""
        return [f"A newer release is not ready. {reason}" for reason in self.passed_over] + self.set_aside

    @property
    def identity(self) -> Json:
        """A dictionary of the label, the synthetic flag, the files' checksums and any SQL queries behind the files.

        Two releases with equal dictionaries are the same data, wherever their files lie.
        """
        checksums = {name: file.sha256 for name, file in self.files.items()}
        identity: Json = {"label": self.label, "synthetic": self.synthetic, "checksums": checksums}
        queries = {name: file.query for name, file in self.files.items() if file.query}
        if queries:
            identity["queries"] = queries
        queried = {name: file.queried for name, file in self.files.items() if file.queried}
        if queried:
            identity["queried"] = queried
        return identity

    def record(self) -> ReleaseRecord:
        """Return the release as the published results record it, without paths.

        The files of a table that is a folder keep their relative paths, because their bare names may repeat.
        """
        files = [
            FileRecord(
                file=name if name.endswith(f"/{file.path.name}") else file.path.name,
                bytes=file.stamp[0],
                sha256=file.sha256,
                query=file.query,
                queried=file.queried,
                is_extra=True if _is_extra(name) else None,
            )
            for name, file in self.files.items()
        ]
        version = None if version_in_label(self.label) else self.version
        return ReleaseRecord(
            release=self.label,
            synthetic=self.synthetic,
            files=files,
            version=version,
            synthetic_model=self.synthetic_model or None,
        )

    def _is_older(self, current: ReleaseRecord, earlier: Iterator[ReleaseRecord]) -> bool:
        """Return whether this release is, or may be, older than the release `current` of the published results.

        `earlier` holds the releases of earlier results. A synthetic release counts as older than any real one.
        """
        if self.synthetic != current.synthetic:
            return self.synthetic
        current_version = version_in_label(current.release) or current.version
        if self.version and current_version and self.version != current_version:
            return self.version < current_version
        if any(record.has_files_of(self) for record in earlier):
            return True
        if self.version and current_version:
            return False
        return bool(current_version or self.passed_over)

    def require_no_step_back(self, published: Iterator[ReleaseRecord]) -> None:
        """Raise an `InputError` if this release was picked automatically, and is older than the published results'.

        `published` yields the releases of the study's published results, the latest first.
        """
        current = next(published, None) if self.picked_in else None
        if current and not current.has_files_of(self) and self._is_older(current, published):
            reason = " ".join(self.notes) or "Its files are no longer there."
            raise InputError(
                f"The results are of release {current.release}, and are not taken back to release {self.label}."
                f" {reason}\nTo go back all the same, set source.path to {self.picked_in}."
            )

    @property
    def fingerprint(self) -> str:
        return digest(self.identity)

    def require_unchanged(self) -> None:
        """Raise an `InputError` if any of the release's files has changed since its checksum was taken."""
        for file in self.files.values():
            if file.has_changed():
                raise InputError(f"{file.path} changed while the study ran. Run it again.")
