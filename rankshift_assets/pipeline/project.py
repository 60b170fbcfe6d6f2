"""A study together with the folder that its results go to."""

import functools
from dataclasses import dataclass
from pathlib import Path

import duckdb
from filelock import FileLock

from rankshift_assets.designs.kinds import designs_of
from rankshift_assets.designs.sizes import SplitSize, require_both_classes, split_sizes
from rankshift_assets.engine.results import Json
from rankshift_assets.learners.algorithms import own_code
from rankshift_assets.pipeline import cluster, demo
from rankshift_assets.pipeline.folder import StudyFolder
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets.pipeline.machine import Allowance, choose_device, has_cuda
from rankshift_assets.report.releases import outline
from rankshift_assets.report.results import read_results
from rankshift_assets.sources.interface import Given
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.study.keys import Study

GLANCE_BYTES = 100_000_000


@dataclass(frozen=True)
class Project:
    study: Study
    out: Path

    @functools.cached_property
    def folder(self) -> StudyFolder:
        return StudyFolder(self.out, self.study.name)

    @functools.cached_property
    def blueprint(self) -> Graph:
        """The graph with no release read: its assets are right, its fingerprints are not."""
        return Graph(Snapshot(study=self.study))

    @property
    def engine(self) -> Json:
        return Allowance.of(self.study).engine(self.folder.store.root / "spill")

    def connect(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(config=self.engine)

    def find_release(self, up_to_bytes: int | None = None) -> Release:
        self.folder.create()
        if self.study.source == demo.study(self.out).source:
            demo.write(self.out)
        return self.study.source.find_release(Checksums(self.folder.path / "checksums", up_to_bytes))

    def preflight(self) -> list[SplitSize]:
        """The splits' sizes, from the small files alone, so that a study that cannot run is refused at once."""
        source, eras, release = self.study.source, self.study.eras, self.find_release(GLANCE_BYTES)
        cohort = source.readers(eras, release).cohort.read(Given(release, self.connect))
        source.check_cohort(cohort, release, eras)
        cases, designs = cohort.cases, designs_of(self.study.designs)
        sizes = [size for design in designs for size in split_sizes(design.split(cases), cases, design.name)]
        require_both_classes(sizes)
        return sizes

    def device(self) -> str:
        compute = self.study.compute
        if compute.cluster:
            return choose_device(compute.device, available=cluster.all_have_cuda(compute.cluster))
        wanted = compute.device == "cuda" or any(algorithm.learner.gpu for algorithm in self.blueprint.algorithms)
        return choose_device(compute.device, available=wanted and compute.device != "cpu" and has_cuda())

    def snapshot(self) -> Snapshot:
        """The study as it would run now."""
        device, release = self.device(), self.find_release()
        published = map(read_results, self.folder.history())
        of_others = (results for results in published if results.cohort and not results.source.is_of(release))
        earlier = next(map(outline, of_others), None)
        return Snapshot(
            study=self.study, release=release, own_code=own_code(self.study), device=device, earlier_results=earlier
        )

    def snapshot_of_run(self, name: str) -> Path:
        """The first step of a run to ask fixes the snapshot for all the others."""
        path = self.folder.path / "runs" / f"{name}.json"
        self.folder.create()
        with FileLock(path.parent / ".lock"):
            if not path.exists():
                draft = path.with_suffix(".partial")
                draft.touch(0o600)  # It holds the text of the user's modules.
                draft.write_text(self.snapshot().model_dump_json(), encoding="utf-8")
                draft.replace(path)
        return path
