"""The user's own tables as a source: its keys, and the readers that they set up."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rankshift_assets.engine.results import Json, digest
from rankshift_assets.keys.eras import Eras
from rankshift_assets.keys.section import MAX_SIGNALS, Names, Section, UserPath, WindowHours, column_key
from rankshift_assets.sources.interface import Account, Readers, Source
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.sources.tables import readers
from rankshift_assets.sources.tables.starter import study_file


class Measurements(Section):
    path: UserPath
    signal: str
    value: str
    window_hours: WindowHours
    hour: str | None = None
    timestamp: str | None = None
    start: str | None = None
    signals: Annotated[Names, Field(min_length=1, max_length=MAX_SIGNALS)] | None = None
    limits: dict[str, tuple[float | None, float | None]] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.hour is None) == (self.timestamp is None) or (self.timestamp is None) != (self.start is None):
            raise ValueError("give either 'hour', or 'timestamp' with 'start'")
        for signal, (low, high) in self.limits.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"the limits of '{signal}' must be [lowest, highest]")
        return self


class TablesSource(Source):
    kind: Literal["tables"]
    cases: UserPath
    outcome: str
    time: str
    predictors: Names
    id: str | None = None
    patient: str | None = None
    site: str | None = None
    positive: Annotated[str | None, BeforeValidator(lambda word: str(word) if isinstance(word, bool) else word)] = None
    day_first: bool | None = None
    categorical: Names = []
    reference_scores: Names = []
    subgroups: Names = []
    measurements: Measurements | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [column_key(name) for name in self.predictors]
        for role in ("outcome", "time", "id", "patient"):
            if (column := getattr(self, role)) is not None and column_key(column) in names:
                raise ValueError(f"'{column}' is the {role} column; take it out of 'predictors'")
        if len(set(names)) < len(names):
            twice = next(name for name in self.predictors if names.count(column_key(name)) > 1)
            raise ValueError(f"'{twice}' stands twice in 'predictors'")
        usable = {column_key(name) for name in self.predictors + self.subgroups}
        for name in self.categorical:
            if column_key(name) not in usable:
                raise ValueError(f"'{name}' is in 'categorical' but in neither 'predictors' nor 'subgroups'")
        if self.measurements and self.id is None:
            raise ValueError("'measurements' needs 'id', the column that joins them to the cases")
        if not self.predictors and not self.measurements:
            raise ValueError("'predictors' is empty; name at least one column")
        return self

    @classmethod
    def starter(cls, path: Path) -> str:
        return study_file(path)

    @property
    def has_sites(self) -> bool:
        return self.site is not None

    def check_eras(self, eras: Eras | None) -> None:
        if eras is None:
            raise ValueError("'eras' is missing; give [from, to] for train, validation and test")

    def find_release(self, checksums: Checksums) -> Release:
        paths = {"cases": self.cases} | ({"measurements": self.measurements.path} if self.measurements else {})
        files = {name: checksums.examine(path) for name, path in paths.items()}
        return Release(label=f"tables {digest([file.sha256 for file in files.values()])[:8]}", files=files)

    def _categorical(self, columns: list[str]) -> list[str]:
        """Those of `columns` that are listed as categorical, in any spelling."""
        listed = {column_key(name) for name in self.categorical}
        return sorted(name for name in columns if column_key(name) in listed)

    def readers(self, eras: Eras, release: Release) -> Readers:
        id, day_first, long = self.id, self.day_first, self.measurements
        of_cases = Readers(
            cohort=readers.Cases(id, self.patient, self.site, self.outcome, self.time, self.positive, day_first, eras),
            static_predictors=readers.Predictors(id, self.predictors, self._categorical(self.predictors)),
            subgroups=readers.Subgroups(id, self.subgroups, self._categorical(self.subgroups)),
            reference_scores=readers.Scores(id, self.reference_scores),
        )
        if long is None or id is None:
            return of_cases
        return replace(
            of_cases,
            extract=readers.LongTable(id, long.signal, long.value, long.hour, long.timestamp, long.signals, day_first),
            measurements=readers.InWindow(id, day_first, long.start, long.window_hours, long.limits),
            window_hours=long.window_hours,
        )

    def account(self, release: Release) -> Account:
        text = f"Cases were the rows of {self.cases.name}, placed in an era by '{self.time}'."
        text += f" The outcome was '{self.outcome}'."
        if self.measurements:
            text += f" Measurements came from the first {self.measurements.window_hours} hours."
        return Account(text)

    def without_paths(self) -> Json:
        return self.model_dump(exclude={"cases": True, "measurements": {"path"}})
