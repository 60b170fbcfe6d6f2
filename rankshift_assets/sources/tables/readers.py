"""How each part of a study is read from the user's tables."""

import itertools
from typing import ClassVar

import numpy as np
import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.step import Check
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources import units
from rankshift_assets.sources.cells import codes, dates, identifiers, kinds, numbers
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.checks import refuse_codes
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, Signal, warnings_check
from rankshift_assets.sources.pending import PendingRule
from rankshift_assets.sources.tables import cases, duplicates, long_table, measurements
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.midnights import TimedRows
from rankshift_assets.sources.tables.outcomes import Outcome
from rankshift_assets.sources.tables.rules import MissingCodes, TableRules, dependencies
from rankshift_assets.sources.window import Limits, Windows, cut_to_windows

PLAIN_VALUES = warnings_check("values_are_plain", "No value looks like a bound or free text.")
MAX_UNBANDED = 10


def _column_warnings(column: RawColumn, read: pd.Series) -> list[str]:
    name = column.name
    if not pd.api.types.is_numeric_dtype(read):
        count = read.nunique()
        too_many = count > kinds.FEW_CATEGORIES and 2 * count > read.count()
        return [f"'{name}' has {count:,} categories among {read.count():,} cases; is it free text?"] if too_many else []
    count = numbers.count_bounds(column)
    return [f"{count:,} values of '{name}' are bounds, written with < or >, and were read as their number"] * bool(
        count
    )


def _round_cut(cut: float, tolerance: float) -> float:
    """Return the number with four significant digits, or with as many more as bring it within the tolerance."""
    rounded = (float(f"{cut:.{digits}g}") for digits in range(4, 18))
    return next(number for number in rounded if abs(number - cut) <= tolerance)


def _as_subgroup(column: pd.Series) -> pd.Series:
    """Return a column as subgroup labels. A number with many values is cut at its quartiles."""
    if not pd.api.types.is_numeric_dtype(column):
        return column
    if column.nunique() <= MAX_UNBANDED:
        return column.map("{:.15g}".format, na_action="ignore").astype("str")
    quartiles = column.quantile([0.25, 0.5, 0.75])
    # Two quartiles that differ must not be rounded to one cut.
    gaps = np.diff(np.unique([column.min(), *quartiles, column.max()]))
    cuts = sorted({_round_cut(cut, gaps.min() / 4) for cut in quartiles})
    labels = [
        f"under {cuts[0]:.15g}",
        *(f"{low:.15g} to under {high:.15g}" for low, high in itertools.pairwise(cuts)),
        f"{cuts[-1]:.15g} or more",
    ]
    return pd.cut(column, [-np.inf, *cuts, np.inf], right=False, labels=labels)


class CasesReader(Reader[Cohort]):
    version = 5
    reads_release = True

    rules: TableRules
    outcome: Outcome
    site: str | None
    coded: list[str]
    """The columns that 'missing' names. A misspelt one would leave its codes in the data."""
    repeat: cases.RepeatRule
    eras: Eras | None
    pending: PendingRule | None
    months_confirmed: list[str]
    needs_calendar: bool

    def read(self, context: ReadContext) -> Cohort:
        source = CaseTable(context.origin("cases"), self.rules)
        return cases.build_cohort(
            source,
            self.outcome,
            site=self.site,
            coded=self.coded,
            repeat=self.repeat,
            eras=self.eras,
            pending=self.pending,
            months_confirmed=self.months_confirmed,
            needs_calendar=self.needs_calendar,
        )

    def checks(self) -> tuple[Check, ...]:
        about = "The outcome and the time are read as written."
        return (warnings_check("outcome_and_time", about),)


