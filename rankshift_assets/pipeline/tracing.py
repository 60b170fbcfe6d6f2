"""What an asset of a study was made from."""

from dataclasses import dataclass

from rankshift_assets.engine.lineage import describe
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.pipeline.assets.base import lineage_facts
from rankshift_assets.pipeline.folder import read_lineage
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project


@dataclass(frozen=True)
class Trace:
    asset: str
    where: str
    steps: Json


def _asked_for(manifests: list[Json], asset: str) -> list[Json]:
    """`fit/xgboost` stands for all that lie under it, and `fit/xgboost/random/0` for one seed."""
    named = [made for made in manifests if f"{made['asset']}/{made['part']}/".startswith(f"{asset}/")]
    return [made for made in named if not made["part"].startswith("trial")]


def trace(project: Project, asset: str) -> Trace:
    """It looks in `current`, then in `preview`, then in the store."""
    folder, name = project.folder, project.study.name
    asset = asset.strip("/").removeprefix(f"{name}/").removeprefix(f"{name.replace('-', '_')}/")
    for link in ("current", "preview"):
        manifests = read_lineage(results)["steps"] if (results := folder.linked(link)) else []
        if roots := _asked_for(manifests, asset):
            return Trace(asset, str(folder.path / link), describe(roots, manifests, lineage_facts()))
    known = project.blueprint.assets
    if not any(f"{each}/".startswith(f"{asset}/") or asset.startswith(f"{each}/") for each in known):
        raise InputError(f"There is no asset '{asset}'. {nearest(asset, known)}")
    manifests = folder.store.lineage(Graph(project.snapshot()).steps) if folder.path.exists() else []
    if not (roots := _asked_for(manifests, asset)):
        raise InputError(f"'{asset}' has not been made in {folder.path}. Run the study first, or give its --out.")
    return Trace(asset, "the store, not yet published", describe(roots, manifests, lineage_facts()))
