"""The commands that look at what a study has stored: `lineage`, `history` and `clean`."""

from dataclasses import replace
from pathlib import Path

import yaml
from rich.filesize import decimal

from rankshift_assets.cli.console import show, show_records
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.garbage_collection import Usage
from rankshift_assets.pipeline.publishing.patient_rows import pruning_note
from rankshift_assets.pipeline.publishing.tracing import trace


def lineage(study_file: Path, asset: str, out: Path, results: str | None = None, *, short: bool = False) -> None:
    """Print the steps that an asset was made from, as YAML or, with `short`, as a table.

    `results` is the start of the name of earlier results. By default the current results are traced.
    """
    project = Project(load_study(study_file), out)
    traced = trace(project, asset, results)
    if short:
        show_records(f"The steps behind '{traced.asset}', from the result back to the data", traced.ancestry.by_stage())
        print(f"\nThese are the steps of {project.study.name}, in {traced.where}.")
        return
    steps = traced.ancestry.as_json()
    print(f"# {traced.asset} of {project.study.name}, in {traced.where}")
    print(yaml.safe_dump(steps, sort_keys=False, default_flow_style=None, width=120, allow_unicode=True), end="")


def history(study_file: Path, out: Path) -> None:
    """Print a table of all the results that the study has published."""
    folder = Project(load_study(study_file), out).folder
    table = folder.history_table()
    if not table.rows:
        raise InputError(f"No results are published in {folder.path}. Run the study first, or give its --out.")
    rows = []
    for row in table.rows:
        is_pruned = pruning_note(folder.path / "results" / row["Results"]) is not None
        rows.append(row | {"Patient rows": "deleted" if is_pruned else "kept"})
    show(replace(table, rows=rows))
    print(f"\nEach name under Results is a folder in {folder.path / 'results'}.")


def _show_paths(title: str, paths: list[Path], study_folder: Path) -> None:
    if paths:
        print(f"\n{title}:")
    for path in paths:
        print(f"  {path.relative_to(study_folder)}")


def _show_sizes(usage: Usage, study_folder: Path) -> None:
    shares = {
        "in use": usage.in_use,
        "aggregates of earlier results, kept": usage.earlier_aggregates,
        "superseded steps": usage.superseded_steps,
        "patient rows of earlier results": usage.earlier_results,
    }
    if usage.earlier_snapshots.files:
        shares["earlier snapshots"] = usage.earlier_snapshots
    rows = [{"what": name, "folders": len(share.files), "size": decimal(share.bytes)} for name, share in shares.items()]
    show_records(str(study_folder), rows)


def clean(study_file: Path, out: Path, keep: int, *, delete: bool) -> None:
    """Print the study's use of disk space. With `delete`, first free what is superseded, except `keep` results."""
    from rankshift_assets.cli.progress import Terminal
    from rankshift_assets.orchestration import cleaning

    project = Project(load_study(study_file), out)
    study_folder = project.folder.path
    usage = cleaning.clean(project, keep, Terminal(), delete=delete)
    verb = "were" if delete else "would be"
    _show_paths(f"rankshift's files {verb} deleted from", list(usage.spare.files), study_folder)
    _show_paths("Kept, as it may be yours", usage.left_alone, study_folder)
    _show_paths("Kept, as they first detected a change in a model", usage.first_detections, study_folder)
    if usage.exported:
        print("\nKept, as a model was exported from them:")
        for results, model in usage.exported.items():
            print(f"  {results.relative_to(study_folder)}, to {model}")
    _show_sizes(usage, study_folder)
    freed = decimal(usage.spare.bytes)
    if delete:
        print(f"\nFreed {freed}.")
    else:
        print(f"\nNothing was deleted. With --delete, {freed} would be freed.")
