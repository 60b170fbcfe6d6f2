"""Numbers with either decimal mark, bounds such as <0.01, and lengths of time."""

import re
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.sources.cells.column import ColumnType, RawColumn

GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
BOUND = r"^(?:[<>]=?|[≤≥]) ?|\+$"
BAND = r"^(\d+(?:\.\d+)?) ?(?:-|\u2013|to) ?<? ?(\d+(?:\.\d+)?)$"
HINT = "If it means unknown, list it under 'missing'; or else correct it."
Mark = Literal[".", ","]
OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
AMBIGUOUS = "[-+\N{MINUS SIGN}]?[1-9][0-9]{0,2}[.,][0-9]{3}"
EITHER = "the mark may be a decimal point or group thousands."


def _parse_with(text: pd.Series, decimal: Mark) -> pd.Series:
    """Return the numbers that `text` spells with this decimal mark. The other mark, or a space, may group thousands."""
    try:
        parsed = pa.array(text if decimal == "." else text.str.replace(".", "?")).cast(pa.float64())
    except pa.ArrowInvalid:
        spelt = pc.replace_substring(pa.array(text), "\N{MINUS SIGN}", "-")
        group = f"[{OTHER[decimal]}{GAPS}]"
        mark = re.escape(decimal)
        number = rf"^[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"
        valid = pc.if_else(pc.match_substring_regex(spelt, number), spelt, None)
        parsed = pc.replace_substring(pc.replace_substring_regex(valid, group, ""), decimal, ".").cast(pa.float64())
    return pc.if_else(pc.is_finite(parsed), parsed, None).to_pandas()


def _unbounded(column: RawColumn) -> pd.Series:
    has_bounds = column.text.str.contains(BOUND).any()
    return column.text.str.replace(BOUND, "", regex=True) if has_bounds else column.text


def possible_marks(text: pd.Series) -> list[Mark]:
    """Return the decimal marks under which all of `text` is numbers."""
    return [mark for mark in OTHER if all(_parse_with(part, mark).notna().all() for part in (text[:100], text))]


def settle(column: RawColumn) -> ColumnType:
    """Return the format that a column of numbers shows. Other columns alone never make a mark group thousands."""
    if column.is_numeric:
        return ColumnType(kind="number", decimal=".")
    text = _unbounded(column)
    marks = possible_marks(text) or [max(OTHER, key=lambda mark: column.share(_parse_with(text, mark).notna()))]
    if column.declared_mark or len(marks) == 1:
        mark = column.declared_mark or marks[0]
        return ColumnType(kind="number", decimal=mark, grouped=text.str.contains(OTHER[mark], regex=False).any())
    mark = "," if text.str.contains(",").any() else "." if text.str.contains(r"\.").any() else column.usual_mark
    # Decimals are written all with their trailing zeros or all without, so 950 beside 1.250 may be grouped.
    may_be_grouped = text.str.fullmatch(r"[+-]?\d+").any() and text.str.contains(r"[.,]\d\d0$").any()
    if may_be_grouped and column.marks == OTHER[mark] and not text.str.contains(OTHER[mark], regex=False).any():
        return ColumnType(kind="number", decimal=OTHER[mark], grouped=True)
    if may_be_grouped or mark != (column.marks or ".") or text.str.contains(OTHER[mark], regex=False).any():
        column.refuse(text.str.fullmatch(AMBIGUOUS), f"{EITHER} Set 'format.decimal' to '.' or ','.")
    return ColumnType(kind="number", decimal=mark)


