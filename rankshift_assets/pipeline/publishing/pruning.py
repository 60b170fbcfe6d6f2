"""Deletes the patient rows that the earlier scheduled runs of a monitoring study have left behind.

A monitoring study is one that trains nothing. Each of its runs stores the whole table of cases again, so years of daily
runs would hold every patient thousands of times.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rankshift_assets.engine.files import delete_files
from rankshift_assets.engine.store import unchanged_step_files
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.publishing.garbage_collection import releases_of, steps_behind, stored_steps
from rankshift_assets.pipeline.publishing.layout import LINKS
from rankshift_assets.pipeline.publishing.patient_rows import PRUNED, delete_with_a_note, holds_patient_rows
from rankshift_assets.pipeline.publishing.results import unchanged_published_files
from rankshift_assets.pipeline.publishing.scheduled import Scheduled
from rankshift_assets.report.file_formats import COPIES_FOR_PAPERS

KEPT_RUNS = 3
"""The number of the latest scheduled runs that keep their patient rows."""

log = logging.getLogger(__name__)


@contextmanager
def noting_as_scheduled(project: Project, run_id: str | None = None) -> Iterator[None]:
    """Record that the run, and any SQL snapshot that appears during the block, belong to the study's schedule.

    Nothing is recorded for a study that trains, since such a study is never pruned.
    """
    if project.study.trains:
        yield
        return
    folder = project.folder
    earlier_snapshots = set(project.snapshots.folders())
    try:
        yield
    finally:
        new_snapshots = [path for path in project.snapshots.folders() if path not in earlier_snapshots]
        if run_id or new_snapshots:
            with folder.publishing_lock():
                scheduled = folder.scheduled.read() or Scheduled()
                for snapshot in new_snapshots:
                    scheduled = scheduled.with_snapshot(snapshot.name)
                folder.scheduled.write(scheduled.with_run(run_id) if run_id else scheduled)


def _prune_one(folder: StudyFolder, results: Path) -> None:
    """Delete the patient rows of one folder of results, and the copies of its figures and tables for papers.

    Those copies would take over half of the space that is left, and the report holds all that they show.
    """
    unchanged = unchanged_published_files(results, folder.store)
    files = [path for path in unchanged if holds_patient_rows(path) or path.suffix in COPIES_FOR_PAPERS]
    delete_with_a_note(results, files, by="schedule")


def _prune_results(folder: StudyFolder, names: list[str]) -> list[str]:
    """Prune the scheduled results that are old enough, and return the names of those that may be pruned later."""
    linked = [folder.linked(link) for link in LINKS]
    remaining = []
    for name in names[:-KEPT_RUNS]:
        results = folder.path / "results" / name
        if results.resolve() in linked:
            remaining.append(name)
        elif not results.is_symlink() and not folder.first_detected_a_change(results):
            try:
                _prune_one(folder, results)
            except PermissionError:
                log.warning("The patient rows in %s could not be deleted, since the folder is read-only.", results)
    return [*remaining, *names[-KEPT_RUNS:]]


def _prune_steps(folder: StudyFolder, run_ids: list[str], whole_results: list[Path]) -> list[str]:
    """Delete the steps of the earlier scheduled runs, except those that `whole_results` were made from.

    Return the ids of the runs whose steps may be deleted later.
    """
    needed = {step for results in whole_results for step in steps_behind(results, folder.store)}
    earlier_runs = set(run_ids[:-KEPT_RUNS])
    remaining = set(run_ids[-KEPT_RUNS:])
    for path, manifest in stored_steps(folder.store).items():
        if manifest.run_id in earlier_runs and path not in needed:
            delete_files(path, unchanged_step_files(path))
        else:
            remaining.add(manifest.run_id)
    return [run_id for run_id in run_ids if run_id in remaining]


def _prune_snapshots(project: Project, names: list[str], whole_results: list[Path]) -> list[str]:
    """Delete the named SQL snapshots, except the latest and those that `whole_results` were made from.

    Return the names of the snapshots that may be deleted later.
    """
    if not names:
        return []
    snapshots = project.snapshots
    releases = [release for results in whole_results for release in releases_of(results)]
    if last_queried := project.as_last_queried().pinned:
        releases.append(last_queried.record())
    needed = snapshots.folders_of(file for release in releases for file in release.files)
    for path, files in snapshots.stored().items():
        if path.name in names and path not in needed:
            delete_files(path, files)
    return [name for name in names if snapshots.folder / name in needed]


def prune(project: Project) -> None:
    """Delete the patient rows of a monitoring study's earlier scheduled runs: published, stored and queried.

    The latest `KEPT_RUNS` runs keep their rows, and so does each run that first detected a change. Whatever a person
    ran, added or edited stays. No other run of the study may be under way.
    """
    folder = project.folder
    if project.study.trains or not folder.scheduled.path.exists():
        return
    with folder.publishing_lock():
        scheduled = folder.scheduled.read() or Scheduled()
        results = _prune_results(folder, scheduled.results)
        whole_results = [path for path in folder.path.glob("results/*") if not (path / PRUNED).exists()]
        runs = _prune_steps(folder, scheduled.runs, whole_results)
        snapshots = _prune_snapshots(project, scheduled.snapshots, whole_results)
        folder.scheduled.write(Scheduled(runs=runs, results=results, snapshots=snapshots))
