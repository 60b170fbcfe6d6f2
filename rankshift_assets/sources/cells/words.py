"""The words for missing, yes and no, and matching against the values that a study file lists."""

from collections.abc import Sequence

import pandas as pd

from rankshift_assets.sources.cells.column import RawColumn

MISSING = ("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "#null!", ".", "?", "\\n", "0000-00-00")
YES = ("1", "true", "t", "yes", "y")
NO = ("0", "false", "f", "no", "n")
GRADE = r"\(?\++\)?|[1-4]\+|\+/?-|±"
"""Beside one of these, a dash is a negative test and not a missing value."""


def folded(text: pd.Series) -> pd.Series:
    """Return the text in lower case, with -1, -1.0 and -1,00 spelt alike."""
    lower = (
        (text if text.str.isascii().all() else text.str.normalize("NFC"))
        .str.strip()
        .str.lower()
        .str.replace("\N{MINUS SIGN}", "-")
    )
    return lower.str.replace(r"^(-?\d+)(?:\.0*|,00?)$|^(-?\d+\.\d*[1-9])0+$", r"\1\2", regex=True)


def is_listed(column: RawColumn, listed: Sequence[str]) -> pd.Series:
    """Return which distinct values are listed, by code or by label. YAML turns yes and no into True and False."""
    words = set(folded(pd.Series(listed, dtype="str")))
    words |= {*(YES[1:] if "true" in words else ()), *(NO[1:] if "false" in words else ())}
    if column.is_numeric and not column.labels:
        return column.values.isin(pd.to_numeric(pd.Series(list(words), dtype="str"), errors="coerce"))
    found = folded(column.text).isin(words)
    return found | folded(column.words).isin(words) if column.labels else found


def has_grades(column: RawColumn) -> bool:
    return column.is_text and bool(column.values.str.fullmatch(GRADE).any())


def drop_missing(column: RawColumn, also_missing: Sequence[str] = (), dash: bool | None = None) -> RawColumn:
    """Return the column without its words for missing. `dash` says whether a dash is a value, if that is settled."""
    if also_missing:
        column = column.without(is_listed(column, also_missing))
    if not column.is_text:
        return column
    missing = column.values.str.lower().isin([*MISSING, "0000-00-00 00:00:00"])
    if (dashes := column.values == "-").any() and not (has_grades(column) if dash is None else dash):
        missing |= dashes
    return column.without(missing)
