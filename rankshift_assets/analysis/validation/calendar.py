"""Divides the cases of a validation into the weeks, months, quarters or years by which its results are reported."""

import numpy as np
import pandas as pd

from rankshift_assets.analysis.monitoring.stream import Time, published_time
from rankshift_assets.analysis.shift.periods import FEWEST_IN_A_PERIOD
from rankshift_assets.config.study import PeriodLength
from rankshift_assets.errors import InputError

FREQUENCIES: dict[PeriodLength, str] = {"week": "W", "month": "M", "quarter": "Q", "year": "Y"}
"""The pandas frequency of each length of period, from the shortest to the longest."""
MOST_BY_DEFAULT = 24
"""The most periods that are reported where a study does not choose their length."""
FEWEST_FOR_A_TREND = 3
"""The fewest periods that can show when a model changed. With fewer, shorter periods are reported by default."""
FEWEST_EVENTS_IN_A_TREND = 15
"""The fewest events that those shorter periods must hold on average, so that most of them can be scored."""
MOST_PERIODS = 600
ROUND_WIDTHS = [digit * 10**power for power in range(19) for digit in (1, 2, 5)]
"""The lengths that a period can have where the times are plain numbers."""


def _most_periods(events: int) -> int:
    """Return the most periods into which this many events can be divided, leaving enough events in each period."""
    return int(np.clip(events // FEWEST_IN_A_PERIOD, 2, MOST_BY_DEFAULT))


def _default_length(time: pd.Series, events: int) -> PeriodLength:
    """Return the shortest calendar period that leaves enough events in each period, or a year if none does.

    If that gives too few periods to show a trend, the next shorter length is taken where its periods can be scored.
    """
    days = time.dt.normalize().drop_duplicates()
    counts = {length: days.dt.to_period(frequency).nunique() for length, frequency in FREQUENCIES.items()}
    too_short = [length for length in FREQUENCIES if length != "year" and counts[length] > _most_periods(events)]
    length = next(length for length in FREQUENCIES if length not in too_short)
    if too_short and counts[length] < FEWEST_FOR_A_TREND:
        shorter = too_short[-1]
        if events >= FEWEST_EVENTS_IN_A_TREND * counts[shorter]:
            return shorter
    return length


def _periods_of_dates(time: pd.Series, by: PeriodLength | None, events: int) -> pd.Series:
    length = by or _default_length(time, events)
    periods = time.dt.to_period(FREQUENCIES[length]).astype("category")
    if length == "week":
        return periods.cat.rename_categories(lambda week: f"week of {week.start_time:%Y-%m-%d}")
    return periods.cat.rename_categories(lambda period: str(period).replace("Q", " Q"))


def _periods_of_numbers(time: pd.Series, by: PeriodLength | None, events: int) -> pd.Series:
    are_years = time.between(1900, 2300).all()
    if by and not (by == "year" and are_years):
        raise InputError(f"analysis.by: the times are numbers, and cannot be told by {by}. Leave it out.")
    width = 1
    if not are_years:
        width = next(width for width in ROUND_WIDTHS if (time // width).nunique() <= _most_periods(events))
    starts = (time // width * width).astype("category")
    if width == 1:
        return starts.cat.rename_categories(lambda start: f"{start:.0f}")
    return starts.cat.rename_categories(lambda start: f"{start:.0f} to under {start + width:.0f}")


def periods_by(time: pd.Series, by: PeriodLength | None, events: int) -> pd.Series:
    """Return the name of each case's period, as categories in the order of time.

    Without `by`, the periods are the shortest that leave enough of the `events` in each period.
    """
    if pd.api.types.is_datetime64_any_dtype(time):
        periods = _periods_of_dates(time, by, events)
    else:
        periods = _periods_of_numbers(time, by, events)
    count = len(periods.cat.categories)
    if count > MOST_PERIODS:
        raise InputError(f"analysis.by: {count:,} periods are past the limit of {MOST_PERIODS}. Choose longer ones.")
    return periods


def span_of(period: str, *, are_dates: bool) -> tuple[Time, Time]:
    """Return the start of a period that `periods_by` named, and the start of the next one.

    A period that is one whole number, such as a year, reaches half a unit to each side of that number.
    """
    if not are_dates:
        start, _, end = period.partition(" to under ")
        return (float(start), float(end)) if end else (float(start) - 0.5, float(start) + 0.5)
    frequency = "W" if period.startswith("week of ") else None
    span = pd.Period(period.removeprefix("week of ").replace(" Q", "Q"), frequency)
    return published_time(span.start_time), published_time((span + 1).start_time)
