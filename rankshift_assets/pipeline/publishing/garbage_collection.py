"""Which of a study's files are still in use, and which `rankshift clean` can delete."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.engine.files import files_in
from rankshift_assets.engine.records import LINEAGE, MANIFEST, Lineage, Manifest, read_record
from rankshift_assets.engine.store import Store, unchanged_step_files
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.publishing.layout import LINKS
from rankshift_assets.pipeline.publishing.patient_rows import holds_patient_rows, pruning_note
from rankshift_assets.pipeline.publishing.results import read_lineage, unchanged_published_files, variant_folders
from rankshift_assets.pipeline.steps.source import ReleaseStep
from rankshift_assets.sources.release import ReleaseRecord

RESULTS_NAME = re.compile(r"[0-9a-f]{24}|copy-of-(current|preview)-[0-9a-f]{8}")
DRAFT_NAME = re.compile(r"[0-9a-f]{24}(\.\w{8})?\.partial")

FilesByFolder = dict[Path, list[Path]]


@dataclass(frozen=True)
class Share:
    """Some of a study's files, by folder, and their total size."""

    files: FilesByFolder
    bytes: int


def _share(folders: FilesByFolder) -> Share:
    size = sum(path.lstat().st_size for files in folders.values() for path in files)
    return Share({folder: files for folder, files in folders.items() if files}, size)


@dataclass(frozen=True)
class Usage:
    """A study's files, sorted into those that are in use and three groups that can be deleted.

    The deletable groups hold only files that rankshift wrote and nobody has changed.
    """

    in_use: Share
    earlier_aggregates: Share
    """The files of earlier results that hold no patient rows. They are kept for good."""
    superseded_steps: Share
    earlier_results: Share
    """The patient rows of earlier results, and earlier previews as a whole."""
    earlier_snapshots: Share
    left_alone: list[Path]
    """The files and folders that lie among outdated results but may be the user's own, and so are not deleted."""
    exported: dict[Path, Path]
    """The results that stay only because a model came from them, each with the folder that the model was written to."""
    first_detections: list[Path]
    """The results that keep their patient rows only because they were the first to find a change in a model."""

    @property
    def spare(self) -> Share:
        """Return all that can be deleted."""
        shares = (self.superseded_steps, self.earlier_results, self.earlier_snapshots)
        files = {folder: paths for share in shares for folder, paths in share.files.items()}
        return Share(files, sum(share.bytes for share in shares))


def stored_steps(store: Store) -> dict[Path, Manifest]:
    """Return the manifest of each stored step, by its folder. A copy under another name is the user's, and left out."""
    manifests = {}
    for path in store.root.rglob(MANIFEST):
        manifest = read_record(path, Manifest)
        if manifest and path.parent == store.root / manifest.asset / manifest.fingerprint:
            manifests[path.parent] = manifest
    return manifests


def steps_behind(results: Path, store: Store) -> set[Path]:
    """Return the store's folders of the steps that published results were made from, as far as they are known."""
    lineage = read_record(results / LINEAGE, Lineage)
    return {store.root / step.asset / step.fingerprint for step in lineage.steps} if lineage else set()


def releases_of(results: Path) -> list[ReleaseRecord]:
    """Return the data releases that published results were made from."""
    lineage = read_record(results / LINEAGE, Lineage)
    steps = lineage.steps if lineage else []
    releases = [ReleaseRecord.model_validate(step.summary) for step in steps if step.asset == ReleaseStep.key]
    return releases + [release for variant in variant_folders(results) for release in releases_of(variant)]


def _needed_steps(folder: StudyFolder, graph: Graph, linked: list[Path]) -> set[Path]:
    """Return the folders of the steps that the study would reuse, or that the `linked` results were made from."""
    needed = {path for step in graph.steps if (path := folder.store.folder(step))}
    variants = [variant for results in linked for variant in variant_folders(results)]
    for results in [*linked, *variants]:
        needed |= {folder.store.root / step.asset / step.fingerprint for step in read_lineage(results).steps}
    return needed


