"""Validates the study's `time_zone`, and uses that zone to interpret abbreviations such as EST and to find midnight."""

import datetime as dt
import functools
import zoneinfo
from typing import Annotated

import pandas as pd
from pydantic import AfterValidator

from rankshift_assets.errors import nearest

YEARS = range(1990, 2038)
"""The years in which a time zone's abbreviations and offsets are looked up."""
ABBREVIATED = r"\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?\(?(?:[A-Z]{3,5}|[ECMP]T)\)?(?: \d{4})?$"
"""Matches a time of day that is followed by a time zone's abbreviation, as in 07:39 EST."""


@functools.cache
def _known_zones() -> frozenset[str]:
    # "localtime" is left out, because it would make a result depend on the machine's settings.
    return frozenset(zoneinfo.available_timezones() - {"localtime", "Factory"})


def _require_known(name: str) -> str:
    places = sorted(zone for zone in _known_zones() if "/" in zone)
    if name not in (*places, "UTC"):
        hint = nearest(name, places)
        suggestion = hint if hint.startswith("Did you mean") else ""
        raise ValueError(f"'{name}' is not a time zone such as America/New_York or UTC. {suggestion}".strip())
    return name


TimeZone = Annotated[str, AfterValidator(_require_known)]


@functools.cache
def _offsets(time_zone: str) -> dict[str, str]:
    """Return the UTC offset of each of the zone's abbreviations, such as -0500 for EST, if it never changed."""
    zone = zoneinfo.ZoneInfo(time_zone)
    offsets: dict[str, set[str]] = {}
    for year in YEARS:
        for month in (1, 7):
            time = dt.datetime(year, month, 15, tzinfo=zone)
            offsets.setdefault(f"{time:%Z}", set()).add(f"{time:%z}")
    return {name: min(seen) for name, seen in offsets.items() if name.isalpha() and len(seen) == 1}


def with_offsets(text: pd.Series, time_zone: str | None) -> pd.Series:
    """Return times with the zone's abbreviations written as offsets: in New York, 07:39 EST becomes 07:39 -0500."""
    if not time_zone:
        return text
    for name, offset in _offsets(time_zone).items():
        text = text.str.replace(rf"(?i)(\d|[AP]M) ?\(?{name}\)?( |$)", rf"\1 {offset}\2", regex=True)
    return text


def unknown_abbreviation(time_zone: str | None) -> str:
    """Return the error message for a time whose zone is abbreviated in a way that cannot be interpreted."""
    if time_zone:
        return (
            f"the time zone is abbreviated in a way that has no single meaning in {time_zone}. Check 'time_zone', or"
            " save the times with their offset, such as -05:00."
        )
    return (
        "the time zone is abbreviated, and such letters mean different zones in different countries. Set"
        " 'source.time_zone' (--time-zone in `validate`) to the hospital's zone, such as America/New_York."
    )


def end_of_day(days: pd.Series, time_zone: str) -> pd.Series:
    """Return each day's last microsecond in `time_zone`, as a naive UTC time. A day may have 23 or 25 hours."""
    next_midnight = days + pd.Timedelta(days=1)
    zoned = next_midnight.dt.tz_localize(time_zone, ambiguous=False, nonexistent="shift_forward")
    return zoned.dt.tz_convert(None) - pd.Timedelta(microseconds=1)
