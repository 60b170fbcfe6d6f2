"""The table of cases, read by a study's rules."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import ErrorCollector
from rankshift_assets.sources import expressions
from rankshift_assets.sources.cells import dates, identifiers, kinds
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.files.typed import as_arrow
from rankshift_assets.sources.tables.rules import MAX_CASES, TableRules, dependencies


class CaseTable:
    """Reads `origin` by `schema`, and settles there each column that it lacks."""

    def __init__(self, origin: Origin, rules: TableRules, schema: Schema | None = None) -> None:
        self.origin = origin
        self.rules = rules
        self.schema = schema or Schema("cases")
        self._dashes = self.schema.dashes()

    def _settle_input(self, column: RawColumn, expression: str) -> ColumnType:
        rules = self.rules
        key = column_key(column.name)
        literals = expressions.texts_in(expression)
        if key in rules.as_text:
            return kinds.settle_text(column, literals)
        if rules.is_identifier(column.name):
            return ColumnType(kind="identifier", whole=identifiers.are_integers(identifiers.id_text(column)))
        years = rules.years if key == column_key(rules.time or "") else None
        return kinds.settle_input(column, rules.day_first, years, literals)

    def _evaluate(self, table: RawTable, expression: str, evaluate: Callable[[pd.DataFrame], pd.Series]) -> pd.Series:
        """Apply `evaluate` to the columns that an expression reads, in the types that SQL is to see."""
        errors = ErrorCollector()
        whole = []

        def typed(name: str) -> pd.Series:
            settle = functools.partial(self._settle_input, expression=expression)
            kind = self.schema.type_of(table[name], settle, expression)
            whole.extend([name] if kind.kind == "number" and kind.whole else [])
            return kinds.read_input(table[name], kind)

        columns = errors.each(expressions.columns_of(expression), typed)
        errors.refuse()
        inputs = pd.DataFrame(columns, table.rows)
        if not (has_fraction := (inputs[whole] % 1 > 0).any(axis=1)).any():
            return evaluate(inputs)
        # SQL divides integers in another way, so a new case with a fraction must not turn the others into floats.
        parts = [
            inputs[rows].astype(dict.fromkeys(whole, kind))
            for rows, kind in ((~has_fraction, "Int64"), (has_fraction, float))
        ]
        return pd.concat(evaluate(part) for part in parts if len(part)).reindex(table.rows)

    def with_derived(self, table: RawTable, names: list[str]) -> RawTable:
        """Add the derived columns that `names` need. The error of one that cannot be made goes into `lacking`."""
        derivations = dependencies(names, self.rules.derive)[1]
        spellings = [*names, *(name for _, each in derivations for name in expressions.columns_of(each))]
        for name, expression in derivations:
            errors = ErrorCollector()
            own = [each for each in spellings if column_key(each) == column_key(name)]
            columns = {each: column for each, column in table.columns.items() if each not in own}
            with errors.noted():
                derive = functools.partial(expressions.evaluate, expression=expression, key=f"source.derive.{name}")
                column = RawColumn.of(
                    table.place, name, as_arrow(self._evaluate(table, expression, derive)), table.rows
                )
                column = drop_missing(column, self.rules.missing.of(name), self._dashes.get(column_key(name)))
                columns |= dict.fromkeys(own, column)
            table = replace(table, columns=columns, lacking=table.lacking | dict.fromkeys(own, "\n".join(errors.found)))
        return table

    def read(self, names: list[str]) -> RawTable:
        """Return every row, with the file's columns that `names` and the rules need."""
        rules = self.rules
        tested = [name for _, condition in rules.include for name in expressions.columns_of(condition)]
        needed, _ = dependencies([*names, *tested, *filter(None, [rules.id])], rules.derive)
        wanted = {name: rules.missing.of(name, named_only=rules.is_identifier(name)) for name in needed}
        return TableFile(self.origin, wanted, MAX_CASES, rules.format, self._dashes, rules.time_zone).whole()

    def included(self, table: RawTable, errors: ErrorCollector) -> tuple[RawTable, dict[str, pd.Index]]:
        """Return the rows that pass, and those left after each rule. A rule sees only what those before it left."""
        left = {}
        for label, condition in self.rules.include:
            with errors.noted():
                holds = functools.partial(expressions.evaluate_condition, label=label, condition=condition)
                met = self._evaluate(self.with_derived(table, expressions.columns_of(condition)), condition, holds)
                table = table.take(np.flatnonzero(met))
                left[label] = table.rows
        return table, left

    def _ids(self, included: RawTable, all_rows: pd.Index) -> tuple[RawColumn | None, pd.Series]:
        if (name := self.rules.id) is None:
            return None, pd.Series(all_rows.get_indexer(included.rows) + 1, included.rows)
        column = self.with_derived(included, [name])[name]
        return column, identifiers.identifiers(column)

    def case_ids(self, included: RawTable, all_rows: pd.Index) -> pd.Series:
        column, case_id = self._ids(included, all_rows)
        if column:
            cure = "A patient's id goes under 'patient'; 'duplicates: drop' keeps one of rows that are the same."
            column.refuse_rows(case_id.duplicated(), f"repeats an earlier id. Each case needs its own. {cure}")
        return case_id

    def first_of_each_id(self, included: RawTable, all_rows: pd.Index) -> RawTable:
        return included.take(np.flatnonzero(~self._ids(included, all_rows)[1].duplicated()))

    def of_cohort(self, names: list[str], cohort: pd.DataFrame, errors: ErrorCollector) -> RawTable:
        """Return the cohort's rows, in its order. Where there is no cohort yet, all that the rules include."""
        whole = self.read(names)
        table, _ = self.included(whole, errors)
        if not cohort.empty:
            first = self._ids(table, whole.rows)[1].reset_index(drop=True).drop_duplicates()
            table = table.take(first.index[pd.Index(first).get_indexer(cohort["case_id"])].to_numpy())
        return self.with_derived(table, names)

    def dates(self, column: RawColumn) -> pd.Series:
        settle = functools.partial(dates.settle, day_first=self.rules.day_first, years=self.rules.years)
        return dates.dates(column, self.schema.type_of(column, settle))