class PredictorsReader(Reader[CaseColumns]):
    version = 5
    reads_release = True
    is_checked: ClassVar[bool] = True

    rules: TableRules
    columns: list[str]
    categorical: list[str]
    not_missing: MissingCodes
    same_unit: list[str]
    compared: list[str]
    """The columns in which copies under new ids are sought."""

    def settle(self, column: RawColumn) -> ColumnType:
        return kinds.settle(column, categorical=column_key(column.name) in map(column_key, self.categorical))

    def typed(self, column: RawColumn, schema: Schema) -> pd.Series:
        read = kinds.read(column, schema.type_of(column, self.settle))
        if self.is_checked and pd.api.types.is_numeric_dtype(read):
            subject = f"{column.place}, column '{column.name}'"
            vouched = self.not_missing.of(column.name)
            refuse_codes(subject, read.value_counts(), vouched, "list it under 'missing'")
        return read

    def _refuse_labelled_codes(self, table: RawTable, name: str, read: pd.Series) -> None:
        """Refuse labelled codes for unknown that became numbers: in the column, or in those that it is derived from."""
        with_number = np.flatnonzero(read.notna())
        for origin in dependencies([name], self.rules.derive)[0]:
            if table[origin].labels and column_key(origin) not in self.rules.as_text:
                vouched = self.not_missing.of(name) + self.not_missing.of(origin)
                codes.refuse_labelled_codes(table[origin].take(with_number), vouched)

    def _checked(self, table: RawTable, name: str, schema: Schema, cohort: pd.DataFrame) -> pd.Series:
        read = self.typed(table[name], schema).reset_index(drop=True)
        if schema.type_of(table[name], self.settle).kind != "number":
            return read
        self._refuse_labelled_codes(table, name, read)
        if self.is_checked and "time" in cohort and not units.is_vouched(name, self.same_unit):
            time = cohort["time"].reset_index(drop=True)
            cure = "convert the values to one unit under 'derive'"
            units.refuse_unit_change(f"{table.place}, column '{name}'", read, time, cure)
        return read

    def read(self, context: ReadContext) -> CaseColumns:
        if reserved := [name for name in self.columns if column_key(name) == "case_id"]:
            raise InputError(f"The name '{reserved[0]}' is kept for the identifier. Give it another under 'derive'.")
        if not self.columns:
            return CaseColumns(context.cohort.filter(["case_id"]))
        errors = ErrorCollector()
        source = CaseTable(context.origin("cases"), self.rules)
        table = source.of_cohort(list(dict.fromkeys(self.columns + self.compared)), context.cohort, errors)
        read = errors.each(self.columns, lambda name: self._checked(table, name, source.schema, context.cohort))
        errors.refuse()
        duplicates.refuse_copies_under_new_ids(table, self.compared, context.cohort)
        return CaseColumns(
            pd.concat([context.cohort.filter(["case_id"]), pd.DataFrame(read)], axis=1),
            warnings=[text for name in read if self.is_checked for text in _column_warnings(table[name], read[name])],
            schema=source.schema.columns,
        )

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,) if self.is_checked else ()


class SubgroupsReader(PredictorsReader):
    version = 4
    is_checked = False

    def typed(self, column: RawColumn, schema: Schema) -> pd.Series:
        return _as_subgroup(super().typed(column, schema))


class ReferenceScoresReader(PredictorsReader):
    version = 4

    def settle(self, column: RawColumn) -> ColumnType:
        return numbers.settle(column)


class RiskReader(Reader[pd.Series]):
    """Reads a column of risks for the cohort's cases. With no `column`, it gives their rows in the file."""

    version = 3
    reads_release = True

    rules: TableRules
    column: str | None
    compared: list[str]
    """The columns in which copies under new ids are sought."""

    def read(self, context: ReadContext) -> pd.Series:
        errors = ErrorCollector()
        source = CaseTable(context.origin("cases"), self.rules)
        names = list(dict.fromkeys(filter(None, [self.column, *self.compared])))
        table = source.of_cohort(names, context.cohort, errors)
        errors.refuse()
        if all(name in table.columns for name in names):
            duplicates.refuse_copies_under_new_ids(table, self.compared, context.cohort)
        if self.column is None:
            return pd.Series(table.rows)
        risk = numbers.numbers(column := table[self.column])
        cure = "Under 'derive', divide a percentage by 100. A code for unknown belongs under 'missing', and a score in"
        column.refuse_rows(
            (risk < 0) | (risk > 1), f"a risk lies between 0 and 1. {cure} points under 'reference_scores'."
        )
        return risk.reset_index(drop=True)


