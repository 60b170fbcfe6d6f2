"""Dates and periods, as people, spreadsheets, statistics packages and databases write them."""

import contextlib
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.sources.cells import zones
from rankshift_assets.sources.cells.column import ColumnType, RawColumn

Years = tuple[int, int]
"""The first and the last year of a study's eras."""

MONTHS = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
RESPELLINGS = {
    r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? | \([A-Z ]{8,}\)$": "",  # JavaScript adds the weekday and the zone's name.
    r"^(\d{8})[ T]?(\d\d):?(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\d{8})[ T]?(\d\d)(\d\d)($|[-+Z])": r"\1 \2:\3\4",
    r"^([A-Z]{3} +\d\d?) (\d\d:[\d:]+( UTC| [+-]\d{4})?) (\d{4})$": r"\1 \4 \2",
}
PARTS = (
    r"^(?P<day>.{5,}?)(?:[-:_T, ]+(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?\(?(?P<zone>(?:GMT|UTC?|Z)? ?(?:(?P<sign>[+-]) ?(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)\)?)?$"
)
ZONED_DAY = r"^(\d{4}-\d\d-\d\d)( ?Z| ?\+\d\d:?\d\d| -\d{4}|-(?:0\d|1[0-2]):[03]0)$"
"""A date with a zone and no time of day, as XML has it."""
DASH_AND_CLOCK = r"\d{4}-\d\d-\d\d-\d\d:\d\d"
DAY_RESPELLINGS = {
    r"(\d)(ST|ND|RD|TH)": r"\1",
    rf"({MONTHS})[A-Z]*": r"-\1-",
    r"[-/., ]+": "-",
    r"^-|-$": "",
    r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3",
    r"^(\d{4})(?:-?M(\d\d?)|(\d\d))$": r"\1-\2\3",
    r"^(?:(Q[1-4]|H[12])|([1-4])-(Q))-?(\d{4})$": r"\4\1\3\2",
    **{rf"^(\d{{4}})-?Q{at + 1}$": rf"\1-{3 * at + 1}" for at in range(4)},
    **{rf"^(\d{{4}})-?H{at + 1}$": rf"\1-{6 * at + 1}" for at in range(2)},
    r"^(\d{4})-W(\d\d?)$": r"\1-W\2-1",
}
DAYS = ["%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%b-%d-%y"]
PERIODS = ["%Y-%m", "%m-%Y", "%b-%Y", "%Y-%b", "%b-%y", "%G-W%V-%u", "%Y-D%j"]
ORDERS: dict[Any, list[str]] = {
    "day-month-year": ["%d-%m-%Y", "%d-%m-%y"],
    "month-day-year": ["%m-%d-%Y", "%m-%d-%y"],
    "year-month-day": ["%y-%m-%d"],
}
IN_FIGURES = r"\d\d?-\d\d?-\d\d(\d\d)?"
PERIOD = rf"\d{{4}}(-\d\d|-?[MQHW]\d\d?)|\d\d?/\d{{4}}|Q[1-4] ?\d{{4}}|({MONTHS})[- ]?(\d\d|\d{{4}})"
NOT_A_DATE = (
    "not a date such as 2020-12-31, 31/12/2020 or 31 Dec 2020, with day and month in the column's order. If it means"
    " unknown, list it under 'missing'. For another spelling, set 'format.date_format'."
)
UNSETTLED = (
    "it is not settled whether the day or the month comes first. Set the study's 'day_first' to true or false, or"
    " save the dates as 2020-12-31."
)
SWAPPED = (
    "dates in two spellings, and in one no day is past 12: a spreadsheet may have swapped day and month where it"
    " could. Export the dates again, all in one spelling."
)


