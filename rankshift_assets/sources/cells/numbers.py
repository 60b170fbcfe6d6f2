"""Numbers with either decimal mark, bounds such as <0.01, and lengths of time."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.sources.cells.column import RawColumn

GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
BOUND = r"^(?:[<>]=?|[≤≥]) ?|\+$"
BAND = r"^(\d+(?:\.\d+)?) ?(?:-|\u2013|to) ?<? ?(\d+(?:\.\d+)?)$"
HINT = "If it means unknown, list it under 'missing'; or else correct it."


def _parse_with(text: pd.Series, decimal: str) -> pd.Series:
    """Return the numbers that `text` spells with this decimal mark. The other mark, or a space, may group thousands."""
    spelt = pc.replace_substring(pa.array(text), "\N{MINUS SIGN}", "-")
    group, mark = "[" + ("," if decimal == "." else ".") + GAPS + "]", re.escape(decimal)
    number = rf"^[+-]?(([1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[0-9]+)({mark}[0-9]*)?|{mark}[0-9]+)([eE][+-]?[0-9]+)?$"
    valid = pc.if_else(pc.match_substring_regex(spelt, number), spelt, None)
    parsed = pc.replace_substring(pc.replace_substring_regex(valid, group, ""), decimal, ".").cast(pa.float64())
    return pc.if_else(pc.is_finite(parsed), parsed, None).to_pandas()


def _unbounded(column: RawColumn) -> pd.Series:
    return column.text.str.replace(BOUND, "", regex=True)


def _parse_by_mark(text: pd.Series) -> dict[str, pd.Series]:
    """Return the numbers under each decimal mark that can parse them all."""
    readings = {decimal: _parse_with(text, decimal) for decimal in ".,"}
    return {decimal: read for decimal, read in readings.items() if read.notna().all()}


def _infer_marks(column: RawColumn, name: str | None) -> set[str]:
    """Return the decimal marks that the file's column of this name, or else any column, unambiguously uses."""
    for part in column.context.parts():
        texts = (_unbounded(other) for other in part.values() if other.is_text and name in (None, other.name))
        if marks := {next(iter(readings)) for readings in map(_parse_by_mark, texts) if len(readings) == 1}:
            return marks
    return set()


def _decimal_mark(column: RawColumn, text: pd.Series) -> str | None:
    """Return the decimal mark of a column that parses with both, as 1,234 does, or None if nothing settles it."""
    own = column.context.cached(("mark", column.name), lambda: _infer_marks(column, column.name))
    if marks := own or column.context.cached("mark", lambda: _infer_marks(column, None)):
        return next(iter(marks)) if len(marks) == 1 else None
    # Decimals are written all with their trailing zeros or all without, so 950 beside 1.250 may be grouped.
    mixed = text.str.fullmatch(r"[+-]?[0-9]+").any() and text.str.contains(r"\.[0-9]{2}0$").any()
    return None if mixed or text.str.contains(",").any() else "."


def _parse_plain(text: pd.Series) -> pd.Series | None:
    """Parse quickly a column that is all numbers, if an early one shows that the point is decimal. Or return None."""
    try:
        read = pa.array(text).cast(pa.float64()).to_pandas()
    except pa.ArrowInvalid:
        return None
    settled = _parse_with(text[:100], ",").isna().any() or not text.str.contains(".", regex=False).any()
    return read if settled and np.isfinite(read).all() else None


