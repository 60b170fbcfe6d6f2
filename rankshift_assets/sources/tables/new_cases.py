"""New cases, with no outcome, read by a study's own rules and by the schema that its training settled."""

from dataclasses import replace

import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import identifiers, kinds
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.expressions import columns_of
from rankshift_assets.sources.interface import NewCases
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.rules import TableRules, dependencies


def without_outcome(rules: TableRules, outcome: list[str]) -> TableRules:
    """Return the rules without those that read the outcome's columns, which new cases lack."""
    unknown = set(map(column_key, [*outcome, *dependencies(outcome, rules.derive)[0]])) - {column_key(rules.time or "")}

    def can_apply(condition: str) -> bool:
        return not unknown & set(
            map(column_key, [*columns_of(condition), *dependencies(columns_of(condition), rules.derive)[0]])
        )

    include = [(label, condition) for label, condition in rules.include if can_apply(condition)]
    return replace(rules, include=include)


def read_new_cases(source: CaseTable, predictors: list[str], patient: str | None) -> tuple[NewCases, pd.DataFrame]:
    """Return the cases without their measurements, and a cohort of them to read those for."""
    names, errors, rules = [*predictors, *filter(None, [patient])], ErrorCollector(), source.rules
    whole = source.read(names)
    errors.each(whole.lacking, whole.__getitem__)
    included, _ = source.included(whole, errors)
    table, cohort = source.with_derived(included, names), pd.DataFrame(index=included.rows)
    with errors.noted():
        cohort["case_id"] = source.case_ids(included, whole.rows)
    if patient:
        with errors.noted():
            cohort["patient_id"] = identifiers.identifiers(table[patient])
    columns = errors.each(
        predictors, lambda name: kinds.read(table[name], source.schema.type_of(table[name], kinds.settle))
    )
    errors.refuse()
    if cohort.empty:
        raise InputError(f"{whole.place}: no case meets the study's rules under 'include'.")
    if len(cohort) == len(whole.rows):
        every = cohort["case_id"]
    elif rules.id:
        column = source.with_derived(whole, [rules.id])[rules.id]
        every = column.by_row(identifiers.id_text(column)).astype(object)
        every[cohort.index] = cohort["case_id"]
        plain = pd.api.types.is_integer_dtype(cohort["case_id"]) and identifiers.are_integers(every.astype("str"))
        every = every.astype("int64" if plain else "str")
    else:
        every = pd.Series(range(1, len(whole.rows) + 1), whole.rows)
    cohort = cohort.sort_values("case_id")
    static = pd.concat([cohort["case_id"], pd.DataFrame(columns, cohort.index)], axis=1).reset_index(drop=True)
    row_of = pd.Series(range(len(cohort)), cohort.index).reindex(whole.rows)
    return NewCases(every.to_frame("case_id"), row_of, static), cohort.reset_index(drop=True)
