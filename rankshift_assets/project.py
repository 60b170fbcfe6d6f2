"""A study together with the folder that its results go to."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd
from filelock import FileLock

from rankshift_assets import cluster, demo
from rankshift_assets.designs import require_both_classes, split_cohort, split_sizes
from rankshift_assets.folder import StudyFolder
from rankshift_assets.graph import Graph, Pin
from rankshift_assets.machine import Allowance, choose_device, has_cuda
from rankshift_assets.report.steps import outline
from rankshift_assets.sources import kinds
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.steps import Json
from rankshift_assets.study import Study

GLANCE_BYTES = 100_000_000


def is_of_release(results: Json, release: Release) -> bool:
    checksums = sorted(file.sha256 for file in release.files.values())
    source = results["source"]
    return (source["release"], sorted(file["sha256"] for file in source["files"])) == (release.label, checksums)


@dataclass(frozen=True)
class Project:
    study: Study
    out: Path

    @functools.cached_property
    def folder(self) -> StudyFolder:
        return StudyFolder(self.out, self.study.name)

    @functools.cached_property
    def shape(self) -> Graph:
        """The graph with no release read: its assets are right, its fingerprints are not."""
        return Graph(Pin(study=self.study))

    @property
    def engine(self) -> Json:
        return Allowance.of(self.study).engine(self.folder.store.root / "spill")

    def connect(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(config=self.engine)

    def find_release(self, up_to_bytes: int | None = None) -> Release:
        self.folder.create()
        if self.study.source == demo.study(self.out).source:
            demo.write(self.out)
        return kinds.find_release(self.study, Checksums(self.folder.path / "checksums", up_to_bytes))

    def preflight(self) -> pd.DataFrame:
        """The splits' sizes, from the small files alone, so that a study that cannot run is refused at once."""
        source, designs = kinds.source_steps(self.study, self.find_release(GLANCE_BYTES)), self.study.designs
        with self.connect() as connection:
            cases = source.read_cohort(connection).cases
        sizes = pd.concat(
            split_sizes(split_cohort(cases, design, designs.split_seed, designs.rolling), cases, design)
            for design in self.shape.splits
        )
        require_both_classes(sizes)
        return sizes

    def device(self) -> str:
        compute = self.study.compute
        if compute.cluster:
            return choose_device(compute.device, available=cluster.all_have_cuda(compute.cluster))
        wanted = compute.device == "cuda" or any(contender.learner.gpu for contender in self.shape.contenders)
        return choose_device(compute.device, available=wanted and compute.device != "cpu" and has_cuda())

    def look(self) -> Pin:
        """The study as it would run now."""
        device, release = self.device(), self.find_release()
        published = (json.loads((results / "results.json").read_text()) for results in self.folder.history())
        others = (results for results in published if "cohort" in results and not is_of_release(results, release))
        earlier = next(map(outline, others), None)
        return Pin(study=self.study, release=release, device=device, earlier_results=earlier)

    def pin(self, name: str) -> Path:
        """The first step of a run to ask fixes the study and the release for all the others."""
        path = self.folder.path / "runs" / f"{name}.json"
        self.folder.create()
        with FileLock(path.parent / ".lock"):
            if not path.exists():
                draft = path.with_suffix(".partial")
                draft.write_text(self.look().model_dump_json(), encoding="utf-8")
                draft.replace(path)
        return path
