"""The words for missing, yes and no, and matching against the values that a study file lists."""

from collections.abc import Sequence

import pandas as pd

from rankshift_assets.sources.cells.column import RawColumn

MISSING = ("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "#null!", ".", "?", "\\n", "0000-00-00")
YES = ("1", "true", "t", "yes", "y")
NO = ("0", "false", "f", "no", "n")
GRADE = r"\(?\++\)?|[1-4]\+|\+/?-|±"
"""Matches a test's grade, such as ++ or 2+. In a column of grades, a dash is a negative test and is not missing."""


def folded(text: pd.Series) -> pd.Series:
    """Return text in a form for comparing: trimmed, in lower case, and with -1, -1.0 and -1,00 spelt alike."""
    if not text.str.isascii().all():
        text = text.str.normalize("NFC")
    lower = text.str.strip().str.lower().str.replace("\N{MINUS SIGN}", "-")
    return lower.str.replace(r"^(-?\d+)(?:\.0*|,00?)$|^(-?\d+\.\d*[1-9])0+$", r"\1\2", regex=True)


def is_listed(column: RawColumn, listed: Sequence[str]) -> pd.Series:
    """Return which of the column's distinct values are in `listed`, matching either the value or its label."""
    words = set(folded(pd.Series(listed, dtype="str")))
    # YAML turns yes and no into true and false, so a listed truth value matches all its spellings in letters.
    if "true" in words:
        words |= set(YES) - {"1"}
    if "false" in words:
        words |= set(NO) - {"0"}
    if column.is_numeric and not column.labels:
        return column.values.isin(pd.to_numeric(pd.Series(list(words), dtype="str"), errors="coerce"))
    matches = folded(column.text).isin(words)
    if column.labels:
        matches |= folded(column.words).isin(words)
    return matches


def has_grades(column: RawColumn) -> bool:
    """Return whether the column has any grade of a test, such as ++ or 2+."""
    return column.is_text and bool(column.values.str.fullmatch(GRADE).any())


def drop_missing(column: RawColumn, also_missing: Sequence[str] = (), dash: bool | None = None) -> RawColumn:
    """Return the column with words such as NA and null, and the codes in `also_missing`, set to missing.

    `dash` says whether a cell of "-" is a value. If it is None, a dash is a value only beside grades such as ++.
    """
    if also_missing:
        column = column.without(is_listed(column, also_missing))
    if not column.is_text:
        return column
    missing = column.values.str.lower().isin([*MISSING, "0000-00-00 00:00:00"])
    is_dash = column.values == "-"
    if is_dash.any():
        dash_is_value = has_grades(column) if dash is None else dash
        if not dash_is_value:
            missing |= is_dash
    return column.without(missing)
