"""The eras of a study, and the era that each time lies in."""

import datetime as dt
import re
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, model_validator

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import dates, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.config import ConfigModel

ERAS = ("train", "validation", "test")


def _bound(value: Any) -> Any:
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return float(value)
    return value


Bound = Annotated[float | str, BeforeValidator(_bound)]


def date_span(bound: float | str) -> tuple[dt.datetime, dt.datetime]:
    """Return the first instant of a year, month or day, and the first instant after it."""
    if isinstance(bound, float):
        if not bound.is_integer() or not 1000 <= bound <= 9000:
            raise ValueError(f"{bound:g} is not a year")
        return dt.datetime(int(bound), 1, 1), dt.datetime(int(bound) + 1, 1, 1)
    try:
        if re.fullmatch(r"\d{4}-\d{2}", bound):
            month = dt.datetime.strptime(bound, "%Y-%m")
            return month, (month + dt.timedelta(days=31)).replace(day=1)
        day = dt.datetime.strptime(bound, "%Y-%m-%d")
    except ValueError:
        raise ValueError(f"'{bound}' is not a number, a month (2020-12) or a day (2020-12-31)") from None
    return day, day + dt.timedelta(days=1)


class Eras(ConfigModel):
    train: tuple[Bound, Bound]
    validation: tuple[Bound, Bound] | None = None
    """Without it, validation cases are drawn from the training era."""
    test: tuple[Bound, Bound]

    @property
    def spans(self) -> dict[str, tuple[Bound, Bound]]:
        return {era: span for era, span in self if span}

    @property
    def dated(self) -> bool:
        return any(isinstance(bound, str) for bounds in self.spans.values() for bound in bounds)

    @property
    def years(self) -> tuple[int, int] | None:
        """Return the first and the last year, if the eras are in the calendar."""
        if self.dated:
            return date_span(self.train[0])[0].year, date_span(self.test[1])[0].year
        bounds = [float(bound) for span in self.spans.values() for bound in span]
        are_years = all(bound.is_integer() and 1900 <= bound <= 2300 for bound in bounds)
        return (int(bounds[0]), int(bounds[-1])) if are_years else None

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        previous: Any = None
        first: Any
        last: Any
        for era, (first, last) in self.spans.items():
            if self.dated:
                first = date_span(first)[0]
                last = date_span(last)[1] - dt.timedelta(microseconds=1)
            if first > last:
                raise ValueError(f"'{era}' ends before it begins; write [from, to]")
            if previous is not None and first <= previous:
                raise ValueError(f"'{era}' overlaps or precedes the era before it; both ends of an era count")
            previous = last
        return self

    def label(self, era: str) -> str:
        first, last = (bound if isinstance(bound, str) else f"{bound:.12g}" for bound in getattr(self, era))
        return first if first == last else f"{first} to {last}"


STUDY_ERAS = Eras(train=(2008, 2016), validation=(2017, 2019), test=(2020, 2022))
NO_ERAS = Eras(train=(1000, 8997), validation=(8998, 8998), test=(8999, 8999))
"""The eras of a study that names none. Every case is then in the training era."""


COUNTS_OF_TIME = {
    (10_000, 80_000): "a spreadsheet's count of days, or SAS's or Stata's",
    (10**8, 10**19): "a count of seconds or less",
}
AS_DIGITS = r"(19|2[0-2])\d\d(0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?"


def era_of_dates(instants: pd.Series, eras: Eras) -> pd.Series:
    era = pd.Series(None, instants.index, dtype="str")
    for name, (first, last) in eras.spans.items():
        try:
            era[instants.between(date_span(first)[0], date_span(last)[1], inclusive="left")] = name
        except ValueError as error:
            raise InputError(f"eras.{name}: the cases' times are dates, but {error}.") from None
    return era


def last_bound(cases: pd.DataFrame, eras: Eras | None = None) -> float | str:
    """Return an end, as an era has one, that none of the cases lies after: the last case's day, or its number."""
    times = cases["time_end" if "time_end" in cases else "time"]
    last = times.max()
    if not isinstance(last, pd.Timestamp):
        return float(last)
    ends = [span[1] for era, span in eras.spans.items() if (cases["era"] == era).any()][-1:] if eras else []
    # Times that give only a month are read as its first day, and may stand for any day of it.
    are_months = times.dt.is_month_start.all()
    return min([*ends, f"{last:%Y-%m}" if are_months else f"{last:%Y-%m-%d}"], key=lambda bound: date_span(bound)[1])


def are_later(time: pd.Series, bound: float | str, eras: Eras) -> pd.Series:
    """Return which times lie after `bound`, which is an end as `eras` have them."""
    if pd.api.types.is_datetime64_any_dtype(time) and eras.years:
        return time >= date_span(bound if isinstance(bound, str) else float(np.floor(bound)))[1]
    if pd.api.types.is_datetime64_any_dtype(time) or (eras.years and not time.between(1900, 2300).all()):
        raise InputError("source.time: the model's study had times of another kind, so it may have learnt from these.")
    if isinstance(bound, str):
        return np.floor(time) > date_span(bound)[0].year
    is_whole_year = eras.years and bound == np.floor(bound)
    return (np.floor(time) if is_whole_year else time) > bound


def _era_of_numbers(time: pd.Series, eras: Eras) -> pd.Series:
    era = pd.Series(None, time.index, dtype="str")
    for name, bounds in eras.spans.items():
        # A year covers all of itself, so 2016.5 lies in an era that ends with 2016.
        era[(np.floor(time) if eras.years else time).between(*bounds)] = name
    return era


def _as_numbers(column: RawColumn, eras: Eras, *, needs_calendar: bool) -> pd.Series | None:
    if (first_years := dates.first_years(column)) is not None:
        if eras.dated:
            column.refuse_all("spans of years such as 2009-10, and not months. Write 'eras' by the spans' first years.")
        return first_years
    may_be_dates = eras.years or (eras == NO_ERAS and (column.text.str.len() >= len("20200131")).all())
    in_digits = may_be_dates and column.text.str.fullmatch(AS_DIGITS).all()
    if in_digits or dates.looks_like_dates(column) or not numbers.looks_numeric(column):
        return None
    if column.text.str.fullmatch(r"\d\d?\.\d{4}").all() and eras.years:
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
    """Return each row's time and era. A count of days is refused with eras in the calendar, or `needs_calendar`."""
    if (time := _as_numbers(column, eras, needs_calendar=needs_calendar)) is not None:
        return time, _era_of_numbers(time, eras)
    time = dates.dates(column, dates.settle(column, day_first, eras.years)).dt.tz_localize(None)
    return time, era_of_dates(time, eras)
