"""The store of finished steps: an immutable folder for each fingerprint, which appears whole or not at all."""

import datetime as dt
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock

from rankshift_assets.engine.files import atomic_write, delete_files, files_in, set_aside, sha256
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.records import MANIFEST, Manifest, StepKey, read_record, write_record
from rankshift_assets.engine.results import digest, to_json
from rankshift_assets.engine.step import Connect, Entry, R, Step, Workspace, ancestry

MOST_NAMED = 10


class MissingInputs(Exception):
    """A step cannot be made, because the store lacks the steps with these titles."""

    def __init__(self, titles: list[str]) -> None:
        super().__init__(titles)
        self.problems = [f"{title} is missing or outdated" for title in titles]

    def __str__(self) -> str:
        return f"{'; '.join(self.problems[:MOST_NAMED])}. Materialise what is upstream first."


class CheckFailed(Exception):
    """Blocking checks found problems in a step's output. `findings` lists the problems by the check's name."""

    def __init__(self, findings: dict[str, list[str]]) -> None:
        self.findings = findings
        super().__init__("; ".join(problem for problems in findings.values() for problem in problems))


def _is_unchanged(folder: Path, manifest: Manifest, name: str) -> bool:
    """Return whether a step's file has the size that its manifest records, and the checksum if one is recorded."""
    path = folder / name
    if not path.is_file() or path.stat().st_size != manifest.files.get(name):
        return False
    return manifest.sha256 is None or sha256(path) == manifest.sha256[name]


def unchanged_step_files(folder: Path) -> list[Path]:
    """Return the files in a step's folder that rankshift wrote and that nobody has changed since."""
    manifest = read_record(folder / MANIFEST, Manifest)
    if manifest is None:
        return []
    files = [path for path in files_in(folder) if _is_unchanged(folder, manifest, str(path.relative_to(folder)))]
    return [*files, folder / MANIFEST]


def _drafts(folder: Path) -> list[Path]:
    """Return the temporary folders in which a step is being written, or was when its process was killed."""
    return list(folder.parent.glob(f"{folder.name}.*partial"))


