"""Dates and periods, as people, spreadsheets, statistics packages and databases write them."""

import contextlib
import datetime as dt
import itertools
import re

import pandas as pd
import pyarrow as pa

from rankshift_assets.sources.cells.column import RawColumn

Years = tuple[int, int]
"""The first and the last year of a study's eras."""

MONTHS = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
IN_FIGURES = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)($|[ T,].*$)"
ZONE = r"\d:\d\d[\d:.]* ?(?:[AP]M)? ?(?:Z|[+-]\d)|UTC|GMT| [+-]\d\d?:\d\d$"
RESPELLINGS = {
    # The parser takes GMT-5 as POSIX does, for five hours east. In data it means west. JavaScript adds the zone's name.
    r" ?\(?(?:GMT|UTC?|Z) ?([+-]) ?(\d\d?):?(\d\d)\)?(?: \(.*\))?$": r" \1\2:\3",
    r" ?\(?(?:GMT|UTC?|Z) ?([+-]) ?(\d\d?)\)?(?: \(.*\))?$": r" \1\2:00",
    r"[-: ](\d\d)\.(\d\d)\.(\d\d)([. ]|$)": r" \1:\2:\3\4",  # Oracle's and DB2's time of day
    r"^(\d{4})(\d\d)(\d\d)[ T]?(\d\d)(\d\d)(\d\d)$": r"\1-\2-\3 \4:\5:\6",
    r"^(\d{4})(\d\d)(\d\d)[ T]?(\d\d):?(\d\d)$": r"\1-\2-\3 \4:\5",
    r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3",
    r"^(\d{4})-?M(\d\d?)$": r"\1-\2-01",
    r"^(\d{4})(\d\d)$": r"\1-\2-01",
    r"^(\d\d?)[-/.](\d{4})$": r"\2-\1-01",
    r"^(Q[1-4]|H[12])[-/ ]?(\d{4})$": r"\2\1",
    r"^([1-4]) Q (\d{4})$": r"\2Q\1",
    **{rf"^(\d{{4}})[-/ ]?Q{at + 1}$": rf"\1-{3 * at + 1}-01" for at in range(4)},
    **{rf"^(\d{{4}})[-/ ]?H{at + 1}$": rf"\1-{6 * at + 1}-01" for at in range(2)},
    rf"^({MONTHS})[- ]?(\d\d|\d{{4}})$": r"01\1\2",
}
PERIOD = rf"\d{{4}}(-\d\d|-?[MQHW]\d\d?)|\d\d?/\d{{4}}|Q[1-4] ?\d{{4}}|({MONTHS})[- ]?(\d\d|\d{{4}})"
WITH_MONTH_NAME = rf"^(\d\d?)[-/ ]?({MONTHS})[-/ ]?(\d{{4}}|\d\d)(?:$|[: ](.*)$)"
NOT_A_DATE = (
    "not a date such as 2020-12-31, 31/12/2020 or 31 Dec 2020. If it means unknown, list it under 'missing'."
    " For another spelling, use 'derive' with strptime()."
)


def looks_like_dates(column: RawColumn) -> bool:
    """Return whether most of the column is dates or timestamps."""
    if not column.is_text:
        return pd.api.types.is_datetime64_any_dtype(column.values)
    day = rf"\d{{4}}[-/.]\d\d?[-/.]\d|\d\d?[-/.] ?\d\d?[-/.] ?\d\d|\d\d?[-/. ]*({MONTHS})[A-Z]*[-/ ]?\d\d"
    return column.share(column.text.str.upper().str.match(rf"{day}|({MONTHS})[A-Z]* +\d\d?,? \d{{4}}")) > 0.5


def first_years(column: RawColumn) -> pd.Series | None:
    """Return each row's first year, if the column holds spans of years such as 2009-10 or 2008 - 2010."""
    span = "^(?:FY ?)?([0-9]{4}) ?[-/\N{EN DASH}] ?([0-9]{4}|[0-9]{2})$"
    if not column.is_text or len(column.values) < 2 or not column.values.str.fullmatch(span).all():
        return None
    first, last = (part.astype(float) for _, part in column.values.str.extract(span).items())
    length = (last - first) % 100
    is_spans = length.between(1, 10).all() and (length.nunique() == 1 or not last.between(1, 12).all())
    return column.by_row(first) if is_spans else None


def _week(match: re.Match[str]) -> str:
    """Return a week's first day. 2020-W05 is the ISO week, and 2020w5 is Stata's, which counts from 1 January."""
    year, is_iso, week = int(match[1]), bool(match[2]), int(match[3])
    with contextlib.suppress(ValueError):
        stata = dt.date(year, 1, 1) + dt.timedelta(weeks=week - 1)
        return str(dt.date.fromisocalendar(year, week, 1) if is_iso else stata)
    return ""


def _four_digit_years(year: pd.Series, years: Years) -> pd.Series:
    """Put each two-digit year in the century that brings it nearest to the eras."""
    earliest = sum(years) // 2 - 50
    short = year.str.len() == 2
    return year.mask(short, (earliest + (year[short].astype(int) - earliest) % 100).astype("str"))


