"""Parses numbers with a decimal point or comma, bounds such as <0.01, and lengths of time."""

import re
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.sources.cells.column import ColumnType, RawColumn

GROUP_SEPARATORS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
"""The spaces and the apostrophe that may separate thousands, as in 1 000 or 1'000."""
BOUND = r"^(?:[<>]=?|[≤≥]) ?|\+$"
"""Matches the sign that makes a number a bound, as in <0.01 or 90+."""
BAND = r"^(\d+(?:\.\d+)?) ?(?:-|\u2013|to) ?<? ?(\d+(?:\.\d+)?)$"
"""Matches a range of numbers such as 18-64, and captures its two ends."""
HINT = "If it means unknown, list it under 'missing'; or else correct it."
Mark = Literal[".", ","]
OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}
"""The thousands separator that goes with each decimal mark."""
AMBIGUOUS = "[-+\N{MINUS SIGN}]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""Matches a number such as 1.234, whose mark may be a decimal mark or a thousands separator."""
EITHER = "the mark may be a decimal point or group thousands."


def _parse_with(text: pd.Series, decimal: Mark) -> pd.Series:
    """Parse `text` as numbers with the given decimal mark, allowing thousands separators. Other text gives NaN."""
    try:
        parsed = pa.array(text if decimal == "." else text.str.replace(".", "?")).cast(pa.float64())
    except pa.ArrowInvalid:
        spelt = pc.replace_substring(pa.array(text), "\N{MINUS SIGN}", "-")
        group = f"[{OTHER_MARK[decimal]}{GROUP_SEPARATORS}]"
        mark = re.escape(decimal)
        number = rf"^[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"
        valid = pc.if_else(pc.match_substring_regex(spelt, number), spelt, None)
        parsed = pc.replace_substring(pc.replace_substring_regex(valid, group, ""), decimal, ".").cast(pa.float64())
    return pc.if_else(pc.is_finite(parsed), parsed, None).to_pandas()


def plain_numbers(text: pa.Array | pa.ChunkedArray, mark: Mark, file_marks: str) -> np.ndarray | None:
    """Return text as floats, with NaN for a null, if each value is a finite number with no mark but the decimal `mark`.

    Otherwise return None, as also if the file's decimal marks, `file_marks`, suggest that `mark` may group thousands.
    """
    if file_marks == OTHER_MARK[mark]:
        return None
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    try:
        values = np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return values if np.count_nonzero(np.isfinite(values)) == len(text) - text.null_count else None


def _without_bound_signs(column: RawColumn) -> pd.Series:
    has_bounds = column.text.str.contains(BOUND).any()
    return column.text.str.replace(BOUND, "", regex=True) if has_bounds else column.text


def possible_marks(text: pd.Series) -> list[Mark]:
    """Return the decimal marks with which every value of `text` parses as a number."""

    def parses(values: pd.Series, mark: Mark) -> bool:
        return bool(_parse_with(values, mark).notna().all())

    # Trying the first values alone rules out the wrong mark cheaply.
    return [mark for mark in OTHER_MARK if parses(text[:100], mark) and parses(text, mark)]


def _mark_in(text: pd.Series, default: Mark) -> Mark:
    """Return a comma if any value has one, or else a point if any value has one, or else `default`."""
    if text.str.contains(",").any():
        return ","
    if text.str.contains(r"\.").any():
        return "."
    return default


def settle(column: RawColumn) -> ColumnType:
    """Infer a numeric column's decimal mark, and whether its thousands are grouped.

    If 1.234 could be read either way, an InputError is raised. The file's other columns are never enough evidence that
    a mark groups thousands.
    """
    if column.is_numeric:
        return ColumnType(kind="number", decimal=".")
    text = _without_bound_signs(column)
    marks = possible_marks(text)
    if not marks:
        marks = [max(OTHER_MARK, key=lambda mark: column.share(_parse_with(text, mark).notna()))]
    if column.declared_mark or len(marks) == 1:
        mark = column.declared_mark or marks[0]
        return ColumnType(kind="number", decimal=mark, grouped=text.str.contains(OTHER_MARK[mark], regex=False).any())
    mark = _mark_in(text, column.usual_mark)
    has_other_mark = text.str.contains(OTHER_MARK[mark], regex=False).any()
    # Decimals are written all with their trailing zeros or all without, so 950 beside 1.250 may be grouped.
    may_be_grouped = text.str.fullmatch(r"[+-]?\d+").any() and text.str.contains(r"[.,]\d\d0$").any()
    if may_be_grouped and column.marks == OTHER_MARK[mark] and not has_other_mark:
        return ColumnType(kind="number", decimal=OTHER_MARK[mark], grouped=True)
    if may_be_grouped or mark != (column.marks or ".") or has_other_mark:
        column.refuse(text.str.fullmatch(AMBIGUOUS), f"{EITHER} Set 'format.decimal' to '.' or ','.")
    return ColumnType(kind="number", decimal=mark)


