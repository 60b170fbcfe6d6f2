"""How each part of a study is read from the user's tables."""

from dataclasses import field
from typing import ClassVar

import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.step import Check
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers, kinds, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, warnings_check
from rankshift_assets.sources.tables import cases, columns, long_table, measurements
from rankshift_assets.sources.tables.outcomes import Outcome
from rankshift_assets.sources.tables.rules import Rules
from rankshift_assets.sources.window import Limits, Windows, cut_to_windows

PLAIN_VALUES = warnings_check("values_are_plain", "No value looks like a code for missing, a bound or free text.")


class CasesReader(Reader[Cohort]):
    version = 2
    reads_release = True

    rules: Rules
    outcome: Outcome
    site: str | None
    coded: list[str]
    """The columns that 'missing' names. A misspelt one would leave its codes in the data."""
    eras: Eras

    def read(self, given: ReadContext) -> Cohort:
        origin = given.origin("cases")
        return cases.build_cohort(origin, self.rules, self.outcome, self.site, self.coded, self.eras)

    def checks(self) -> tuple[Check, ...]:
        about = "The outcome and the time are read as written."
        return (warnings_check("outcome_and_time", about),)


class PredictorsReader(Reader[CaseColumns]):
    version = 2
    reads_release = True
    warns: ClassVar[bool] = True

    rules: Rules
    columns: list[str]
    categorical: list[str]

    def typed(self, column: RawColumn, name: str) -> pd.Series:
        return kinds.predictor(column, categorical=name in self.categorical)

    def read(self, given: ReadContext) -> CaseColumns:
        if not self.columns:
            return CaseColumns(given.cohort.filter(["case_id"]))
        if reserved := [name for name in self.columns if column_key(name) == "case_id"]:
            raise InputError(f"The name '{reserved[0]}' is kept for the identifier. Give it another under 'derive'.")
        faults = ErrorCollector()
        table = self.rules.of_cohort(given.origin("cases"), self.columns, given.cohort, faults)
        read = faults.each(self.columns, lambda name: self.typed(table[name], name).reset_index(drop=True))
        faults.refuse()
        warnings = [text for name in read if self.warns for text in columns.warnings_about(table[name], read[name])]
        return CaseColumns(pd.concat([given.cohort.filter(["case_id"]), pd.DataFrame(read)], axis=1), warnings=warnings)

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,) if self.warns else ()


class SubgroupsReader(PredictorsReader):
    version = 2
    warns = False

    def typed(self, column: RawColumn, name: str) -> pd.Series:
        return columns.as_subgroup(super().typed(column, name))


class ReferenceScoresReader(PredictorsReader):
    version = 2

    def typed(self, column: RawColumn, name: str) -> pd.Series:
        return numbers.numbers(column, bounds=True)


class LongTableReader(Reader[dict[str, int]]):
    version = 4
    reads_release = True

    layout: long_table.Layout

    def read(self, given: ReadContext) -> dict[str, int]:
        found = long_table.extract(given.origin("measurements"), self.layout, given.extract)
        return {"measurements": found.rows}


class WindowReader(Reader[MeasurementRows]):
    version = 4
    reads_release = True
    reads_extract = True

    rules: Rules
    by_patient: bool
    start: str | None
    before: str | None
    window_hours: int
    limits: Limits
    whole_days: dict[str, bool | None] = field(default_factory=dict)
    """For new cases, `Signal.whole_days` as it was in training."""

    def anchors(self, given: ReadContext) -> pd.Series | None:
        """When each case's window starts, or ends."""
        if not (name := self.start or self.before):
            return None
        table = self.rules.of_cohort(given.origin("cases"), [name], given.cohort, ErrorCollector())
        return dates.dates(table[name], self.rules.day_first, self.rules.years).reset_index(drop=True)

    def _keys(self, given: ReadContext) -> pd.Series:
        name = (self.rules.patient if self.by_patient else self.rules.id) or ""
        own = given.cohort["patient_id" if self.by_patient else "case_id"]
        whole = self.rules.with_derived(self.rules.read(given.origin("cases"), [name]), [name])
        every = identifiers.as_written(whole[name]) if name in whole.columns else pd.Series(dtype="str")
        measured = pd.read_parquet(given.extract / "ids.parquet")["id"]
        return measurements.keys_of(own, pd.concat([every, own.astype("str")]), measured)

    def read(self, given: ReadContext) -> MeasurementRows:
        found = long_table.Extracted.model_validate_json((given.extract / "extracted.json").read_bytes())
        faults, windows = ErrorCollector(), given.cohort[["case_id"]].copy()
        with faults.noted():
            windows["key"] = self._keys(given)
        with faults.noted():
            if (anchors := self.anchors(given)) is not None:
                anchors = measurements.on_one_clock(anchors, self.start or self.before or "", found)
                windows["start"] = anchors - pd.Timedelta(hours=self.window_hours if self.before else 0)
        with faults.noted():
            measurements.require_signals(self.limits, found)
        faults.refuse()
        rows, kept, hours = given.extract / "rows.parquet", given.scratch / "kept.parquet", self.window_hours
        with given.connect() as engine:
            if anchors is None:
                whole_days = []
                engine.execute(f"CREATE TEMP VIEW events AS FROM {file_literal(rows)}")
            else:
                whole_days = measurements.open_events(engine, rows, found, self.whole_days)
            cut = cut_to_windows(engine, Windows(windows, hours, bool(self.before)), found.signals, self.limits, kept)
            if not cut.signals:
                cure = "Check 'hour', 'start' or 'before', and 'window_hours'."
                raise InputError(f"measurements: none lies in hours 0 to {hours} of a window. {cure}")
            warnings = measurements.warnings_about(engine, kept, windows, found)
        signals = [each.model_copy(update={"whole_days": each.name in whole_days}) for each in cut.signals]
        warnings += [
            f"the readings of '{name}' at midnight were taken as dates, and count at the day's end"
            for name in whole_days
        ]
        return MeasurementRows(kept, signals, cut.rejected, warnings=warnings)

    def checks(self) -> tuple[Check, ...]:
        return (PLAIN_VALUES,)
