"""How each part of a study is read from the user's tables."""

import itertools
from dataclasses import field
from typing import ClassVar

import numpy as np
import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.step import Check
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers, kinds, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.checks import sentinel_codes
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, warnings_check
from rankshift_assets.sources.tables import cases, long_table, measurements
from rankshift_assets.sources.tables.outcomes import Outcome
from rankshift_assets.sources.tables.rules import TableRules
from rankshift_assets.sources.window import Limits, Windows, cut_to_windows

PLAIN_VALUES = warnings_check("values_are_plain", "No value looks like a code for missing, a bound or free text.")
MAX_UNBANDED = 10


def _column_warnings(column: RawColumn, read: pd.Series) -> list[str]:
    name = column.name
    if not pd.api.types.is_numeric_dtype(read):
        count = read.nunique()
        too_many = count > kinds.FEW_CATEGORIES and 2 * count > read.count()
        return [f"'{name}' has {count:,} categories among {read.count():,} cases; is it free text?"] if too_many else []
    warnings = [
        f"'{name}' often has {code}, far from its other values; if that means unknown, list it under 'missing'"
        for code in sentinel_codes(read.value_counts())
    ]
    if count := numbers.count_bounds(column):
        warnings.append(f"{count:,} values of '{name}' are bounds, written with < or >, and were read as their number")
    return warnings


def _as_subgroup(column: pd.Series) -> pd.Series:
    """Return a column as subgroup labels. A number with many values is cut at its quartiles."""
    if not pd.api.types.is_numeric_dtype(column):
        return column
    if column.nunique() <= MAX_UNBANDED:
        return column.map("{:g}".format, na_action="ignore").astype("str")
    cuts = sorted({float(f"{cut:.4g}") for cut in column.quantile([0.25, 0.5, 0.75])})
    labels = [
        f"under {cuts[0]:g}",
        *(f"{low:g} to under {high:g}" for low, high in itertools.pairwise(cuts)),
        f"{cuts[-1]:g} or more",
    ]
    return pd.cut(column, [-np.inf, *cuts, np.inf], right=False, labels=labels)


class CasesReader(Reader[Cohort]):
    version = 2
    reads_release = True

    rules: TableRules
    outcome: Outcome
    site: str | None
    coded: list[str]
    """The columns that 'missing' names. A misspelt one would leave its codes in the data."""
    eras: Eras

    def read(self, context: ReadContext) -> Cohort:
        origin = context.origin("cases")
        return cases.build_cohort(origin, self.rules, self.outcome, self.site, self.coded, self.eras)

    def checks(self) -> tuple[Check, ...]:
        about = "The outcome and the time are read as written."
        return (warnings_check("outcome_and_time", about),)


class PredictorsReader(Reader[CaseColumns]):
    version = 2
    reads_release = True
    warns: ClassVar[bool] = True

    rules: TableRules
    columns: list[str]
    categorical: list[str]

    def typed(self, column: RawColumn, name: str) -> pd.Series:
        return kinds.predictor(column, categorical=name in self.categorical)

    def read(self, context: ReadContext) -> CaseColumns:
        if not self.columns:
            return CaseColumns(context.cohort.filter(["case_id"]))
        if reserved := [name for name in self.columns if column_key(name) == "case_id"]:
            raise InputError(f"The name '{reserved[0]}' is kept for the identifier. Give it another under 'derive'.")
        errors = ErrorCollector()
        table = self.rules.of_cohort(context.origin("cases"), self.columns, context.cohort, errors)
        read = errors.each(self.columns, lambda name: self.typed(table[name], name).reset_index(drop=True))
        errors.refuse()
        warnings = [text for name in read if self.warns for text in _column_warnings(table[name], read[name])]
        return CaseColumns(
            pd.concat([context.cohort.filter(["case_id"]), pd.DataFrame(read)], axis=1), warnings=warnings
        )

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,) if self.warns else ()


class SubgroupsReader(PredictorsReader):
    version = 2
    warns = False

    def typed(self, column: RawColumn, name: str) -> pd.Series:
        return _as_subgroup(super().typed(column, name))


class ReferenceScoresReader(PredictorsReader):
    version = 2

    def typed(self, column: RawColumn, name: str) -> pd.Series:
        return numbers.numbers(column, bounds=True)


class LongTableReader(Reader[dict[str, int]]):
    version = 4
    reads_release = True

    layout: long_table.LongTableLayout

    def read(self, context: ReadContext) -> dict[str, int]:
        found = long_table.extract(context.origin("measurements"), self.layout, context.extract)
        return {"measurements": found.rows}


class WindowReader(Reader[MeasurementRows]):
    version = 4
    reads_release = True
    reads_extract = True

    rules: TableRules
    by_patient: bool
    start: str | None
    before: str | None
    window_hours: int
    limits: Limits
    whole_days: dict[str, bool | None] = field(default_factory=dict)
    """For new cases, `Signal.whole_days` as it was in training."""

    def anchors(self, context: ReadContext) -> pd.Series | None:
        """Return when each case's window starts, or ends."""
        if not (name := self.start or self.before):
            return None
        table = self.rules.of_cohort(context.origin("cases"), [name], context.cohort, ErrorCollector())
        return dates.dates(table[name], self.rules.day_first, self.rules.years).reset_index(drop=True)

    def _keys(self, context: ReadContext) -> pd.Series:
        name = (self.rules.patient if self.by_patient else self.rules.id) or ""
        own = context.cohort["patient_id" if self.by_patient else "case_id"]
        whole = self.rules.with_derived(self.rules.read(context.origin("cases"), [name]), [name])
        every = identifiers.id_text(whole[name]) if name in whole.columns else pd.Series(dtype="str")
        measured = pd.read_parquet(context.extract / "ids.parquet")["id"]
        return measurements.join_keys(own, pd.concat([every, own.astype("str")]), measured)

    def read(self, context: ReadContext) -> MeasurementRows:
        found = long_table.ExtractSummary.model_validate_json((context.extract / "extracted.json").read_bytes())
        errors, windows = ErrorCollector(), context.cohort[["case_id"]].copy()
        with errors.noted():
            windows["key"] = self._keys(context)
        with errors.noted():
            if (anchors := self.anchors(context)) is not None:
                anchors = measurements.to_common_time_zone(anchors, self.start or self.before or "", found)
                windows["start"] = anchors - pd.Timedelta(hours=self.window_hours if self.before else 0)
        with errors.noted():
            measurements.require_signals(self.limits, found)
        errors.refuse()
        rows, kept, hours = context.extract / "rows.parquet", context.scratch / "kept.parquet", self.window_hours
        with context.connect() as connection:
            if anchors is None:
                whole_days = []
                connection.execute(f"CREATE TEMP VIEW events AS FROM {file_literal(rows)}")
            else:
                whole_days = measurements.open_events(connection, rows, found, self.whole_days)
            cut = cut_to_windows(
                connection, Windows(windows, hours, bool(self.before)), found.signals, self.limits, kept
            )
            if not cut.signals:
                hint = "Check 'hour', 'start' or 'before', and 'window_hours'."
                raise InputError(f"measurements: none lies in hours 0 to {hours} of a window. {hint}")
            warnings = measurements.warnings_about(connection, kept, windows, found)
        signals = [each.model_copy(update={"whole_days": each.name in whole_days}) for each in cut.signals]
        warnings += [
            f"the readings of '{name}' at midnight were taken as dates, and count at the day's end"
            for name in whole_days
        ]
        return MeasurementRows(kept, signals, cut.rejected, warnings=warnings)

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,)
