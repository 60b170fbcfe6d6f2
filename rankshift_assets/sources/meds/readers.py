"""How each part of a study is read from a MEDS data set. The shards are streamed, and never copied."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import duckdb
import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, T, warnings_check
from rankshift_assets.sources.meds import layout
from rankshift_assets.sources.meds.codes import SelectedCodes, choose, lost_times
from rankshift_assets.sources.meds.cohort import CalendarColumns, build_cohort
from rankshift_assets.sources.meds.static import static_predictors
from rankshift_assets.sources.window import Windows, cut_to_windows


def _require_subjects(engine: duckdb.DuckDBPyConnection) -> None:
    query = "SELECT count(*), (SELECT count(*) FROM cases) FROM cases ANTI JOIN shards USING (key)"
    ((absent, labels),) = engine.sql(query).fetchall()
    if absent:
        raise InputError(
            f"{absent:,} of {labels:,} labels are of subjects that are in no shard, and would be cases with no"
            " predictors. Check that 'data' has every shard, or take those labels out."
        )


@contextmanager
def with_shards(given: ReadContext, modifiers: list[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yields an engine that has the views `shards` and `cases`."""
    cases = given.cohort[["case_id", "era", "prediction_time"]].assign(key=given.cohort["patient_id"])
    with given.connect() as engine:
        try:
            layout.open_shards(engine, given.origin("data"), modifiers)
            engine.register("cases", cases)
            _require_subjects(engine)
            yield engine
        except (duckdb.ConversionException, duckdb.InvalidInputException):
            # DuckDB's own message may quote a patient's value.
            raise InputError("A shard is damaged, or has a column of another type than MEDS gives it.") from None


def events_in_window(
    engine: duckdb.DuckDBPyConnection, given: ReadContext, chosen: SelectedCodes, hours: int
) -> MeasurementRows:
    cohort, kept = given.cohort, given.scratch / "kept.parquet"
    start = cohort["prediction_time"] - pd.Timedelta(hours=hours)
    cases = pd.DataFrame({"case_id": cohort["case_id"], "key": cohort["patient_id"], "start": start})
    engine.register("chosen", pd.DataFrame({"code": chosen.signals, "signal": range(len(chosen.signals))}))
    engine.execute("CREATE OR REPLACE TEMP VIEW events AS FROM dated JOIN chosen USING (code)")
    cut = cut_to_windows(engine, Windows(cases, hours, includes_end=True), chosen.signals, {}, kept)
    return MeasurementRows(kept, cut.signals, cut.rejected)


class MedsLabelsReader(Reader[Cohort]):
    version = 1
    reads_release = True

    calendar: CalendarColumns | None
    eras: Eras

    def read(self, given: ReadContext) -> Cohort:
        return build_cohort(given.release, self.calendar, self.eras)

    def checks(self) -> tuple[Check, ...]:
        return (warnings_check("calendar_time", "The cases' times are real, and not shifted for each patient."),)


class ShardReader(Reader[T]):
    reads_release = True

    window_hours: int
    codes: list[str] | None
    max_codes: int

    @contextmanager
    def opened(self, given: ReadContext) -> Iterator[tuple[duckdb.DuckDBPyConnection, SelectedCodes]]:
        modifiers = layout.modifier_columns(given.release)
        with with_shards(given, modifiers) as engine:
            chosen = choose(engine, given.cohort, self.window_hours, self.codes, self.max_codes)
            yield engine, replace(chosen, modifiers=modifiers)


class MedsStaticReader(ShardReader[CaseColumns]):
    version = 3

    def read(self, given: ReadContext) -> CaseColumns:
        with self.opened(given) as (engine, chosen):
            lost, warnings = lost_times(engine).sort_values(ascending=False, kind="stable"), []
            if len(lost):
                warnings.append(
                    f"{lost.sum():,} rows have no time and are no static facts, so they were left out; the most are of"
                    f" '{lost.index[0]}'"
                )
            if chosen.whole_days:
                names = ", ".join(f"'{code}'" for code in chosen.whole_days)
                warnings.append(f"the rows at midnight of {names} were taken as dates, and count at the day's end")
            return CaseColumns(static_predictors(engine, given.cohort, chosen), warnings=warnings)

    def checks(self) -> tuple[Check, ...]:
        return (warnings_check("events_have_times", "No event lacks its time, or its time of day."),)


class MedsEventsReader(ShardReader[MeasurementRows]):
    version = 3

    def read(self, given: ReadContext) -> MeasurementRows:
        with self.opened(given) as (engine, chosen):
            return events_in_window(engine, given, chosen, self.window_hours)


class EmptyColumnsReader(Reader[CaseColumns]):
    version = 1

    def read(self, given: ReadContext) -> CaseColumns:
        return CaseColumns(given.cohort[["case_id"]])
