"""The assets that a source's readers make."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, Self

import pandas as pd
import pyarrow.parquet

from rankshift_assets.analysis.description import EraSize, era_sizes
from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.results import Json, Real, Result, to_json, write_json
from rankshift_assets.engine.step import Check, R, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.schemas import COHORT, predictors_of
from rankshift_assets.sources.cells.schema import SettledColumn
from rankshift_assets.sources.checks import outside_the_window
from rankshift_assets.sources.cohort import AttritionRow, Cohort
from rankshift_assets.sources.interface import WARNINGS, CaseColumns, MeasurementRows, ReadContext, Reader, Signal
from rankshift_assets.sources.pending import OUTCOME_MISSING, TOO_RECENT
from rankshift_assets.sources.release import Release, ReleaseRecord


class ReleaseStep(StudyStep[ReleaseRecord]):
    version = 1
    key = "release"
    group = "data"
    kind = "file"
    about = "The source's files, known by their checksums."
    result_type = ReleaseRecord
    facts = ("release", "files")

    found: Release

    def settings(self) -> Json:
        return self.found.identity

    def make(self, work: Workspace) -> ReleaseRecord:
        return self.found.record()

    @contextmanager
    def reading(self) -> Iterator[Release]:
        """Yield the release, and raise afterwards if its files changed while they were read."""
        try:
            yield self.found
        finally:
            self.found.require_unchanged()


class CohortSummary(Result):
    cases: int
    positives: int
    attrition: list[AttritionRow]
    eras: list[EraSize]
    counts: dict[str, int]

    @property
    def pending(self) -> int:
        return self.counts.get(TOO_RECENT, 0) + self.counts.get(OUTCOME_MISSING, 0)

    @property
    def share_lost(self) -> float:
        """The share without an outcome, among the cases that are not too recent to have one."""
        lost = self.counts.get(OUTCOME_MISSING, 0)
        return lost / (lost + self.cases)


class CohortStep(StudyStep[CohortSummary]):
    version = 2
    key = "cohort"
    group = "data"
    kind = "duckdb"
    about = "The cases, with outcome and era, and what each rule left."
    result_type = CohortSummary
    table = "cohort"
    schema = COHORT
    published: ClassVar[tuple[str, ...]] = ("cohort.parquet", "attrition.csv")
    facts = ("cases", "positives", "attrition")

    release: ReleaseStep
    reader: Reader[Cohort]

    def make(self, work: Workspace) -> CohortSummary:
        with self.release.reading() as release:
            cohort = self.reader.read(ReadContext(release, work.connect))
        work.save("cohort", COHORT.conform(cohort.cases))
        cohort.attrition.to_csv(work.folder / "attrition.csv", index=False)
        write_json(work.folder / WARNINGS, cohort.warnings)
        return CohortSummary(
            cases=len(cohort.cases),
            positives=cohort.cases["outcome"].sum(),
            attrition=AttritionRow.rows_of(cohort.attrition),
            eras=era_sizes(cohort.cases),
            counts=cohort.counts,
        )

    def checks(self) -> tuple[Check, ...]:
        return self.reader.checks()

    def content(self, work: Workspace, result: CohortSummary) -> str:
        return file_digest(work.folder / "cohort.parquet")

    def cases(self, work: Workspace) -> pd.DataFrame:
        return work[self].frame("cohort")


class RowsKept(Result):
    table: str
    rows_kept: int


class ExtractSummary(Result):
    tables: list[RowsKept]


class ExtractStep(StudyStep[ExtractSummary]):
    version = 1
    key = "extract"
    group = "data"
    kind = "duckdb"
    about = "The wanted rows of the big files, with no window. They are read once a release."
    result_type = ExtractSummary

    release: ReleaseStep
    reader: Reader[dict[str, int]]

    def make(self, work: Workspace) -> ExtractSummary:
        with self.release.reading() as release:
            rows = self.reader.read(ReadContext(release, work.connect, extract=work.folder))
        return ExtractSummary(tables=[RowsKept(table=table, rows_kept=count) for table, count in rows.items()])


class CohortColumnsStep(StudyStep[R]):
    """A step that reads data for the cohort's cases. It has the release and the extract only if its reader asks."""

    group = "data"
    kind = "duckdb"

    cohort: CohortStep
    release: ReleaseStep | None
    extract: ExtractStep | None

    @contextmanager
    def read_context(self, work: Workspace) -> Iterator[ReadContext]:
        cases = self.cohort.cases(work)
        extract = work[self.extract].path if self.extract else work.folder
        with (self.release or ReleaseStep(found=Release(label=""))).reading() as release:
            yield ReadContext(release, work.connect, cases, extract, work.folder)

    def settled_columns(self, store: Store) -> list[SettledColumn]:
        return [SettledColumn.model_validate(each) for each in store.get(self).json("schema")]


