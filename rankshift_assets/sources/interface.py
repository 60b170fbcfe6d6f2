"""The interface of a source and its readers, and the types that they return."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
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
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.config import ConfigModel, NameList
from rankshift_assets.sources.eras import STUDY_ERAS, Eras
from rankshift_assets.sources.files.opening import Origin, origin_in
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.sources.sql.queries import Queries

T = TypeVar("T")


class Signal(Result):
    """A signal and the predictors made from it. `flag` names the one that says whether it has any row."""

    name: str
    statistics: tuple[str, ...]
    flag: str | None = None
    hourly: bool = True
    whole_days: bool | None = omitted_if_none()
    """Whether its readings at midnight have no time of day. None where that was not asked."""


@dataclass(frozen=True)
class MeasurementRows:
    """The measurements in the windows: case_id, hour, signal and value. `rejected` counts the others by reason."""

    rows: pd.DataFrame | Path
    """A frame or, where the rows may be too many for memory, a Parquet file in `ReadContext.scratch`."""
    signals: list[Signal]
    rejected: pd.DataFrame
    coverage: pd.DataFrame | None = None
    """For each of the source's tables, the share of each era's cases that have a row in it."""
    warnings: list[str] = field(default_factory=list)
    schema: list[SettledColumn] = field(default_factory=list)


@dataclass(frozen=True)
class CaseColumns:
    """A table of case_id and further columns, with a row for each case of the cohort, in the cohort's order."""

    table: pd.DataFrame
    parts: pd.DataFrame | None = None
    """What the columns were summed from, to be stored beside them."""
    counts: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    schema: list[SettledColumn] = field(default_factory=list)


@dataclass(frozen=True)
class ReadContext:
    """The inputs of a reader. The readers of the cohort and of the extract get an empty `cohort`."""

    release: Release
    connect: Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]
    cohort: pd.DataFrame = field(default_factory=pd.DataFrame)
    extract: Path = Path()
    """The folder that the extract's reader writes to, and that later readers find its files in."""
    scratch: Path = Path()
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """Tables that stand in for the release's, by name."""
    skips_repeated_ids: bool = False
    """Whether new cases are read only from the first row of each id, as where a cohort has dropped the copies."""

    def origin(self, name: str) -> Origin:
        return self.origins[name] if name in self.origins else origin_in(self.release, name)


class FittedSchema(Result):
    """The predictors' names and types as training found them, so that new cases get the same ones."""

    static: dict[str, Literal["number", "category"]]
    signals: list[Signal]
    columns: list[SettledColumn]
    other_signals: bool
    """Whether the measurements may have had signals besides those that the model names."""
    of_source: dict[str, list[str]]
    levels: dict[str, frozenset[str]] = Field(default={}, exclude=True)
    """The categories that the model knows, if the caller has them. A cell that holds one needs no parsing."""


@dataclass(frozen=True)
class NewCases:
    """Cases to be scored. `every` names all in the input's order; `row_of` is each one's row in `static`, if any."""

    every: pd.DataFrame
    row_of: pd.Series
    static: pd.DataFrame
    rows: pd.DataFrame | Path | None = None
    """Their measurements."""
    absent_signals: list[str] = field(default_factory=list)
    """The model's signals that the measurements lack altogether, where they have others that it does not know."""
    warnings: list[str] = field(default_factory=list)
    open_windows: list[int] = field(default_factory=list)
    """The rows of `static` whose window is not over yet, where the source can tell."""


WARNINGS = "warnings.json"


def warnings_check(name: str, description: str) -> Check:
    """Return a check that shows the `warnings` of a reader's result."""
    return Check(name, description, lambda work: json.loads((work.folder / WARNINGS).read_text()))


class Reader(Versioned, Generic[T]):
    """Reads one thing from a source. Its fields are the keys that this thing depends on, and no others."""

    libraries = ("pandas", "pyarrow", "duckdb")
    reads_release: ClassVar[bool] = False
    reads_extract: ClassVar[bool] = False

    def read(self, context: ReadContext) -> T:
        raise NotImplementedError

    def checks(self) -> tuple[Check, ...]:
        return ()


@dataclass(frozen=True)
class Readers:
    """A source's readers. One without measurements has no `extract`, `measurements` or `window_hours`."""

    cohort: Reader[Cohort]
    static_predictors: Reader[CaseColumns]
    subgroups: Reader[CaseColumns]
    reference_scores: Reader[CaseColumns]
    extract: Reader[dict[str, int]] | None = None
    """The one pass over the big files. It returns the rows kept of each."""
    measurements: Reader[MeasurementRows] | None = None
    window_hours: int = 0
    drop_predictors: list[str] = field(default_factory=list)
    has_horizon: bool = False
    """Whether the cohort has `follow_up` and `censored`."""


@dataclass(frozen=True)
class SourceDescription:
    """What the report says of a source."""

    description: str
    caveats: list[str] = field(default_factory=list)
    published: dict[str, str] = field(default_factory=dict)
    """Published findings to print beside ours, by the finding's key."""
    known_leaks: list[str] = field(default_factory=list)
    """A sentence for each setting that lets in what was not known at the prediction. They stand beside the headline."""


class Source(ConfigModel):
    """A kind of data source. Its fields are the keys of `source` in a study file, with a literal `kind`."""

    known_in_time: NameList = []
    """Predictors or signals that look like leaks, and that the user vouches were known at the prediction."""

    @classmethod
    @abstractmethod
    def starter(cls, path: Path) -> str | None:
        """Return a commented study file for `rankshift init`, if `path` is of this kind."""

    @abstractmethod
    def check_eras(self, eras: Eras | None) -> None:
        """Raise a ValueError if the source cannot have these eras. None stands for a study that names none."""

    @abstractmethod
    def find_release(self, checksums: Checksums) -> Release:
        """Return the release of its files. The results of its `queries` are added to that."""

    @property
    def queries(self) -> Queries | None:
        """Return the queries whose results stand in for files, if it has any."""
        return None

    @abstractmethod
    def readers(self, eras: Eras, release: Release) -> Readers: ...

    @abstractmethod
    def account(self, release: Release) -> SourceDescription: ...

    @abstractmethod
    def without_paths(self) -> Json:
        """Return the keys, less those that say where files lie: a new release often comes in a new folder."""

    @abstractmethod
    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        """Read the cases to be scored from `context.origins`: `cases`, and perhaps `measurements`.

        No outcome is read.
        """

    def settled_by_the_data(self, context: ReadContext, eras: Eras) -> dict[str, list[str]]:
        """Return the choices that the source made from the training data, for `FittedSchema.of_source`."""
        return {}

    @property
    def default_eras(self) -> Eras:
        """Return the eras of a study that names none, where `check_eras` allows that."""
        return STUDY_ERAS

    def find_faults(self, release: Release, eras: Eras, of_study: Readers, errors: ErrorCollector) -> None:
        """Add to `errors` whatever the study's readers would refuse, as far as it can tell quickly."""

    @property
    def has_sites(self) -> bool:
        """Return whether its cohort has the column `site`."""
        return False

    def check_cohort(self, cases: pd.DataFrame, release: Release, eras: Eras) -> None:
        """Refuse a cohort that a whole study cannot run on, with a hint that only this source can give."""

    def stand_in(self, folder: Path) -> tuple[Self, Eras] | None:
        """Write a small synthetic source whose features have this one's shape, and return it with its eras."""
        return None
