"""The steps that read the source: its files, the cohort, and the cohort's measurements and columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field
from pathlib import Path
from typing import ClassVar

import pandas as pd
import pyarrow.parquet

from rankshift_assets.analysis.description import EraSize, era_sizes
from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.results import Json, Real, Result, write_json
from rankshift_assets.engine.step import Check, Entry, R, Workspace
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.schemas import COHORT, predictors_of
from rankshift_assets.sources.cells.schema import SettledColumn
from rankshift_assets.sources.checks import outside_the_window
from rankshift_assets.sources.cohort import AttritionRow, Cohort
from rankshift_assets.sources.interface import (
    OWN_WARNINGS,
    WARNINGS,
    CaseColumns,
    MeasurementRows,
    ReadContext,
    Reader,
    Signal,
)
from rankshift_assets.sources.pending import OUTCOME_MISSING, TOO_RECENT
from rankshift_assets.sources.release import EXTRA_COLUMNS, Release, ReleaseRecord


class ReleaseStep(StudyStep[ReleaseRecord]):
    version = 1
    key = "release"
    about = "The source's files, known by their checksums."
    result_type = ReleaseRecord
    facts = ("release", "files")

    release: Release

    def settings(self) -> Json:
        return self.release.identity

    def make(self, work: Workspace) -> ReleaseRecord:
        return self.release.record()

    @contextmanager
    def reading(self) -> Iterator[Release]:
        """Yield the release, and raise an error afterwards if its files changed while they were being read."""
        try:
            yield self.release
        finally:
            self.release.require_unchanged()


class ExtraColumnsStep(ReleaseStep):
    """The release together with the user's own table of columns.

    Only the steps that read the user's table depend on this step, so a change to that table redoes no other.
    """

    version = 1
    key = EXTRA_COLUMNS
    about = "The release with your own file or query, known by their checksums."

    without_extra_columns: ReleaseStep


class CohortSummary(Result):
    cases: int
    positives: int
    attrition: list[AttritionRow]
    eras: list[EraSize]
    counts: dict[str, int]
    """Counts that the source's reader reports, such as of the rows that it left out, by their description."""

    @property
    def pending(self) -> int:
        """The number of cases that were left out because their outcome is not known yet."""
        return self.counts.get(TOO_RECENT, 0) + self.counts.get(OUTCOME_MISSING, 0)

    @property
    def share_lost(self) -> float:
        """The share of cases whose outcome is missing, among those that are old enough to have one."""
        lost = self.counts.get(OUTCOME_MISSING, 0)
        return lost / (lost + self.cases)


class CohortStep(StudyStep[CohortSummary]):
    version: ClassVar[int | str] = 3
    key = "cohort"
    about = "The cases, with outcome and era, and what each rule left."
    result_type = CohortSummary
    table = "cohort"
    schema = COHORT
    published: ClassVar[tuple[str, ...]] = ("cohort.parquet", "attrition.csv", "exclusions.parquet")
    facts = ("cases", "positives", "attrition")

    release: ReleaseStep
    reader: Reader[Cohort]
    extract: "ExtractStep | None" = field(default=None, kw_only=True)
    """The filtered copies of the source's large files, which are an input only if a rule uses measurements."""

    def make(self, work: Workspace) -> CohortSummary:
        extract = work[self.extract].path if self.extract else work.folder
        with self.release.reading() as release:
            cohort = self.reader.read(ReadContext(release, work.connect, extract=extract))
        work.save("cohort", COHORT.conform(cohort.cases))
        work.save("exclusions", cohort.excluded[["case_id", "rule"]])
        work.save("excluded", cohort.excluded)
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

    def excluded(self, work: Workspace) -> pd.DataFrame:
        """Return the cases that the rules left out, as `Cohort.excluded` describes them."""
        return work[self].frame("excluded")


class RowsKept(Result):
    table: str
    rows_kept: int


class ExtractSummary(Result):
    tables: list[RowsKept]


class ExtractStep(StudyStep[ExtractSummary]):
    version = 1
    key = "extract"
    about = "The wanted rows of the big files, with no window. They are read once a release."
    result_type = ExtractSummary

    release: ReleaseStep
    reader: Reader[dict[str, int]]

    def make(self, work: Workspace) -> ExtractSummary:
        with self.release.reading() as release:
            row_counts = self.reader.read(ReadContext(release, work.connect, extract=work.folder))
        return ExtractSummary(tables=[RowsKept(table=table, rows_kept=count) for table, count in row_counts.items()])