def numbers(column: RawColumn, cure: str = HINT, *, bounds: bool = False) -> pd.Series:
    """Parse a column as numbers. With `bounds`, <0.01 is 0.01 and 90+ is 90."""
    if column.is_numeric:
        column.refuse(np.isinf(column.values), f"not a finite number. {cure}")
        return column.by_row(column.values.astype(float))
    if (plain := _parse_plain(column.text)) is not None:
        return column.by_row(plain)
    text = _unbounded(column) if bounds else column.text
    if not (readings := _parse_by_mark(text)):
        unread = min((_parse_with(text, decimal).isna() for decimal in ".,"), key=column.share)
        column.refuse(unread, f"not a number. {cure}")
    if len(readings) == 1 or readings["."].equals(readings[","]):
        return column.by_row(next(iter(readings.values())))
    mark = _decimal_mark(column, text)
    if mark is None:
        message = "the mark may be a decimal point or group thousands. Save the numbers without grouping, with '.'."
        column.refuse(readings["."] != readings[","], message)
    return column.by_row(readings[mark or "."])


def coerce_numbers(column: RawColumn) -> pd.Series:
    """Return each distinct value as a number, or NaN."""
    return max((_parse_with(column.text, decimal) for decimal in ".,"), key=pd.Series.count)


def count_bounds(column: RawColumn) -> int:
    return int(column.counts[column.values.str.contains(BOUND)].sum()) if column.is_text else 0


def all_numbers(column: RawColumn) -> dict[str, pd.Series]:
    """Return the distinct values as numbers, under each decimal mark that can parse them all."""
    return _parse_by_mark(column.text)


def _is_banded(text: pd.Series, plain: pd.Series) -> bool:
    """Return whether it has ranges such as 18-64, and no number of its own inside one."""
    bands = text[text.str.contains(r"\d ?(?:-|to|[^\x00-\x7f])")].str.replace(",", ".").str.extract(BAND).dropna()
    own = _parse_with(text[plain].str.replace(",", ".").reset_index(drop=True), ".")
    return 0 < len(bands) <= 100 and not any(own.between(*ends).any() for ends in bands.astype(float).to_numpy())


def looks_numeric(column: RawColumn) -> bool:
    """Return whether the column is meant as numbers, despite stray words. Bands, grades and bounds alone are not."""
    if not column.is_text:
        all_labelled = len(column.values) and column.values.isin(list(column.labels)).all()
        return column.is_numeric and not all_labelled
    if column.values.empty:
        return True
    text, number = column.text, f"[-+\N{MINUS SIGN}]?[0-9.,{GAPS}]*[0-9][.,]?([eE][+-]?[0-9]+)? ?%?"
    plain, like_numbers = text.str.fullmatch(number), _unbounded(column).str.fullmatch(number)
    if plain.all():
        return True
    # Among grades and small counts, 1+ and >2 say more than their number.
    if _is_banded(text, plain) or _unbounded(column).str.fullmatch("[0-9]").all():
        return False
    # A few values such as 2a and 2b are categories. Many, such as 61.3 kg or $40, are numbers with a unit.
    with_unit = like_numbers | text.str.fullmatch("[$£€¥]? ?-?[0-9][0-9.,]* ?[^0-9]{0,12}[23]?")
    mostly = plain.any() and column.share(like_numbers) >= 0.5
    return bool(mostly or with_unit.sum() >= max(10, len(text) / 2))


def is_duration(column: RawColumn) -> bool:
    return pd.api.types.is_timedelta64_dtype(column.values)


def hours(column: RawColumn) -> pd.Series:
    """Parse a column as hours: from numbers, durations, or text such as 26:30 and 1 day 02:30:00."""
    if is_duration(column):
        return column.by_row(column.values.dt.total_seconds() / 3600)
    if not column.is_text or not column.values.str.contains(":", regex=False).any():
        return numbers(column)
    pattern = r"^(?:(-?\d+) days?,? ?)?(?:([-+]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$"
    days, sign, *clock = (part for _, part in column.values.str.extract(pattern).items())
    column.refuse(days.isna() & clock[0].isna(), f"not a number of hours, or a length of time such as 26:30. {HINT}")
    seconds = sum(part.astype(float).fillna(0) * length for part, length in zip(clock, (3600, 60, 1), strict=True))
    return column.by_row((days.astype(float).fillna(0) * 86_400 + np.where(sign == "-", -1, 1) * seconds) / 3600)
