"""The readers that take a study's cohort, predictors, subgroups, risks and measurements from the user's tables."""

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
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.input_rules import InputRules
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, Signal, warnings_check
from rankshift_assets.sources.missing_codes import refuse_codes
from rankshift_assets.sources.tables import cases, duplicates, exclusions, long_table, measurements
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.midnights import TimedRows
from rankshift_assets.sources.tables.outcomes import Outcome
from rankshift_assets.sources.tables.rules import MissingCodes, TableRules, dependencies
from rankshift_assets.sources.window import Limits, Windows, cut_to_windows

PLAIN_VALUES = warnings_check("values_are_plain", "No value looks like a bound or free text.")
MOST_CLASS_LABELS = 3
"""The most distinct values at which a column of risks that holds both 0 and 1 is refused as being class labels."""
MAX_UNBANDED = 10
"""A numeric subgroup column with more distinct values than this is cut into bands at its quartiles."""


def column_warnings(column: RawColumn, values: pd.Series) -> list[str]:
    """Return a warning if a predictor looks like free text, or if some of its numbers were bounds such as <0.01."""
    name = column.name
    if pd.api.types.is_numeric_dtype(values):
        bounds = numbers.count_bounds(column)
        if bounds:
            return [f"{bounds:,} values of '{name}' are bounds, written with < or >, and were read as their number"]
        return []
    categories = values.nunique()
    if categories > kinds.FEW_CATEGORIES and 2 * categories > values.count():
        return [f"'{name}' has {categories:,} categories among {values.count():,} cases; is it free text?"]
    return []


def _round_cut(cut: float, tolerance: float) -> float:
    """Round `cut` to four significant digits, or to as many more as are needed to move it by at most `tolerance`."""
    rounded = (float(f"{cut:.{digits}g}") for digits in range(4, 18))
    return next(number for number in rounded if abs(number - cut) <= tolerance)


def as_subgroup(column: pd.Series) -> pd.Series:
    """Return a column as subgroup labels. A numeric column with many values is cut into bands at its quartiles."""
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
    """Reads the cohort from the table of cases."""

    version = 8
    reads_release = True

    rules: TableRules
    outcome: Outcome
    site: str | None
    coded: list[str]
    """The names of the columns for which the study lists codes for a missing value, under `missing`.

    Each column must exist, because with a misspelt name its codes, such as 999, would be read as real values.
    """
    repeat: cases.RepeatRule
    eras: Eras | None
    validation: cases.ValidationRules | None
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
            validation=self.validation,
            months_confirmed=self.months_confirmed,
            needs_calendar=self.needs_calendar,
        )

    def checks(self) -> tuple[Check, ...]:
        about = "The outcome and the time are read as written."
        return (warnings_check("outcome_and_time", about),)


