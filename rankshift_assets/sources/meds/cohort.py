"""The cases: one for each label, placed in the calendar by its own time or by a side table."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers, kinds
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.cohort import Attrition, Cohort
from rankshift_assets.sources.eras import NO_ERAS, Eras, era_of_dates, times_and_eras
from rankshift_assets.sources.files.opening import Origin, origin_in
from rankshift_assets.sources.meds import layout
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.tables.rules import MAX_CASES

LAST_REAL_YEAR = 2060
KNOWN_TO_SHIFT = "mimic|eicu|hirid|amsterdam|aumc|nwicu|sicdb"
CALENDAR_HINT = "Name a table of each subject's real year under 'calendar'. Until then only --until features can run."


@dataclass(frozen=True)
class CalendarColumns:
    time: str
    site: str | None
    day_first: bool | None


def date_shift_reason(prediction_time: pd.Series, release: Release) -> str | None:
    """Return why the times seem to be shifted, if they do. A split by them would be a random one."""
    if not prediction_time.dt.year.between(1900, LAST_REAL_YEAR).all():
        return f"the prediction times are not calendar time: some lie before 1900 or after {LAST_REAL_YEAR}"
    if re.search(KNOWN_TO_SHIFT, layout.name_of(release), re.IGNORECASE):
        return "the prediction times are not calendar time: this data set shifts or invents each patient's dates"
    return None


def _subjects(table: RawTable) -> tuple[RawColumn, pd.Series]:
    column = table[next((name for name in layout.SUBJECT if name in table.columns), layout.SUBJECT[0])]
    text = identifiers.validated_id_text(column)
    fits = text.str.fullmatch(r"-?\d{1,19}") & ((text.str.lstrip("-").str.zfill(19)) <= str(np.iinfo(np.int64).max))
    column.refuse(~fits, "a subject's id is a whole number of at most 64 bits.")
    return column, column.by_row(text.astype("int64"))


def _prediction_times(table: RawTable) -> pd.Series:
    times = dates.dates(column := table["prediction_time"])
    if dates.has_zone(times):
        column.refuse_all("a time zone, which MEDS does not allow. Save the times without one.")
    column.refuse_rows(times.isna(), "the prediction time is missing.")
    return times


def _outcomes(table: RawTable) -> pd.Series:
    if "boolean_value" not in table.columns or table["boolean_value"].values.empty:
        raise InputError(f"{table.place} has no labels in 'boolean_value'. Outcomes must be yes or no.")
    return kinds.outcomes(table["boolean_value"])


def read_labels(origin: Origin, *, with_outcome: bool = True) -> pd.DataFrame:
    """Read the labels, numbered in the order of subject and time. `row` is the place in the file."""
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
    twice = labels.duplicated(["patient_id", "prediction_time"])
    column.refuse_rows(twice, "repeats a subject and a prediction time. Give the labels of one task.")
    labels = labels.sort_values(["patient_id", "prediction_time"], ignore_index=True)
    return labels.assign(case_id=labels.index + 1)


def _from_calendar(labels: pd.DataFrame, origin: Origin, columns: CalendarColumns, eras: Eras) -> pd.DataFrame:
    """Join the calendar table, which has a row for each subject or, with `prediction_time`, for each label."""
    names = (*layout.SUBJECT, "prediction_time", columns.time, *filter(None, [columns.site]))
    table = TableFile(origin, dict.fromkeys(names, ()), MAX_CASES).whole()
    errors = ErrorCollector()
    side = pd.DataFrame(index=table.rows)
    keys = ["patient_id"]
    with errors.noted():
        column, side["patient_id"] = _subjects(table)
    if "prediction_time" in table.columns:
        with errors.noted():
            side["prediction_time"] = _prediction_times(table)
            keys = [*keys, "prediction_time"]
    with errors.noted():
        side["time"], side["era"] = times_and_eras(table[columns.time], eras, columns.day_first)
    if columns.site:
        with errors.noted():
            side["site"] = kinds.categories(table[columns.site], declared=False)
    errors.refuse()
    column.refuse_rows(side.duplicated(keys), "repeats a subject. Give one row each, or add 'prediction_time'.")
    return labels.merge(side, "left", keys)


def build_cohort(release: Release, calendar: CalendarColumns | None, eras: Eras) -> Cohort:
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
    rules = Attrition("Labels", cases)
    rules.keep("Outcome recorded", cases["outcome"].notna())
    rules.keep("Time recorded", cases["time"].notna())
    rules.keep("Within an era", cases["era"].notna())
    sites = ["site"] if "site" in cases else []
    return rules.cohort(["case_id", "patient_id", "outcome", "time", "era", "prediction_time", *sites], warnings)