def numbers(column: RawColumn, cure: str = HINT, *, bounds: bool = False, kind: ColumnType | None = None) -> pd.Series:
    """Parse a column as numbers of this `kind`, by default its own. With `bounds`, <0.01 is 0.01 and 90+ is 90.

    A file with the other decimal mark is read too, but 1.234 only ever has the value that `kind` gives it.
    """
    if column.is_numeric:
        column.refuse(np.isinf(column.values), f"not a finite number. {cure}")
        return column.by_row(column.values.astype(float))
    kind = kind if kind and kind.decimal else settle(column)
    text = _unbounded(column) if bounds else column.text
    settled = kind.decimal or "."
    marks = possible_marks(text)
    mark = marks[0] if len(marks) == 1 else OTHER[settled] if column.marks == OTHER[settled] else settled
    if (read := _parse_with(text, mark)).isna().any():
        column.refuse(read.isna(), f"not a number. {cure}")
    is_grouped = text.str.contains(OTHER[mark], regex=False)
    was_grouped = text.str.contains(OTHER[settled], regex=False) & kind.grouped
    if (differs := is_grouped != was_grouped).any():
        style = f"1{OTHER[settled] if kind.grouped else ''}234{settled}5"
        message = f"{EITHER} Write the file's numbers as {style}, for which this column was settled."
        column.refuse(differs & text.str.fullmatch(AMBIGUOUS), message)
    return column.by_row(read)


def coerce_numbers(column: RawColumn) -> pd.Series:
    """Return each distinct value as a number, or NaN."""
    return max((_parse_with(column.text, decimal) for decimal in OTHER), key=pd.Series.count)


def count_bounds(column: RawColumn) -> int:
    return int(column.counts[column.values.str.contains(BOUND)].sum()) if column.is_text else 0


def _are_padded_codes(text: pd.Series) -> bool:
    """Return whether it has leading zeros, as 0389 has, that do not just bring all values to one width."""
    digits = text[text.str.fullmatch(r"\d+")]
    return bool(digits.str.fullmatch(r"0\d\d+").any()) and digits.str.len().nunique() > 1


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
    text = column.text
    number = f"[-+\N{MINUS SIGN}]?[0-9.,{GAPS}]*[0-9][.,]?([eE][+-]?[0-9]+)? ?%?"
    plain = text.str.fullmatch(number)
    like_numbers = _unbounded(column).str.fullmatch(number)
    if plain.all():
        return not _are_padded_codes(text)
    # Among grades and small counts, 1+ and >2 say more than their number.
    if _is_banded(text, plain) or _unbounded(column).str.fullmatch("[0-9]").all():
        return False
    # A few values such as 2a and 2b are categories. Many, such as 61.3 kg or $40, are numbers with a unit.
    with_unit = like_numbers | text.str.fullmatch("[$£€¥]? ?-?[0-9][0-9.,]* ?[^0-9]{0,12}[23]?")
    mostly = plain.any() and column.share(like_numbers) >= 0.5
    return bool(mostly or with_unit.sum() >= max(10, len(text) / 2))


def is_duration(column: RawColumn) -> bool:
    return pd.api.types.is_timedelta64_dtype(column.values)


def hours(column: RawColumn, kind: ColumnType | None = None, per_hour: int = 1) -> pd.Series:
    """Parse a column as hours: from numbers, of which `per_hour` make an hour, durations, or text such as 26:30."""
    if is_duration(column):
        return column.by_row(column.values.dt.total_seconds() / 3600)
    if not column.is_text or not column.values.str.contains(":|day").any():
        return numbers(column, kind=kind) / per_hour
    if per_hour != 1:
        column.refuse(
            column.values.str.fullmatch(r"-?\d+:\d\d"), "it may be minutes and seconds. Write minutes as a number."
        )
    pattern = r"^(?:(-?\d+) days?,? ?)?(?:([-+]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$"
    days, sign, *clock = (part for _, part in column.values.str.extract(pattern).items())
    column.refuse(days.isna() & clock[0].isna(), f"not a number of hours, or a length of time such as 26:30. {HINT}")
    seconds = sum(part.astype(float).fillna(0) * length for part, length in zip(clock, (3600, 60, 1), strict=True))
    return column.by_row((days.astype(float).fillna(0) * 86_400 + np.where(sign == "-", -1, 1) * seconds) / 3600)