def looks_like_dates(column: RawColumn) -> bool:
    """Return whether most of the column is dates or timestamps."""
    if pd.api.types.is_datetime64_any_dtype(column.values) or column.share(_declared(column).notna()) > 0.5:
        return True
    day = rf"\d{{4}}[-/.]\d\d?[-/.]\d|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(\d\d)?\b|\d\d?[-/. ]*({MONTHS})[A-Z]*[-/ ]?\d\d"
    spelt = rf"{day}|([A-Z]+,? )?({MONTHS})[A-Z]* +\d\d?,? \d{{4}}"
    return column.is_text and column.share(column.text.str.upper().str.match(spelt)) > 0.5


def first_years(column: RawColumn) -> pd.Series | None:
    """Return each row's first year, if the column holds spans of years such as 2009-10 or 2008 - 2010."""
    span = "^(?:FY ?)?([0-9]{4}) ?[-/\N{EN DASH}] ?([0-9]{4}|[0-9]{2})$"
    if not column.is_text or len(column.values) < 2 or not column.values.str.fullmatch(span).all():
        return None
    first, last = (part.astype(float) for _, part in column.values.str.extract(span).items())
    length = (last - first) % 100
    is_spans = length.between(1, 10).all() and (length.nunique() == 1 or not last.between(1, 12).all())
    return column.by_row(first) if is_spans else None


def _respelt(text: pd.Series, respellings: dict[str, str]) -> pd.Series:
    for spelling, plainer in respellings.items():
        text = text.str.replace(spelling, plainer, regex=True)
    return text


def _declared(column: RawColumn) -> pd.Series:
    """Return the distinct values that the study's `date_format` reads, in UTC."""
    if not column.date_format:
        return pd.Series(pd.NaT, column.values.index, "datetime64[us]")

    def read(text: pd.Series, pattern: str) -> pd.Series:
        return pd.to_datetime(text, format=pattern, errors="coerce", utc=True).dt.tz_localize(None).dt.as_unit("us")

    if "%Z" not in column.date_format:
        return read(column.text, column.date_format)
    # pandas would take some abbreviations, such as EST and CET, for the names of zones.
    named = read(column.text.where(column.text.str.contains("UTC|GMT|[a-z]/[A-Z]|US/")), column.date_format)
    return named.fillna(read(zones.with_offsets(column.text, column.time_zone), column.date_format.replace("%Z", "%z")))


def _declares_zone(column: RawColumn) -> bool:
    return bool(re.search("%[zZ]", column.date_format or ""))


def _has_dash_before_clock(column: RawColumn) -> bool:
    """Return whether it has values such as 2020-01-05-14:25, whose ending can be no offset from UTC."""
    dashed = column.text[column.text.str.fullmatch(DASH_AND_CLOCK)]
    return not dashed.str.match(ZONED_DAY).all()


