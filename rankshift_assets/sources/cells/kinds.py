"""Parsing a column as categories, as a binary outcome, or as a predictor of either type."""

import re

import pandas as pd

from rankshift_assets.sources.cells import dates, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.words import NO, YES, folded, is_listed

MAX_CATEGORIES, FEW_CATEGORIES = 1000, 20
NUMBER_HINT = "If it means unknown, list it under 'missing'; a column of codes belongs under 'categorical'."


def categories(column: RawColumn, *, declared: bool) -> pd.Series:
    text = column.words
    if column.is_text and (spelt := numbers.all_numbers(column)):
        # Codes: 1 and 1.0 are one, but 01 may be another.
        text = text.str.replace(rf"{re.escape(next(iter(spelt)))}0$", "", regex=True)
    if (count := text.nunique()) > MAX_CATEGORIES:
        column.refuse_all(f"{count:,} categories, past the limit of {MAX_CATEGORIES:,}. Is it an identifier?")
    if not declared:
        usual = column.counts.groupby(text).sum().sort_values(ascending=False, kind="stable").index
        message = "differs from another category only in letter case. Spell them alike, or list it under 'categorical'."
        column.refuse(text.isin(usual[usual.str.casefold().duplicated()]), message)
    return column.by_row(text)


def _refuse_what_needs_deriving(column: RawColumn) -> None:
    """Refuse dates and compound numbers such as 120/80, which as categories would tell a model nothing."""
    if len(column.values) <= FEW_CATEGORIES:
        return
    name = '"' + column.name.replace('"', '""') + '"'
    if dates.looks_like_dates(column):
        column.refuse_all(f"dates. Make a number of them under 'derive', such as month({name}) or date_diff(...).")
    for mark in "/:x'":
        if column.share(column.text.str.fullmatch(rf"[\d.,]+( ?{mark} ?[\d.,]+)+ ?[^\d]{{0,6}}")) > 0.5:
            quoted = mark.replace("'", "''")
            parts = ", ".join(f"part_{at}: split_part({name}, '{quoted}', {at})" for at in (1, 2))
            column.refuse_all(f"several numbers in one cell. Split them under 'derive': {parts}")


def predictor(column: RawColumn, *, categorical: bool) -> pd.Series:
    """Parse a column as numbers or categories. A duration becomes hours."""
    if categorical:
        return categories(column, declared=True)
    if numbers.is_duration(column):
        return numbers.hours(column)
    if numbers.looks_numeric(column):
        return numbers.numbers(column, NUMBER_HINT, bounds=True)
    _refuse_what_needs_deriving(column)
    return categories(column, declared=False)


def yes_or_no(column: RawColumn, positive: str | None = None) -> tuple[pd.Series, pd.Series]:
    """Return, for each distinct value, whether it is positive and whether it is negative. It may be neither."""
    words = folded(column.text)
    yes, no = words.isin(YES), words.isin(NO)
    word = folded(pd.Series([positive or "yes"], dtype="str"))[0]
    if positive is None or (word in (*YES, *NO) and (yes | no).all()):
        return (no, yes) if word in NO else (yes, no)
    happened = is_listed(column, [positive])
    others = column.counts[~happened].groupby(words).sum()
    return happened, words == (others.idxmax() if len(others) else None)


def outcomes(column: RawColumn, positive: str | None = None, hint: str = "") -> pd.Series:
    yes, no = yes_or_no(column, positive)
    if positive is None:
        column.refuse(~(yes | no), f"an outcome is 1 or 0, yes or no, true or false. {hint}".strip())
    elif not yes.any() and not folded(column.text).isin([*YES, *NO]).all():
        column.refuse_all(f"no outcome is '{positive}', the word that 'positive' names.")
    column.refuse(~(yes | no), f"a third outcome. {hint}".strip())
    return column.by_row(yes.astype(float))