class Rejected(Result):
    signal: str
    reason: str
    rows: int


class MeasurementsSummary(Result):
    measurements: int
    signals: int
    rejected: list[Rejected]
    coverage: list[dict[str, str | Real]]


class MeasurementsStep(CohortColumnsStep[MeasurementsSummary]):
    version = 1
    key = table = "measurements"
    about = "The cohort's measurements inside the window, and a count of those rejected."
    result_type = MeasurementsSummary

    reader: Reader[MeasurementRows]
    window: int

    def make(self, work: Workspace) -> MeasurementsSummary:
        with self.read_context(work) as context:
            measured = self.reader.read(context)
        file = work.folder / "measurements.parquet"
        if isinstance(measured.rows, Path):
            measured.rows.rename(file)
        else:
            work.save("measurements", measured.rows)
        write_json(work.folder / WARNINGS, measured.warnings)
        write_json(work.folder / "signals.json", measured.signals)
        write_json(work.folder / "schema.json", measured.schema)
        if measured.coverage is not None:
            work.save("coverage", measured.coverage)
        return MeasurementsSummary(
            measurements=pyarrow.parquet.read_metadata(file).num_rows,
            signals=len(measured.signals),
            rejected=Rejected.rows_of(measured.rejected),
            coverage=[] if measured.coverage is None else measured.coverage.to_dict("records"),
        )

    def checks(self) -> tuple[Check, ...]:
        def outside(work: Workspace) -> list[str]:
            with work.connect() as engine:
                return outside_the_window(engine, work.folder / "measurements.parquet", self.window)

        inside = Check("inside_window", "Every measurement lies inside the prediction window.", outside, blocking=True)
        return (inside, *self.reader.checks())

    def rows_and_signals(self, work: Workspace) -> tuple[Path, list[Signal]]:
        return work[self].path / "measurements.parquet", [Signal(**signal) for signal in work[self].json("signals")]


class ColumnsSummary(Result):
    cases: int
    columns: list[str]
    counts: dict[str, int]


class ColumnsStep(CohortColumnsStep[ColumnsSummary]):
    result_type = ColumnsSummary
    parts: ClassVar[str] = "parts"

    reader: Reader[CaseColumns]

    def make(self, work: Workspace) -> ColumnsSummary:
        with self.read_context(work) as context:
            read = self.reader.read(context)
        work.save(self.key, read.table)
        write_json(work.folder / WARNINGS, read.warnings)
        write_json(work.folder / "schema.json", read.schema)
        if read.parts is not None:
            work.save(self.parts, read.parts)
        return ColumnsSummary(cases=len(read.table), columns=list(predictors_of(read.table)), counts=read.counts)

    def checks(self) -> tuple[Check, ...]:
        return self.reader.checks()

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return to_json(store.get(self).result.counts)

    def rows(self, work: Workspace) -> pd.DataFrame:
        return work[self].frame(self.key)


class StaticPredictorsStep(ColumnsStep):
    version = 1
    key = table = "static_predictors"
    about = "The predictors that do not change with the hour."


class ReferenceScoresStep(ColumnsStep):
    version = 1
    key = table = "reference_scores"
    about = "Existing risk scores. Nothing is learnt, and they are not ranked."
    parts = "reference_score_parts"
    published = ("reference_scores.parquet", "reference_score_parts.parquet")


class SubgroupsStep(ColumnsStep):
    version = 1
    key = table = "subgroups"
    kind = "pandas"
    about = "The groups of cases that performance is reported for."
