"""Parses the identifiers of cases and patients. Identifiers are compared as text, so that 007 and 7 stay apart."""

from decimal import Decimal

import pandas as pd

from rankshift_assets.sources.cells.column import RawColumn

GROUPING = "[,'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
WHOLE = rf"-?\d+([.,]00?|\.0+)?|[1-9]\d{{0,2}}({GROUPING}\d{{3}})+"
"""Matches a whole number as a spreadsheet may write it, such as 7, 7.0 or 100,000."""
PLAIN = r"0|[1-9][0-9]{0,17}"
"""Matches an integer that has no leading zero and fits in 64 bits."""
SCIENTIFIC = r"\d(\.\d{1,10})?e\+[01]\d"
"""Matches a round number in the notation in which R writes it, such as 1e+05."""
LARGEST_EXACT = 2**53
"""The size from which a 64-bit float no longer holds every integer exactly."""


def id_text(column: RawColumn) -> pd.Series:
    """Return the column's distinct values as text, with 7.0, 1e+05 and 100,000 written as plain integers."""
    text = column.text
    is_scientific = text.str.fullmatch(SCIENTIFIC)
    if (is_scientific | text.str.fullmatch(WHOLE)).all():
        in_full = text[is_scientific].map(lambda number: f"{Decimal(number):f}").astype("str")
        return text.str.replace(rf"\.0+$|,00?$|{GROUPING}", "", regex=True).mask(is_scientific, in_full)
    return text


def validated_id_text(column: RawColumn) -> pd.Series:
    """Return the distinct identifiers as text. Raise an InputError if one is missing or has lost digits to rounding."""
    column.refuse_rows(column.codes < 0, "the identifier is missing.")
    message = "the identifier has lost digits. Export it again, with the column as text."
    if pd.api.types.is_float_dtype(column.values):
        column.refuse(column.values.abs() >= LARGEST_EXACT, message)
    column.refuse(column.text.str.fullmatch(r"\d[.,]\d+E\+\d\d"), message)
    return id_text(column)


def are_integers(text: pd.Series) -> bool:
    """Return whether every identifier can be stored as a 64-bit integer without changing its spelling."""
    return bool(text.str.fullmatch(PLAIN).all())


def identifiers(column: RawColumn) -> pd.Series:
    """Return each row's identifier, as integers if all are plain integers."""
    is_complete = (column.codes >= 0).all()
    if is_complete and not pd.api.types.is_float_dtype(column.values) and are_integers(column.text):
        # Plain integers, the usual ids, have no other spelling and no lost digits to look for.
        return column.by_row(column.text.astype("int64"))
    text = validated_id_text(column)
    return column.by_row(text.astype("int64") if are_integers(text) else text)


def normalised(ids: pd.Index) -> pd.Index:
    """Return the ids without letter case, punctuation and leading zeros, to match ids that two programs spell apart."""
    return ids.str.replace(r"\.0+$|[\s,'_-]", "", regex=True).str.lower().str.lstrip("0")
