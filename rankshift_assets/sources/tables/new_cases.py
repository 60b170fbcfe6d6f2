"""New cases, with no outcome, read by a study's own rules and by the schema that its training settled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import identifiers, kinds
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.expressions import columns_of
from rankshift_assets.sources.interface import FittedSchema, NewCases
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


def _already_read(source: CaseTable, learnt: FittedSchema) -> dict[str, np.ndarray]:
    """Return the predictors that a data frame holds just as reading would give them: finite numbers, or known levels.

    Parsing a column takes a millisecond however short it is, which is most of the time for a single case.
    """
    frame = source.origin
    rules = source.rules
    found = dict[str, np.ndarray]()
    if not isinstance(frame, pd.DataFrame) or not frame.columns.is_unique:
        return found
    derived = {column_key(name) for name, _ in rules.derive}
    for settled in learnt.columns:
        name = settled.name
        kind = settled.type
        is_plain = name in learnt.static and name in frame and not settled.expression and settled.table == "cases"
        if not is_plain or column_key(name) in derived or rules.missing.of(name) or kind.blank_is_zero:
            continue
        column = frame[name]
        if kind.kind == "number" and column.dtype in (np.float64, np.int64):
            if not np.isinf(values := column.to_numpy(float)).any():
                found[name] = values
        elif kind.kind == "category" and column.dtype == "str" and name in learnt.levels:
            values = np.asarray(column)
            if all(value in learnt.levels[name] or value != value for value in set(values)):
                found[name] = values
    return found


def read_new_cases(
    source: CaseTable, learnt: FittedSchema, patient: str | None, *, skips_repeated_ids: bool = False
) -> tuple[NewCases, pd.DataFrame]:
    """Return the cases without their measurements, and a cohort of them to read those for."""
    ready = _already_read(source, learnt)
    errors = ErrorCollector()
    rules = source.rules
    predictors = [name for name in learnt.static if name not in ready]
    names = [*predictors, *filter(None, [patient])]
    whole = source.read(names if names or rules.id else list(ready)[:1])
    errors.each(whole.lacking, whole.__getitem__)
    included, _ = source.included(whole, errors)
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
    at = whole.rows.get_indexer(cohort.index)
    read = {name: ready[name][at] if name in ready else columns[name].loc[cohort.index].array for name in learnt.static}
    static = pd.DataFrame({"case_id": cohort["case_id"].array, **read}, copy=False)
    row_of = pd.Series(range(len(cohort)), cohort.index).reindex(whole.rows)
    return NewCases(every.to_frame("case_id"), row_of, static), cohort.reset_index(drop=True)
