"""The cohort, from the table of cases."""

import contextlib

import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers, kinds
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.cohort import Attrition, AttritionRow, Cohort
from rankshift_assets.sources.eras import Eras, times_and_eras
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.tables.outcomes import ListedOutcome, Outcome
from rankshift_assets.sources.tables.rules import TableRules


def _inclusion_attrition(
    whole: RawTable, left: dict[str, pd.Index], rules: TableRules, outcome: Outcome
) -> list[AttritionRow]:
    """Return the counts of cases and positives before each inclusion rule, and after the last."""
    positives = pd.Series(False, whole.rows)
    try:
        positives = outcome.positives(rules.with_derived(whole, outcome.columns))
    except InputError:
        # A derived outcome may be undefined for rows that a rule leaves out. Those count as not positive.
        for rows in left.values():
            with contextlib.suppress(InputError):
                part = rules.with_derived(whole.take(whole.rows.get_indexer(rows)), outcome.columns)
                positives.loc[rows] = outcome.positives(part)
    steps = [("Cases in the table", whole.rows), *left.items()]
    return [AttritionRow(step=step, cases=len(rows), positives=positives[rows].sum()) for step, rows in steps]


def build_cohort(
    origin: Origin, rules: TableRules, outcome: Outcome, site: str | None, coded: list[str], eras: Eras
) -> Cohort:
    names, errors = [*outcome.columns, rules.time, *filter(None, (rules.patient, site))], ErrorCollector()
    whole = rules.read(origin, [*names, *coded])
    errors.each(whole.lacking, whole.__getitem__)
    included, left = rules.included(whole, errors)
    table, cases = rules.with_derived(included, names), pd.DataFrame(index=included.rows)
    with errors.noted():
        cases["case_id"] = cases["patient_id"] = rules.case_ids(included, whole.rows)
    if rules.patient:
        with errors.noted():
            cases["patient_id"] = identifiers.identifiers(table[rules.patient])
    with errors.noted():
        outcomes = outcome.read(table)
        cases = cases.assign(outcome=outcomes.value, **outcomes.censoring)
    with errors.noted():
        cases["time"], cases["era"] = times_and_eras(table[rules.time], eras, rules.day_first)
    if site:
        with errors.noted():
            cases["site"] = kinds.categories(table[site], declared=False)
    errors.refuse()

    *earlier, last = _inclusion_attrition(whole, left, rules, outcome)
    attrition, warnings = Attrition(last.step, cases, earlier), list(outcomes.warnings)
    if outcomes.untimed is not None:
        outcomes.untimed.require_no_difference(cases["era"].notna())
    attrition.keep("Outcome recorded", outcomes.recorded)
    if isinstance(outcome, ListedOutcome):
        attrition.keep("Outcome among the listed values", cases["outcome"].notna())
    attrition.keep("Time recorded", cases["time"].notna())
    attrition.keep("Within an era", cases["era"].notna())
    if dates.first_years(table[rules.time]) is not None:
        warnings.append(f"'{rules.time}' was read as spans of years such as 2009-10, each placed at its first year")
    return attrition.cohort(list(cases.columns), warnings)
