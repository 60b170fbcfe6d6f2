"""A study together with the folder that its results go to."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import pandas as pd
from filelock import FileLock

from rankshift_assets.analysis.validation.data_checks import TableSize
from rankshift_assets.config.loading import load_study
from rankshift_assets.config.study import Study
from rankshift_assets.deployed.recipe import read_recipe
from rankshift_assets.designs.forward import period_starts
from rankshift_assets.designs.kinds import designs_of, forward_designs_of, latest_design_of
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS, SplitSize, require_both_classes, split_sizes
from rankshift_assets.engine.files import atomic_write
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.records import LINEAGE, Lineage, read_record
from rankshift_assets.engine.results import Json, Result, digest
from rankshift_assets.engine.state_file import StateFile
from rankshift_assets.engine.store import CheckFailed
from rankshift_assets.errors import ErrorCollector, InputError, naming_the_variant
from rankshift_assets.learners.algorithms import user_code_and_data
from rankshift_assets.pipeline import demo
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.publishing.results import results_in, variant_folder
from rankshift_assets.pipeline.running import cluster
from rankshift_assets.pipeline.running.machine import ResourceLimits, choose_device, has_cuda
from rankshift_assets.pipeline.steps.base import ANALYSIS_CODE
from rankshift_assets.pipeline.steps.exported_risks import ModelFolder
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.wiring.data import DataSteps
from rankshift_assets.report.releases import ReleaseSummary, summarise_release
from rankshift_assets.sources.checksums import Checksums, Stamp
from rankshift_assets.sources.interface import ReadContext
from rankshift_assets.sources.release import Release, ReleaseRecord
from rankshift_assets.sources.sql.snapshots import Snapshots

PREFLIGHT_CHECKSUM_BYTES = 100_000_000
QUERY_MEMORY = 1_500_000_000
FEW_PATIENTS = (
    f"The cases are of fewer than {FEWEST_OF_A_CLASS} patients, and a random split keeps each patient whole. Check"
    " 'source.patient'."
)
ONE_OUTCOME = (
    "All cases have the same outcome. Check 'source.outcome', and that no 'missing' code is one of its values."
)


class PassedPreflight(Result):
    """The record that a study's cohort could be split, which spares later runs that check."""

    state: str
    """A digest of all that the check depended on: the study, the state of its data files, and the code."""


def _origins(source: ReleaseRecord) -> set[tuple[str, str | None]]:
    """Return the name of each of a release's files, with the SQL query that produced the file if there is one."""
    return {(file.file, file.query) for file in source.files}


def _stamps(release: Release) -> list[tuple[Path, Stamp]]:
    """Return the path, size and times of each of a release's files, which change whenever a file does."""
    return [(file.path, file.stamp) for file in release.files.values()]


