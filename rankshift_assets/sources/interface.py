"""The interface that every data source implements, and the types that a source's readers return."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Generic, Literal, Self, TypeVar

import duckdb
import pandas as pd
from pydantic import Field

from rankshift_assets.engine.results import Json, Result, omitted_if_none
from rankshift_assets.engine.step import Check
from rankshift_assets.engine.versioned import Versioned
from rankshift_assets.errors import ErrorCollector
from rankshift_assets.sources.cells.schema import SettledColumn
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.config import ConfigModel, NameList
from rankshift_assets.sources.eras import STUDY_ERAS, Eras
from rankshift_assets.sources.files.opening import Origin, origin_in
from rankshift_assets.sources.input_rules import InputRules, OutsideLimits
from rankshift_assets.sources.published_study import PublishedStudy
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.source_methods import SourceMethods
from rankshift_assets.sources.sql.queries import Queries

T = TypeVar("T")


class Signal(Result):
    """A quantity that is measured repeatedly, such as heart rate, and the predictors that are made from it."""

    name: str
    statistics: tuple[str, ...]
    """The statistics of the readings that become predictors, out of first, last, min, max and mean."""
    flag: str | None = None
    """The suffix of a yes/no predictor that says whether the case has any reading, or None for no such predictor.

    With "measured", the signal `lactate` gives the predictor `lactate_measured`.
    """
    hourly: bool = True
    """Whether the signal is also given to the sequence models, as hourly means."""
    whole_days: bool | None = omitted_if_none()
    """Whether the signal's readings at midnight are really dates with no time of day. None if this was not examined."""


@dataclass(frozen=True)
class MeasurementRows:
    """The measurements that lie inside the cases' prediction windows, with counts of the rows that were left out."""

    rows: pd.DataFrame | Path
    """The columns case_id, hour, signal and value: in memory, or as a Parquet file if they may be too large."""
    signals: list[Signal]
    rejected: pd.DataFrame
    """The number of rows that were left out, by signal and reason."""
    coverage: pd.DataFrame | None = None
    """For each of the source's tables, the share of each era's cases that have a row in that table."""
    warnings: list[str] = field(default_factory=list)
    schema: list[SettledColumn] = field(default_factory=list)


@dataclass(frozen=True)
class CaseColumns:
    """Columns with one value for each case, such as static predictors, subgroups or reference scores."""

    table: pd.DataFrame
    """The column case_id and the further columns, with a row for each case of the cohort, in the cohort's order."""
    parts: pd.DataFrame | None = None
    """A table of the points from which each case's severity scores were summed, such as SOFA's points for each organ.

    It is None for columns that are not such scores.
    """
    counts: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    schema: list[SettledColumn] = field(default_factory=list)
    excluded: pd.DataFrame | None = None
    """A table of `case_id` and some of the columns of `table`, for the cases that the inclusion rules excluded.

    It serves to compare excluded with included cases, and is None if the reader does not provide it.
    """
    own_warnings: list[str] = field(default_factory=list)
    """Warnings about the columns that the user added to MIMIC-IV with `source.extra_columns`.

    They are kept apart from `warnings` because a separate data check reports them.
    """


@dataclass(frozen=True)
class ReadContext:
    """What a reader is given: the data release, a way to open DuckDB, and the results of earlier readers."""

    release: Release
    connect: Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]
    cohort: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The study's cases. The table is empty for the readers of the cohort and of the extract, which run first."""
    extract: Path = Path()
    """The folder that holds Parquet copies of the needed rows of the source's large files, such as `chartevents`.

    One reader writes the copies, so that later readers need not scan the large files again.
    """
    scratch: Path = Path()
    """A folder for the reader's temporary files."""
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """Tables to read in place of the release's own, by name, such as new cases that are to be scored."""
    skips_repeated_ids: bool = False
    """Whether to read only the first row of each case id, as is needed if the cohort dropped duplicate rows."""
    has_extract: bool = False
    """Whether the cases to score come from `release`, whose large files have already been filtered into `extract`.

    The slow scan of those files is then skipped.
    """

    def origin(self, name: str) -> Origin:
        """Return where the named table is read from: its replacement in `origins`, or else the release's file."""
        return self.origins[name] if name in self.origins else origin_in(self.release, name)


