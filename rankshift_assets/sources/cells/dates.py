"""Parses dates and periods, as people, spreadsheets, statistics packages and databases write them."""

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
    # JavaScript writes the weekday before a timestamp and the time zone's name after it.
    r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? | \([A-Z ]{8,}\)$": "",
    r"^(\d{8})[ T]?(\d\d):?(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\d{8})[ T]?(\d\d)(\d\d)($|[-+Z])": r"\1 \2:\3\4",
    r"^([A-Z]{3} +\d\d?) (\d\d:[\d:]+( UTC| [+-]\d{4})?) (\d{4})$": r"\1 \4 \2",
}
"""Regex replacements, applied in order, that rewrite a timestamp as its date followed by its time of day."""
PARTS = (
    r"^(?P<day>.{5,}?)(?:[-:_T, ]+(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?\(?(?P<zone>(?:GMT|UTC?|Z)? ?(?:(?P<sign>[+-]) ?(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)\)?)?$"
)
"""Splits a timestamp into its date, its time of day, AM or PM, and its offset from UTC."""
ZONED_DAY = r"^(\d{4}-\d\d-\d\d)( ?Z| ?\+\d\d:?\d\d| -\d{4}|-(?:0\d|1[0-2]):[03]0)$"
"""Matches a date with a UTC offset and no time of day, such as XML's 2020-01-05+01:00."""
DASH_AND_CLOCK = r"\d{4}-\d\d-\d\d-\d\d:\d\d"
"""Matches a value such as 2020-01-05-05:00, whose ending may be a time of day or a UTC offset."""
DAY_RESPELLINGS = {
    r"(\d)(ST|ND|RD|TH)": r"\1",
    rf"({MONTHS})[A-Z]*": r"-\1-",
    r"[-/., ]+": "-",
    r"^-|-$": "",
    r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3",
    r"^(\d{4})(?:-?M(\d\d?)|(\d\d))$": r"\1-\2\3",
    r"^(?:(Q[1-4]|H[12])|([1-4])-(Q))-?(\d{4})$": r"\4\1\3\2",
    **{rf"^(\d{{4}})-?Q{quarter}$": rf"\1-{month}" for quarter, month in enumerate((1, 4, 7, 10), start=1)},
    r"^(\d{4})-?H1$": r"\1-1",
    r"^(\d{4})-?H2$": r"\1-7",
    r"^(\d{4})-W(\d\d?)$": r"\1-W\2-1",
}
"""Regex replacements, applied in order, that put dashes between a date's fields and make a quarter its first month."""
DAY_FORMATS = ["%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%b-%d-%y"]
PERIOD_FORMATS = ["%Y-%m", "%m-%Y", "%b-%Y", "%Y-%b", "%b-%y", "%G-W%V-%u", "%Y-D%j"]
ORDERS: dict[Any, list[str]] = {
    "day-month-year": ["%d-%m-%Y", "%d-%m-%y"],
    "month-day-year": ["%m-%d-%Y", "%m-%d-%y"],
    "year-month-day": ["%y-%m-%d"],
}
"""The `strptime` formats of a date such as 01-02-2020, for each possible order of its fields."""
NUMERIC_DATE = r"\d\d?-\d\d?-\d\d(\d\d)?"
PERIOD = rf"\d{{4}}(-\d\d|-?[MQHW]\d\d?)|\d\d?/\d{{4}}|Q[1-4] ?\d{{4}}|({MONTHS})[- ]?(\d\d|\d{{4}})"
"""Matches a month, a quarter, a half year or a week, such as 2020-07, 2020Q3 or JUL-20."""
NOT_A_DATE = (
    "not a date such as 2020-12-31, 31/12/2020 or 31 Dec 2020, with day and month in the column's order. If it means"
    " unknown, list it under 'missing'. For another spelling, set 'format.date_format'."
)
UNSETTLED = (
    "it is not settled whether the day or the month comes first. Set the study's 'day_first' to true or false, or"
    " save the dates as 2020-12-31."
)
MIXED_ZONES = "times with a time zone stand beside times without one. Give all a zone, or none."
SWAPPED = (
    "dates in two spellings, and in one no day is past 12: a spreadsheet may have swapped day and month where it"
    " could. Export the dates again, all in one spelling."
)


def looks_like_dates(column: RawColumn) -> bool:
    """Return whether most of the column is dates or timestamps."""
    if (
        pd.api.types.is_datetime64_any_dtype(column.values)
        or column.share(_parse_declared_format(column).notna()) > 0.5
    ):
        return True
    day = rf"\d{{4}}[-/.]\d\d?[-/.]\d|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(\d\d)?\b|\d\d?[-/. ]*({MONTHS})[A-Z]*[-/ ]?\d\d"
    any_date = rf"{day}|([A-Z]+,? )?({MONTHS})[A-Z]* +\d\d?,? \d{{4}}"
    return column.is_text and column.share(column.text.str.upper().str.match(any_date)) > 0.5


