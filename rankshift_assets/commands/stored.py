"""`lineage` and `clean`: what a study has stored."""

import shutil
from pathlib import Path

import yaml
from rich.filesize import decimal

from rankshift_assets import cleaning
from rankshift_assets.commands.console import show_records
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.folder import read_lineage
from rankshift_assets.graph import Graph
from rankshift_assets.lineage import describe
from rankshift_assets.project import Project
from rankshift_assets.steps import Json
from rankshift_assets.study import load_study


def _asked_for(manifests: list[Json], asset: str) -> list[Json]:
    """`fit/xgboost` stands for all that lie under it, and `fit/xgboost/random/0` for one seed."""
    named = [made for made in manifests if f"{made['asset']}/{made['part']}/".startswith(f"{asset}/")]
    return [made for made in named if not made["part"].startswith("trial")]


def lineage(path: Path, asset: str, out: Path) -> None:
    project = Project(load_study(path), out)
    folder, name = project.folder, project.study.name
    asset = asset.strip("/").removeprefix(f"{name}/").removeprefix(f"{name.replace('-', '_')}/")
    for link in ("current", "preview"):
        manifests = read_lineage(results)["steps"] if (results := folder.linked(link)) else []
        if roots := _asked_for(manifests, asset):
            known = {(made["asset"], made["fingerprint"]): made for made in manifests}
            where, found = str(folder.path / link), describe(roots, lambda *key, known=known: known.get(key))
            break
    else:
        if not any(f"{each}/".startswith(f"{asset}/") or asset.startswith(f"{each}/") for each in project.shape.assets):
            raise InputError(f"There is no asset '{asset}'. {nearest(asset, project.shape.assets)}")
        steps = (
            [step for each in Graph(project.look()).assets.values() for step in each] if folder.path.exists() else []
        )
        if not (roots := _asked_for([entry.manifest for step in steps if (entry := folder.store.find(step))], asset)):
            raise InputError(f"'{asset}' has not been made in {folder.path}. Run the study first, or give its --out.")
        where, found = "the store, not yet published", describe(roots, folder.store.manifest)
    print(f"# {asset} of {name}, in {where}")
    print(yaml.safe_dump(found, sort_keys=False, default_flow_style=None, width=120, allow_unicode=True), end="")


def clean(path: Path, out: Path, keep: int, *, delete: bool) -> None:
    from rankshift_assets.commands.run import alone
    from rankshift_assets.orchestration.runs import active_runs, open_instance

    project = Project(load_study(path), out)
    if not project.folder.store.root.exists():
        raise InputError(f"Nothing is stored in {project.folder.path}.")
    with alone(project), open_instance(project.folder.out) as instance:
        if delete and active_runs(instance, project.study):
            raise InputError("A run of this study is queued or under way. Clean when it has ended.")
        usage = cleaning.usage(project.folder, Graph(project.look()), keep)
        rows = [
            {"what": what.replace("_", " "), "folders": len(folders), "size": decimal(cleaning.size(folders))}
            for what, folders in vars(usage).items()
        ]
        show_records(str(project.folder.path), rows)
        spare = [*usage.superseded_steps, *usage.earlier_results]
        freed = decimal(cleaning.size(spare))
        for folder in spare if delete else ():
            shutil.rmtree(folder)
    print(f"\nFreed {freed}." if delete else f"\nNothing was deleted. With --delete, {freed} would be freed.")
