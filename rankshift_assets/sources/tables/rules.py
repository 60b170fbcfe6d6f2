"""The table of cases as the study defines it: its codes for missing, its derived columns and its inclusion rules."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import ErrorCollector
from rankshift_assets.sources import expressions
from rankshift_assets.sources.cells import dates, identifiers, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.files.typed import as_arrow

MAX_CASES = 2_000_000
Pairs = list[tuple[str, str]]


@dataclass(frozen=True)
class MissingCodes:
    everywhere: list[str]
    by_column: dict[str, list[str]]
    """The further codes of single columns, by `column_key`."""

    def of(self, name: str, *, named_only: bool = False) -> list[str]:
        return [*([] if named_only else self.everywhere), *self.by_column.get(column_key(name), [])]


def dependencies(names: Iterable[str], derive: Pairs) -> tuple[list[str], Pairs]:
    """Return the file's columns that `names` come from, and the derivations on the way. Each sees those before it."""
    needed, used = dict.fromkeys(names), Pairs()
    for name, expression in reversed(derive):
        if met := [each for each in needed if column_key(each) == column_key(name)]:
            needed = dict.fromkeys([*(each for each in needed if each not in met), *expressions.columns_of(expression)])
            used.insert(0, (name, expression))
    return list(needed), used


@dataclass(frozen=True)
class TableRules:
    id: str | None
    patient: str | None
    missing: MissingCodes
    derive: Pairs
    include: Pairs
    as_text: list[str]
    """The keys of the columns that expressions see as text, whatever they hold."""
    day_first: bool | None
    years: dates.Years | None
    time: str
    """The column whose two-digit years the eras settle. A date of birth could lie in either century."""

    def _is_identifier(self, name: str) -> bool:
        return column_key(name) in map(column_key, filter(None, (self.id, self.patient)))

    def typed(self, column: RawColumn) -> pd.Series:
        """Return a column in the type in which an expression sees it."""
        if column_key(column.name) in self.as_text:
            return column.by_row(column.text)
        if self._is_identifier(column.name):
            return identifiers.identifiers(column)
        if dates.looks_like_dates(column):
            years = self.years if column_key(column.name) == column_key(self.time) else None
            return dates.dates(column, self.day_first, years)
        if numbers.is_duration(column):
            return numbers.hours(column)
        if not (column.is_numeric or numbers.looks_numeric(column)):
            return column.by_row(column.text)
        hint = "If it means unknown, list it under 'missing'. Under 'categorical', expressions see the column as text."
        read = numbers.numbers(column, hint, bounds=True)
        return read.astype("Int64") if (read.dropna().abs() < 2**53).all() and not (read % 1).any() else read

    def _inputs(self, table: RawTable, expression: str) -> pd.DataFrame:
        errors = ErrorCollector()
        typed = errors.each(expressions.columns_of(expression), lambda name: self.typed(table[name]))
        errors.refuse()
        return pd.DataFrame(typed, table.rows)

    def with_derived(self, table: RawTable, names: list[str]) -> RawTable:
        """Add the derived columns that `names` need. The error of one that cannot be made goes into `lacking`."""
        derivations = dependencies(names, self.derive)[1]
        spellings = [*names, *(name for _, each in derivations for name in expressions.columns_of(each))]
        for name, expression in derivations:
            errors, own = ErrorCollector(), [each for each in spellings if column_key(each) == column_key(name)]
            columns = {each: column for each, column in table.columns.items() if each not in own}
            with errors.noted():
                values = expressions.evaluate(self._inputs(table, expression), expression, f"source.derive.{name}")
                column = drop_missing(
                    RawColumn.of(table.place, name, as_arrow(values), table.rows), self.missing.of(name)
                )
                columns |= dict.fromkeys(own, column)
            table = replace(table, columns=columns, lacking=table.lacking | dict.fromkeys(own, "\n".join(errors.found)))
        return table

    def read(self, origin: Origin, names: list[str]) -> RawTable:
        """Return every row, with the file's columns that `names` and the rules need."""
        tested = [name for _, condition in self.include for name in expressions.columns_of(condition)]
        needed, _ = dependencies([*names, *tested, *filter(None, [self.id])], self.derive)
        wanted = {name: self.missing.of(name, named_only=self._is_identifier(name)) for name in needed}
        return TableFile(origin, wanted, MAX_CASES).whole()

    def included(self, table: RawTable, errors: ErrorCollector) -> tuple[RawTable, dict[str, pd.Index]]:
        """Return the rows that pass, and those left after each rule.

        A rule sees only the rows that those before it left.
        """
        left = {}
        for label, condition in self.include:
            with errors.noted():
                inputs = self._inputs(self.with_derived(table, expressions.columns_of(condition)), condition)
                table = table.take(np.flatnonzero(expressions.evaluate_condition(inputs, label, condition)))
                left[label] = table.rows
        return table, left

    def case_ids(self, included: RawTable, all_rows: pd.Index) -> pd.Series:
        if self.id is None:
            return pd.Series(all_rows.get_indexer(included.rows) + 1, included.rows)
        column = self.with_derived(included, [self.id])[self.id]
        case_id = identifiers.identifiers(column)
        message = "repeats an earlier id. Each case needs its own; a patient's id goes under 'patient'."
        column.refuse_rows(case_id.duplicated(), message)
        return case_id

    def of_cohort(self, origin: Origin, names: list[str], cohort: pd.DataFrame, errors: ErrorCollector) -> RawTable:
        """Return the cohort's rows, in its order. Where there is no cohort yet, all that the rules include."""
        whole = self.read(origin, names)
        table, _ = self.included(whole, errors)
        if not cohort.empty:
            table = table.take(pd.Index(self.case_ids(table, whole.rows)).get_indexer(cohort["case_id"]))
        return self.with_derived(table, names)