class PredictorsReader(Reader[CaseColumns]):
    """Reads the static predictors of the cohort's cases from the table of cases."""

    version = 5
    reads_release = True
    is_checked: ClassVar[bool] = True
    """Whether the columns are checked for codes such as 999, changes of unit, bounds and free text."""

    rules: TableRules
    columns: list[str]
    categorical: list[str]
    not_missing: MissingCodes
    same_unit: list[str]
    compared: list[str]
    """The columns in which cases are compared, to find rows that were loaded twice under different ids."""

    def settle(self, column: RawColumn) -> ColumnType:
        """Infer a column's type from its cells, unless the study lists the column as categorical."""
        return kinds.settle(column, categorical=column_key(column.name) in map(column_key, self.categorical))

    def parse(self, column: RawColumn, schema: Schema) -> pd.Series:
        values = kinds.read(column, schema.type_of(column, self.settle))
        if self.is_checked and pd.api.types.is_numeric_dtype(values):
            subject = f"{column.place}, column '{column.name}'"
            true_values = self.not_missing.of(column.name)
            refuse_codes(subject, values.value_counts(), true_values, "list it under 'missing'")
        return values

    def _refuse_labelled_codes(self, table: RawTable, name: str, values: pd.Series) -> None:
        """Raise an InputError if a predictor, or a column that it is derived from, has a code labelled unknown."""
        with_number = np.flatnonzero(values.notna())
        for source_column in dependencies([name], self.rules.derive).file_columns:
            if table[source_column].labels and column_key(source_column) not in self.rules.as_text:
                true_values = self.not_missing.of(name) + self.not_missing.of(source_column)
                codes.refuse_labelled_codes(table[source_column].take(with_number), true_values)

    def _parse_and_check(self, table: RawTable, name: str, schema: Schema, cohort: pd.DataFrame) -> pd.Series:
        values = self.parse(table[name], schema).reset_index(drop=True)
        if schema.type_of(table[name], self.settle).kind != "number":
            return values
        self._refuse_labelled_codes(table, name, values)
        if self.is_checked and "time" in cohort and not units.is_vouched(name, self.same_unit):
            time = cohort["time"].reset_index(drop=True)
            hint = "convert the values to one unit under 'derive'"
            units.refuse_unit_change(f"{table.place}, column '{name}'", values, time, hint)
        return values

    def read(self, context: ReadContext) -> CaseColumns:
        if reserved := [name for name in self.columns if column_key(name) == "case_id"]:
            raise InputError(f"The name '{reserved[0]}' is kept for the identifier. Give it another under 'derive'.")
        if not self.columns:
            return CaseColumns(context.cohort.filter(["case_id"]))
        errors = ErrorCollector()
        source = CaseTable(context.origin("cases"), self.rules)
        names = list(dict.fromkeys(self.columns + self.compared))
        whole = source.read(names)
        table = source.cohort_rows(whole, names, context.cohort, errors)
        values = errors.read_all(
            self.columns, lambda name: self._parse_and_check(table, name, source.schema, context.cohort)
        )
        errors.refuse()
        duplicates.refuse_copies_under_new_ids(table, self.compared, context.cohort)
        warnings = []
        if self.is_checked:
            for name in values:
                warnings += column_warnings(table[name], values[name])
        frame = pd.concat([context.cohort.filter(["case_id"]), pd.DataFrame(values)], axis=1)
        excluded = None
        if not context.cohort.empty:
            excluded = exclusions.excluded_columns(source, whole, table, context.cohort["case_id"], self.columns)
        return CaseColumns(frame, warnings=warnings, schema=source.schema.columns, excluded=excluded)

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,) if self.is_checked else ()


class SubgroupsReader(PredictorsReader):
    """Reads the columns that define subgroups, as labels. Numbers with many values are cut into bands."""

    version = 4
    is_checked = False

    def parse(self, column: RawColumn, schema: Schema) -> pd.Series:
        return as_subgroup(super().parse(column, schema))


class ReferenceScoresReader(PredictorsReader):
    """Reads existing clinical scores, with which the models are compared, as numbers."""

    version = 4

    def settle(self, column: RawColumn) -> ColumnType:
        return numbers.settle(column)


def _require_risks(column: RawColumn, risk: pd.Series) -> None:
    """Raise an InputError if a column that should hold probabilities holds percentages, points or predicted classes."""
    column.refuse_rows(
        (risk < 0) | (risk > 1),
        "a risk lies between 0 and 1. Under 'derive', divide a percentage by 100. A code for unknown belongs under"
        " 'missing'. For points, or any score that is no probability, give --score in place of --risk (in a study"
        " file, score in place of column).",
    )
    distinct = set(numbers.coerce_numbers(column)) if len(column.values) <= MOST_CLASS_LABELS else None
    if distinct and (distinct <= {0, 1} or distinct >= {0, 1}):
        column.refuse_all(
            "only 0 and 1, or one value between them, which are labels and not probabilities. Give the model's risks."
            " To judge the labels as alerts, give --score in place of --risk (in a study file, score in place of"
            " column)."
        )


class RiskReader(Reader[pd.Series]):
    """Reads an existing model's risk or points for each case of the cohort, from `column` of the table of cases.

    If `column` is None, the result holds each case's row number in the file instead.
    """

    version = 4
    reads_release = True

    rules: TableRules
    column: str | None
    compared: list[str]
    """The columns in which cases are compared, to find rows that were loaded twice under different ids."""
    is_probability: bool = True
    """Whether the scores are risks from 0 to 1. Any number is accepted otherwise."""

    def read(self, context: ReadContext) -> pd.Series:
        errors = ErrorCollector()
        source = CaseTable(context.origin("cases"), self.rules)
        names = list(dict.fromkeys(name for name in [self.column, *self.compared] if name))
        table = source.of_cohort(names, context.cohort, errors)
        errors.refuse()
        if all(name in table.columns for name in names):
            duplicates.refuse_copies_under_new_ids(table, self.compared, context.cohort)
        if self.column is None:
            return pd.Series(table.rows)
        column = table[self.column]
        risk = numbers.numbers(column)
        if self.is_probability:
            _require_risks(column, risk)
        return risk.reset_index(drop=True)


