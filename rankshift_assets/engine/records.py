"""The files that say how results were made: a step's manifest.json, and the lineage.json of results and of models."""

import functools
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from rankshift_assets.engine.results import Json, Result, digest, to_json, write_json
from rankshift_assets.migrations import FORMAT, has_no_checksum, upgrade

MANIFEST = "manifest.json"
LINEAGE = "lineage.json"

StepKey = tuple[str, str | None]
"""A step's asset and its fingerprint. Together they name its folder in the store."""


class StepRecord(Result):
    """When a step was made, and from which other steps. This much of a manifest goes into an exported model."""

    format: int = FORMAT
    asset: str
    part: str
    fingerprint: str
    code_version: str
    settings: Json
    inputs: dict[str, StepKey]
    summary: Json
    """The step's typed result, as JSON."""
    run_id: str
    made_at: str
    versions: dict[str, str]
    """The versions of Python and of the libraries that were installed."""

    @property
    def key(self) -> StepKey:
        return self.asset, self.fingerprint

    @property
    def stage(self) -> str:
        """The first word of the asset's key, such as `fit` for `fit/lightgbm/temporal`."""
        return self.asset.partition("/")[0]


class Manifest(StepRecord):
    """The full record of a stored step, which lies beside the step's files."""

    content: str | None
    """A digest of the step's output, if later steps are keyed on that output rather than on how it was made."""
    files: dict[str, int]
    """The size in bytes of each file, by its path within the step's folder."""
    sha256: dict[str, str] | None
    """The checksum of each file. A step without checksums is never reused."""
    checks: dict[str, list[str]]
    """The problems that each check found, by the check's name."""
    cpu_seconds: float


class FolderRecord(Result):
    """The files that rankshift wrote into a folder, by their paths within it."""

    format: int = FORMAT
    files: list[str] = []
    sizes: dict[str, int] | None = {}
    sha256: dict[str, str] | None = {}


class Lineage(FolderRecord):
    """The lineage.json of published results: their files, and the manifests of all steps behind them, inputs first."""

    steps: list[Manifest]


class ModelLineage(FolderRecord):
    """The lineage.json of an exported model: the steps behind it, inputs first."""

    steps: list[Manifest | StepRecord]


RecordType = TypeVar("RecordType", bound=Result)


def write_record(path: Path, record: Result) -> None:
    """Write a record as JSON, with a checksum of its content by which a later edit can be detected."""
    content = to_json(record)
    write_json(path, content | {"checksum": digest(content)})


@functools.lru_cache(maxsize=10_000)
def _parse(record_type: type[Result], text: bytes, folder: Path) -> Any:
    try:
        stored = json.loads(text)
    except ValueError:
        return None
    if not isinstance(stored, dict) or not {"format", "files"} <= stored.keys():
        return None
    checksum = stored.pop("checksum", None)
    if checksum != digest(stored) and not has_no_checksum(stored):
        return None
    try:
        return record_type.model_validate(upgrade("record", stored, folder))
    except ValidationError:
        return None


def read_record(path: Path, record_type: type[RecordType]) -> RecordType | None:
    """Read a manifest or a lineage of any format. Return None if the file is absent, damaged or edited.

    Records are cached and shared between callers, so do not change their dictionaries.
    """
    try:
        text = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    return _parse(record_type, text, path.parent)
