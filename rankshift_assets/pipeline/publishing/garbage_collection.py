"""The disk space of a study, and which of it is superseded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.engine.files import files_in
from rankshift_assets.engine.store import MANIFEST, read_record, unchanged_step_files
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.folder import LINKS
from rankshift_assets.pipeline.publishing.results import LINEAGE, read_lineage, unchanged_published_files
from rankshift_assets.pipeline.steps.source import ReleaseStep
from rankshift_assets.sources.release import ReleaseRecord

RESULTS_NAME = re.compile(r"[0-9a-f]{24}|copy-of-(current|preview)-[0-9a-f]{8}")
DRAFT_NAME = re.compile(r"[0-9a-f]{24}(\.\w{8})?\.partial")

FilesByFolder = dict[Path, list[Path]]


@dataclass(frozen=True)
class Share:
    files: FilesByFolder
    bytes: int


def _share(folders: FilesByFolder) -> Share:
    size = sum(path.lstat().st_size for files in folders.values() for path in files)
    return Share({folder: files for folder, files in folders.items() if files}, size)


@dataclass(frozen=True)
class Usage:
    in_use: Share
    superseded_steps: Share
    earlier_results: Share
    earlier_snapshots: Share
    """This and the two before it hold only files that rankshift wrote and nobody has changed."""
    left_alone: list[Path]
    """What else lies in those folders, or beside them under results/."""
    exported: dict[Path, Path]
    """The results that stay only because a model came from them, each with the folder that the model was written to."""

    @property
    def spare(self) -> Share:
        """Return all that can be deleted."""
        shares = (self.superseded_steps, self.earlier_results, self.earlier_snapshots)
        files = {folder: paths for share in shares for folder, paths in share.files.items()}
        return Share(files, sum(share.bytes for share in shares))


def _stored_steps(root: Path) -> set[Path]:
    """Return the steps' folders. A copy under another name is the user's."""
    manifests = {path.parent: read_record(path) for path in root.rglob(MANIFEST)}
    return {path for path, made in manifests.items() if made and path == root / made["asset"] / made["fingerprint"]}


def _releases_of(results: Path) -> list[ReleaseRecord]:
    steps = (read_record(results / LINEAGE) or {}).get("steps", [])
    return [ReleaseRecord.model_validate(made["summary"]) for made in steps if made["asset"] == ReleaseStep.key]


def usage(project: Project, keep_results: int = 0, exports: Mapping[str, Path] | None = None) -> Usage:
    """Sort a study's files by use. In use is what `current` and `preview` came from, or the study would reuse.

    `exports` has the folders of exported models, by the name of the results that they came from. Those results stay,
    as do those of the models under `exports/`. Results that are kept also keep their snapshots, since a database
    cannot give those rows again.
    """
    folder = project.folder
    graph = Graph(project.as_last_queried().snapshot())
    linked = [results for link in LINKS if (results := folder.linked(link))]
    kept = {*linked, *(results.resolve() for results in list(folder.history())[: 1 + keep_results])}
    models = {path.name: path for path in folder.path.glob("exports/*")} | dict(exports or {})
    origins = {path: models[path.name] for path in sorted(folder.path.glob("results/*")) if path.name in models}
    exported = {path: model for path, model in origins.items() if path.resolve() not in kept}
    kept |= {path.resolve() for path in exported}
    root = folder.store.root
    needed = {path for step in graph.steps if (path := folder.store.folder(step))}
    needed |= {
        root / made["asset"] / made["fingerprint"] for results in linked for made in read_lineage(results)["steps"]
    }
    stored = _stored_steps(root)
    others = [path for path in sorted(folder.path.glob("results/*")) if path.resolve() not in kept]
    folders = [path for path in [*others, *root.rglob("*.partial")] if path.is_dir() and not path.is_symlink()]
    drafts = [path for path in folders if DRAFT_NAME.fullmatch(path.name) and path.parent.suffix != ".partial"]
    steps = {path: unchanged_step_files(path) for path in sorted(stored - needed)}
    steps |= {path: files_in(path) for path in drafts}
    earlier = {
        path: unchanged_published_files(path, folder.store) for path in folders if RESULTS_NAME.fullmatch(path.name)
    }
    snapshots = project.snapshots
    taken = project.snapshots.stored()
    releases = [graph.release.record(), *(release for results in kept for release in _releases_of(results))]
    read = snapshots.folders_of(file for release in releases for file in release.files)
    unread = {path: files for path, files in taken.items() if path not in read} | snapshots.left_by_a_crash()
    spare = steps | earlier | unread
    inside = [path for place, files in spare.items() for path in sorted(set(files_in(place)) - set(files))]
    return Usage(
        in_use=_share({path: files_in(path) for path in (stored & needed) | kept | read}),
        superseded_steps=_share(steps),
        earlier_results=_share(earlier),
        earlier_snapshots=_share(unread),
        left_alone=[*(path for path in others if path not in spare), *inside],
        exported=exported,
    )