def _in_century(days: pd.Series, years: Years) -> pd.Series:
    """Move dates whose year had two digits to the century that brings them nearest to the eras."""
    centuries = -((days.dt.year - sum(years) // 2 + 50) // 100)
    for count in set(centuries.dropna()) - {0}:
        days = days.mask(centuries == count, days + pd.DateOffset(years=100 * int(count)))
    return days


def _strptime(days: pd.Series, formats: list[str], years: Years | None) -> pd.Series:
    """Return each day by the first of the formats that reads it."""
    codes, distinct = days.factorize(use_na_sentinel=False)
    read = []
    for each in formats:
        found = pd.Series(pd.to_datetime(distinct, format=each, errors="coerce")).dt.as_unit("us")
        read.append(_in_century(found, years) if years and "%y" in each else found)
    return pd.concat(read, axis=1).bfill(axis=1).iloc[codes, 0].set_axis(days.index)


def _parts(column: RawColumn, *, dash_before_clock: bool = False) -> pd.DataFrame:
    """Split each distinct value into its day, with dashes between the fields, its time of day and its zone."""
    text = column.text.str.upper().str.replace("\N{MINUS SIGN}", "-")
    text = _respelt(zones.with_offsets(text, column.time_zone), RESPELLINGS)
    is_zoned_day = text.str.match(ZONED_DAY)
    if dash_before_clock or _has_dash_before_clock(column):
        is_zoned_day &= ~text.str.fullmatch(DASH_AND_CLOCK)
    text = text.mask(is_zoned_day, text[is_zoned_day].str.replace(ZONED_DAY, r"\1 00:00\2", regex=True))
    parts = pa.Table.from_struct_array(pc.extract_regex(pa.array(text), PARTS)).to_pandas().fillna("")
    parts.loc[is_zoned_day.to_numpy(), "hour"] = ""
    codes, days = parts["day"].factorize()
    # Stata's 2020w5 counts weeks from 1 January.
    days = _respelt(pd.Series(days), DAY_RESPELLINGS).map(
        lambda day: re.sub(r"^(\d{4})W(\d\d?)$", lambda week: f"{week[1]}-D{7 * int(week[2]) - 6}", day)
    )
    return parts.assign(day=days.astype("str").array[codes])


def _iso(column: RawColumn) -> pd.Series | None:
    """Return the distinct values if they are typed, or all in ISO 8601 without a zone, which is quick to read."""
    if pd.api.types.is_datetime64_any_dtype(column.values):
        return column.values
    with contextlib.suppress(pa.ArrowInvalid):
        return None if column.date_format else pa.array(column.text).cast(pa.timestamp("us")).to_pandas()
    return None


def _order(days: pd.Series, years: Years | None) -> Any:
    """Return the order of the fields that reads the most dates in figures, if one does. Eras rule out 17-06-15."""
    if days.empty:
        return None
    read = {order: _strptime(days, formats, years) for order, formats in ORDERS.items()}
    if years is None or not days.str.match(r"\d\d-").all():
        del read["year-month-day"]
    most = max(each.count() for each in read.values())
    inside = {order: each.dt.year.between(*years).sum() if years else 0 for order, each in read.items()}
    fitting = [order for order, each in read.items() if each.count() == most]
    likely = [order for order in fitting if 2 * inside[order] >= max(map(inside.__getitem__, fitting))]
    return likely[0] if len(likely) == 1 else None


def needs_order(column: RawColumn) -> bool:
    """Return whether it has dates such as 01/02/2020, in which the day or the month may come first."""
    return _iso(column) is None and bool(_parts(column)["day"].str.fullmatch(IN_FIGURES).any())


def settle(column: RawColumn, day_first: bool | None, years: Years | None = None) -> ColumnType:
    """Return the format that a column of dates shows. Its `order` is None if nothing settles that."""
    if day_first is None and (fields := re.search(r"^[^%]*%([dm]).*%[dm]", column.date_format or "")):
        day_first = fields[1] == "d"
    order: Any = {True: "day-month-year", False: "month-day-year", None: None}[day_first]
    if (typed := _iso(column)) is not None:
        return ColumnType(kind="date", order=order, years=years, has_zone=has_zone(typed))
    parts = _parts(column)[_declared(column).isna()]
    order = order or _order(parts["day"][parts["day"].str.fullmatch(IN_FIGURES)].drop_duplicates(), years)
    zoned_times = (parts["zone"].str.strip() != "") & (parts["hour"] != "")
    return ColumnType(
        kind="date",
        order=order,
        years=years,
        has_zone=bool(zoned_times.any() or (_declares_zone(column) and parts.empty)),
        dash_before_clock=_has_dash_before_clock(column) or None,
    )


def _days(column: RawColumn, day: pd.Series, kind: ColumnType) -> pd.Series:
    in_figures = day.str.fullmatch(IN_FIGURES)
    plain = _strptime(day, DAYS, kind.years)
    if kind.years is None:
        message = "a year of two digits, in a century that the eras cannot settle. Save the dates with four."
        column.refuse(day.str.fullmatch(r"(\d\d?-\w+|[A-Z]{3}(-\d\d?)?)-\d\d"), message)
    if not in_figures.any():
        return plain
    if (typed := plain[day.str.match(r"\d{4}-\d")].dropna()).dt.day.max() <= 12:
        column.refuse((typed.dt.day != typed.dt.month).reindex(day.index, fill_value=False), SWAPPED)
    orders = [kind.order] if kind.order else ORDERS
    read = pd.concat([_strptime(day, ORDERS[order], kind.years) for order in orders], axis=1)
    column.refuse(read.min(axis=1) < read.max(axis=1), UNSETTLED)
    return plain.fillna(read.min(axis=1))


def parse(column: RawColumn, kind: ColumnType) -> pd.DataFrame:
    """Return each distinct value's `instant`, in UTC if it has a zone; its `local` time; `has_clock`; `is_period`."""
    if (typed := _iso(column)) is not None:
        has_clock = column.values.str.len() > len("2020-12-31") if column.is_text else True
        instant = typed.dt.tz_convert("UTC") if has_zone(typed) else typed
        local = typed.dt.tz_localize(None)
        return pd.DataFrame({"instant": instant, "local": local, "has_clock": has_clock, "is_period": False})
    parts = _parts(column, dash_before_clock=bool(kind.dash_before_clock))
    declared = _declared(column)
    pattern = column.date_format or ""
    if "%y" in pattern and kind.years is None:
        column.refuse(declared.notna(), "a year of two digits, in a century that the eras cannot settle.")
    parts.loc[is_declared := declared.notna()] = ""
    day = _days(column, parts["day"], kind)
    period = _strptime(parts["day"], PERIODS, kind.years)
    hour, minute, second, hours, minutes = (
        parts[name].str.replace(",", ".").replace("", "0").astype("float64[pyarrow]").astype(float)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    hour = hour.mask((parts["half"] != "") & (hour <= 12), hour % 12 + 12 * (parts["half"] == "PM"))
    clock = ((hour * 3600 + minute * 60 + second) * 1e6).round().astype("int64").astype("timedelta64[us]")
    local = day.fillna(period.where(parts["hour"] == "")) + clock
    local = local.fillna(_in_century(declared, kind.years) if kind.years and "%y" in pattern else declared)
    if (unread := local.isna()).any():
        is_abbreviated = column.text.str.upper().str.contains(zones.ABBREVIATED)
        is_known = zones.with_offsets(column.text, column.time_zone) != column.text
        is_known |= column.text.str.contains("UTC|GMT", case=False)
        column.refuse(unread & is_abbreviated & ~is_known, zones.unknown_abbreviation(column.time_zone))
        column.refuse(unread, NOT_A_DATE)
    has_clock = (parts["hour"] != "") | (is_declared & bool(re.search("%[HI]", pattern)))
    zoned = (parts["zone"].str.strip() != "") | (is_declared & _declares_zone(column))
    if not zoned.all() and not (zoned & has_clock).any():
        # Beside local times, a date's zone says nothing more.
        zoned[:] = False
    if zoned.any() and not zoned.all():
        message = "times with a time zone stand beside times without one. Give all a zone, or none."
        column.refuse(min(zoned, ~zoned, key=column.share), message)
    offset = (np.where(parts["sign"] == "-", -60, 60) * (hours * 60 + minutes)).astype("int64").astype("timedelta64[s]")
    instant = (local - offset).dt.as_unit("us").dt.tz_localize("UTC") if zoned.any() else local.dt.as_unit("us")
    is_period = day.isna() & (~is_declared | (not re.search("%[dj]", pattern)))
    return pd.DataFrame({"instant": instant, "local": local, "has_clock": has_clock, "is_period": is_period})


def dates(column: RawColumn, kind: ColumnType | None = None) -> pd.Series:
    """Parse a column as timestamps, in UTC if it has a zone. A month, a quarter or a week stands for its first day.

    A column of dates with no time of day keeps its days, whatever their zone.
    """
    kind = kind or settle(column, None)
    parsed = parse(column, kind)
    return column.by_row(parsed["instant" if kind.has_zone or parsed["has_clock"].any() else "local"])


def has_zone(instants: pd.Series) -> bool:
    return instants.dt.tz is not None