@dataclass(frozen=True)
class Project:
    study: Study
    out: Path
    file: Path | None = None
    """The study file, if a server loaded it. A run is refused once that file has been edited and not reloaded."""
    pinned: Release | None = None
    """The files with saved results of the study's SQL queries, which the project reads in place of the database. If
    this is None, any queries run anew each time the source is read."""
    pinned_variants: dict[str, Release | None] = field(default_factory=dict)
    """The files with saved results of SQL queries, for each sensitivity analysis whose queries differ from the main
    study's, keyed by the name of the analysis."""
    variant: str | None = None
    """The name of the sensitivity analysis that `study` is, or None for a main study."""

    @functools.cached_property
    def variants(self) -> dict[str, "Project"]:
        """The study's sensitivity analyses by name. They share its folder and store, and the results of its queries."""
        variants = {}
        for name in self.study.sensitivity_analyses:
            study = self.study.variant(name)
            pinned = self.pinned if study.source.queries == self.study.source.queries else None
            variants[name] = Project(study, self.out, pinned=self.pinned_variants.get(name, pinned), variant=name)
        return variants

    @functools.cached_property
    def folder(self) -> StudyFolder:
        return StudyFolder(self.out, self.study.name)

    @functools.cached_property
    def blueprint(self) -> Graph:
        """The study's graph of steps, built without reading any data.

        It serves to list the assets. It cannot find stored results, since those are keyed by the data's checksums.
        """
        return Graph(Snapshot(study=self.study))

    @property
    def engine(self) -> Json:
        """DuckDB's settings for this study."""
        return ResourceLimits.of(self.study).engine(self.folder.store.root / "spill")

    def connect(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(config=self.engine)

    @property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.folder.path / "snapshots", Checksums(self.folder.path / "checksums"), self.variant)

    def _pinned_to(self, query_results: Callable[["Project"], Release | None]) -> "Project":
        """Return a project that reads saved results of its SQL queries, in place of running the queries.

        `query_results` returns those saved results. It is called for this project, and for each sensitivity analysis
        that has other queries.
        """
        queries = self.study.source.queries
        pinned = query_results(self)
        pinned_variants = {}
        for name, variant in self.variants.items():
            if variant.study.source.queries not in (None, queries):
                with naming_the_variant(name):
                    pinned_variants[name] = query_results(variant)
        if pinned is self.pinned and pinned_variants == self.pinned_variants:
            return self
        return replace(self, pinned=pinned, pinned_variants=pinned_variants)

    def _run_queries(self) -> Release | None:
        """Run the study's SQL queries, save their rows to files and return those, or None if there are no queries.

        If the project already holds saved results in `pinned`, those are returned and no query is run.
        """
        queries = self.study.source.queries
        if self.pinned or not queries:
            return self.pinned
        self.folder.create()
        limits = ResourceLimits.of(self.study)
        engine = replace(limits, memory=min(limits.memory, QUERY_MEMORY)).engine(self.snapshots.folder)
        return self.snapshots.take(queries, self.study.folder, engine)

    def _last_query_results(self) -> Release | None:
        queries = self.study.source.queries
        return self.snapshots.last_taken(queries) if queries else self.pinned

    def _published_query_results(self) -> Release | None:
        queries = self.study.source.queries
        latest = next(self.folder.published(), None) if queries else None
        if queries and latest:
            folder, _ = latest
            results = results_in(variant_folder(folder, self.variant) if self.variant else folder, self.folder.store)
            if results and (pinned := self.snapshots.recorded_in(results.source, queries)):
                return pinned
        return self._last_query_results()

    def queried(self) -> "Project":
        """Run the study's SQL queries once, and return a project that reads their saved results from then on.

        A project that already reads saved results does not run its queries again.
        """
        return self._pinned_to(Project._run_queries)

    def as_last_queried(self) -> "Project":
        """Return a project that reads the most recently saved results of the study's SQL queries, if there are any."""
        return self._pinned_to(Project._last_query_results)

    def as_published(self) -> "Project":
        """Return a project that reads the saved SQL query results from which the latest published results were made."""
        return self._pinned_to(Project._published_query_results)

    def find_release(self, up_to_bytes: int | None = None) -> Release:
        """Return the source's files as they are now. Files larger than `up_to_bytes` are not checksummed."""
        self.folder.create()
        if self.study.source == demo.study(self.out).source:
            demo.write(self.out)
        release = self.study.source.find_release(Checksums(self.folder.path / "checksums", up_to_bytes))
        if self.study.source.queries and (taken := self._run_queries()):
            release = release.with_snapshots(taken)
        models = [model.path for model in self.study.existing_models.values() if model.path]
        if not release.synthetic and any(read_recipe(model).synthetic for model in models):
            release = release.with_synthetic_model()
        if self.variant is None:
            release.require_no_step_back(self.folder.published_releases())
        return release

    def require_as_loaded(self) -> None:
        if self.file and load_study(self.file).model_dump(mode="json") != self.study.model_dump(mode="json"):
            raise InputError(f"{self.file} has changed since it was loaded. Reload the definitions.")

    @functools.cached_property
    def _cases_read(self) -> dict[str, pd.DataFrame]:
        return {}

    def _cohort_step(self, release: Release) -> CohortStep:
        return DataSteps(release, self.study.readers(release), algorithms=[], known_in_time=[]).cohort_as_read

    def _cases(self, release: Release) -> pd.DataFrame:
        """Return the cohort: from the store, or else read from the small files once and not stored.

        If an inclusion rule uses measurements, the large files are filtered too, and both results are stored.
        """
        readers = self.study.readers(release)
        if readers.cohort_reads_extract and not all(file.sha256 for file in release.files.values()):
            release = self.find_release()
        step = self._cohort_step(release)
        if stored := self.folder.store.find(step):
            return stored.frame("cohort")
        if step.extract:
            return self.folder.store.make_with_inputs([step], "preflight", self.connect)[step].frame("cohort")
        state = digest(_stamps(release))
        if state not in self._cases_read:
            self._cases_read[state] = step.reader.read(ReadContext(release, self.connect)).cases
        return self._cases_read[state]

    def cohort(self) -> pd.DataFrame:
        return self._cases(self.find_release(PREFLIGHT_CHECKSUM_BYTES))

    def _checked_split_sizes(self, release: Release) -> list[SplitSize]:
        """Return the splits' sizes, or raise an `InputError`, for this project without its sensitivity analyses."""
        cases = self._cases(release)
        if self.study.trains:
            self.study.source.check_cohort(cases, release, self.study.eras)
        sizes = [size for name, splits in self.splits().items() for size in split_sizes(splits, cases, name)]
        if cases["outcome"].nunique() == 1:
            require_both_classes(sizes, hint=ONE_OUTCOME)
        if cases["patient_id"].nunique() < min(FEWEST_OF_A_CLASS, len(cases)):
            require_both_classes(sizes, hint=FEW_PATIENTS)
        require_both_classes(sizes)
        return sizes

    def preflight(self) -> list[SplitSize]:
        """Return the splits' sizes, from the small files alone, so that a study that cannot run is refused at once."""
        sizes = self._checked_split_sizes(self.find_release(PREFLIGHT_CHECKSUM_BYTES))
        for name, variant in self.variants.items():
            with naming_the_variant(name):
                variant.preflight()
        return sizes

    def preflight_of_run(self, run_id: str) -> None:
        """Raise an `InputError` where `preflight` would, but repeat no work of an earlier run or of the run `run_id`.

        A study that trains is not checked again until its settings, its data files or the code have changed. A study
        that trains nothing only has its cohort read, which is stored for the run, since it may be a very long log.
        """
        if not self.study.trains:
            # A blocking check that fails is left to the cohort's asset, which shows the check in the UI.
            with suppress(CheckFailed):
                self.folder.store.make_with_inputs([self._cohort_step(self.find_release())], run_id, self.connect)
            return
        release = self.find_release(PREFLIGHT_CHECKSUM_BYTES)
        passed = PassedPreflight(state=digest([self.study, _stamps(release), ANALYSIS_CODE, recorded_versions()]))
        file_name = f"preflight-{self.variant}.json" if self.variant else "preflight.json"
        state_file = StateFile(self.folder.automation / file_name, PassedPreflight)
        if state_file.read() != passed:
            self._checked_split_sizes(release)
            state_file.write(passed)
        for name, variant in self.variants.items():
            with naming_the_variant(name):
                variant.preflight_of_run(run_id)

    def splits(self) -> dict[str, pd.DataFrame]:
        """Return each design's splits by its name, from the small files alone."""
        if not self.study.trains:
            return {}
        release = self.find_release(PREFLIGHT_CHECKSUM_BYTES)
        designs = [*designs_of(self.study), *forward_designs_of(self.study, self._forward_periods(release))]
        if latest := latest_design_of(self.study):
            designs.append(latest)
        return {design.name: design.split(self._cases(release)) for design in designs}

    def _forward_periods(self, release: Release) -> int:
        """Return the number of periods before the test era that have enough cases to test on."""
        study = self.study
        if not (study.designs.forward and study.has_eras and study.trains):
            return 0
        try:
            return len(period_starts(self._cases(release), study.designs.split_seed, study.returning))
        except InputError:
            # The step that makes the cohort will meet the same error, and report it.
            return 0

    def device(self) -> str:
        """Return where the networks will train: `cuda` or `cpu`."""
        compute = self.study.compute
        if compute.cluster:
            return choose_device(compute.device, available=cluster.all_have_cuda(compute.cluster))
        wanted = compute.device == "cuda" or any(algorithm.learner.gpu for algorithm in self.blueprint.algorithms)
        return choose_device(compute.device, available=wanted and compute.device != "cpu" and has_cuda())

    def _earlier_tables(self, release: Release) -> dict[str, TableSize]:
        """Return the size of each existing model's table in the latest published run on other data than `release`.

        The result is keyed by the model's name, and serves to notice a table that has shrunk. Only runs on the same
        file names or queries count. Repeated runs on one release get the same sizes, so that their results are reused.
        """
        if self.variant or not self.study.existing_models:
            return {}
        origins = _origins(release.record())
        for _, results in self.folder.published_from(lambda source: _origins(source) == origins):
            is_same_data = results.source.is_of(release)
            tables = {
                name: model.earlier_table if is_same_data else model.table for name, model in results.validation.items()
            }
            return {name: table for name, table in tables.items() if table}
        return {}

    def _earlier_results(self, release: Release) -> ReleaseSummary | None:
        """Return the summary of the latest results of another release."""
        if not self.study.trains:
            return None
        for folder, results in self.folder.published_from(lambda source: not source.has_files_of(release)):
            if results.comparison and results.cohort:
                lineage = read_record(folder / LINEAGE, Lineage)
                steps = [(step.asset, step.code_version) for step in lineage.steps] if lineage else None
                return summarise_release(results, steps)
        return None

    @property
    def _latest_run_file(self) -> Path:
        """The file that holds the id of the latest run that could train models."""
        return self.folder.path / "runs" / "latest"

    def snapshot(self, *, with_models: bool = True, run_id: str | None = None) -> Snapshot:
        """Return a record of all that a run would depend on now: the study, its data files, its code and so on.

        Counting the test periods before the test era takes a read of the cohort, so it is done only `with_models`.

        A user's class whose data files are not listed is trained again in each run. `run_id` names the run whose fits
        of such a class are meant, and is by default the latest.
        """
        if run_id is None:
            run_id = self._latest_run_file.read_text() if self._latest_run_file.exists() else "none"
        # The queries run once, so that the main study and its variants read the same rows.
        project = self.queried()
        snapshot = project._own_snapshot(with_models=with_models, run_id=run_id)
        variants = {}
        for name, variant in project.variants.items():
            with naming_the_variant(name):
                variants[name] = variant._own_snapshot(with_models=with_models, run_id=run_id)
        return snapshot.model_copy(update={"variants": variants})

    def _own_snapshot(self, *, with_models: bool, run_id: str) -> Snapshot:
        """Return the snapshot of this project's study alone, without those of its sensitivity analyses."""
        device = self.device()
        release = self.find_release()
        models = {name: model for name, model in self.study.existing_models.items() if model.path}
        return Snapshot(
            study=self.study,
            release=release,
            own_code=user_code_and_data(self.study, results=self.folder.path, run_id=run_id),
            device=device,
            forward_periods=self._forward_periods(release) if with_models else 0,
            earlier_results=None if self.variant else self._earlier_results(release),
            models={name: ModelFolder.of(model, self.study.source, release) for name, model in models.items()},
            variant=self.variant,
            earlier_tables=self._earlier_tables(release),
        )

    def _snapshot_file(self, name: str, *, with_models: bool, trains: bool) -> Path:
        path = self.folder.path / "runs" / f"{name}.json"
        self.folder.create()
        with FileLock(path.parent / ".lock"):
            if not path.exists():
                self.require_as_loaded()
                snapshot = self.snapshot(with_models=with_models, run_id=name if trains else None)
                with atomic_write(path) as draft:
                    draft.write_text(snapshot.model_dump_json(), encoding="utf-8")
                if trains:
                    with atomic_write(self._latest_run_file) as draft:
                        draft.write_text(name)
        return path

    def snapshot_of_run(self, name: str, *, with_models: bool = True) -> Path:
        """Return the path of the file that records the settings and data which the run `name` uses.

        The first call writes the file, so that later edits to the study or its data cannot affect that run.
        """
        return self._snapshot_file(name, with_models=with_models, trains=with_models)

    def snapshot_to_read(self, name: str) -> Path:
        """Return the path of the file of settings and data by which a user's assets find the study's stored results.

        It is the file of the run `name` if that run has made an asset of the study. Otherwise it is a file that points
        to the fits of the latest run that trained models.
        """
        of_run = self.folder.path / "runs" / f"{name}.json"
        if of_run.exists():
            return of_run
        return self._snapshot_file(f"{name}-reading", with_models=True, trains=False)


@contextmanager
def collecting_input_errors(project: Project) -> Iterator[None]:
    """On an InputError, look for the source's other faults too, and raise them all as one."""
    try:
        yield
    except InputError:
        faults = ErrorCollector()
        with faults.noted():
            raise
        with faults.noted():
            release = project.find_release(up_to_bytes=0)
            project.study.source.find_faults(release, project.study.eras, project.study.readers(release), faults)
        faults.refuse()
