"""Reads new cases for scoring, with the study's rules and the column types from training. They have no outcome."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import identifiers, kinds, shortcuts
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.expressions import columns_of
from rankshift_assets.sources.interface import FittedSchema, NewCases
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.exclusions import first_failed_rules
from rankshift_assets.sources.tables.rules import TableRules, dependencies


def without_outcome(rules: TableRules, outcome: list[str]) -> TableRules:
    """Return `rules` without the inclusion rules that depend on the columns `outcome`, which new cases lack."""

    def keys_with_sources(names: list[str]) -> set[str]:
        sources = dependencies(names, rules.derive).file_columns
        return {column_key(name) for name in [*names, *sources]}

    unavailable = keys_with_sources(outcome) - {column_key(rules.time or "")}
    include = []
    for label, condition in rules.include:
        if unavailable.isdisjoint(keys_with_sources(columns_of(condition))):
            include.append((label, condition))
    return replace(rules, include=include)


def _shortcuts(fitted: FittedSchema, patient: str | None) -> dict[str, shortcuts.Shortcut]:
    """Return a quick parser for each predictor that was a plain number or a category in training, by name."""
    by_name = {}
    for settled in fitted.columns:
        name = settled.name
        column_type = settled.type
        if name not in fitted.static or name == patient or settled.expression or settled.table != "cases":
            continue
        if column_type.kind == "number" and column_type.decimal and not column_type.blank_is_zero:
            by_name[name] = shortcuts.for_numbers(column_type.decimal)
        elif column_type.kind == "category" and name in fitted.levels:
            by_name[name] = shortcuts.for_categories(fitted.levels[name])
    return by_name


def _ids_of_all_rows(source: CaseTable, whole: RawTable, included_ids: pd.Series) -> pd.Series:
    """Return an id for every row of the file, including the rows that an inclusion rule left out."""
    name = source.rules.id
    if len(included_ids) == len(whole.rows):
        return included_ids
    if not name:
        return pd.Series(range(1, len(whole.rows) + 1), whole.rows)
    column = source.with_derived(whole, [name])[name]
    ids = column.by_row(identifiers.id_text(column)).astype(object)
    ids[included_ids.index] = included_ids
    are_integers = pd.api.types.is_integer_dtype(included_ids) and identifiers.are_integers(ids.astype("str"))
    return ids.astype("int64" if are_integers else "str")


def read_new_cases(
    source: CaseTable,
    fitted: FittedSchema,
    patient: str | None,
    *,
    skips_repeated_ids: bool = False,
    parse_column: Callable[[RawColumn], pd.Series] | None = None,
) -> tuple[NewCases, pd.DataFrame]:
    """Return the new cases with their static predictors, and a frame of their ids for joining their measurements.

    `patient` names the column of patients' ids, if measurements are joined by it. `parse_column` parses a predictor in
    place of the type from training.
    """
    errors = ErrorCollector()
    names = [*fitted.static, patient] if patient else list(fitted.static)
    whole = source.read(names, _shortcuts(fitted, patient))
    whole.note_lacking(errors)
    included, remaining = source.included(whole, errors)
    if skips_repeated_ids:
        with errors.noted():
            included = source.first_of_each_id(included, whole.rows)
    table = source.with_derived(included, names)
    cohort = pd.DataFrame(index=included.rows)
    with errors.noted():
        cohort["case_id"] = source.case_ids(included, whole.rows)
    if patient:
        with errors.noted():
            cohort["patient_id"] = identifiers.identifiers(table[patient])

    def parse(name: str) -> pd.Series:
        if parse_column:
            return parse_column(table[name])
        return kinds.read(table[name], source.schema.type_of(table[name], kinds.settle))

    parsed = errors.read_all([name for name in fitted.static if name not in table.parsed], parse)
    errors.refuse()
    if cohort.empty:
        raise InputError(f"{whole.place}: no case meets the study's rules under 'include'.")
    all_ids = _ids_of_all_rows(source, whole, cohort["case_id"])
    cohort = cohort.sort_values("case_id")
    positions = table.rows.get_indexer(cohort.index)
    columns = {"case_id": cohort["case_id"].array}
    for name in fitted.static:
        values = table.parsed[name] if name in table.parsed else parsed[name].array
        columns[name] = values[positions]
    static = pd.DataFrame(columns, copy=False)
    row_of = pd.Series(range(len(cohort)), cohort.index).reindex(whole.rows)
    failed_rules = first_failed_rules(whole.rows, remaining) if len(cohort) < len(whole.rows) else None
    new = NewCases(all_ids.to_frame("case_id"), row_of, static, failed_rules=failed_rules)
    return new, cohort.reset_index(drop=True)