class CohortColumnsStep(StudyStep[R]):
    """A step that reads more data for the cases of the cohort.

    The release and the extract are inputs only if the step's reader uses them, so that a change to either redoes no
    step that never read it.
    """

    cohort: CohortStep
    release: ReleaseStep | None
    extract: ExtractStep | None

    @contextmanager
    def read_context(self, work: Workspace) -> Iterator[ReadContext]:
        extract = work[self.extract].path if self.extract else work.folder
        release_step = self.release or ReleaseStep(release=Release(label=""))
        with release_step.reading() as release:
            yield ReadContext(release, work.connect, self.cohort.cases(work), extract, work.folder)


def settled_columns_in(entry: Entry) -> list[SettledColumn]:
    """Return the type by which each column was read, from the stored measurements or static predictors."""
    return [SettledColumn.model_validate(column) for column in entry.json("schema")]


def signals_in(measurements: Entry) -> list[Signal]:
    """Return the signals of the stored measurements."""
    return [Signal(**signal) for signal in measurements.json("signals")]


class Rejected(Result):
    """The number of a signal's measurements that were left out for one reason."""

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
    key = "measurements"
    about = "The cohort's measurements inside the window, and a count of those rejected."
    result_type = MeasurementsSummary
    table = "measurements"

    reader: Reader[MeasurementRows]
    window: int
    """The length of the prediction window, in hours."""

    def make(self, work: Workspace) -> MeasurementsSummary:
        with self.read_context(work) as context:
            measurements = self.reader.read(context)
        file = work.folder / "measurements.parquet"
        if isinstance(measurements.rows, Path):
            measurements.rows.rename(file)
        else:
            work.save("measurements", measurements.rows)
        write_json(work.folder / WARNINGS, measurements.warnings)
        write_json(work.folder / "signals.json", measurements.signals)
        write_json(work.folder / "schema.json", measurements.schema)
        coverage = []
        if measurements.coverage is not None:
            work.save("coverage", measurements.coverage)
            coverage = measurements.coverage.to_dict("records")
        return MeasurementsSummary(
            measurements=pyarrow.parquet.read_metadata(file).num_rows,
            signals=len(measurements.signals),
            rejected=Rejected.rows_of(measurements.rejected),
            coverage=coverage,
        )

    def checks(self) -> tuple[Check, ...]:
        def outside(work: Workspace) -> list[str]:
            with work.connect() as engine:
                return outside_the_window(engine, work.folder / "measurements.parquet", self.window)

        inside = Check("inside_window", "Every measurement lies inside the prediction window.", outside, blocking=True)
        return (inside, *self.reader.checks())

    def file(self, work: Workspace) -> Path:
        return work[self].path / "measurements.parquet"

    def signals(self, work: Workspace) -> list[Signal]:
        return signals_in(work[self])


class ColumnsSummary(Result):
    cases: int
    columns: list[str]
    counts: dict[str, int]


class ColumnsStep(CohortColumnsStep[ColumnsSummary]):
    """A step that reads a table with one row for each case of the cohort."""

    result_type = ColumnsSummary
    parts_table: ClassVar[str] = "parts"
    """The file name, without `.parquet`, of an optional second table that holds the components of each column, such as
    the organ scores that add up to SOFA."""

    reader: Reader[CaseColumns]

    def make(self, work: Workspace) -> ColumnsSummary:
        with self.read_context(work) as context:
            columns = self.reader.read(context)
        work.save(self.key, columns.table)
        write_json(work.folder / WARNINGS, columns.warnings)
        write_json(work.folder / OWN_WARNINGS, columns.own_warnings)
        write_json(work.folder / "schema.json", columns.schema)
        if columns.parts is not None:
            work.save(self.parts_table, columns.parts)
        if columns.excluded is not None:
            work.save("excluded", columns.excluded)
        names = list(predictors_of(columns.table))
        return ColumnsSummary(cases=len(columns.table), columns=names, counts=columns.counts)

    def checks(self) -> tuple[Check, ...]:
        return self.reader.checks()

    def rows(self, work: Workspace) -> pd.DataFrame:
        return work[self].frame(self.key)

    def excluded_rows(self, work: Workspace) -> pd.DataFrame | None:
        """Return this step's table for the cases that the inclusion rules left out, or None if none was stored.

        The table may have only some of the columns that the cohort's table has.
        """
        return work[self].frame("excluded") if "excluded.parquet" in work[self].manifest.files else None


class StaticPredictorsStep(ColumnsStep):
    version = 2
    key = "static_predictors"
    about = "The predictors that do not change with the hour."
    table = key


class ReferenceScoresStep(ColumnsStep):
    version = 1
    key = "reference_scores"
    about = "Existing risk scores. Nothing is learnt, and they are not ranked."
    table = key
    parts_table = "reference_score_parts"
    published = ("reference_scores.parquet", "reference_score_parts.parquet")


class SubgroupsStep(ColumnsStep):
    version = 2
    key = "subgroups"
    about = "The groups of cases that performance is reported for."
    table = key