class FittedSchema(Result):
    """The predictors' names and types as they were in training, so that new cases are read in the same way."""

    static: dict[str, Literal["number", "category"]]
    signals: list[Signal]
    columns: list[SettledColumn]
    other_signals: bool
    """Whether the training data may have held kinds of measurement that are not among the model's signals.

    If so, an unknown signal's name in new data is normal, and is no sign that a needed signal was renamed.
    """
    of_source: dict[str, list[str]]
    """Lists of names that the data source selected from the training data, such as {"signals": [the MEDS codes used]}.

    New cases are read with the same selection.
    """
    levels: dict[str, frozenset[str]] = Field(default={}, exclude=True)
    """The categories that the model knows, by column, if available. A cell that holds one is taken without parsing."""


@dataclass(frozen=True)
class NewCases:
    """Cases that a trained model is to score, with their predictors and measurements."""

    ids: pd.DataFrame
    """The identifying columns of every case in the input, in the input's order, including cases that are not scored."""
    row_of: pd.Series
    """For each case in the input, its row number in the table `static`, or a missing value if it is not scored.

    A case is not scored if it fails one of the study's inclusion rules.
    """
    static: pd.DataFrame
    """The static predictors of the cases that are scored."""
    rows: pd.DataFrame | Path | None = None
    """The measurements of the cases that are scored, in memory or as a Parquet file. None if the model uses none."""
    absent_signals: list[str] = field(default_factory=list)
    """The names of the model's signals that never occur in the new measurements, and so may have been renamed.

    The list is empty unless the measurements also hold signals that the model does not know.
    """
    warnings: list[str] = field(default_factory=list)
    absent_columns: list[str] = field(default_factory=list)
    """The static predictors for which another hospital's table has no column, and which are missing for every case."""
    outside_limits: dict[str, OutsideLimits] = field(default_factory=dict)
    """For another hospital's tables, how many values of each input lay outside the limits of training."""
    open_windows: list[int] = field(default_factory=list)
    """The row numbers in `static` of the cases whose prediction window has not ended yet, if the source can tell."""
    failed_rules: pd.Series | None = None
    """For each case in the input, the label of the first inclusion rule that it failed, or a missing value if none.

    The attribute may be None if every case met the rules.
    """


WARNINGS = "warnings.json"
"""The name of the file in which a reader's warnings are stored."""
OWN_WARNINGS = "own_warnings.json"
"""The name of the JSON file that stores the warnings about columns which the user added with `source.extra_columns`."""


def warnings_check(name: str, description: str, file: str = WARNINGS) -> Check:
    """Return a check that reports the warnings which a reader stored with its result."""
    return Check(name, description, lambda work: json.loads((work.folder / file).read_text()))


class Reader(Versioned, Generic[T]):
    """Reads one part of a study from a data source, such as the cohort or the measurements.

    A reader's fields must be exactly the settings that its result depends on, since they decide when a stored result is
    reused.
    """

    libraries = ("pandas", "pyarrow", "duckdb")
    reads_release: ClassVar[bool] = False
    """Whether the reader opens the release's files, so that its result depends on the release."""
    reads_extract: ClassVar[bool] = False
    """Whether the reader opens the filtered copies of the source's large files, in `ReadContext.extract`."""

    def read(self, context: ReadContext) -> T:
        raise NotImplementedError

    def checks(self) -> tuple[Check, ...]:
        """Return the data checks to run on this reader's stored result."""
        return ()


@dataclass(frozen=True)
class Readers:
    """All the readers of one data source.

    A source without repeated measurements leaves `extract`, `measurements` and `window_hours` unset.
    """

    cohort: Reader[Cohort]
    static_predictors: Reader[CaseColumns]
    subgroups: Reader[CaseColumns]
    reference_scores: Reader[CaseColumns]
    extract: Reader[dict[str, int]] | None = None
    """The reader that filters the source's large files in one pass.

    It returns the number of rows kept of each table.
    """
    measurements: Reader[MeasurementRows] | None = None
    window_hours: int = 0
    drop_predictors: list[str] = field(default_factory=list)
    has_horizon: bool = False
    """Whether the outcome is an event within a time horizon, so that the cohort has `follow_up` and `censored`."""
    has_extra_columns: bool = False
    """Whether the study adds columns from the user's own file or query, which `source.extra_columns` names."""
    cohort_reads_extra_columns: bool = False
    """Whether an inclusion rule or the outcome reads a column that the user added with `source.extra_columns`."""
    cohort_reads_extract: bool = False
    """Whether an inclusion rule uses measurements, so that the large files must be filtered before the cohort."""