class Store:
    """The cache of finished pipeline steps in the folder `root`: it finds a step's output, or runs the step to make it.

    `beneath` is the folder of a second cache, which is searched too but never written to.
    """

    def __init__(self, root: Path, beneath: Path | None = None) -> None:
        self.root = root
        self._roots = [root, beneath] if beneath else [root]
        self._fingerprints: dict[str, str] = {}

    def _input_key(self, step: Step, upstream: Step) -> str | None:
        """Return the hash that stands for the input step `upstream` when the cache key of `step` is computed.

        This is the input's own cache key or, if `step` is `keyed_on_content`, a hash of the input's output. In the
        second case it is None until the input has been run.
        """
        has_content = type(upstream).content is not Step.content
        if not (step.keyed_on_content and has_content):
            return self._fingerprints[upstream.identity]
        entry = self.find(upstream)
        return step.key_of(upstream, entry) if entry else None

    def fingerprint(self, step: Step) -> str | None:
        """Return the name of the step's folder, or None if that depends on the content of a step not yet made."""
        stack = [step]
        while step.identity not in self._fingerprints:
            inputs = stack[-1].inputs
            unknown = [upstream for upstream in inputs.values() if upstream.identity not in self._fingerprints]
            if unknown:
                stack += unknown
                continue
            ready = stack.pop()
            input_keys = {name: self._input_key(ready, upstream) for name, upstream in inputs.items()}
            if None in input_keys.values():
                return None
            self._fingerprints[ready.identity] = digest([ready.recipe, input_keys])
        return self._fingerprints[step.identity]

    def folder(self, step: Step) -> Path | None:
        """Return where the step is or would be stored, or None while its fingerprint is unknown."""
        fingerprint = self.fingerprint(step)
        return self.root / step.asset / fingerprint if fingerprint else None

    def find(self, step: Step[R]) -> Entry[R] | None:
        """Return the step's stored output, if it is there and checksums prove its files unchanged."""
        fingerprint = self.fingerprint(step)
        if fingerprint is None:
            return None
        for root in self._roots:
            folder = root / step.asset / fingerprint
            manifest = read_record(folder / MANIFEST, Manifest)
            if manifest is None or manifest.sha256 is None:
                continue
            if all(_is_unchanged(folder, manifest, name) for name in manifest.files):
                result_type: Any = step.result_type
                return Entry(folder, manifest, result_type)
        return None

    def get(self, step: Step[R]) -> Entry[R]:
        """Return the step's stored output, or raise MissingInputs."""
        if entry := self.find(step):
            return entry
        raise MissingInputs([step.title])

    def is_being_made(self, step: Step) -> bool:
        folder = self.folder(step)
        return folder is not None and bool(_drafts(folder))

    def manifests(self, asset: str) -> list[Manifest]:
        """Return the manifests of all the steps that are stored for an asset, outdated ones included."""
        manifests = (read_record(path, Manifest) for path in (self.root / asset).glob(f"*/{MANIFEST}"))
        return [manifest for manifest in manifests if manifest]

    def _input_folders(self, step: Step) -> dict[str, StepKey]:
        return {name: (upstream.asset, self.fingerprint(upstream)) for name, upstream in step.inputs.items()}

    def lineage(self, roots: Iterable[Step]) -> list[Manifest]:
        """Return the stored record of each step in `roots` and of each step upstream, with a step after its inputs.

        Only each step's `own_inputs` are followed. A fit can be reused after its inputs were made again with the same
        content. Its returned record then names the new inputs, and not those that the fit was first made from.
        """
        manifests = []
        for step in ancestry(roots, own_only=True):
            if entry := self.find(step):
                manifests.append(entry.manifest.model_copy(update={"inputs": self._input_folders(step)}))
        return manifests

    def make(self, step: Step[R], run_id: str, connect: Connect) -> Entry[R]:
        """Run the step unless it is stored. A second process that wants the same step waits, and then reuses it."""
        if entry := self.find(step):
            return entry
        inputs = {upstream: entry for upstream in step.inputs.values() if (entry := self.find(upstream))}
        missing = [upstream.title for upstream in step.inputs.values() if upstream not in inputs]
        folder = self.folder(step)
        if missing or folder is None:
            raise MissingInputs(missing)
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.root / "locks" / folder.name):
            if not self.find(step):
                for abandoned in _drafts(folder):
                    shutil.rmtree(abandoned, ignore_errors=True)
                with atomic_write(folder) as draft:
                    draft.mkdir()
                    manifest = self._run(step, Workspace(inputs, draft, connect), folder.name, run_id)
                    write_record(draft / MANIFEST, manifest)
                    self._clear(folder)
        return self.get(step)

    def make_with_inputs(self, roots: Iterable[Step], run_id: str, connect: Connect) -> dict[Step, Entry]:
        """Make `roots` and all steps upstream of them in this process, one after another, and return their outputs."""
        return {step: self.make(step, run_id, connect) for step in ancestry(roots)}

    def _clear(self, folder: Path) -> None:
        """Remove a damaged step's folder. Files that were changed or added may be the user's, and are set aside."""
        delete_files(folder, unchanged_step_files(folder))
        set_aside(files_in(folder), self.root.parent)
        shutil.rmtree(folder, ignore_errors=True)

    def _run(self, step: Step, work: Workspace, fingerprint: str, run_id: str) -> Manifest:
        """Run the step and its checks, and return its manifest. Raise CheckFailed if a blocking check fails."""
        started = time.process_time()
        result = step.make(work)
        checks = [check for check in step.checks() if check.applies]
        problems = {check.name: check.find(work) for check in checks}
        blocked = {check.name: problems[check.name] for check in checks if check.blocking and problems[check.name]}
        if blocked:
            raise CheckFailed(blocked)
        files = {str(path.relative_to(work.folder)): path for path in files_in(work.folder)}
        return Manifest(
            asset=step.asset,
            part=step.part,
            fingerprint=fingerprint,
            content=step.content(work, result),
            code_version=step.code_version,
            settings=to_json(step.settings()),
            inputs=self._input_folders(step),
            files={name: path.stat().st_size for name, path in files.items()},
            sha256={name: sha256(path) for name, path in files.items()},
            summary=to_json(result),
            checks=problems,
            run_id=run_id,
            made_at=dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            cpu_seconds=time.process_time() - started,
            versions=recorded_versions(),
        )
