"""How each part of a study is read from the user's tables."""

import pandas as pd

from rankshift_assets.keys.eras import Eras
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.interface import Columns, Given, Measured, Reader
from rankshift_assets.sources.tables import cases, measurements, values
from rankshift_assets.sources.tables.reading import TextTable


def _cohorts_rows(given: Given, id: str | None, columns: list[str]) -> TextTable:
    path = given.release.files["cases"].path
    return cases.read_for_cohort(path, id, columns, given.cohort) if columns else TextTable(path, pd.DataFrame())


def _beside_the_ids(given: Given, columns: dict[str, pd.Series]) -> Columns:
    aligned = {name: column.reset_index(drop=True) for name, column in columns.items()}
    return Columns(pd.DataFrame({"case_id": given.cohort["case_id"], **aligned}))


class Cases(Reader[Cohort]):
    version = 1
    reads_release = True

    id: str | None
    patient: str | None
    site: str | None
    outcome: str
    time: str
    positive: str | None
    day_first: bool | None
    eras: Eras

    def read(self, given: Given) -> Cohort:
        return cases.build_cohort(given.release.files["cases"].path, **self.settings())


class Predictors(Reader[Columns]):
    version = 1
    reads_release = True

    id: str | None
    columns: list[str]
    categorical: list[str]

    def typed(self, given: Given) -> dict[str, pd.Series]:
        return cases.predictors(_cohorts_rows(given, self.id, self.columns), self.columns, self.categorical)

    def read(self, given: Given) -> Columns:
        return _beside_the_ids(given, self.typed(given))


class Subgroups(Predictors):
    version = 1

    def read(self, given: Given) -> Columns:
        return _beside_the_ids(given, {name: cases.as_subgroup(column) for name, column in self.typed(given).items()})


class Scores(Reader[Columns]):
    version = 1
    reads_release = True

    id: str | None
    columns: list[str]

    def read(self, given: Given) -> Columns:
        table = _cohorts_rows(given, self.id, self.columns)
        return _beside_the_ids(given, {name: values.numbers(table, name) for name in self.columns})


class LongTable(Reader[dict[str, int]]):
    version = 1
    reads_release = True

    id: str
    signal: str
    value: str
    hour: str | None
    timestamp: str | None
    signals: list[str] | None
    day_first: bool | None

    def read(self, given: Given) -> dict[str, int]:
        rows = measurements.read_measurements(given.release.files["measurements"].path, **self.settings())
        rows.to_parquet(given.extract / "rows.parquet", index=False)
        return {"measurements": len(rows)}


class InWindow(Reader[Measured]):
    version = 1
    reads_release = True
    reads_extract = True

    id: str
    day_first: bool | None
    start: str | None
    window_hours: int
    limits: measurements.Limits

    def read(self, given: Given) -> Measured:
        starts = None
        if self.start:
            starts = values.dates(_cohorts_rows(given, self.id, [self.start]), self.start, self.day_first)
        rows = pd.read_parquet(given.extract / "rows.parquet")
        return Measured(*measurements.in_window(rows, given.cohort["case_id"], starts, self.window_hours, self.limits))
