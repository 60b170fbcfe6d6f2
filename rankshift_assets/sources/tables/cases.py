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
from rankshift_assets.sources.pending import AFTER_EVENT, OUTCOME_MISSING, OUTCOME_OVERDUE, TOO_RECENT, PendingRule
from rankshift_assets.sources.tables import duplicates, exclusions, months
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.event_times import encounter_ids
from rankshift_assets.sources.tables.log_signs import refuse_signs_of_a_log
from rankshift_assets.sources.tables.outcomes import EventTimeOutcome, ListedOutcome, Outcome
from rankshift_assets.sources.tables.rules import TableRules, dependencies
from rankshift_assets.sources.tables.stray_times import refuse_stray_times
from rankshift_assets.sources.times import times_and_eras

FIRST_STEP = "Cases in the table"


def _inclusion_attrition(
    whole: RawTable, remaining: dict[str, pd.Index], source: CaseTable, outcome: Outcome
) -> list[AttritionRow]:
    """Return the numbers of cases and of positive cases in the whole table, and after each inclusion rule but the last.

    `remaining` holds the rows that were left after each rule, by the rule's label. Without rules, the list is empty.
    """
    if not remaining:
        return []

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
    *steps, _ = [(FIRST_STEP, whole.rows), *remaining.items()]
    return [AttritionRow(step=step, cases=len(rows), positives=positives[rows].sum()) for step, rows in steps]


@dataclass(frozen=True)
class ValidationRules:
    """The rules for the cohort of a study that only validates existing models. Such a cohort has no eras."""

    pending: PendingRule
    named_columns: list[str]
    """The names of all the columns that the study file mentions.

    The table's other columns are examined for signs that its rows are repeated scores of the same stays, and not
    separate cases.
    """
    has_score_column: bool
    """Whether a model's scores are a column of the table, so that they may come from several versions of the model."""


def _keep_cases_to_validate(
    attrition: Attrition, recorded: pd.Series, pending: PendingRule, horizon_hours: float | None
) -> dict[str, int]:
    """Exclude from `attrition` the cases on which a model cannot be validated, and return the counts by reason.

    These are cases without a usable time, scores made at or after their event, and cases whose outcomes may still be
    arriving. The counts cover the last two, and the older cases without an outcome. If the rows are repeated scores of
    encounters, those that remain get the column `encounter_is_open`.
    """
    cases = attrition.cases
    counts = {}
    extracted = None
    if "time" in cases:
        attrition.keep("Time recorded", cases["time"].notna())
        extracted = attrition.cases["time"].max()
    if attrition.cases["era"].isna().any():
        attrition.keep("Within an era", cases["era"].notna())
        extracted = attrition.cases["time"].max()
    if "lead_hours" in cases:
        is_after_event = attrition.cases["lead_hours"] <= 0
        counts[AFTER_EVENT] = int(is_after_event.sum())
        attrition.keep("Made before the event", ~is_after_event)
    cases = attrition.cases
    recorded = recorded[cases.index] if not recorded.all() else pd.Series(True, cases.index)
    recent = pending.too_recent(cases, recorded, horizon_hours, extracted)
    counts[TOO_RECENT] = int(recent.sum())
    counts[OUTCOME_MISSING] = int((~recent & ~recorded).sum())
    if overdue := pending.overdue(cases, recorded, recent):
        counts[OUTCOME_OVERDUE] = overdue
    if "encounter_id" in cases:
        open_encounters = cases["encounter_id"][recent | ~recorded]
        attrition.cases = cases.assign(encounter_is_open=cases["encounter_id"].isin(open_encounters))
    attrition.keep("Not so recent that outcomes are still arriving", ~recent)
    return counts


@dataclass(frozen=True)
class RepeatRule:
    """What to do with duplicate rows of a table of cases, and how to recognise them.

    `duplicates` is the study's "keep" or "drop", or None if it does not say. Rows are compared in outcome, time and
    `columns`.
    """

    duplicates: Literal["keep", "drop"] | None
    columns: list[str]


def _copies_under_new_ids(table: RawTable, rules: TableRules, columns: list[str]) -> pd.Index:
    """Return the numbers of the rows that repeat an earlier row in the study's `columns`, under another case id."""
    without_ids = [name for name in columns if not rules.is_identifier(name) or name == rules.encounter]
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
    validation: ValidationRules | None = None,
    months_confirmed: Sequence[str] = (),
    needs_calendar: bool = False,
) -> Cohort:
    """Return the cohort: each included case's id, patient, outcome, time, era and site, with the attrition.

    `coded` are the columns for which the study lists codes for missing values, and which must therefore exist.
    `validation` holds the further rules of a study that validates existing models. `months_confirmed` are months in
    which the user confirms that nobody had the outcome. With `needs_calendar`, a count of days or seconds is refused as
    the time even if there are no eras.
    """
    rules = source.rules
    errors = ErrorCollector()
    names = outcome.columns + [name for name in (rules.time, rules.patient, rules.encounter, site) if name]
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
    if rules.encounter:
        with errors.noted():
            cases["encounter_id"] = encounter_ids(table, rules.encounter, rules.patient)
            cases["patient_id"] = cases["encounter_id"]
    if rules.patient:
        with errors.noted():
            cases["patient_id"] = identifiers.identifiers(table[rules.patient])
    with errors.noted():
        outcomes = outcome.read(table)
        cases = cases.assign(outcome=outcomes.value, **outcomes.censoring)
        if outcomes.lead_hours is not None:
            cases["lead_hours"] = outcomes.lead_hours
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
    if validation:
        if rules.time:
            is_in_study = cases["era"].notna()
            delay = validation.pending.outcome_delay
            refuse_stray_times(table[rules.time], cases["time"][is_in_study], delay, months_confirmed)
        refuse_signs_of_a_log(
            source, table, cases, validation.named_columns, has_score_column=validation.has_score_column
        )

    last_step = [FIRST_STEP, *remaining][-1]
    excluded = exclusions.excluded_rows(source, whole, remaining, cases["case_id"], outcome, eras)
    attrition = Attrition(last_step, cases, _inclusion_attrition(whole, remaining, source, outcome), excluded)
    warnings = list(outcomes.warnings)
    counts = {}
    is_divided_by_site = site and not eras and not validation
    is_analysed = cases["site" if is_divided_by_site else "era"].notna()
    if validation:
        horizon_hours = outcome.horizon_hours if isinstance(outcome, EventTimeOutcome) else None
        counts = _keep_cases_to_validate(attrition, outcomes.recorded, validation.pending, horizon_hours)
        is_analysed = pd.Series(cases.index.isin(attrition.cases.index), cases.index)
    if outcomes.blank_follow_up is not None:
        outcomes.blank_follow_up.require_no_difference(is_analysed)
    attrition.keep("Outcome recorded", outcomes.recorded)
    if isinstance(outcome, ListedOutcome):
        attrition.keep("Outcome among the listed values", cases["outcome"].notna())
    if validation:
        attrition.cases = attrition.cases.assign(era="train")
    elif eras:
        attrition.keep("Time recorded", cases["time"].notna())
        attrition.keep("Within an era", cases["era"].notna())
    elif site:
        attrition.keep("Site recorded", cases["site"].notna())
    if rules.time and (eras or validation):
        months.refuse_months_without_outcomes(
            table[rules.time], attrition.cases, months_confirmed, may_be_pending=validation is not None
        )
    if rules.time and dates.first_years(table[rules.time]) is not None:
        warnings.append(f"'{rules.time}' was read as spans of years such as 2009-10, each placed at its first year")
    return replace(attrition.cohort(list(attrition.cases.columns), warnings), counts=counts)
