"""Reads the table of cases, computes its derived columns and applies the study's inclusion rules."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources import expressions
from rankshift_assets.sources.cells import dates, identifiers, kinds
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.cells.shortcuts import Shortcut
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.files.typed import as_arrow
from rankshift_assets.sources.tables.rules import MAX_CASES, MAX_SCORES, TableRules, dependencies


class CaseTable:
    """A table of cases that is read by a study's rules.

    Columns are parsed with the types in `schema`. The type of any other column is inferred and added to the schema.
    """

    def __init__(self, origin: Origin, rules: TableRules, schema: Schema | None = None) -> None:
        self.origin = origin
        self.rules = rules
        self.schema = schema or Schema("cases")
        self._dashes = self.schema.dashes()

    def _settle_input(self, column: RawColumn, expression: str) -> ColumnType:
        """Infer the type in which the SQL `expression` sees a column."""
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
        """Parse the columns that a SQL expression reads, and return the result of calling `evaluate` on them."""
        errors = ErrorCollector()
        settle = functools.partial(self._settle_input, expression=expression)
        integer_columns = []

        def parse(name: str) -> pd.Series:
            column_type = self.schema.type_of(table[name], settle, expression)
            if column_type.kind == "number" and column_type.whole:
                integer_columns.append(name)
            return kinds.read_input(table[name], column_type)

        columns = errors.read_all(expressions.columns_of(expression), parse)
        errors.refuse()
        inputs = pd.DataFrame(columns, table.rows)
        has_fraction = (inputs[integer_columns] % 1 > 0).any(axis=1)
        if not has_fraction.any():
            return evaluate(inputs)
        # SQL divides integers and floats differently. A new case with a fraction in a column that held integers in
        # training is evaluated apart, so that it does not change the results of the other cases.
        with_integers = inputs[~has_fraction].astype(dict.fromkeys(integer_columns, "Int64"))
        with_fractions = inputs[has_fraction].astype(dict.fromkeys(integer_columns, float))
        results = [evaluate(part) for part in (with_integers, with_fractions) if len(part)]
        return pd.concat(results).reindex(table.rows)

    def _derive(self, table: RawTable, name: str, expression: str) -> RawColumn:
        evaluate = functools.partial(expressions.evaluate, expression=expression, key=f"source.derive.{name}")
        values = self._evaluate(table, expression, evaluate)
        column = RawColumn.of(table.place, name, as_arrow(values), table.rows)
        return drop_missing(column, self.rules.missing.of(name), self._dashes.get(column_key(name)))

    def with_derived(self, table: RawTable, names: list[str]) -> RawTable:
        """Return the table with the derived columns that are needed for the columns `names`.

        If a derivation fails, its error is kept in the table's `lacking`, and is raised when the column is looked up.
        """
        derivations = dependencies(names, self.rules.derive).derivations
        requested = list(names)
        for _, expression in derivations:
            requested += expressions.columns_of(expression)
        for name, expression in derivations:
            errors = ErrorCollector()
            spellings = [spelling for spelling in requested if column_key(spelling) == column_key(name)]
            columns = {other: column for other, column in table.columns.items() if other not in spellings}
            with errors.noted():
                columns |= dict.fromkeys(spellings, self._derive(table, name, expression))
            lacking = table.lacking | dict.fromkeys(spellings, "\n".join(errors.lines))
            table = replace(table, columns=columns, lacking=lacking)
        return table

    def read(self, names: list[str], shortcuts: Mapping[str, Shortcut] | None = None) -> RawTable:
        """Return all rows of the file, with the columns that are needed for `names`, the inclusion rules and the id.

        `shortcuts` may parse some of the `names` at once. They are not tried on a column that a rule also reads, or
        that has codes under `missing`.
        """
        rules = self.rules
        for_rules = [name for _, condition in rules.include for name in expressions.columns_of(condition)]
        if rules.id:
            for_rules.append(rules.id)
        needed = dependencies([*names, *for_rules], rules.derive)
        wanted = {name: rules.missing.of(name, named_only=rules.is_identifier(name)) for name in needed.file_columns}
        needed_raw = set(for_rules)
        for _, expression in needed.derivations:
            needed_raw.update(expressions.columns_of(expression))
        usable = {}
        for name, shortcut in (shortcuts or {}).items():
            if name in wanted and not wanted[name] and name not in needed_raw:
                usable[name] = shortcut
        return self._read_file(wanted, usable)

    def _read_file(self, wanted: dict[str, list[str]], shortcuts: Mapping[str, Shortcut] | None = None) -> RawTable:
        rules = self.rules
        most_rows = MAX_SCORES if rules.encounter else MAX_CASES
        return TableFile(self.origin, wanted, most_rows, rules.format, self._dashes, rules.time_zone, shortcuts).whole()

    def unnamed_columns(self, names: list[str], rows: pd.Index) -> dict[str, RawColumn]:
        """Return the given rows of columns that the study does not name. A column that cannot be read is left out."""
        if not names:
            return {}
        try:
            table = self._read_file({name: self.rules.missing.of(name) for name in names})
        except InputError:
            return {}
        return table.take(np.flatnonzero(table.rows.isin(rows))).columns

    def included(self, table: RawTable, errors: ErrorCollector) -> tuple[RawTable, dict[str, pd.Index]]:
        """Apply the inclusion rules in order, each to the rows that the earlier rules left.

        Return the table of the included rows, and the row numbers that remained after each rule, by the rule's label.
        """
        remaining = {}
        for label, condition in self.rules.include:
            with errors.noted():
                evaluate = functools.partial(expressions.evaluate_condition, label=label, condition=condition)
                is_met = self._evaluate(
                    self.with_derived(table, expressions.columns_of(condition)), condition, evaluate
                )
                table = table.take(np.flatnonzero(is_met))
                remaining[label] = table.rows
        return table, remaining

    def _ids(self, included: RawTable, all_rows: pd.Index) -> pd.Series:
        """Return each included row's id. Without a column of ids, that is its position in `all_rows`, from 1."""
        name = self.rules.id
        if name is None:
            return pd.Series(all_rows.searchsorted(included.rows) + 1, included.rows)
        return identifiers.identifiers(self.with_derived(included, [name])[name])

    def case_ids(self, included: RawTable, all_rows: pd.Index) -> pd.Series:
        """Return each included row's case id. Raise an InputError if an id repeats."""
        case_id = self._ids(included, all_rows)
        name = self.rules.id
        if name is None:
            return case_id
        is_repeat = case_id.duplicated()
        if is_repeat.any():
            hint = (
                "A patient's id goes under 'patient'; 'duplicates: drop' keeps one of rows that are the same. To"
                " validate repeated scores of one stay, name the stay's id as the 'encounter' instead."
            )
            column = self.with_derived(included, [name])[name]
            column.refuse_rows(is_repeat, f"repeats an earlier id. Each case needs its own. {hint}")
        return case_id

    def first_of_each_id(self, included: RawTable, all_rows: pd.Index) -> RawTable:
        """Return the table without the rows whose case id has occurred in an earlier row."""
        return included.take(np.flatnonzero(~self._ids(included, all_rows).duplicated()))

    def positions_of(self, cohort: pd.DataFrame, included: RawTable, all_rows: pd.Index) -> np.ndarray:
        """Return the position among the `included` rows of each of the cohort's cases."""
        ids = self._ids(included, all_rows).reset_index(drop=True)
        if self.rules.id is None:
            return ids.searchsorted(cohort["case_id"])
        first_ids = ids.drop_duplicates()
        return first_ids.index[pd.Index(first_ids).get_indexer(cohort["case_id"])].to_numpy()

    def of_cohort(self, names: list[str], cohort: pd.DataFrame, errors: ErrorCollector) -> RawTable:
        """Return the columns `names` for the cohort's cases, in the cohort's order.

        If `cohort` is empty, as when it could not be built, all the rows that pass the inclusion rules are returned.
        """
        return self.cohort_rows(self.read(names), names, cohort, errors)

    def cohort_rows(self, whole: RawTable, names: list[str], cohort: pd.DataFrame, errors: ErrorCollector) -> RawTable:
        """Return the rows of `whole` for the cohort's cases, in the cohort's order, with derived columns added.

        `whole` is the result of `read(names)`. If `cohort` is empty, all rows that pass the inclusion rules are
        returned.
        """
        table, _ = self.included(whole, errors)
        if not cohort.empty:
            table = table.take(self.positions_of(cohort, table, whole.rows))
        return self.with_derived(table, names)

    def dates(self, column: RawColumn) -> pd.Series:
        """Parse a column as timestamps, in the format that the schema has for it or else infers."""
        settle = functools.partial(dates.settle, day_first=self.rules.day_first, years=self.rules.years)
        return dates.dates(column, self.schema.type_of(column, settle))