def first_years(column: RawColumn) -> pd.Series | None:
    """Return each row's first year if the column holds spans of years, such as 2009-10, and otherwise None."""
    span = "^(?:FY ?)?([0-9]{4}) ?[-/\N{EN DASH}] ?([0-9]{4}|[0-9]{2})$"
    if not column.is_text or len(column.values) < 2 or not column.values.str.fullmatch(span).all():
        return None
    years = column.values.str.extract(span).astype(float)
    first = years[0]
    last = years[1]
    length = (last - first) % 100
    may_be_months = length.nunique() != 1 and last.between(1, 12).all()
    if may_be_months or not length.between(1, 10).all():
        return None
    return column.by_row(first)


def _respell(text: pd.Series, respellings: dict[str, str]) -> pd.Series:
    for spelling, plainer in respellings.items():
        text = text.str.replace(spelling, plainer, regex=True)
    return text


def _parse_declared_format(column: RawColumn) -> pd.Series:
    """Parse each distinct value with the study's `date_format`, in UTC. A value that does not fit is NaT."""
    if not column.date_format:
        return pd.Series(pd.NaT, column.values.index, "datetime64[us]")

    def read(text: pd.Series, pattern: str) -> pd.Series:
        return pd.to_datetime(text, format=pattern, errors="coerce", utc=True).dt.tz_localize(None).dt.as_unit("us")

    if "%Z" not in column.date_format:
        return read(column.text, column.date_format)
    # pandas would take some abbreviations, such as EST and CET, for the names of zones.
    has_zone_name = column.text.str.contains("UTC|GMT|[a-z]/[A-Z]|US/")
    by_zone_name = read(column.text.where(has_zone_name), column.date_format)
    by_offset = read(zones.with_offsets(column.text, column.time_zone), column.date_format.replace("%Z", "%z"))
    return by_zone_name.fillna(by_offset)


def _declares_zone(column: RawColumn) -> bool:
    return bool(re.search("%[zZ]", column.date_format or ""))


def _has_dash_before_clock(column: RawColumn) -> bool:
    """Return whether the column has a value such as 2020-01-05-14:25, whose ending cannot be a UTC offset."""
    dashed = column.text[column.text.str.fullmatch(DASH_AND_CLOCK)]
    return not dashed.str.match(ZONED_DAY).all()


