"""Immutable folders, one for each step's fingerprint. A folder is there whole or not at all."""

import datetime as dt
import functools
import json
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock

from rankshift_assets.engine.files import atomic_write, delete_files, files_in, set_aside, sha256
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import Json, digest, write_json
from rankshift_assets.engine.step import Connect, Entry, R, Step, Workspace, ancestry
from rankshift_assets.migrations import FORMAT, has_no_checksum, upgrade

MANIFEST = "manifest.json"


class MissingInputs(Exception):
    def __init__(self, titles: list[str]) -> None:
        super().__init__(titles)
        self.problems = [f"{title} is missing or outdated" for title in titles]

    def __str__(self) -> str:
        return f"{'; '.join(self.problems[:10])}. Materialise what is upstream first."


class CheckFailed(Exception):
    def __init__(self, findings: dict[str, list[str]]) -> None:
        self.findings = findings
        super().__init__("; ".join(problem for problems in findings.values() for problem in problems))


def write_record(path: Path, record: Json) -> None:
    """Write a manifest or a lineage, with a checksum of itself."""
    write_json(path, record | {"checksum": digest(record)})


@functools.lru_cache(maxsize=10_000)
def _parsed(text: bytes, folder: Path) -> Json | None:
    try:
        record = json.loads(text)
    except ValueError:
        return None
    if not isinstance(record, dict) or not {"format", "files"} <= record.keys():
        return None
    checksum = record.pop("checksum", None)
    return upgrade("record", record, folder) if checksum == digest(record) or has_no_checksum(record) else None


def read_record(path: Path) -> Json | None:
    """Return a manifest or a lineage, or None if it is absent or has been changed. Callers share it: do not edit it."""
    try:
        return _parsed(path.read_bytes(), path.parent)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def _is_unchanged(folder: Path, manifest: Json, name: str) -> bool:
    """Compare a file with its manifest: by its size, and by its checksum if one is recorded."""
    path = folder / name
    if not path.is_file() or path.stat().st_size != manifest["files"].get(name):
        return False
    return manifest["sha256"] is None or sha256(path) == manifest["sha256"][name]


def unchanged_step_files(folder: Path) -> list[Path]:
    """Return the files in a step's folder that rankshift wrote and nobody has changed."""
    if not (manifest := read_record(folder / MANIFEST)):
        return []
    files = [path for path in files_in(folder) if _is_unchanged(folder, manifest, str(path.relative_to(folder)))]
    return [*files, folder / MANIFEST]


def _drafts(folder: Path) -> list[Path]:
    return list(folder.parent.glob(f"{folder.name}.*partial"))


