"""The cohort, from the table of cases."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers, kinds
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.cohort import Attrition, AttritionRow, Cohort
from rankshift_assets.sources.eras import NO_ERAS, Eras, times_and_eras
from rankshift_assets.sources.pending import OUTCOME_MISSING, TOO_RECENT, PendingRule
from rankshift_assets.sources.tables import duplicates, months
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.outcomes import ListedOutcome, Outcome
from rankshift_assets.sources.tables.rules import TableRules, dependencies


def _inclusion_attrition(
    whole: RawTable, left: dict[str, pd.Index], source: CaseTable, outcome: Outcome
) -> list[AttritionRow]:
    """Return the counts of cases and positives before each inclusion rule, and after the last."""

    def positives_in(table: RawTable) -> pd.Series:
        # Rows that have left may be of other types, so each try settles its own.
        return outcome.positives(CaseTable(source.origin, source.rules).with_derived(table, outcome.columns))

    positives = pd.Series(False, whole.rows)
    try:
        positives = positives_in(whole)
    except InputError:
        # A derived outcome may be undefined for rows that a rule leaves out. Those count as not positive.
        for rows in left.values():
            with contextlib.suppress(InputError):
                positives.loc[rows] = positives_in(whole.take(whole.rows.get_indexer(rows)))
    steps = [("Cases in the table", whole.rows), *left.items()]
    return [AttritionRow(step=step, cases=len(rows), positives=positives[rows].sum()) for step, rows in steps]


def _keep_placed(attrition: Attrition, cases: pd.DataFrame) -> None:
    if "time" in cases:
        attrition.keep("Time recorded", cases["time"].notna())
    if attrition.cases["era"].isna().any():
        attrition.keep("Within an era", cases["era"].notna())


@dataclass(frozen=True)
class RepeatRule:
    """The study's answer on rows that repeat, and the further columns in which they are compared."""

    duplicates: Literal["keep", "drop"] | None
    columns: list[str]


def _copies_under_new_ids(table: RawTable, rules: TableRules, columns: list[str]) -> pd.Index:
    """Return the rows that were loaded twice. `columns` are all of the study's but the case's id."""
    compared, _ = dependencies([name for name in columns if not rules.is_identifier(name)], rules.derive)
    times, _ = dependencies(filter(None, [rules.time]), rules.derive)
    is_dated = any(dates.looks_like_dates(table[name]) for name in times)
    patient, _ = dependencies([rules.patient] if rules.patient and not is_dated else [], rules.derive)
    return duplicates.copies(table, compared, patient)


def build_cohort(
    source: CaseTable,
    outcome: Outcome,
    *,
    site: str | None,
    coded: list[str],
    repeat: RepeatRule,
    eras: Eras | None,
    pending: PendingRule | None = None,
    months_confirmed: Sequence[str] = (),
    needs_calendar: bool = False,
) -> Cohort:
    """With a rule for `pending` cases it is a cohort to validate on, which is not divided into eras.

    With `needs_calendar`, a count of days or seconds is refused as the time even where there are no eras.
    """
    rules = source.rules
    errors = ErrorCollector()
    names = [*outcome.columns, *filter(None, (rules.time, rules.patient, site))]
    whole = source.read([*names, *coded, *repeat.columns])
    errors.each(whole.lacking, whole.__getitem__)
    included, left = source.included(whole, errors)
    if repeat.duplicates == "drop":
        included = included.take(np.flatnonzero(~duplicates.repeats(included)))
        if rules.id and not whole.lacking:
            copied = _copies_under_new_ids(included, rules, [*names, *repeat.columns])
            included = included.take(np.flatnonzero(~included.rows.isin(copied)))
        left["Not a repeat of an earlier row"] = included.rows
    elif repeat.duplicates is None and rules.id is None and not whole.lacking:
        with errors.noted():
            duplicates.refuse_copies(included)
    table = source.with_derived(included, names)
    cases = pd.DataFrame(index=included.rows)
    with errors.noted():
        cases["case_id"] = cases["patient_id"] = source.case_ids(included, whole.rows)
    if rules.patient:
        with errors.noted():
            cases["patient_id"] = identifiers.identifiers(table[rules.patient])
    with errors.noted():
        outcomes = outcome.read(table)
        cases = cases.assign(outcome=outcomes.value, **outcomes.censoring)
    if rules.time:
        with errors.noted():
            cases["time"], cases["era"] = times_and_eras(
                table[rules.time], eras or NO_ERAS, rules.day_first, needs_calendar=needs_calendar
            )
    if not eras:
        cases["era"] = "train"
    if site:
        with errors.noted():
            cases["site"] = kinds.categories(table[site], declared=False)
    errors.refuse()

    *earlier, last = _inclusion_attrition(whole, left, source, outcome)
    attrition = Attrition(last.step, cases, earlier)
    warnings = list(outcomes.warnings)
    counts = {}
    is_judged = cases["site" if site and not (eras or pending) else "era"].notna()
    if pending:
        _keep_placed(attrition, cases)
        recent = pending.too_recent(attrition.cases, outcomes.recorded[attrition.cases.index])
        attrition.keep("Not so recent that outcomes are still arriving", ~recent)
        is_judged = pd.Series(cases.index.isin(attrition.cases.index), cases.index)
        counts = {TOO_RECENT: int(recent.sum()), OUTCOME_MISSING: int((is_judged & ~outcomes.recorded).sum())}
    if outcomes.untimed is not None:
        outcomes.untimed.require_no_difference(is_judged)
    attrition.keep("Outcome recorded", outcomes.recorded)
    if isinstance(outcome, ListedOutcome):
        attrition.keep("Outcome among the listed values", cases["outcome"].notna())
    if pending:
        attrition.cases = attrition.cases.assign(era="train")
    elif eras:
        attrition.keep("Time recorded", cases["time"].notna())
        attrition.keep("Within an era", cases["era"].notna())
    elif site:
        attrition.keep("Site recorded", cases["site"].notna())
    if rules.time and (eras or pending):
        months.refuse_months_without_outcomes(
            table[rules.time], attrition.cases, months_confirmed, may_be_pending=pending is not None
        )
    if rules.time and dates.first_years(table[rules.time]) is not None:
        warnings.append(f"'{rules.time}' was read as spans of years such as 2009-10, each placed at its first year")
    return replace(attrition.cohort(list(cases.columns), warnings), counts=counts)
