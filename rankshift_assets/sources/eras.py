"""A study's eras: the successive spans of time whose cases are used for training, validation and test."""

import datetime as dt
import re
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, model_validator

from rankshift_assets.errors import InputError
from rankshift_assets.sources.config import ConfigModel

ERAS = ("train", "validation", "test")


def _bound(value: Any) -> Any:
    """Normalise one end of an era from YAML: a date becomes ISO text, and a number in quotes becomes a number."""
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return float(value)
    return value


Bound = Annotated[float | str, BeforeValidator(_bound)]
"""One end of an era: a number such as a year, or a month ("2020-12") or a day ("2020-12-31") as text."""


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
    """The `eras` section of a study file: the first and last time of each era. Both ends belong to the era."""

    train: tuple[Bound, Bound]
    validation: tuple[Bound, Bound] | None = None
    """The validation era. If it is not given, validation cases are drawn at random from the training era."""
    test: tuple[Bound, Bound]

    @property
    def spans(self) -> dict[str, tuple[Bound, Bound]]:
        """The first and last time of each era that is given, by the era's name."""
        return {era: span for era, span in self if span}

    @property
    def dated(self) -> bool:
        """Whether any era's end is written as a month or a day, rather than as a number."""
        return any(isinstance(bound, str) for bounds in self.spans.values() for bound in bounds)

    @property
    def years(self) -> tuple[int, int] | None:
        """The first and last calendar year of the eras, or None if the eras' numbers do not look like years."""
        if self.dated:
            return date_span(self.train[0])[0].year, date_span(self.test[1])[0].year
        bounds = [float(bound) for span in self.spans.values() for bound in span]
        are_years = all(bound.is_integer() and 1900 <= bound <= 2300 for bound in bounds)
        return (int(bounds[0]), int(bounds[-1])) if are_years else None

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        previous_end: Any = None
        first: Any
        last: Any
        for era, (first, last) in self.spans.items():
            if self.dated:
                first = date_span(first)[0]
                last = date_span(last)[1] - dt.timedelta(microseconds=1)
            if first > last:
                raise ValueError(f"'{era}' ends before it begins; write [from, to]")
            if previous_end is not None and first <= previous_end:
                raise ValueError(f"'{era}' overlaps or precedes the era before it; both ends of an era count")
            previous_end = last
        return self

    def label(self, era: str) -> str:
        """Return the named era's span as text, such as "2008 to 2016"."""
        return _span_in_words(*getattr(self, era))

    @property
    def whole_span(self) -> str:
        """The time from the start of the first era to the end of the last as text, such as "2008 to 2022"."""
        return _span_in_words(self.train[0], self.test[1])


def _span_in_words(start: str | float, end: str | float) -> str:
    first, last = (bound if isinstance(bound, str) else f"{bound:.12g}" for bound in (start, end))
    return first if first == last else f"{first} to {last}"


STUDY_ERAS = Eras(train=(2008, 2016), validation=(2017, 2019), test=(2020, 2022))
"""The eras of the published study of MIMIC-IV, which are the default for that source."""
NO_ERAS = Eras(train=(1000, 8997), validation=(8998, 8998), test=(8999, 8999))
"""A placeholder for a study that gives no eras. Every case then lies in the training era."""


def era_of_dates(instants: pd.Series, eras: Eras) -> pd.Series:
    """Return the name of the era that each timestamp lies in, or a missing value for one outside all eras."""
    era = pd.Series(None, instants.index, dtype="str")
    for name, (first, last) in eras.spans.items():
        try:
            era[instants.between(date_span(first)[0], date_span(last)[1], inclusive="left")] = name
        except ValueError as error:
            raise InputError(f"eras.{name}: the cases' times are dates, but {error}.") from None
    return era


def last_bound(cases: pd.DataFrame, eras: Eras | None = None) -> float | str:
    """Return the time of the latest case, as a number, a month such as "2020-12" or a day such as "2020-12-31".

    For dates, if the last of the `eras` that has cases ends sooner than that, the era's end is returned.
    """
    times = cases["time_end" if "time_end" in cases else "time"]
    last = times.max()
    if not isinstance(last, pd.Timestamp):
        return float(last)
    era_ends = []
    if eras:
        era_ends = [end for era, (_, end) in eras.spans.items() if (cases["era"] == era).any()]
    # A time that gives only a month is read as the month's first day, but may stand for any day of that month.
    are_months = times.dt.is_month_start.all()
    last_case = f"{last:%Y-%m}" if are_months else f"{last:%Y-%m-%d}"
    return min([*era_ends[-1:], last_case], key=lambda bound: date_span(bound)[1])


def are_later(time: pd.Series, bound: float | str, eras: Eras) -> pd.Series:
    """Return whether each time lies after `bound`, the last time that a model learnt from in a study with `eras`.

    A bound that is a year, a month or a day includes the whole of it. Raise an `InputError` if the times are of a kind
    that cannot be compared with the eras.
    """
    are_dates = pd.api.types.is_datetime64_any_dtype(time)
    if are_dates and eras.years:
        _, first_later_instant = date_span(bound if isinstance(bound, str) else float(np.floor(bound)))
        return time >= first_later_instant
    if are_dates or (eras.years and not time.between(1900, 2300).all()):
        raise InputError("source.time: the model's study had times of another kind, so it may have learnt from these.")
    if isinstance(bound, str):
        return np.floor(time) > date_span(bound)[0].year
    if eras.years and bound == np.floor(bound):
        return np.floor(time) > bound
    return time > bound