class LongTableReader(Reader[dict[str, int]]):
    version = 6
    reads_release = True

    layout: long_table.LongTableLayout

    def read(self, context: ReadContext) -> dict[str, int]:
        found = long_table.extract(context.origin("measurements"), self.layout, context.extract)
        return {"measurements": found.rows}


class WindowReader(Reader[MeasurementRows]):
    version = 6
    reads_release = True
    reads_extract = True

    rules: TableRules
    by_patient: bool
    start: str | None
    before: str | None
    window_hours: int
    limits: Limits
    plausibility: measurements.Plausibility

    def anchors(self, source: CaseTable, cohort: pd.DataFrame) -> pd.Series | None:
        """Return when each case's window starts, or ends."""
        if not (name := self.start or self.before):
            return None
        return source.dates(source.of_cohort([name], cohort, ErrorCollector())[name]).reset_index(drop=True)

    def _keys(self, source: CaseTable, context: ReadContext, *, are_new: bool) -> pd.Series:
        name = (self.rules.patient if self.by_patient else self.rules.id) or ""
        own = context.cohort["patient_id" if self.by_patient else "case_id"]
        whole = source.with_derived(source.read([name]), [name])
        every = identifiers.id_text(whole[name]) if name in whole.columns else pd.Series(dtype="str")
        measured = pd.read_parquet(context.extract / "ids.parquet")["id"]
        return measurements.join_keys(own, pd.concat([every, own.astype("str")]), measured, are_new=are_new)

    def in_windows(
        self, context: ReadContext, source: CaseTable, trained: list[Signal] | None = None
    ) -> MeasurementRows:
        """Cut the extract to the cohort's windows. New cases come with the signals as they were `trained` on."""
        found = long_table.ExtractSummary.model_validate_json((context.extract / "extracted.json").read_bytes())
        errors = ErrorCollector()
        windows = context.cohort[["case_id"]].copy()
        with errors.noted():
            if (anchors := self.anchors(source, context.cohort)) is not None:
                on_one_clock = measurements.to_common_time_zone(anchors, self.start or self.before or "", found)
                windows["start"] = on_one_clock - pd.Timedelta(hours=self.window_hours if self.before else 0)
        with errors.noted():
            windows["key"] = self._keys(source, context, are_new=trained is not None)
        if trained is None:
            with errors.noted():
                measurements.require_signals(self.limits, found)
        errors.refuse()
        rows = context.extract / "rows.parquet"
        kept = context.scratch / "kept.parquet"
        hours = self.window_hours
        with context.connect() as connection:
            if anchors is None:
                whole_days = []
                connection.execute(f"CREATE TEMP VIEW events AS FROM {file_literal(rows)}")
            else:
                timed = TimedRows(connection, rows, found, self.rules.time_zone)
                if trained:
                    whole_days = timed.whole_days_as_trained({signal.name: signal.whole_days for signal in trained})
                else:
                    whole_days = timed.find_whole_days()
                timed.open_events(whole_days, windows_have_zone=dates.has_zone(anchors))
            cut = cut_to_windows(
                connection, Windows(windows, hours, bool(self.before)), found.signals, self.limits, kept
            )
            if trained is None:
                self.plausibility.require(connection, kept, cut, hours, context.cohort)
        signals = [each.model_copy(update={"whole_days": each.name in whole_days}) for each in cut.signals]
        warnings = measurements.warnings_about(windows, found) + [
            f"the readings of '{name}' at midnight were taken as dates, and count at the day's end"
            for name in whole_days
        ]
        return MeasurementRows(
            kept, signals, cut.rejected, warnings=warnings, schema=source.schema.columns + found.columns
        )

    def read(self, context: ReadContext) -> MeasurementRows:
        return self.in_windows(context, CaseTable(context.origin("cases"), self.rules))

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,)
