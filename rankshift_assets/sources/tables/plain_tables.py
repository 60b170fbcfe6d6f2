"""Reads the inputs of a model of MIMIC-IV or MEDS from another hospital's tables of cases and measurements."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import pandas as pd

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import kinds
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.cells.table import TableFile
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import NO_ERAS
from rankshift_assets.sources.input_rules import InputRule, InputRules, OutsideLimits
from rankshift_assets.sources.interface import FittedSchema, NewCases, ReadContext, Signal
from rankshift_assets.sources.tables import long_table
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.new_cases import read_new_cases, without_outcome
from rankshift_assets.sources.tables.rules import MAX_CASES
from rankshift_assets.sources.tables.source import TablesSource


def standard_layout(cases: Path, measurements: Path, window_hours: int) -> Json:
    """Return the keys of a study's `source` for tables whose columns have the names that a model's card gives."""
    columns = {"signal": "signal", "value": "value", "hour": "hour"}
    return {
        "kind": "tables",
        "cases": str(cases),
        "id": "case_id",
        "outcome": "outcome",
        "measurements": {"path": str(measurements), **columns, "window_hours": window_hours},
    }


def _numbers(column: RawColumn, rule: InputRule) -> pd.Series:
    """Parse the column of a numeric predictor. Words such as yes and false count as 1 and 0."""
    is_yes, is_no = kinds.yes_or_no(column)
    if rule.is_flag:
        column.refuse(~(is_yes | is_no), f"the model takes only 1, 0 or a blank here. Its card says: {rule.meaning}.")
    if (is_yes | is_no).all():
        return column.by_row(is_yes.astype(float)).astype(float)
    return kinds.read(column, ColumnType(kind="number"))


class PlainTables(TablesSource):
    """Reads the inputs of a MIMIC-IV or MEDS model from another hospital's table of cases and table of measurements.

    The fields say which columns hold the ids, times and values. The predictors and signals must have the model's names.
    """

    @classmethod
    def laid_out_as(cls, source: TablesSource) -> Self:
        return cls.model_construct(**dict(source))

    @classmethod
    def standard(cls, window_hours: int) -> Self:
        """Return the layout that a model's card describes. Its paths are placeholders, and are never opened."""
        return cls.model_validate(standard_layout(Path("cases"), Path("measurements"), window_hours))

    def _given_columns(self, context: ReadContext, names: list[str]) -> list[str]:
        """Return those of the `names` that the table of cases has as columns, or that the study derives."""
        wanted = dict.fromkeys([self.id or "case_id", *names], ())
        header = TableFile(context.origin("cases"), wanted, MAX_CASES, self.format).sheet.header
        available = {column_key(name) for name in [*header, *self.derive]}
        return [name for name in names if column_key(name) in available]

    def _static(
        self, context: ReadContext, source: CaseTable, schema: FittedSchema, rules: InputRules
    ) -> tuple[NewCases, pd.DataFrame]:
        """Return the cases with all the static predictors of `schema`, and a frame of their ids.

        A predictor for which the table has no column is missing for every case.
        """
        given = self._given_columns(context, list(schema.static))

        def parse(column: RawColumn) -> pd.Series:
            if schema.static[column.name] == "category":
                return kinds.categories(column, declared=True)
            return _numbers(column, rules.of(column.name))

        to_read = schema.model_copy(update={"static": {name: schema.static[name] for name in given}, "columns": []})
        patient = self.patient if self.joins_by_patient else None
        new, cohort = read_new_cases(
            source, to_read, patient, skips_repeated_ids=context.skips_repeated_ids, parse_column=parse
        )
        absent = [name for name in schema.static if name not in given]
        static = new.static.reindex(columns=["case_id", *schema.static])
        static = static.astype({name: "str" for name in absent if schema.static[name] == "category"})
        outside_limits = {}
        for name in given:
            limits = rules.of(name).limits
            if limits and schema.static[name] == "number":
                is_outside = static[name].notna() & ~static[name].between(*limits)
                outside_limits[name] = OutsideLimits(int(is_outside.sum()), int(static[name].count()))
                static[name] = static[name].mask(is_outside)
        return replace(new, static=static, absent_columns=absent, outside_limits=outside_limits), cohort

    def read_inputs(self, context: ReadContext, schema: FittedSchema, rules: InputRules, window_hours: int) -> NewCases:
        """Read the static predictors and signals of `schema`, and treat them by the `rules` of the model's source."""
        measurements = self.measurements
        if measurements is None or "measurements" not in context.origins:
            raise InputError(
                "This model reads measurements too. Give their table, with the columns that its card lists."
            )
        if measurements.window_hours != window_hours:
            raise InputError(f"source.measurements.window_hours: the model's window is {window_hours} hours.")
        table_rules = without_outcome(self._rules(NO_ERAS), self.outcome_definition.columns)
        source = CaseTable(context.origin("cases"), table_rules)
        new, cohort = self._static(context, source, schema, rules)
        names = list(dict.fromkeys([*(signal.name for signal in schema.signals), *rules.parts]))
        layout = replace(self._layout(measurements, NO_ERAS), signals=measurements.columns or names)
        summary = long_table.extract(context.origin("measurements"), layout, context.extract, Schema("measurements"))
        signals = [Signal(name=name, statistics=()) for name in names]
        window_reader = self._window_reader(measurements, NO_ERAS)
        measured = window_reader.in_windows(replace(context, cohort=cohort), source, signals, rules)
        assert isinstance(measured.rows, Path)
        with context.connect() as connection:
            rows, outside_limits = rules.as_in_training(connection, measured.rows, len(cohort))
        absent = [name for name in names if name not in summary.signals] if summary.has_other_signals else []
        return replace(
            new,
            rows=rows,
            absent_signals=absent,
            outside_limits=new.outside_limits | outside_limits,
            warnings=measured.warnings,
        )