class LongTableReader(Reader[dict[str, int]]):
    """Parses the whole table of measurements into the extract's folder, and returns the number of readings."""

    version = 6
    reads_release = True

    layout: long_table.LongTableLayout

    def read(self, context: ReadContext) -> dict[str, int]:
        summary = long_table.extract(context.origin("measurements"), self.layout, context.extract)
        return {"measurements": summary.rows}


class WindowReader(Reader[MeasurementRows]):
    """Reads, from the parsed measurements, the readings that lie in each case's observation window."""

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
        """Return the timestamp at which each case's observation window starts or ends, in the cohort's order.

        It comes from the column that the study names as `start` or as `before`. Return None if the study names neither.
        """
        name = self.start or self.before
        if not name:
            return None
        table = source.of_cohort([name], cohort, ErrorCollector())
        return source.dates(table[name]).reset_index(drop=True)

    def _keys(self, source: CaseTable, context: ReadContext, *, are_new: bool) -> pd.Series:
        """Return, for each case of the cohort, the number `key` that marks its rows in the parsed file of measurements.

        A case without measurements gets -1. `are_new` says that the cases are being scored, and not trained on.
        """
        name = (self.rules.patient if self.by_patient else self.rules.id) or ""
        cohort_ids = context.cohort["patient_id" if self.by_patient else "case_id"]
        whole = source.with_derived(source.read([name]), [name])
        file_ids = identifiers.id_text(whole[name]) if name in whole.columns else pd.Series(dtype="str")
        measured_ids = pd.read_parquet(context.extract / "ids.parquet")["id"]
        all_ids = pd.concat([file_ids, cohort_ids.astype("str")])
        return measurements.join_keys(cohort_ids, all_ids, measured_ids, are_new=are_new)

    def in_windows(
        self,
        context: ReadContext,
        source: CaseTable,
        trained: list[Signal] | None = None,
        input_rules: InputRules | None = None,
    ) -> MeasurementRows:
        """Return the measurements that lie inside each case's observation window.

        For new cases, `trained` holds the signals as they were in training. `input_rules` are given for a model of
        MIMIC-IV or MEDS, and say whether readings at the window's very end, and readings without a value, are kept.
        """
        summary = long_table.ExtractSummary.model_validate_json((context.extract / "extracted.json").read_bytes())
        errors = ErrorCollector()
        windows = context.cohort[["case_id"]].copy()
        with errors.noted():
            anchors = self.anchors(source, context.cohort)
            if anchors is not None:
                naive_anchors = measurements.to_common_time_zone(anchors, self.start or self.before or "", summary)
                windows["start"] = naive_anchors - pd.Timedelta(hours=self.window_hours if self.before else 0)
        with errors.noted():
            windows["key"] = self._keys(source, context, are_new=trained is not None)
        if trained is None:
            with errors.noted():
                measurements.require_signals(self.limits, summary)
        errors.refuse()
        rows = context.extract / "rows.parquet"
        kept = context.scratch / "kept.parquet"
        hours = self.window_hours
        with context.connect() as connection:
            if anchors is None:
                whole_days = []
                connection.execute(f"CREATE TEMP VIEW events AS FROM {file_literal(rows)}")
            else:
                timed = TimedRows(connection, rows, summary, self.rules.time_zone)
                if trained:
                    whole_days = timed.whole_days_as_trained({signal.name: signal.whole_days for signal in trained})
                else:
                    whole_days = timed.find_whole_days()
                timed.open_events(whole_days, windows_have_zone=dates.has_zone(anchors))
            spans = Windows(windows, hours, bool(self.before))
            if input_rules:
                spans = Windows(windows, hours, input_rules.includes_end, input_rules.keeps_blanks)
            cut = cut_to_windows(connection, spans, summary.signals, self.limits, kept)
            if input_rules and self.plausibility.hour:
                self.plausibility.require_hours(connection, hours)
            if trained is None:
                self.plausibility.require(connection, kept, cut, hours, context.cohort)
        signals = [signal.model_copy(update={"whole_days": signal.name in whole_days}) for signal in cut.signals]
        warnings = measurements.warnings_about(windows, summary)
        for name in whole_days:
            warnings.append(f"the readings of '{name}' at midnight were taken as dates, and count at the day's end")
        return MeasurementRows(
            kept, signals, cut.rejected, warnings=warnings, schema=source.schema.columns + summary.columns
        )

    def read(self, context: ReadContext) -> MeasurementRows:
        return self.in_windows(context, CaseTable(context.origin("cases"), self.rules))

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,)
