"""How each part of a study is read from a MEDS data set. The shards are streamed, and never copied."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.keys.eras import Eras
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.interface import Columns, Given, Measured, Reader, T, warnings_check
from rankshift_assets.sources.meds import layout
from rankshift_assets.sources.meds.codes import Chosen, choose, open_windows
from rankshift_assets.sources.meds.cohort import CalendarColumns, build_cohort
from rankshift_assets.sources.meds.static import static_predictors
from rankshift_assets.sources.window import Windows, cut_to_windows


@contextmanager
def with_shards(given: Given, window_hours: int) -> Iterator[duckdb.DuckDBPyConnection]:
    with given.connect() as engine:
        try:
            layout.open_shards(engine, given.origin("data"))
            open_windows(engine, given.cohort, window_hours)
            yield engine
        except (duckdb.ConversionException, duckdb.InvalidInputException):
            # DuckDB's own message may quote a patient's value.
            raise InputError("A shard is damaged, or has a column of another type than MEDS gives it.") from None


def events_in_window(engine: duckdb.DuckDBPyConnection, given: Given, chosen: Chosen, hours: int) -> Measured:
    cohort, kept = given.cohort, given.scratch / "kept.parquet"
    start = cohort["prediction_time"] - pd.Timedelta(hours=hours)
    cases = pd.DataFrame({"case_id": cohort["case_id"], "key": cohort["patient_id"], "start": start})
    engine.register("chosen", pd.DataFrame({"code": chosen.signals, "signal": range(len(chosen.signals))}))
    engine.execute("CREATE OR REPLACE TEMP VIEW events AS FROM shards JOIN chosen USING (code)")
    cut = cut_to_windows(engine, Windows(cases, hours, includes_end=True), chosen.signals, {}, kept)
    return Measured(kept, cut.signals, cut.rejected)


class Labels(Reader[Cohort]):
    version = 1
    reads_release = True

    calendar: CalendarColumns | None
    eras: Eras

    def read(self, given: Given) -> Cohort:
        return build_cohort(given.release, self.calendar, self.eras)

    def checks(self) -> tuple[Check, ...]:
        return (warnings_check("calendar_time", "The cases' times are real, and not shifted for each patient."),)


class OfShards(Reader[T]):
    reads_release = True

    window_hours: int
    codes: list[str] | None
    max_codes: int

    @contextmanager
    def opened(self, given: Given) -> Iterator[tuple[duckdb.DuckDBPyConnection, Chosen]]:
        with with_shards(given, self.window_hours) as engine:
            yield engine, choose(engine, given.cohort, self.codes, self.max_codes)


class StaticFacts(OfShards[Columns]):
    version = 1

    def read(self, given: Given) -> Columns:
        with self.opened(given) as (engine, chosen):
            return Columns(static_predictors(engine, given.cohort, chosen))


class Events(OfShards[Measured]):
    version = 1

    def read(self, given: Given) -> Measured:
        with self.opened(given) as (engine, chosen):
            return events_in_window(engine, given, chosen, self.window_hours)


class NoColumns(Reader[Columns]):
    version = 1

    def read(self, given: Given) -> Columns:
        return Columns(given.cohort[["case_id"]])
