"""The readers of a MEDS data set's cohort, static predictors and measurements. Shards are streamed, never copied."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, T, warnings_check
from rankshift_assets.sources.meds import layout
from rankshift_assets.sources.meds.codes import BIRTH, SelectedCodes, select_codes, untimed_event_counts
from rankshift_assets.sources.meds.cohort import CalendarColumns, build_cohort, validation_cohort
from rankshift_assets.sources.pending import PendingRule
from rankshift_assets.sources.units import refuse_signals_that_change_unit
from rankshift_assets.sources.window import Windows, cut_to_windows

AGE = "age_at_prediction"
AGES = f"""
SELECT case_id, epoch(prediction_time - min(time)) / 86400 / 365.25 AS age
FROM shards JOIN cases USING (key) WHERE starts_with(code, '{BIRTH}') AND time <= prediction_time
GROUP BY case_id, prediction_time
"""
FACTS = """
SELECT code, is_static, case_id, (min(value) + max(value)) / 2 AS value, min(word) AS word FROM known
WHERE list_contains(if(is_static, $static::VARCHAR[], $events::VARCHAR[]), code) GROUP BY ALL
"""


def static_predictors(
    connection: duckdb.DuckDBPyConnection, cohort: pd.DataFrame, selected: SelectedCodes
) -> pd.DataFrame:
    """Return a table of each case's age, static facts, and flags for the events without numbers in its window."""
    case_id = cohort["case_id"]
    static = sorted([*selected.numbers, *selected.categories, *selected.flags])
    rows = connection.execute(FACTS, {"static": static, "events": selected.events}).df().set_index("case_id")
    facts = dict(list(rows.groupby(["code", "is_static"])))
    columns = [case_id]
    age = case_id.map(connection.sql(AGES).df().set_index("case_id")["age"]).astype(float)
    if age[cohort["era"] == "train"].notna().any():
        columns.append(age.rename(AGE))
    for code in static:
        code_rows = facts.get((code, True), rows[:0])
        if code in selected.numbers:
            columns.append(case_id.map(code_rows["value"]).astype(float).rename(code))
        elif code in selected.categories:
            columns.append(case_id.map(code_rows["word"]).astype("str").rename(code))
        else:
            columns.append(case_id.isin(code_rows.index).astype(float).rename(code))
    for code in selected.events:
        code_rows = facts.get((code, False), rows[:0])
        columns.append(case_id.isin(code_rows.index).astype(float).rename(f"{code}_seen"))
    table = pd.concat(columns, axis=1)
    if table.columns.has_duplicates:
        repeated_name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"Two predictors would be called '{repeated_name}'. List the codes to use under 'codes'.")
    return table


def _require_subjects(connection: duckdb.DuckDBPyConnection) -> None:
    """Raise an `InputError` if any label belongs to a subject who has no row in the shards."""
    query = "SELECT count(*), (SELECT count(*) FROM cases) FROM cases ANTI JOIN shards USING (key)"
    ((absent, labels),) = connection.sql(query).fetchall()
    if absent:
        raise InputError(
            f"{absent:,} of {labels:,} labels are of subjects that are in no shard, and would be cases with no"
            " predictors. Check that 'data' has every shard, or take those labels out."
        )


