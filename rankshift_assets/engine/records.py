"""The files that say how results were made: a step's manifest.json, and the lineage.json of results and of models."""

import functools
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from rankshift_assets.engine.results import Json, Result, digest_of_json, to_json, write_json
from rankshift_assets.errors import InputError
from rankshift_assets.migrations import FORMAT, has_no_checksum, upgrade

MANIFEST = "manifest.json"
LINEAGE = "lineage.json"

StepKey = tuple[str, str | None]
"""A stored pipeline step's address: the name of its Dagster asset, such as `fit/tft/random`, and its fingerprint.

The fingerprint is a hash of the step's code version, settings and inputs, or None if that is not yet known.
"""


class StepRecord(Result):
    """The record of one run of a pipeline step: its name, settings, input steps, result, time and library versions.

    An exported model holds these records, which lack the step's list of files and its checks.
    """

    format: int = FORMAT
    asset: str
    part: str
    fingerprint: str
    code_version: str
    settings: Json
    inputs: dict[str, StepKey]
    summary: Json
    """The result object that the step returned, such as a table of scores, converted to JSON."""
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
    """A hash of what the step produced, or None if the step computes no such hash.

    A later step can depend on this hash alone, and is then reused when this step is run again with the same output.
    """
    files: dict[str, int]
    """The size in bytes of each file, by its path within the step's folder."""
    sha256: dict[str, str] | None
    """The checksum of each file. A step without checksums is never reused."""
    checks: dict[str, list[str]]
    """The problems that each check found, by the check's name."""
    cpu_seconds: float


class FolderRecord(Result):
    """A list of the files that rankshift wrote into a folder, with their sizes and checksums, by relative path."""

    format: int = FORMAT
    files: list[str] = []
    sizes: dict[str, int] | None = {}
    sha256: dict[str, str] | None = {}


class Lineage(FolderRecord):
    """The content of the file lineage.json that lies beside a study's published results.

    It lists the published files, and the record of every pipeline step behind them. A step follows its input steps.
    """

    steps: list[Manifest]


class ModelLineage(FolderRecord):
    """The content of the file lineage.json in an exported model's folder.

    It lists the folder's files, and the record of every pipeline step behind the model. A step follows its input steps.
    """

    steps: list[Manifest | StepRecord]


RecordType = TypeVar("RecordType", bound=Result)


def write_record(path: Path, record: Result) -> None:
    """Write a record as JSON, with a checksum of its content by which a later edit can be detected."""
    content = to_json(record)
    write_json(path, content | {"checksum": digest_of_json(content)})


@functools.lru_cache(maxsize=10_000)
def _parse(record_type: type[Result], text: bytes, folder: Path) -> Any:
    try:
        stored = json.loads(text)
    except ValueError:
        return None
    if not isinstance(stored, dict) or not {"format", "files"} <= stored.keys():
        return None
    checksum = stored.pop("checksum", None)
    if checksum != digest_of_json(stored) and not has_no_checksum(stored):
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


def read_model_lineage(model: Path) -> ModelLineage:
    """Read the lineage in the folder of an exported model."""
    if lineage := read_record(model / LINEAGE, ModelLineage):
        return lineage
    raise InputError(f"{model / LINEAGE} is damaged or missing. Export the model again.")
