"""`lineage`, `history` and `clean`: what a study has stored."""

from pathlib import Path

import yaml
from rich.filesize import decimal

from rankshift_assets.cli.console import show, show_records
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.tracing import trace


def lineage(path: Path, asset: str, out: Path, results: str | None = None, *, short: bool = False) -> None:
    project = Project(load_study(path), out)
    found = trace(project, asset, results)
    title = f"{found.asset} of {project.study.name}, in {found.where}"
    if short:
        show_records(title, found.ancestry.by_stage())
        return
    print(f"# {title}")
    print(
        yaml.safe_dump(
            found.ancestry.as_json(), sort_keys=False, default_flow_style=None, width=120, allow_unicode=True
        ),
        end="",
    )


def history(path: Path, out: Path) -> None:
    folder = Project(load_study(path), out).folder
    if not (table := folder.history_table()).rows:
        raise InputError(f"No results are published in {folder.path}. Run the study first, or give its --out.")
    show(table)
    print(f"\nEach is a folder in {folder.path / 'results'}.")


def clean(path: Path, out: Path, keep: int, *, delete: bool) -> None:
    from rankshift_assets.cli.progress import Terminal
    from rankshift_assets.orchestration import cleaning

    project = Project(load_study(path), out)
    found = cleaning.clean(project, keep, Terminal(), delete=delete)
    going = f"rankshift's files {'were' if delete else 'would be'} deleted from"
    listed = {going: list(found.spare.files), "Kept, as it may be yours": found.left_alone}
    for title, paths in listed.items():
        if paths:
            print(f"\n{title}:", *(f"  {path.relative_to(project.folder.path)}" for path in paths), sep="\n")
    if found.exported:
        print("\nKept, as a model was exported from them:")
        for results, model in found.exported.items():
            print(f"  {results.relative_to(project.folder.path)}, to {model}")
    shares = {
        "in use": found.in_use,
        "superseded steps": found.superseded_steps,
        "earlier results": found.earlier_results,
    } | ({"earlier snapshots": found.earlier_snapshots} if found.earlier_snapshots.files else {})
    rows = [{"what": what, "folders": len(each.files), "size": decimal(each.bytes)} for what, each in shares.items()]
    show_records(str(project.folder.path), rows)
    freed = decimal(found.spare.bytes)
    print(f"\nFreed {freed}." if delete else f"\nNothing was deleted. With --delete, {freed} would be freed.")
