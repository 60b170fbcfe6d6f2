"""What an asset of a study was made from."""

from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.publishing.results import read_lineage
from rankshift_assets.pipeline.steps.base import lineage_of, short_lineage


@dataclass(frozen=True)
class Trace:
    asset: str
    where: str
    steps: Json

    @property
    def chain(self) -> list[Json]:
        return short_lineage(self.steps)


def _asked_for(manifests: list[Json], asset: str) -> list[Json]:
    """Return an asset's manifests: all under `fit/xgboost`, say, or one seed's for `fit/xgboost/random/0`."""
    named = [made for made in manifests if f"{made['asset']}/{made['part']}/".startswith(f"{asset}/")]
    return [made for made in named if not made["part"].startswith("trial")]


def _earlier(folder: StudyFolder, start: str) -> Path:
    found = [results for results in folder.history() if results.name.startswith(start)]
    if len(found) != 1:
        raise InputError(f"--results: {len(found)} results start with '{start}'. `rankshift history` lists them.")
    return found[0]


def trace(project: Project, asset: str, results: str | None = None) -> Trace:
    """Return an asset's lineage: from the named `results`, or else from `current`, `preview` or the store."""
    folder = project.folder
    name = project.study.name
    asset = asset.strip("/").removeprefix(f"{name}/").removeprefix(f"{name.replace('-', '_')}/")
    for place in [_earlier(folder, results)] if results else [folder.path / "current", folder.path / "preview"]:
        manifests = read_lineage(place)["steps"] if place.is_dir() else []
        if roots := _asked_for(manifests, asset):
            return Trace(asset, str(place), lineage_of(roots, manifests))
    known = [made["asset"] for made in manifests] if results else list(project.blueprint.assets)
    if results or not any(f"{each}/".startswith(f"{asset}/") or asset.startswith(f"{each}/") for each in known):
        raise InputError(f"There is no asset '{asset}'. {nearest(asset, known)}")
    manifests = folder.store.lineage(Graph(project.as_last_queried().snapshot()).steps) if folder.path.exists() else []
    if not (roots := _asked_for(manifests, asset)):
        raise InputError(f"'{asset}' has not been made in {folder.path}. Run the study first, or give its --out.")
    return Trace(asset, "the store, not yet published", lineage_of(roots, manifests))
