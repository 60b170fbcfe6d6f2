"""Immutable folders, one for each step's fingerprint. A folder is there whole or not at all."""

import datetime as dt
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import Json, digest, write_json
from rankshift_assets.engine.step import Connect, Entry, R, Step, Workspace, ancestry
from rankshift_assets.errors import InputError

FORMAT = 1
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


def require_known_format(stored: Json, path: Path) -> None:
    if stored["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer rankshift. Upgrade, or choose another --out.")


def _flush(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """A draft folder that takes the name `target` once everything in it is on disk. One writer at a time."""
    draft = target.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700, parents=True)
    try:
        yield draft
        for path in [*draft.rglob("*"), draft]:
            _flush(path)
        shutil.rmtree(target, ignore_errors=True)
        draft.rename(target)
        _flush(target.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _whole_manifest(path: Path) -> Json | None:
    """The folder's manifest, unless the folder is absent or has lost or cut one of its files."""
    try:
        manifest = json.loads((path / MANIFEST).read_text())
        require_known_format(manifest, path)
        whole = all((path / name).stat().st_size == size for name, size in manifest["files"].items())
    except (FileNotFoundError, json.JSONDecodeError):
        return None
    return manifest if whole else None


class Store:
    def __init__(self, root: Path, beneath: Path | None = None) -> None:
        """`beneath` is the root of another store, which is read but never written."""
        self.root = root
        self._roots = [root, beneath] if beneath else [root]
        self._fingerprints: dict[str, str] = {}

    def _key(self, step: Step, upstream: Step) -> str | None:
        """What stands for `upstream` in the fingerprint of `step`."""
        fingerprint = self._fingerprints[upstream.identity]
        if not step.keyed_on_content or type(upstream).content is Step.content:
            return fingerprint
        entry = self.find(upstream)
        return entry.manifest["content"] if entry else None

    def fingerprint(self, step: Step) -> str | None:
        """The name of the step's folder. It is unknown while something that it takes by content is still to be made."""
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
        if fingerprint := self.fingerprint(step):
            for root in self._roots:
                if manifest := _whole_manifest(path := root / step.asset / fingerprint):
                    result_type: Any = step.result_type
                    return Entry(path, manifest, result_type)
        return None

    def get(self, step: Step[R]) -> Entry[R]:
        if entry := self.find(step):
            return entry
        raise MissingInputs([step.title])

    def is_being_made(self, step: Step) -> bool:
        folder = self.folder(step)
        return folder is not None and folder.with_suffix(".partial").exists()

    def manifests(self, asset: str) -> list[Json]:
        """Of all that is stored for an asset, in use or not."""
        return [manifest for path in (self.root / asset).glob("*") if (manifest := _whole_manifest(path))]

    def _named_inputs(self, step: Step) -> Json:
        return {name: [upstream.asset, self.fingerprint(upstream)] for name, upstream in step.inputs.items()}

    def lineage(self, roots: Iterable[Step]) -> list[Json]:
        """The manifests behind `roots`, inputs first. A step that was reused names the inputs that it has today."""
        stored = [(step, self.find(step)) for step in ancestry(roots)]
        return [entry.manifest | {"inputs": self._named_inputs(step)} for step, entry in stored if entry]

    def make(self, step: Step[R], run_id: str, connect: Connect) -> Entry[R]:
        """Do the step unless it is stored. A second process that wants the same step waits, then reuses it."""
        if entry := self.find(step):
            return entry
        inputs = {upstream: found for upstream in step.inputs.values() if (found := self.find(upstream))}
        missing, folder = [each.title for each in step.inputs.values() if each not in inputs], self.folder(step)
        if missing or folder is None:
            raise MissingInputs(missing)
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.root / "locks" / folder.name):
            if not self.find(step):
                with whole_folder(folder) as draft:
                    write_json(draft / MANIFEST, self._perform(step, Workspace(inputs, draft, connect), run_id))
                    for path in draft.rglob("*"):
                        path.chmod(0o700 if path.is_dir() else 0o600)
        return self.get(step)

    def _perform(self, step: Step, work: Workspace, run_id: str) -> Json:
        started = time.process_time()
        result = step.make(work)
        checks = [check for check in step.checks() if check.applies]
        problems = {check.name: check.find(work) for check in checks}
        if blocked := {check.name: problems[check.name] for check in checks if check.blocking and problems[check.name]}:
            raise CheckFailed(blocked)
        files = sorted(path for path in work.folder.rglob("*") if path.is_file())
        return {
            "format": FORMAT,
            "asset": step.asset,
            "part": step.part,
            "fingerprint": self.fingerprint(step),
            "content": step.content(work, result),
            "code_version": step.code_version,
            "settings": step.settings(),
            "inputs": self._named_inputs(step),
            "files": {str(path.relative_to(work.folder)): path.stat().st_size for path in files},
            "summary": result,
            "checks": problems,
            "run_id": run_id,
            "made_at": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            "cpu_seconds": time.process_time() - started,
            "versions": recorded_versions(),
        }