def numbers(
    column: RawColumn, hint: str = HINT, *, bounds: bool = False, column_type: ColumnType | None = None
) -> pd.Series:
    """Return each row's number. A cell that is not a number raises an InputError, which ends with `hint`.

    The format is `column_type`, or is inferred if that is None. A file with the other decimal mark is read too, but an
    ambiguous value such as 1.234 is refused if it would change meaning. With `bounds`, <0.01 is read as 0.01 and 90+ as
    90.
    """
    if column.is_numeric:
        column.refuse(np.isinf(column.values), f"not a finite number. {hint}")
        return column.by_row(column.values.astype(float))
    column_type = column_type if column_type and column_type.decimal else settle(column)
    settled_mark = column_type.decimal or "."
    plain = plain_numbers(pa.array(column.text), settled_mark, column.marks)
    if plain is not None:
        return column.by_row(pd.Series(plain))
    text = _without_bound_signs(column) if bounds else column.text
    marks = possible_marks(text)
    if len(marks) == 1:
        mark = marks[0]
    elif column.marks == OTHER_MARK[settled_mark]:
        mark = OTHER_MARK[settled_mark]
    else:
        mark = settled_mark
    parsed = _parse_with(text, mark)
    column.refuse(parsed.isna(), f"not a number. {hint}")
    is_grouped = text.str.contains(OTHER_MARK[mark], regex=False)
    was_grouped = text.str.contains(OTHER_MARK[settled_mark], regex=False) & column_type.grouped
    if (differs := is_grouped != was_grouped).any():
        example = f"1{OTHER_MARK[settled_mark] if column_type.grouped else ''}234{settled_mark}5"
        message = f"{EITHER} Write the file's numbers as {example}, for which this column was settled."
        column.refuse(differs & text.str.fullmatch(AMBIGUOUS), message)
    return column.by_row(parsed)


def coerce_numbers(column: RawColumn) -> pd.Series:
    """Return each distinct value as a number, or NaN, using the decimal mark that parses the most values."""
    return max((_parse_with(column.text, decimal) for decimal in OTHER_MARK), key=pd.Series.count)


def count_bounds(column: RawColumn) -> int:
    """Return the number of rows whose value is a bound, such as <0.01 or 90+."""
    return int(column.counts[column.values.str.contains(BOUND)].sum()) if column.is_text else 0


def _are_padded_codes(text: pd.Series) -> bool:
    """Return whether the values have leading zeros, as 0389 has, that do not just pad all values to one width."""
    digits = text[text.str.fullmatch(r"\d+")]
    return bool(digits.str.fullmatch(r"0\d\d+").any()) and digits.str.len().nunique() > 1


def _is_banded(text: pd.Series, is_plain_number: pd.Series) -> bool:
    """Return whether the values include ranges such as 18-64, and no plain number that lies inside a range."""
    may_be_band = text.str.contains(r"\d ?(?:-|to|[^\x00-\x7f])")
    bands = text[may_be_band].str.replace(",", ".").str.extract(BAND).dropna()
    if not 0 < len(bands) <= 100:
        return False
    plain_numbers = _parse_with(text[is_plain_number].str.replace(",", ".").reset_index(drop=True), ".")
    return not any(plain_numbers.between(low, high).any() for low, high in bands.astype(float).to_numpy())


def looks_numeric(column: RawColumn) -> bool:
    """Return whether a column is meant as numbers, despite stray words. Ranges (18-64) and grades (2+) are not."""
    if not column.is_text:
        all_labelled = len(column.values) and column.values.isin(list(column.labels)).all()
        return column.is_numeric and not all_labelled
    if column.values.empty:
        return True
    text = column.text
    number = f"[-+\N{MINUS SIGN}]?[0-9.,{GROUP_SEPARATORS}]*[0-9][.,]?([eE][+-]?[0-9]+)? ?%?"
    is_plain_number = text.str.fullmatch(number)
    like_numbers = _without_bound_signs(column).str.fullmatch(number)
    if is_plain_number.all():
        return not _are_padded_codes(text)
    # Among single digits, 1+ and >2 are categories of their own, and reading them as 1 and 2 would merge them.
    if _is_banded(text, is_plain_number) or _without_bound_signs(column).str.fullmatch("[0-9]").all():
        return False
    # A few values such as 2a and 2b are categories. Many, such as 61.3 kg or $40, are numbers with a unit.
    with_unit = like_numbers | text.str.fullmatch("[$£€¥]? ?-?[0-9][0-9.,]* ?[^0-9]{0,12}[23]?")
    is_mostly_numbers = is_plain_number.any() and column.share(like_numbers) >= 0.5
    return bool(is_mostly_numbers or with_unit.sum() >= max(10, len(text) / 2))


def is_duration(column: RawColumn) -> bool:
    return pd.api.types.is_timedelta64_dtype(column.values)


def hours(column: RawColumn, column_type: ColumnType | None = None, per_hour: int = 1) -> pd.Series:
    """Return each row's length of time in hours, from durations, from text such as 26:30, or from numbers.

    Numbers are divided by `per_hour`, which is 60 for a column of minutes.
    """
    if is_duration(column):
        return column.by_row(column.values.dt.total_seconds() / 3600)
    if not column.is_text or not column.values.str.contains(":|day").any():
        return numbers(column, column_type=column_type) / per_hour
    if per_hour != 1:
        column.refuse(
            column.values.str.fullmatch(r"-?\d+:\d\d"), "it may be minutes and seconds. Write minutes as a number."
        )
    pattern = r"^(?:(-?\d+) days?,? ?)?(?:([-+]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$"
    fields = column.values.str.extract(pattern).set_axis(["days", "sign", "hours", "minutes", "seconds"], axis=1)
    is_unparsed = fields["days"].isna() & fields["hours"].isna()
    column.refuse(is_unparsed, f"not a number of hours, or a length of time such as 26:30. {HINT}")
    amounts = fields.drop(columns="sign").astype(float).fillna(0)
    seconds = amounts["hours"] * 3600 + amounts["minutes"] * 60 + amounts["seconds"]
    sign = np.where(fields["sign"] == "-", -1, 1)
    return column.by_row((amounts["days"] * 86_400 + sign * seconds) / 3600)
