"""The disk space of a study, and which of it is superseded."""

from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.engine.store import MANIFEST
from rankshift_assets.pipeline.folder import StudyFolder
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.published import read_lineage


def size(folders: list[Path]) -> int:
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())


@dataclass(frozen=True)
class Usage:
    in_use: list[Path]
    superseded_steps: list[Path]
    earlier_results: list[Path]


def usage(folder: StudyFolder, graph: Graph, keep_results: int = 0) -> Usage:
    """In use is all that `current` and `preview` were made from, and all that the study as it stands would reuse."""
    linked = [results for link in ("current", "preview") if (results := folder.linked(link))]
    kept = list(dict.fromkeys([*linked, *list(folder.history())[: 1 + keep_results]]))
    root = folder.store.root
    needed = {path for step in graph.steps if (path := folder.store.folder(step))}
    needed |= {
        root / made["asset"] / made["fingerprint"] for results in linked for made in read_lineage(results)["steps"]
    }
    stored = {path.parent for path in root.rglob(MANIFEST)} | set(root.rglob("*.partial"))
    return Usage(
        in_use=[*(stored & needed), *kept],
        superseded_steps=sorted(stored - needed),
        earlier_results=sorted(set(folder.path.glob("results/*")) - set(kept)),
    )
