"""Immutable folders, one for each step's fingerprint. A folder is there whole or not at all."""

import datetime as dt
import functools
import json
import os
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from rankshift_assets.errors import InputError
from rankshift_assets.steps import Connect, Entry, Json, Step, Work, write_json

FORMAT = 1
MANIFEST = "manifest.json"
LIBRARIES = (
    *("rankshift", "dagster", "duckdb", "numpy", "pandas", "scipy", "scikit-learn", "statsmodels", "optuna"),
    *("xgboost", "xgboost-cpu", "lightgbm", "catboost", "torch"),
)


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


@functools.cache
def versions(libraries: tuple[str, ...] = LIBRARIES) -> dict[str, str]:
    """The installed versions of those of `libraries` that are installed."""
    installed = {name: found.version for name in libraries for found in list(metadata.distributions(name=name))[:1]}
    return {"python": platform.python_version(), **installed} if libraries == LIBRARIES else installed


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


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def lookup(self, asset: str, fingerprint: str) -> Entry | None:
        """The entry, unless it is absent or has lost or cut one of its files."""
        path = self.root / asset / fingerprint
        try:
            manifest = json.loads((path / MANIFEST).read_text())
            require_known_format(manifest, path)
            whole = all((path / name).stat().st_size == size for name, size in manifest["files"].items())
        except (FileNotFoundError, json.JSONDecodeError):
            return None
        return Entry(path, manifest) if whole else None

    def manifest(self, asset: str, fingerprint: str) -> Json | None:
        return entry.manifest if (entry := self.lookup(asset, fingerprint)) else None

    def is_being_made(self, step: Step) -> bool:
        return (self.root / step.asset / f"{step.fingerprint}.partial").exists()

    def find(self, step: Step) -> Entry | None:
        return self.lookup(step.asset, step.fingerprint)

    def get(self, step: Step) -> Entry:
        if entry := self.find(step):
            return entry
        raise MissingInputs([step.title])

    def make(self, step: Step, run_id: str, connect: Connect) -> Entry:
        """Do the step unless it is stored. A second process that wants the same step waits, then reuses it."""
        if entry := self.find(step):
            return entry
        found = {name: self.find(upstream) for name, upstream in step.inputs.items()}
        inputs = {name: entry for name, entry in found.items() if entry}
        if missing := [step.inputs[name].title for name in found if name not in inputs]:
            raise MissingInputs(missing)
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.root / "locks" / step.fingerprint):
            if not self.find(step):
                with whole_folder(self.root / step.asset / step.fingerprint) as draft:
                    write_json(draft / MANIFEST, _perform(step, Work(inputs, draft, connect), run_id))
                    for path in draft.rglob("*"):
                        path.chmod(0o700 if path.is_dir() else 0o600)
        return self.get(step)


def _perform(step: Step, work: Work, run_id: str) -> Json:
    started = time.process_time()
    summary = step.make(work, **step.settings)
    findings = {check.name: check.find(work) for check in step.checks}
    if blocked := {
        check.name: findings[check.name] for check in step.checks if check.blocking and findings[check.name]
    }:
        raise CheckFailed(blocked)
    files = sorted(path for path in work.folder.rglob("*") if path.is_file())
    return {
        "format": FORMAT,
        "asset": step.asset,
        "part": step.part,
        "fingerprint": step.fingerprint,
        "code_version": step.code_version,
        "settings": step.settings,
        "inputs": {name: [upstream.asset, upstream.fingerprint] for name, upstream in step.inputs.items()},
        "files": {str(path.relative_to(work.folder)): path.stat().st_size for path in files},
        "summary": summary,
        "checks": findings,
        "run_id": run_id,
        "made_at": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        "cpu_seconds": time.process_time() - started,
        "versions": versions(),
    }
