"""Finds the lineage of one asset of a study, in its published results or in its store."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.config.variants import SENSITIVITY
from rankshift_assets.engine.records import Manifest
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.lineage import Ancestry
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.publishing.layout import LINKS
from rankshift_assets.pipeline.publishing.results import read_lineage, variant_folder


@dataclass(frozen=True)
class Trace:
    asset: str
    where: str
    """Where the asset was found: the path of a folder of results, or the words "the store, not yet published"."""
    ancestry: Ancestry


def _manifests_of(asset: str, manifests: Sequence[Manifest]) -> list[Manifest]:
    """Return the manifests under a key: all designs for `fit/xgboost`, or one seed for `fit/xgboost/random/0`."""
    return [
        manifest
        for manifest in manifests
        if f"{manifest.asset}/{manifest.part}/".startswith(f"{asset}/") and not manifest.part.startswith("trial")
    ]


def _earlier_results(folder: StudyFolder, prefix: str) -> Path:
    matches = [results for results in folder.history() if results.name.startswith(prefix)]
    if len(matches) != 1:
        raise InputError(f"--results: {len(matches)} results start with '{prefix}'. `rankshift history` lists them.")
    return matches[0]


def _no_such_asset(asset: str, known: list[str]) -> InputError:
    return InputError(f"There is no asset '{asset}'. {nearest(asset, known)}")


def _variant_and_key(asset: str) -> tuple[str | None, str]:
    """Split an asset's key into the sensitivity analysis that the asset belongs to, if any, and its key within that.

    The key of a whole sensitivity analysis, such as `sensitivity/short_window`, stands for its report.
    """
    stage, *words = asset.split("/")
    if stage != SENSITIVITY or not words:
        return None, asset
    return words[0], "/".join(words[1:]) or "report"


def _trace_in_the_store(project: Project, asset: str) -> Trace:
    folder = project.folder
    known = list(project.blueprint.assets)
    is_known = any(f"{key}/".startswith(f"{asset}/") or asset.startswith(f"{key}/") for key in known)
    if not is_known or asset == SENSITIVITY:
        raise _no_such_asset(asset, known)
    variant, own_key = _variant_and_key(asset)
    manifests = []
    if folder.path.exists():
        graph = Graph(project.as_last_queried().snapshot())
        manifests = folder.store.lineage((graph.variants[variant] if variant else graph).own_steps)
    roots = _manifests_of(own_key, manifests)
    if not roots:
        raise InputError(f"'{asset}' has not been made in {folder.path}. Run the study first, or give its --out.")
    return Trace(asset, "the store, not yet published", Ancestry.of(roots, manifests))


def trace(project: Project, asset: str, results: str | None = None) -> Trace:
    """Return an asset's lineage in `current`, or else in `preview`, or else in the store.

    With `results`, the start of the name of a folder of earlier results, it is looked for there alone.
    """
    folder = project.folder
    name = project.study.name
    asset = asset.strip("/").removeprefix(f"{name}/").removeprefix(f"{name.replace('-', '_')}/")
    places = [_earlier_results(folder, results)] if results else [folder.path / link for link in LINKS]
    variant, own_key = _variant_and_key(asset)
    if variant:
        places = [variant_folder(place, variant) for place in places]
    for place in places:
        manifests = read_lineage(place).steps if place.is_dir() else []
        if roots := _manifests_of(own_key, manifests):
            return Trace(asset, str(place), Ancestry.of(roots, manifests))
    if results:
        raise _no_such_asset(asset, [manifest.asset for manifest in manifests])
    return _trace_in_the_store(project, asset)