def _exported_results(folder: StudyFolder, exports: Mapping[str, Path]) -> dict[Path, Path]:
    """Return each folder of results that a model was exported from, with the folder of that model."""
    models = {path.name: path for path in folder.path.glob("exports/*")} | dict(exports)
    return {path: models[path.name] for path in sorted(folder.path.glob("results/*")) if path.name in models}


def usage(project: Project, keep_results: int = 0, exports: Mapping[str, Path] | None = None) -> Usage:
    """Sort a study's files into those that are in use and those that can be deleted.

    In use is what `current` and `preview` were made from, and what the study would reuse. Kept whole are also the
    `keep_results` results before `current`, those that first detected a change in a model, and those that a model was
    exported from. `exports` gives the folders of such models, by the name of their results. Whole results keep the
    snapshots of their queries, because a database cannot return those rows again. All results keep their aggregates.
    """
    folder = project.folder
    graph = Graph(project.as_last_queried().snapshot())
    linked = [results for link in LINKS if (results := folder.linked(link))]
    recent = list(folder.history())[: 1 + keep_results]
    kept = {*linked, *(results.resolve() for results in recent)}
    # The UI links to a sensitivity analysis's report in a folder of its own.
    of_variants = (folder.results_of([variant.report]) for variant in graph.variants.values())
    kept |= {results.resolve() for results in of_variants if results.exists()}
    exported = {
        results: model
        for results, model in _exported_results(folder, exports or {}).items()
        if results.resolve() not in kept
    }
    kept |= {results.resolve() for results in exported}
    with_rows = [results for results in folder.history() if results.resolve() not in kept and not pruning_note(results)]
    first_detections = [results for results in with_rows if folder.first_detected_a_change(results)]
    kept |= {results.resolve() for results in first_detections}

    needed = _needed_steps(folder, graph, linked)
    stored = set(stored_steps(folder.store))
    not_kept = [path for path in sorted(folder.path.glob("results/*")) if path.resolve() not in kept]
    candidates = [*not_kept, *folder.store.root.rglob("*.partial")]
    candidates = [path for path in candidates if path.is_dir() and not path.is_symlink()]
    superseded = {path: unchanged_step_files(path) for path in sorted(stored - needed)}
    earlier_results = {}
    aggregates = {}
    for path in candidates:
        if DRAFT_NAME.fullmatch(path.name) and path.parent.suffix != ".partial":
            superseded[path] = files_in(path)
        elif RESULTS_NAME.fullmatch(path.name):
            unchanged = unchanged_published_files(path, folder.store)
            if (path / "results.json").exists():
                aggregates[path] = [file for file in unchanged if not holds_patient_rows(file)]
                earlier_results[path] = [file for file in unchanged if holds_patient_rows(file)]
            else:
                earlier_results[path] = unchanged

    snapshots = project.snapshots
    releases = [analysis.release.record() for analysis in graph.analyses]
    releases += [release for results in kept for release in releases_of(results)]
    used_snapshots = snapshots.folders_of(file for release in releases for file in release.files)
    earlier_snapshots = {path: files for path, files in snapshots.stored().items() if path not in used_snapshots}
    earlier_snapshots |= snapshots.left_by_a_crash()

    deletable = superseded | earlier_results | earlier_snapshots
    users_files = []
    for place, files in deletable.items():
        users_files += sorted(set(files_in(place)).difference(files, aggregates.get(place, [])))
    return Usage(
        in_use=_share({path: files_in(path) for path in (stored & needed) | kept | used_snapshots}),
        earlier_aggregates=_share(aggregates),
        superseded_steps=_share(superseded),
        earlier_results=_share(earlier_results),
        earlier_snapshots=_share(earlier_snapshots),
        left_alone=[*(path for path in not_kept if path not in deletable), *users_files],
        exported=exported,
        first_detections=first_detections,
    )