@contextmanager
def with_shards(context: ReadContext, modifiers: list[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a DuckDB connection with the views `shards`, of the data set's events, and `cases`, of the cohort."""
    cases = context.cohort[["case_id", "era", "prediction_time"]].assign(key=context.cohort["patient_id"])
    with context.connect() as connection:
        try:
            layout.open_shards(connection, context.origin("data"), modifiers)
            connection.register("cases", cases)
            _require_subjects(connection)
            yield connection
        except (duckdb.ConversionException, duckdb.InvalidInputException):
            # DuckDB's own message may quote a patient's value.
            raise InputError("A shard is damaged, or has a column of another type than MEDS gives it.") from None


def events_in_window(
    connection: duckdb.DuckDBPyConnection, context: ReadContext, selected: SelectedCodes, hours: int
) -> MeasurementRows:
    """Return the numeric measurements of the selected codes in the `hours` up to and including each prediction time."""
    cohort = context.cohort
    target = context.scratch / "kept.parquet"
    start = cohort["prediction_time"] - pd.Timedelta(hours=hours)
    cases = pd.DataFrame({"case_id": cohort["case_id"], "key": cohort["patient_id"], "start": start})
    connection.register("chosen", pd.DataFrame({"code": selected.signals, "signal": range(len(selected.signals))}))
    connection.execute("CREATE OR REPLACE TEMP VIEW events AS FROM dated JOIN chosen USING (code)")
    windowed = cut_to_windows(connection, Windows(cases, hours, includes_end=True), selected.signals, {}, target)
    return MeasurementRows(target, windowed.signals, windowed.rejected)


class MedsLabelsReader(Reader[Cohort]):
    """Reads the cohort from a MEDS label file, with one case for each label."""

    version = 2
    reads_release = True

    calendar: CalendarColumns | None
    eras: Eras

    def read(self, context: ReadContext) -> Cohort:
        return build_cohort(context.release, self.calendar, self.eras)

    def checks(self) -> tuple[Check, ...]:
        return (warnings_check("calendar_time", "The cases' times are real, and not shifted for each patient."),)


class MedsValidationLabelsReader(MedsLabelsReader):
    """Reads the cohort on which existing models are validated. Shifted dates are dropped, and are no reason to stop."""

    version = 1

    pending: PendingRule

    def read(self, context: ReadContext) -> Cohort:
        return validation_cohort(context.release, self.calendar, self.eras, self.pending)


class ShardReader(Reader[T]):
    """The base class of the readers that select codes from a MEDS data set's events."""

    reads_release = True

    window_hours: int
    codes: list[str] | None
    max_codes: int

    @contextmanager
    def opened(self, context: ReadContext) -> Iterator[tuple[duckdb.DuckDBPyConnection, SelectedCodes]]:
        """Yield a connection with views of the events in the windows, and the codes selected as predictors."""
        modifiers = layout.modifier_columns(context.release)
        with with_shards(context, modifiers) as connection:
            selected = select_codes(connection, context.cohort, self.window_hours, self.codes, self.max_codes)
            yield connection, replace(selected, modifiers=modifiers)


class MedsStaticReader(ShardReader[CaseColumns]):
    """Reads the predictors that have one value for each case, and warns of events that lack a time or a time of day."""

    version = 3

    def read(self, context: ReadContext) -> CaseColumns:
        with self.opened(context) as (connection, selected):
            untimed = untimed_event_counts(connection).sort_values(ascending=False, kind="stable")
            warnings = []
            if len(untimed):
                warnings.append(
                    f"{untimed.sum():,} rows have no time and are no static facts, so they were left out; the most"
                    f" are of '{untimed.index[0]}'"
                )
            if selected.whole_days:
                names = ", ".join(f"'{code}'" for code in selected.whole_days)
                warnings.append(f"the rows at midnight of {names} were taken as dates, and count at the day's end")
            return CaseColumns(static_predictors(connection, context.cohort, selected), warnings=warnings)

    def checks(self) -> tuple[Check, ...]:
        return (warnings_check("events_have_times", "No event lacks its time, or its time of day."),)


class MedsEventsReader(ShardReader[MeasurementRows]):
    """Reads the numeric measurements in each case's window, and refuses a code whose unit changes during the study."""

    version = 4

    same_unit: list[str]

    def read(self, context: ReadContext) -> MeasurementRows:
        with self.opened(context) as (connection, selected):
            measured = events_in_window(connection, context, selected, self.window_hours)
            assert isinstance(measured.rows, Path)
            refuse_signals_that_change_unit(connection, measured.rows, context.cohort, self.same_unit)
            return measured


class EmptyColumnsReader(Reader[CaseColumns]):
    """Returns only the case ids. It stands in for the subgroups and reference scores, which MEDS does not provide."""

    version = 1

    def read(self, context: ReadContext) -> CaseColumns:
        return CaseColumns(context.cohort[["case_id"]])
