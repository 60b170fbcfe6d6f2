"""New cases, with no outcome, read by a study's own rules. Each column is of the kind that it was in training."""

import contextlib
from dataclasses import replace

import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import identifiers, kinds, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.expressions import columns_of
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.interface import FittedSchema, NewCases
from rankshift_assets.sources.tables.rules import TableRules, dependencies


def text_columns(origin: Origin, rules: TableRules, names: list[str]) -> list[str]:
    """Return which of `names` are text. In a few new cases, such a column may hold only digits, or nothing."""
    table, _ = rules.included(rules.read(origin, names), ErrorCollector())
    table, found = rules.with_derived(table, names), []
    for name in names:
        with contextlib.suppress(InputError):
            found += [name] if pd.api.types.is_string_dtype(rules.typed(table[name]).dtype) else []
    return found


def without_outcome(rules: TableRules, outcome: list[str], as_text: list[str]) -> TableRules:
    """Return the rules without those that read the outcome's columns, which new cases lack."""
    unknown = set(map(column_key, [*outcome, *dependencies(outcome, rules.derive)[0]])) - {column_key(rules.time)}

    def can_apply(condition: str) -> bool:
        return not unknown & set(
            map(column_key, [*columns_of(condition), *dependencies(columns_of(condition), rules.derive)[0]])
        )

    include = [(label, condition) for label, condition in rules.include if can_apply(condition)]
    return replace(rules, include=include, as_text=[*rules.as_text, *as_text])


def _as(kind: str, column: RawColumn) -> pd.Series:
    if kind == "category":
        return kinds.categories(column, declared=True)
    return numbers.hours(column) if numbers.is_duration(column) else numbers.numbers(column, bounds=True)


def read_new_cases(
    origin: Origin, rules: TableRules, schema: FittedSchema, patient: str | None
) -> tuple[NewCases, pd.DataFrame]:
    """Return the cases without their measurements, and a cohort of them to read those for."""
    names, errors = [*schema.static, *filter(None, [patient])], ErrorCollector()
    whole = rules.read(origin, names)
    errors.each(whole.lacking, whole.__getitem__)
    included, _ = rules.included(whole, errors)
    table, cohort = rules.with_derived(included, names), pd.DataFrame(index=included.rows)
    with errors.noted():
        cohort["case_id"] = rules.case_ids(included, whole.rows)
    if patient:
        with errors.noted():
            cohort["patient_id"] = identifiers.identifiers(table[patient])
    columns = errors.each(schema.static, lambda name: _as(schema.static[name], table[name]))
    errors.refuse()
    if cohort.empty:
        raise InputError(f"{whole.place}: no case meets the study's rules under 'include'.")
    if len(cohort) == len(whole.rows):
        every = cohort["case_id"]
    elif rules.id:
        column = rules.with_derived(whole, [rules.id])[rules.id]
        every = column.by_row(identifiers.id_text(column)).astype(object)
        every[cohort.index] = cohort["case_id"]
        plain = (
            pd.api.types.is_integer_dtype(cohort["case_id"])
            and every.astype("str").str.fullmatch(identifiers.PLAIN).all()
        )
        every = every.astype("int64" if plain else "str")
    else:
        every = pd.Series(range(1, len(whole.rows) + 1), whole.rows)
    cohort = cohort.sort_values("case_id")
    static = pd.concat([cohort["case_id"], pd.DataFrame(columns, cohort.index)], axis=1).reset_index(drop=True)
    row_of = pd.Series(range(len(cohort)), cohort.index).reindex(whole.rows)
    return NewCases(every.to_frame("case_id"), row_of, static), cohort.reset_index(drop=True)