def _in_century(days: pd.Series, years: Years) -> pd.Series:
    """Move dates whose year was written with two digits to the century that brings them nearest to `years`."""
    centuries = -((days.dt.year - sum(years) // 2 + 50) // 100)
    for count in set(centuries.dropna()) - {0}:
        days = days.mask(centuries == count, days + pd.DateOffset(years=100 * int(count)))
    return days


def _strptime(days: pd.Series, formats: list[str], years: Years | None) -> pd.Series:
    """Parse each date with the first of the formats that fits it. Two-digit years are put nearest to `years`."""
    codes, distinct = days.factorize(use_na_sentinel=False)
    attempts = []
    for date_format in formats:
        parsed = pd.Series(pd.to_datetime(distinct, format=date_format, errors="coerce")).dt.as_unit("us")
        if years and "%y" in date_format:
            parsed = _in_century(parsed, years)
        attempts.append(parsed)
    return pd.concat(attempts, axis=1).bfill(axis=1).iloc[codes, 0].set_axis(days.index)


def _stata_week_as_day_of_year(day: str) -> str:
    """Rewrite Stata's 2020W5 as 2020-D29, since Stata counts weeks from 1 January. Other text is unchanged."""
    return re.sub(r"^(\d{4})W(\d\d?)$", lambda week: f"{week[1]}-D{7 * int(week[2]) - 6}", day)


def _split_values(column: RawColumn, *, dash_before_clock: bool = False) -> pd.DataFrame:
    """Split each distinct value into text columns: its `day`, with dashes between the fields, its time and its zone."""
    text = column.text.str.upper().str.replace("\N{MINUS SIGN}", "-")
    text = _respell(zones.with_offsets(text, column.time_zone), RESPELLINGS)
    is_zoned_day = text.str.match(ZONED_DAY)
    if dash_before_clock or _has_dash_before_clock(column):
        is_zoned_day &= ~text.str.fullmatch(DASH_AND_CLOCK)
    text = text.mask(is_zoned_day, text[is_zoned_day].str.replace(ZONED_DAY, r"\1 00:00\2", regex=True))
    parts = pa.Table.from_struct_array(pc.extract_regex(pa.array(text), PARTS)).to_pandas().fillna("")
    parts.loc[is_zoned_day.to_numpy(), "hour"] = ""
    codes, days = parts["day"].factorize()
    days = _respell(pd.Series(days), DAY_RESPELLINGS).map(_stata_week_as_day_of_year)
    return parts.assign(day=days.astype("str").array[codes])


def _parse_iso(column: RawColumn) -> pd.Series | None:
    """Return the distinct values as timestamps if they are typed so, or all in ISO 8601 without a zone; else None."""
    if pd.api.types.is_datetime64_any_dtype(column.values):
        return column.values
    if column.date_format:
        return None
    try:
        return pa.array(column.text).cast(pa.timestamp("us")).to_pandas()
    except pa.ArrowInvalid:
        return None


def _infer_order(days: pd.Series, years: Years | None) -> Any:
    """Return the key of `ORDERS` that parses the most dates such as 17-06-15, or None if several fit alike.

    In a tie, an order is ruled out if it puts under half as many dates within `years` as another order does.
    """
    if days.empty:
        return None
    by_order = {order: _strptime(days, formats, years) for order, formats in ORDERS.items()}
    if years is None or not days.str.match(r"\d\d-").all():
        del by_order["year-month-day"]
    most_parsed = max(parsed.count() for parsed in by_order.values())
    candidates = [order for order, parsed in by_order.items() if parsed.count() == most_parsed]
    if years:
        within_years = {order: by_order[order].dt.year.between(*years).sum() for order in candidates}
        candidates = [order for order in candidates if 2 * within_years[order] >= max(within_years.values())]
    return candidates[0] if len(candidates) == 1 else None


def needs_order(column: RawColumn) -> bool:
    """Return whether the column has dates such as 01/02/2020, in which the day or the month may come first."""
    return _parse_iso(column) is None and bool(_split_values(column)["day"].str.fullmatch(NUMERIC_DATE).any())


def settle(column: RawColumn, day_first: bool | None, years: Years | None = None) -> ColumnType:
    """Infer the format of a column of dates. The result's `order` is None if the order of day and month is unknown."""
    declared_fields = re.search(r"^[^%]*%([dm]).*%[dm]", column.date_format or "")
    if day_first is None and declared_fields:
        day_first = declared_fields[1] == "d"
    order: Any = None
    if day_first is not None:
        order = "day-month-year" if day_first else "month-day-year"
    if (typed := _parse_iso(column)) is not None:
        return ColumnType(kind="date", order=order, years=years, has_zone=has_zone(typed))
    parts = _split_values(column)[_parse_declared_format(column).isna()]
    order = order or _infer_order(parts["day"][parts["day"].str.fullmatch(NUMERIC_DATE)].drop_duplicates(), years)
    zoned_times = (parts["zone"].str.strip() != "") & (parts["hour"] != "")
    return ColumnType(
        kind="date",
        order=order,
        years=years,
        has_zone=bool(zoned_times.any() or (_declares_zone(column) and parts.empty)),
        dash_before_clock=_has_dash_before_clock(column) or None,
    )


def _parse_days(column: RawColumn, day: pd.Series, column_type: ColumnType) -> pd.Series:
    """Parse the date part of each distinct value. Raise an InputError if its century or its month is in doubt."""
    is_numeric_date = day.str.fullmatch(NUMERIC_DATE)
    unambiguous = _strptime(day, DAY_FORMATS, column_type.years)
    if column_type.years is None:
        message = "a year of two digits, in a century that the eras cannot settle. Save the dates with four."
        column.refuse(day.str.fullmatch(r"(\d\d?-\w+|[A-Z]{3}(-\d\d?)?)-\d\d"), message)
    if not is_numeric_date.any():
        return unambiguous
    year_first = unambiguous[day.str.match(r"\d{4}-\d")].dropna()
    if year_first.dt.day.max() <= 12:
        may_be_swapped = year_first.dt.day != year_first.dt.month
        column.refuse(may_be_swapped.reindex(day.index, fill_value=False), SWAPPED)
    orders = [column_type.order] if column_type.order else ORDERS
    by_order = pd.concat([_strptime(day, ORDERS[order], column_type.years) for order in orders], axis=1)
    column.refuse(by_order.min(axis=1) < by_order.max(axis=1), UNSETTLED)
    return unambiguous.fillna(by_order.min(axis=1))


def _number_field(parts: pd.DataFrame, name: str) -> pd.Series:
    """Return one text column of split timestamps, such as `minute`, as numbers. An empty field is 0."""
    return parts[name].str.replace(",", ".").replace("", "0").astype("float64[pyarrow]").astype(float)


def _time_of_day(parts: pd.DataFrame) -> pd.Series:
    """Return the time since midnight of split timestamps, which may use AM and PM."""
    hour = _number_field(parts, "hour")
    is_twelve_hour_clock = (parts["half"] != "") & (hour <= 12)
    hour = hour.mask(is_twelve_hour_clock, hour % 12 + np.where(parts["half"] == "PM", 12, 0))
    seconds = hour * 3600 + _number_field(parts, "minute") * 60 + _number_field(parts, "second")
    return (seconds * 1e6).round().astype("int64").astype("timedelta64[us]")


def _utc_offset(parts: pd.DataFrame) -> pd.Series:
    """Return how far ahead of UTC each split timestamp is. A timestamp without a time zone gets 0."""
    minutes = _number_field(parts, "hours") * 60 + _number_field(parts, "minutes")
    sign = np.where(parts["sign"] == "-", -1, 1)
    return (sign * 60 * minutes).astype("int64").astype("timedelta64[s]")


def _refuse_unparsed(column: RawColumn, is_unparsed: pd.Series) -> None:
    """Raise an InputError for values that are not dates, naming an unknown time zone if that is the cause."""
    is_abbreviated = column.text.str.upper().str.contains(zones.ABBREVIATED)
    is_known_zone = zones.with_offsets(column.text, column.time_zone) != column.text
    is_known_zone |= column.text.str.contains("UTC|GMT", case=False)
    column.refuse(is_unparsed & is_abbreviated & ~is_known_zone, zones.unknown_abbreviation(column.time_zone))
    column.refuse(is_unparsed, NOT_A_DATE)


def parse(column: RawColumn, column_type: ColumnType) -> pd.DataFrame:
    """Parse a column of dates into a frame with one row for each distinct value.

    `instant` is the time, in UTC if the value has a time zone, and `local` is the time as written. `has_clock` says
    whether the value has a time of day, and `is_period` whether it is a whole month, quarter or week.
    """
    if (typed := _parse_iso(column)) is not None:
        has_clock = column.values.str.len() > len("2020-12-31") if column.is_text else True
        instant = typed.dt.tz_convert("UTC") if has_zone(typed) else typed
        local = typed.dt.tz_localize(None)
        return pd.DataFrame({"instant": instant, "local": local, "has_clock": has_clock, "is_period": False})
    parts = _split_values(column, dash_before_clock=bool(column_type.dash_before_clock))
    declared = _parse_declared_format(column)
    pattern = column.date_format or ""
    if "%y" in pattern and column_type.years is None:
        column.refuse(declared.notna(), "a year of two digits, in a century that the eras cannot settle.")
    is_declared = declared.notna()
    parts.loc[is_declared] = ""
    day = _parse_days(column, parts["day"], column_type)
    period = _strptime(parts["day"], PERIOD_FORMATS, column_type.years)
    local = day.fillna(period.where(parts["hour"] == "")) + _time_of_day(parts)
    if column_type.years and "%y" in pattern:
        declared = _in_century(declared, column_type.years)
    local = local.fillna(declared)
    if local.isna().any():
        _refuse_unparsed(column, local.isna())
    has_clock = (parts["hour"] != "") | (is_declared & bool(re.search("%[HI]", pattern)))
    zoned = (parts["zone"].str.strip() != "") | (is_declared & _declares_zone(column))
    if not zoned.all() and not (zoned & has_clock).any():
        # Only dates without a time of day have a zone here, so the zone is ignored and all values are local.
        zoned[:] = False
    if zoned.any() and not zoned.all():
        minority = min(zoned, ~zoned, key=column.share)
        column.refuse(minority, MIXED_ZONES)
    if zoned.any():
        instant = (local - _utc_offset(parts)).dt.as_unit("us").dt.tz_localize("UTC")
    else:
        instant = local.dt.as_unit("us")
    is_period = day.isna() & (~is_declared | (not re.search("%[dj]", pattern)))
    return pd.DataFrame({"instant": instant, "local": local, "has_clock": has_clock, "is_period": is_period})


def dates(column: RawColumn, column_type: ColumnType | None = None) -> pd.Series:
    """Return each row's timestamp, in UTC if the column has a time zone.

    A month, a quarter or a week stands for its first day. A column of dates with no time of day keeps its days as
    written, whatever their time zone.
    """
    column_type = column_type or settle(column, None)
    parsed = parse(column, column_type)
    return column.by_row(parsed["instant" if column_type.has_zone or parsed["has_clock"].any() else "local"])


def has_zone(instants: pd.Series) -> bool:
    return instants.dt.tz is not None