class Store:
    def __init__(self, root: Path, beneath: Path | None = None) -> None:
        """`beneath` is the root of another store, which is read but never written."""
        self.root = root
        self._roots = [root, beneath] if beneath else [root]
        self._fingerprints: dict[str, str] = {}

    def _key(self, step: Step, upstream: Step) -> str | None:
        """Return what stands for `upstream` in the fingerprint of `step`."""
        fingerprint = self._fingerprints[upstream.identity]
        if not step.keyed_on_content or type(upstream).content is Step.content:
            return fingerprint
        entry = self.find(upstream)
        return step.key_of(upstream, entry) if entry else None

    def fingerprint(self, step: Step) -> str | None:
        """Return the name of the step's folder, or None while an input that it takes by content is not yet made."""
        waiting = [step]
        while step.identity not in self._fingerprints:
            inputs = waiting[-1].inputs
            if unknown := [each for each in inputs.values() if each.identity not in self._fingerprints]:
                waiting += unknown
                continue
            ready = waiting.pop()
            keys = {name: self._key(ready, upstream) for name, upstream in inputs.items()}
            if None in keys.values():
                return None
            self._fingerprints[ready.identity] = digest([ready.recipe, keys])
        return self._fingerprints[step.identity]

    def folder(self, step: Step) -> Path | None:
        fingerprint = self.fingerprint(step)
        return self.root / step.asset / fingerprint if fingerprint else None

    def find(self, step: Step[R]) -> Entry[R] | None:
        """Return the stored step, unless it is absent or no checksum shows that its files are as they were written."""
        if fingerprint := self.fingerprint(step):
            for root in self._roots:
                path = root / step.asset / fingerprint
                manifest = read_record(path / MANIFEST)
                if not manifest or manifest["sha256"] is None:
                    continue
                if all(_is_unchanged(path, manifest, name) for name in manifest["files"]):
                    result_type: Any = step.result_type
                    return Entry(path, manifest, result_type)
        return None

    def get(self, step: Step[R]) -> Entry[R]:
        if entry := self.find(step):
            return entry
        raise MissingInputs([step.title])

    def is_being_made(self, step: Step) -> bool:
        folder = self.folder(step)
        return folder is not None and bool(_drafts(folder))

    def manifests(self, asset: str) -> list[Json]:
        """Return the manifests of all that is stored for an asset, in use or not."""
        return [manifest for path in (self.root / asset).glob(f"*/{MANIFEST}") if (manifest := read_record(path))]

    def _named_inputs(self, step: Step) -> Json:
        return {name: [upstream.asset, self.fingerprint(upstream)] for name, upstream in step.inputs.items()}

    def lineage(self, roots: Iterable[Step]) -> list[Json]:
        """Return the manifests behind `roots`, inputs first. A reused step names the inputs that it has today."""
        stored = [(step, self.find(step)) for step in ancestry(roots)]
        return [entry.manifest | {"inputs": self._named_inputs(step)} for step, entry in stored if entry]

    def make(self, step: Step[R], run_id: str, connect: Connect) -> Entry[R]:
        """Do the step unless it is stored. A second process that wants the same step waits, then reuses it."""
        if entry := self.find(step):
            return entry
        inputs = {upstream: found for upstream in step.inputs.values() if (found := self.find(upstream))}
        missing = [each.title for each in step.inputs.values() if each not in inputs]
        folder = self.folder(step)
        if missing or folder is None:
            raise MissingInputs(missing)
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.root / "locks" / folder.name):
            if not self.find(step):
                for left_by_a_kill in _drafts(folder):
                    shutil.rmtree(left_by_a_kill, ignore_errors=True)
                with atomic_write(folder) as draft:
                    draft.mkdir()
                    write_record(draft / MANIFEST, self._perform(step, Workspace(inputs, draft, connect), run_id))
                    self._clear(folder)
        return self.get(step)

    def _clear(self, folder: Path) -> None:
        """Make room for a step that was redone. A changed or added file may be the user's work, and is kept."""
        delete_files(folder, unchanged_step_files(folder))
        set_aside(files_in(folder), self.root.parent)
        shutil.rmtree(folder, ignore_errors=True)

    def _perform(self, step: Step, work: Workspace, run_id: str) -> Json:
        started = time.process_time()
        result = step.make(work)
        checks = [check for check in step.checks() if check.applies]
        problems = {check.name: check.find(work) for check in checks}
        if blocked := {check.name: problems[check.name] for check in checks if check.blocking and problems[check.name]}:
            raise CheckFailed(blocked)
        files = {str(path.relative_to(work.folder)): path for path in files_in(work.folder)}
        return {
            "format": FORMAT,
            "asset": step.asset,
            "part": step.part,
            "fingerprint": self.fingerprint(step),
            "content": step.content(work, result),
            "code_version": step.code_version,
            "settings": step.settings(),
            "inputs": self._named_inputs(step),
            "files": {name: path.stat().st_size for name, path in files.items()},
            "sha256": {name: sha256(path) for name, path in files.items()},
            "summary": result,
            "checks": problems,
            "run_id": run_id,
            "made_at": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            "cpu_seconds": time.process_time() - started,
            "versions": recorded_versions(),
        }
