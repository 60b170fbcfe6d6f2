"""A column of times, and the era that each lies in."""

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.keys.eras import Eras, date_span
from rankshift_assets.sources.cells import dates, numbers
from rankshift_assets.sources.cells.column import Column

COUNTS_OF_TIME = {
    (10_000, 80_000): "a spreadsheet's count of days, or SAS's or Stata's",
    (10**8, 10**19): "a count of seconds or less",
}
AS_DIGITS = r"(19|2[0-2])\d\d(0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?"


def era_of_dates(instants: pd.Series, eras: Eras) -> pd.Series:
    era = pd.Series(None, instants.index, dtype="str")
    for name, (first, last) in eras:
        try:
            era[instants.between(date_span(first)[0], date_span(last)[1], inclusive="left")] = name
        except ValueError as error:
            raise InputError(f"eras.{name}: the cases' times are dates, but {error}.") from None
    return era


def _era_of_numbers(time: pd.Series, eras: Eras) -> pd.Series:
    era = pd.Series(None, time.index, dtype="str")
    for name, bounds in eras:
        # A year covers all of itself, so 2016.5 lies in an era that ends with 2016.
        era[(np.floor(time) if eras.years else time).between(*bounds)] = name
    return era


def _as_numbers(column: Column, eras: Eras) -> pd.Series | None:
    if (first_years := dates.first_years(column)) is not None:
        if eras.dated:
            column.refuse_all("spans of years such as 2009-10, and not months. Write 'eras' by the spans' first years.")
        return first_years
    in_digits = eras.years and column.text.str.fullmatch(AS_DIGITS).all()
    if in_digits or dates.is_dated(column) or not numbers.holds_numbers(column):
        return None
    if column.text.str.fullmatch(r"\d\d?\.\d{4}").all() and eras.years:
        return None
    time = numbers.numbers(column)
    for span, kind in COUNTS_OF_TIME.items():
        if eras.years and time.dropna().between(*span).all():
            cure = f"Save it as dates, or say under 'derive' where it starts: DATE '1960-01-01' + {column.name}::INT"
            column.refuse_all(f"{kind}, where 'eras' are in the calendar. {cure}")
    if eras.dated:
        column.refuse_all("numbers, where 'eras' are months or days. Write 'eras' as numbers.")
    return time


def times_and_eras(column: Column, eras: Eras, day_first: bool | None) -> tuple[pd.Series, pd.Series]:
    if (time := _as_numbers(column, eras)) is not None:
        return time, _era_of_numbers(time, eras)
    time = dates.dates(column, day_first, eras.years).dt.tz_localize(None)
    return time, era_of_dates(time, eras)