def _year_leads(parts: pd.DataFrame, years: Years) -> bool | None:
    """Return whether 17-06-15 begins with its year. The reading that puts far more dates in the eras wins."""
    first, month, last = (parts[at].astype(int) for at in range(3))
    if (month > 12).any() or (last > 31).any() or (last == 0).any() or (parts[0].str.len() < 2).any():
        return False
    if (first > 31).any() or (first == 0).any():
        return True
    leading, trailing = (_four_digit_years(parts[at], years).astype(int).between(*years).mean() for at in (0, 2))
    return None if min(leading, trailing) * 2 > max(leading, trailing) else bool(leading > trailing)


def _infer_order(column: RawColumn, years: Years | None) -> tuple[int, int, int] | None:
    """Return the places of the year, the month and the day, by the first part of the file that settles them."""
    elsewhere = (part[column.name] for part in column.context.parts() if column.name in part)
    for own in itertools.chain([column], elsewhere):
        parts = own.text.str.upper().str.extract(IN_FIGURES).dropna(subset=0)
        year_leads = _year_leads(parts, years) if years and len(parts) and (parts[2].str.len() == 2).all() else False
        day_leads, month_leads = (bool((parts[at].astype(int) > 12).any()) for at in (0, 1))
        if year_leads:
            return 0, 1, 2
        if year_leads is False and day_leads != month_leads:
            return (2, 1, 0) if day_leads else (2, 0, 1)
    return None


def _year_first(column: RawColumn, text: pd.Series, day_first: bool | None, years: Years | None) -> pd.Series:
    """Rewrite as year-month-day the dates that end in their year, or that give it in two digits."""
    named = text[text.str.contains(MONTHS)].str.extract(WITH_MONTH_NAME).dropna(subset=0)
    month = named[1].map({name: str(at) for at, name in enumerate(MONTHS.split("|"), 1)}).astype("str")
    found = [(named[2], month, named[0], " " + named[3].fillna(""))]
    parts = text[text.str.match(r"\d\d?[-/.]")].str.extract(IN_FIGURES).dropna(subset=0)
    if len(parts):
        order = {True: (2, 1, 0), False: (2, 0, 1), None: None}[day_first]
        order = order or column.context.cached(("order", column.name), lambda: _infer_order(column, years))
        if order is None:
            message = (
                "the file does not settle whether the day or the month comes first. Set 'day_first' to true or false."
            )
            column.refuse(pd.Series(text.index.isin(parts.index)), message)
        found.append((*(parts[at] for at in order or ()), parts[3].str.lstrip(",")))
    for year, month, day, rest in found:
        if years is None:
            message = "a year of two digits, in a century that the eras cannot settle. Save the dates with four."
            column.refuse((year.str.len() == 2).reindex(text.index, fill_value=False), message)
        spelt = (_four_digit_years(year, years) if years else year) + "-" + month + "-" + day + rest
        text = spelt.str.strip().reindex(text.index).fillna(text)
    return text


def _read(column: RawColumn, day_first: bool | None, years: Years | None) -> pd.Series:
    text = column.text.str.upper().str.replace("\N{MINUS SIGN}", "-")
    for spelling, plainer in RESPELLINGS.items():
        text = text.str.replace(spelling, plainer, regex=True)
    if text.str.contains(r"^\d{4}-?W").any():
        text = text.str.replace(r"^(\d{4})(-?)W(\d\d?)$", _week, regex=True)
    text = _year_first(column, text, day_first, years)
    # Left to itself the parser would read 2020-13-01 as 13 January, and give 31 Dec this year.
    spelt = text.str.match(r"\d{4}[-/.](0?[1-9]|1[0-2])(\D|$)") | (
        text.str.contains(MONTHS) & text.str.contains(r"\d{4}")
    )
    spelt &= ~text.str.contains(r"(?:GMT|UTC?|Z) ?[+-]")
    instants = pd.to_datetime(text.where(spelt), format="mixed", yearfirst=True, errors="coerce", utc=True)
    column.refuse(instants.isna(), NOT_A_DATE)
    zoned = text.str.contains(ZONE)
    if zoned.any() and not zoned.all():
        message = "times with a time zone stand beside times without one. Give all a zone, or none."
        column.refuse(min(zoned, ~zoned, key=column.share), message)
    instants = instants.dt.as_unit("us")
    return instants if zoned.any() else instants.dt.tz_localize(None)


def dates(column: RawColumn, day_first: bool | None, years: Years | None = None) -> pd.Series:
    """Parse a column as timestamps, in UTC if it has a zone. A month, a quarter or a week stands for its first day."""
    if pd.api.types.is_datetime64_any_dtype(column.values):
        return column.by_row(column.values.dt.tz_convert("UTC") if has_zone(column.values) else column.values)
    try:
        return column.by_row(pa.array(column.text).cast(pa.timestamp("us")).to_pandas())
    except pa.ArrowInvalid:
        return column.by_row(_read(column, day_first, years))


def has_zone(instants: pd.Series) -> bool:
    return instants.dt.tz is not None
