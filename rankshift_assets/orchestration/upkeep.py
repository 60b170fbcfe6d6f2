"""Frees a study's disk space, while no run of it is under way."""

from rankshift_assets.engine.files import delete_files
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.running import Observer, alone
from rankshift_assets.orchestration.runs import active_runs, open_instance
from rankshift_assets.pipeline.cleaning import Usage, usage
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project


def clean(project: Project, keep_results: int, observer: Observer, *, delete: bool) -> Usage:
    """Return the space as it was before anything was deleted."""
    if not project.folder.store.root.exists():
        raise InputError(f"Nothing is stored in {project.folder.path}.")
    with alone(project, observer), open_instance(project.folder.out) as instance:
        if delete and active_runs(instance, project.study):
            raise InputError("A run of this study is queued or under way. Clean when it has ended.")
        found = usage(project.folder, Graph(project.snapshot()), keep_results)
        if delete:
            project.folder.write_history()  # Edits to it can be told only while all its results are there.
            for folder, files in (found.earlier_results.files | found.superseded_steps.files).items():
                delete_files(folder, files)
            project.folder.write_history(after_cleaning=True)
    return found
