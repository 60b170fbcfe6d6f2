"""Builds a MEDS study's cohort, with one case for each label.

A case's calendar time is its prediction time or, where the data's dates are shifted, a time from a separate table.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers, kinds
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.cohort import Attrition, Cohort
from rankshift_assets.sources.eras import NO_ERAS, Eras, era_of_dates
from rankshift_assets.sources.files.opening import Origin, origin_in
from rankshift_assets.sources.meds import layout
from rankshift_assets.sources.pending import OUTCOME_MISSING, TOO_RECENT, PendingRule
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.tables.rules import MAX_CASES
from rankshift_assets.sources.times import times_and_eras

LAST_REAL_YEAR = 2060
"""A prediction time after this year shows that the data set's dates were shifted to hide identities."""
KNOWN_TO_SHIFT = "mimic|eicu|hirid|amsterdam|aumc|nwicu|sicdb"
"""A pattern for the names of the public data sets that shift or invent each patient's dates."""
CALENDAR_HINT = "Name a table of each subject's real year under 'calendar'. Until then only --until features can run."


@dataclass(frozen=True)
class CalendarColumns:
    """How to read the table of real calendar times: its time and site columns, and its order of day and month."""

    time: str
    site: str | None
    day_first: bool | None


def date_shift_reason(prediction_time: pd.Series, release: Release) -> str | None:
    """Return why the prediction times seem not to be real calendar times, or None if they seem real.

    Splitting by times that are shifted for each patient would in effect be a random split.
    """
    if not prediction_time.dt.year.between(1900, LAST_REAL_YEAR).all():
        return f"the prediction times are not calendar time: some lie before 1900 or after {LAST_REAL_YEAR}"
    if re.search(KNOWN_TO_SHIFT, layout.name_of(release), re.IGNORECASE):
        return "the prediction times are not calendar time: this data set shifts or invents each patient's dates"
    return None


def _subjects(table: RawTable) -> tuple[RawColumn, pd.Series]:
    """Return the table's column of subject ids, both as it was read and as 64-bit integers."""
    column = table[layout.subject_column(table.columns)]
    text = identifiers.validated_id_text(column)
    padded_digits = text.str.lstrip("-").str.zfill(19)
    fits = text.str.fullmatch(r"-?\d{1,19}") & (padded_digits <= str(np.iinfo(np.int64).max))
    column.refuse(~fits, "a subject's id is a whole number of at most 64 bits.")
    return column, column.by_row(text.astype("int64"))


def _prediction_times(table: RawTable) -> pd.Series:
    column = table["prediction_time"]
    times = dates.dates(column)
    if dates.has_zone(times):
        column.refuse_all("a time zone, which MEDS does not allow. Save the times without one.")
    column.refuse_rows(times.isna(), "the prediction time is missing.")
    return times


def _outcomes(table: RawTable) -> pd.Series:
    if "boolean_value" not in table.columns or table["boolean_value"].values.empty:
        raise InputError(f"{table.place} has no labels in 'boolean_value'. Outcomes must be yes or no.")
    return kinds.outcomes(table["boolean_value"])


def read_labels(origin: Origin, *, with_outcome: bool = True) -> pd.DataFrame:
    """Read a MEDS label file as cases, sorted by subject and prediction time and given a `case_id` in that order.

    The column `row` keeps each label's position in the file.
    """
    names = (*layout.SUBJECT, "prediction_time", "boolean_value")
    table = TableFile(origin, dict.fromkeys(names, ()), MAX_CASES).whole()
    errors = ErrorCollector()
    labels = pd.DataFrame({"row": table.rows}, table.rows)
    with errors.noted():
        column, labels["patient_id"] = _subjects(table)
    with errors.noted():
        labels["prediction_time"] = _prediction_times(table)
    if with_outcome:
        with errors.noted():
            labels["outcome"] = _outcomes(table)
    errors.refuse()
    is_repeated = labels.duplicated(["patient_id", "prediction_time"])
    column.refuse_rows(is_repeated, "repeats a subject and a prediction time. Give the labels of one task.")
    labels = labels.sort_values(["patient_id", "prediction_time"], ignore_index=True)
    return labels.assign(case_id=labels.index + 1)


