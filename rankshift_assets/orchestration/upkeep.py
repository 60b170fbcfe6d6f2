"""Frees a study's disk space, while no run of it is under way."""

import shutil
from dataclasses import dataclass

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.running import Observer, alone
from rankshift_assets.orchestration.runs import active_runs, open_instance
from rankshift_assets.pipeline.cleaning import size, usage
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project


@dataclass(frozen=True)
class Share:
    what: str
    folders: int
    bytes: int
    spare: bool


def clean(project: Project, keep_results: int, observer: Observer, *, delete: bool) -> list[Share]:
    """The space as it was before anything was deleted."""
    if not project.folder.store.root.exists():
        raise InputError(f"Nothing is stored in {project.folder.path}.")
    with alone(project, observer), open_instance(project.folder.out) as instance:
        if delete and active_runs(instance, project.study):
            raise InputError("A run of this study is queued or under way. Clean when it has ended.")
        found = usage(project.folder, Graph(project.snapshot()), keep_results)
        spare = {"superseded steps": found.superseded_steps, "earlier results": found.earlier_results}
        shares = [
            Share(what, len(folders), size(folders), spare=what in spare)
            for what, folders in {"in use": found.in_use, **spare}.items()
        ]
        if delete:
            for folder in [*found.superseded_steps, *found.earlier_results]:
                shutil.rmtree(folder)
            project.folder.write_history()
    return shares
