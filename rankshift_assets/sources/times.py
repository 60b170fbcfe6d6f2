"""Parses a table's column of times, as numbers or as dates, and places each row in one of the study's eras."""

import numpy as np
import pandas as pd

from rankshift_assets.sources.cells import dates, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.eras import NO_ERAS, Eras, era_of_dates

COUNTS_OF_TIME = {
    (10_000, 80_000): "a spreadsheet's count of days, or SAS's or Stata's",
    (10**8, 10**19): "a count of seconds or less",
}
"""Ranges of numbers that are probably dates stored as counts, with the words by which an error describes them."""
AS_DIGITS = r"(19|2[0-2])\d\d(0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?"
"""A pattern for a date that is written as digits alone, such as 202001, 20200131 or 202001311230."""


def _era_of_numbers(time: pd.Series, eras: Eras) -> pd.Series:
    """Return the name of the era that each numeric time lies in, or a missing value for one outside all eras."""
    if eras.years:
        # An era includes the whole of its last year, so 2016.5 lies in an era that ends with 2016.
        time = np.floor(time)
    era = pd.Series(None, time.index, dtype="str")
    for name, (first, last) in eras.spans.items():
        era[time.between(first, last)] = name
    return era


def _as_numbers(column: RawColumn, eras: Eras, *, needs_calendar: bool) -> pd.Series | None:
    """Return a column of times as numbers, or None if the column should be read as dates."""
    first_years = dates.first_years(column)
    if first_years is not None:
        if eras.dated:
            column.refuse_all("spans of years such as 2009-10, and not months. Write 'eras' by the spans' first years.")
        return first_years
    may_be_dates = eras.years or (eras == NO_ERAS and (column.text.str.len() >= len("20200131")).all())
    are_dates_in_digits = may_be_dates and column.text.str.fullmatch(AS_DIGITS).all()
    if are_dates_in_digits or dates.looks_like_dates(column) or not numbers.looks_numeric(column):
        return None
    are_month_dot_year = column.text.str.fullmatch(r"\d\d?\.\d{4}").all()
    if are_month_dot_year and eras.years:
        return None
    time = numbers.numbers(column)
    for span, kind in COUNTS_OF_TIME.items():
        if (eras.years or needs_calendar) and time.dropna().between(*span).all():
            column.refuse_all(
                f"{kind}, where dates are needed. Save it as dates, or say under 'derive' where it starts, as in"
                f" DATE '1899-12-30' + {column.name}::INT for a spreadsheet. SAS and Stata start on 1960-01-01."
            )
    if eras.dated:
        column.refuse_all("numbers, where 'eras' are months or days. Write 'eras' as numbers.")
    return time


def times_and_eras(
    column: RawColumn, eras: Eras, day_first: bool | None, *, needs_calendar: bool = False
) -> tuple[pd.Series, pd.Series]:
    """Parse a table's column of times, and return each row's time (a number or a timestamp) and the name of its era.

    Dates that are stored as counts of days or seconds are refused if the eras are calendar time, or if
    `needs_calendar` is set.
    """
    time = _as_numbers(column, eras, needs_calendar=needs_calendar)
    if time is not None:
        return time, _era_of_numbers(time, eras)
    time = dates.dates(column, dates.settle(column, day_first, eras.years)).dt.tz_localize(None)
    return time, era_of_dates(time, eras)