def _from_calendar(labels: pd.DataFrame, origin: Origin, columns: CalendarColumns, eras: Eras) -> pd.DataFrame:
    """Return the labels with `time`, `era` and perhaps `site` from the study's table of real calendar times.

    That table has a row for each subject or, if it has the column `prediction_time`, for each label.
    """
    names = [*layout.SUBJECT, "prediction_time", columns.time]
    if columns.site:
        names.append(columns.site)
    table = TableFile(origin, dict.fromkeys(names, ()), MAX_CASES).whole()
    errors = ErrorCollector()
    calendar = pd.DataFrame(index=table.rows)
    join_columns = ["patient_id"]
    with errors.noted():
        column, calendar["patient_id"] = _subjects(table)
    if "prediction_time" in table.columns:
        with errors.noted():
            calendar["prediction_time"] = _prediction_times(table)
            join_columns = [*join_columns, "prediction_time"]
    with errors.noted():
        calendar["time"], calendar["era"] = times_and_eras(table[columns.time], eras, columns.day_first)
    if columns.site:
        with errors.noted():
            calendar["site"] = kinds.categories(table[columns.site], declared=False)
    errors.refuse()
    column.refuse_rows(
        calendar.duplicated(join_columns), "repeats a subject. Give one row each, or add 'prediction_time'."
    )
    return labels.merge(calendar, "left", join_columns)


def build_cohort(release: Release, calendar: CalendarColumns | None, eras: Eras) -> Cohort:
    """Return the labels that have an outcome and lie within an era, as a cohort.

    If the dates seem to be shifted and there is no calendar table, all cases are put in the training era, with a
    warning.
    """
    cases = read_labels(origin_in(release, "labels"))
    warnings = []
    if calendar:
        cases = _from_calendar(cases, origin_in(release, "calendar"), calendar, eras)
    elif reason := date_shift_reason(cases["prediction_time"], release):
        cases = cases.assign(time=cases["prediction_time"], era="train")
        warnings.append(f"{reason}, so all cases count as training. {CALENDAR_HINT}")
    else:
        cases = cases.assign(time=cases["prediction_time"], era=era_of_dates(cases["prediction_time"], eras))
    if eras == NO_ERAS:
        cases["era"] = "train"
    attrition = Attrition("Labels", cases)
    attrition.keep("Outcome recorded", cases["outcome"].notna())
    attrition.keep("Time recorded", cases["time"].notna())
    attrition.keep("Within an era", cases["era"].notna())
    sites = ["site"] if "site" in cases else []
    return attrition.cohort(["case_id", "patient_id", "outcome", "time", "era", "prediction_time", *sites], warnings)


def validation_cohort(release: Release, calendar: CalendarColumns | None, eras: Eras, pending: PendingRule) -> Cohort:
    """Return the labels on which existing models are validated: those whose outcomes have arrived.

    If the dates seem to be shifted and there is no calendar table, the cohort has no times, since periods of shifted
    dates would mean nothing.
    """
    cases = read_labels(origin_in(release, "labels"))
    warnings = []
    if calendar:
        cases = _from_calendar(cases, origin_in(release, "calendar"), calendar, eras)
    elif reason := date_shift_reason(cases["prediction_time"], release):
        cases = cases.assign(era="train")
        warnings.append(f"{reason}, so nothing is judged over time. A study file can give real years under 'calendar'")
    else:
        cases = cases.assign(time=cases["prediction_time"], era=era_of_dates(cases["prediction_time"], eras))
    attrition = Attrition("Labels", cases)
    if "time" in cases:
        attrition.keep("Time recorded", cases["time"].notna())
    if eras != NO_ERAS:
        attrition.keep("Within an era", cases["era"].notna())
    is_recent = pending.too_recent(attrition.cases, attrition.cases["outcome"].notna())
    attrition.keep("Not so recent that outcomes are still arriving", ~is_recent)
    counts = {TOO_RECENT: int(is_recent.sum()), OUTCOME_MISSING: int(attrition.cases["outcome"].isna().sum())}
    attrition.keep("Outcome recorded", cases["outcome"].notna())
    attrition.cases = attrition.cases.assign(era="train")
    columns = ["case_id", "patient_id", "outcome", "time", "era", "prediction_time", "site"]
    return replace(attrition.cohort([name for name in columns if name in cases], warnings), counts=counts)
