"""Builds the cohort from the table of cases, and counts the cases that each rule leaves out."""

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
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.pending import OUTCOME_MISSING, TOO_RECENT, PendingRule
from rankshift_assets.sources.tables import duplicates, months
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.outcomes import ListedOutcome, Outcome
from rankshift_assets.sources.tables.rules import TableRules, dependencies
from rankshift_assets.sources.times import times_and_eras


def _inclusion_attrition(
    whole: RawTable, remaining: dict[str, pd.Index], source: CaseTable, outcome: Outcome
) -> list[AttritionRow]:
    """Return the counts of cases and positives before each inclusion rule, and after the last."""

    def positives_in(table: RawTable) -> pd.Series:
        # Each attempt infers its own column types, because excluded rows may hold values of other types.
        return outcome.positives(CaseTable(source.origin, source.rules).with_derived(table, outcome.columns))

    positives = pd.Series(False, whole.rows)
    try:
        positives = positives_in(whole)
    except InputError:
        # A derived outcome may be undefined for rows that a rule leaves out. Such rows count as not positive.
        for rows in remaining.values():
            with contextlib.suppress(InputError):
                positives.loc[rows] = positives_in(whole.take(whole.rows.get_indexer(rows)))
    steps = [("Cases in the table", whole.rows), *remaining.items()]
    return [AttritionRow(step=step, cases=len(rows), positives=positives[rows].sum()) for step, rows in steps]


def _keep_cases_in_eras(attrition: Attrition, cases: pd.DataFrame) -> None:
    if "time" in cases:
        attrition.keep("Time recorded", cases["time"].notna())
    if attrition.cases["era"].isna().any():
        attrition.keep("Within an era", cases["era"].notna())


@dataclass(frozen=True)
class RepeatRule:
    """The study's `duplicates` setting, and the columns besides outcome and time in which rows are compared."""

    duplicates: Literal["keep", "drop"] | None
    columns: list[str]


def _copies_under_new_ids(table: RawTable, rules: TableRules, columns: list[str]) -> pd.Index:
    """Return the numbers of the rows that repeat an earlier row in the study's `columns`, under another case id."""
    without_ids = [name for name in columns if not rules.is_identifier(name)]
    compared = dependencies(without_ids, rules.derive).file_columns
    time_columns = dependencies([rules.time], rules.derive).file_columns if rules.time else []
    is_dated = any(dates.looks_like_dates(table[name]) for name in time_columns)
    patient_columns = []
    if rules.patient and not is_dated:
        patient_columns = dependencies([rules.patient], rules.derive).file_columns
    return duplicates.copies(table, compared, patient_columns)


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
    """Return the cohort: each included case's id, patient, outcome, time, era and site, with the attrition.

    A cohort with a `pending` rule is for validating an existing model, and is not divided into eras. `coded` are
    columns that must exist because `missing` names them. With `needs_calendar`, a count of days or seconds is refused
    as the time even if there are no eras.
    """
    rules = source.rules
    errors = ErrorCollector()
    names = outcome.columns + [name for name in (rules.time, rules.patient, site) if name]
    whole = source.read([*names, *coded, *repeat.columns])
    whole.note_lacking(errors)
    included, remaining = source.included(whole, errors)
    if repeat.duplicates == "drop":
        included = included.take(np.flatnonzero(~duplicates.repeats(included)))
        if rules.id and not whole.lacking:
            copied = _copies_under_new_ids(included, rules, [*names, *repeat.columns])
            included = included.take(np.flatnonzero(~included.rows.isin(copied)))
        remaining["Not a repeat of an earlier row"] = included.rows
    elif repeat.duplicates is None and rules.id is None and not whole.lacking:
        with errors.noted():
            duplicates.refuse_copies(included)
    table = source.with_derived(included, names)
    cases = pd.DataFrame(index=included.rows)
    with errors.noted():
        cases["case_id"] = source.case_ids(included, whole.rows)
        cases["patient_id"] = cases["case_id"]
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

    *earlier, last = _inclusion_attrition(whole, remaining, source, outcome)
    attrition = Attrition(last.step, cases, earlier)
    warnings = list(outcomes.warnings)
    counts = {}
    is_divided_by_site = site and not eras and not pending
    is_analysed = cases["site" if is_divided_by_site else "era"].notna()
    if pending:
        _keep_cases_in_eras(attrition, cases)
        recent = pending.too_recent(attrition.cases, outcomes.recorded[attrition.cases.index])
        attrition.keep("Not so recent that outcomes are still arriving", ~recent)
        is_analysed = pd.Series(cases.index.isin(attrition.cases.index), cases.index)
        counts = {TOO_RECENT: int(recent.sum()), OUTCOME_MISSING: int((is_analysed & ~outcomes.recorded).sum())}
    if outcomes.blank_follow_up is not None:
        outcomes.blank_follow_up.require_no_difference(is_analysed)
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