@dataclass(frozen=True)
class SourceDescription:
    """The text that the report gives about a data source: its part of the methods, words for the title, and caveats."""

    methods: SourceMethods
    outcome: str
    """What is predicted, in a few words for the report's title, such as "death in hospital"."""
    population: str
    """What the cases are, in a few words that follow their number in the report's title, such as "ICU stays"."""
    caveats: list[str] = field(default_factory=list)
    published: PublishedStudy | None = None
    """A published study of the same cohort and outcome, whose figures the report shows beside this study's."""
    known_leaks: list[str] = field(default_factory=list)
    """A sentence for each setting that lets in data from after the prediction. The report shows these prominently."""
    validation_caveats: list[str] = field(default_factory=list)
    """The limitations of the data that the report lists, in place of `caveats`, if the study only validates models."""
    own_rules: list[str] = field(default_factory=list)
    """The labels of the study's `include` rules, without those that read a case's time and so are meant to treat the
    eras differently."""
    sequence_caveats: list[str] = field(default_factory=list)
    """The limitations that the report adds to `caveats` if the study has a sequence model."""

    @property
    def description(self) -> str:
        """One paragraph on the cases, their inclusion criteria, the outcome and the predictors."""
        return self.methods.paragraph


class Source(ConfigModel):
    """The base class of the data sources. A subclass's fields are the keys of a study file's `source` section.

    Each subclass has a field `kind` with one literal value, by which the study file selects it.
    """

    has_final_outcomes: ClassVar[bool] = False
    """Whether the source is published only once its outcomes are complete, so that none can still be arriving."""

    known_in_time: NameList = []
    """The predictors or signals that look like leaks, but that the user declares were known at the prediction."""

    @classmethod
    @abstractmethod
    def starter(cls, path: Path) -> str | None:
        """Return the text of a study file for `rankshift init`, or None if `path` does not hold this kind of data."""

    @abstractmethod
    def check_eras(self, eras: Eras | None) -> None:
        """Raise a ValueError if the source cannot be split into these eras. `eras` is None if the study gives none."""

    @abstractmethod
    def find_release(self, checksums: Checksums) -> Release:
        """Find the source's files, and return them with their checksums.

        The caller adds the results of any `queries`.
        """

    @property
    def queries(self) -> Queries | None:
        """The SQL queries whose results the source reads in place of files, or None if it has no queries."""
        return None

    @abstractmethod
    def readers(self, eras: Eras, release: Release) -> Readers:
        """Return the readers of the cohort, the predictors and the other parts, set up with this source's settings."""

    @abstractmethod
    def describe(self, release: Release) -> SourceDescription:
        """Return the text that describes this source and release in the report."""

    @abstractmethod
    def without_paths(self) -> Json:
        """Return the source's settings without its file paths, so that they compare as equal after the data move."""

    @abstractmethod
    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        """Read the cases that a trained model is to score, without reading any outcome.

        The input is in `context.origins`, under the names `cases` and, if the model needs them, `measurements`.
        """

    def input_rules(self, schema: FittedSchema) -> InputRules | None:
        """Return the units, limits and timing rules by which a hospital can give a model's inputs as plain tables.

        `schema` names the model's inputs. A source that itself reads plain tables needs no such rules, and returns
        None.
        """
        return None

    def is_own_format(self, origins: Mapping[str, Origin]) -> bool:
        """Return whether the new data in `origins` are in this source's own format, such as a folder of MIMIC-IV.

        False means that they are a plain table of cases and a plain table of measurements.
        """
        return True

    def for_model(self, context: ReadContext, trained: "Source") -> ReadContext:
        """Return a copy of `context` whose `origins` point at this study's data, for an exported model to score.

        `trained` holds the source settings of the study that trained the model.
        """
        origins = {name: origin_in(context.release, name) for name in context.release.tables}
        return replace(context, origins=origins)

    def settled_by_the_data(self, context: ReadContext, eras: Eras) -> dict[str, list[str]]:
        """Return the choices that the source made from the training data, such as which codes became predictors.

        An exported model stores them, so that new cases are read in the same way.
        """
        return {}

    @property
    def default_eras(self) -> Eras:
        """The eras to use if the study file gives none."""
        return STUDY_ERAS

    def find_faults(self, release: Release, eras: Eras, study_readers: Readers, errors: ErrorCollector) -> None:
        """Add to `errors` the faults in the data that the study's readers would refuse, if they are quick to find."""

    @property
    def has_sites(self) -> bool:
        """Whether the source's cohort has the column `site`."""
        return False

    def check_cohort(self, cases: pd.DataFrame, release: Release, eras: Eras) -> None:
        """Raise an `InputError`, with advice specific to this source, if a full study cannot run on these cases."""

    def stand_in(self, folder: Path) -> tuple[Self, Eras] | None:
        """Write a small synthetic data set into `folder`, and return a source that reads it, with eras to match.

        The synthetic features have the same shape as this source's, so they can be used to estimate a run's time.
        Return None if the source has no such data set.
        """
        return None
