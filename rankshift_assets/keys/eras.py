"""The three eras of a study, and the time that each spans."""

import datetime as dt
import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from rankshift_assets.keys.section import Section

ERAS = ("train", "validation", "test")


def _bound(value: Any) -> Any:
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return float(value)
    return value


Bound = Annotated[float | str, BeforeValidator(_bound)]


def date_span(bound: float | str) -> tuple[dt.datetime, dt.datetime]:
    """The first instant of a year, month or day, and the first instant after it."""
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


class Eras(Section):
    train: tuple[Bound, Bound]
    validation: tuple[Bound, Bound]
    test: tuple[Bound, Bound]

    @property
    def dated(self) -> bool:
        return any(isinstance(bound, str) for _, bounds in self for bound in bounds)

    @property
    def years(self) -> tuple[int, int] | None:
        """The first and the last, if the eras are in the calendar."""
        if self.dated:
            return date_span(self.train[0])[0].year, date_span(self.test[1])[0].year
        bounds = [float(bound) for _, span in self for bound in span]
        are_years = all(bound.is_integer() and 1900 <= bound <= 2300 for bound in bounds)
        return (int(bounds[0]), int(bounds[-1])) if are_years else None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        previous: Any = None
        for era, (first, last) in self:
            if self.dated:
                first, last = date_span(first)[0], date_span(last)[1] - dt.timedelta(microseconds=1)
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
