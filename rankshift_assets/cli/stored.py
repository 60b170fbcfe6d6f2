"""`lineage` and `clean`: what a study has stored."""

from pathlib import Path

import yaml
from rich.filesize import decimal

from rankshift_assets.cli.console import show_records
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.tracing import trace
from rankshift_assets.study.loading import load_study


def lineage(path: Path, asset: str, out: Path) -> None:
    project = Project(load_study(path), out)
    found = trace(project, asset)
    print(f"# {found.asset} of {project.study.name}, in {found.where}")
    print(yaml.safe_dump(found.steps, sort_keys=False, default_flow_style=None, width=120, allow_unicode=True), end="")


def clean(path: Path, out: Path, keep: int, *, delete: bool) -> None:
    from rankshift_assets.cli.progress import Terminal
    from rankshift_assets.orchestration import upkeep

    project = Project(load_study(path), out)
    shares = upkeep.clean(project, keep, Terminal(), delete=delete)
    rows = [{"what": share.what, "folders": share.folders, "size": decimal(share.bytes)} for share in shares]
    show_records(str(project.folder.path), rows)
    freed = decimal(sum(share.bytes for share in shares if share.spare))
    print(f"\nFreed {freed}." if delete else f"\nNothing was deleted. With --delete, {freed} would be freed.")
