"""Settling a column's type from the column, and reading a column by its type."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from rankshift_assets.sources.cells import codes, dates, identifiers, numbers
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.words import NO, YES, folded, has_grades, is_listed

MAX_CATEGORIES = 1000
FEW_CATEGORIES = 20
NUMBER_HINT = "If it means unknown, list it under 'missing'; a column of codes belongs under 'categorical'."


def _levels(column: RawColumn, kind: ColumnType) -> pd.Series:
    """Return the distinct values as categories. Among codes 1 and 1.0 are one, but 01 may be another."""
    return column.words.str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True) if kind.decimal else column.words


def _keeps_dash(column: RawColumn) -> bool:
    return has_grades(column) or bool((column.text == "-").any())


def _settle_categories(column: RawColumn, *, declared: bool) -> ColumnType:
    marks = [] if codes.why_dotted_codes(column) else numbers.possible_marks(column.text)
    kind = ColumnType(kind="category", decimal=marks[0] if marks else None, dash=_keeps_dash(column))
    if (count := (text := _levels(column, kind)).nunique()) > MAX_CATEGORIES:
        column.refuse_all(f"{count:,} categories, past the limit of {MAX_CATEGORIES:,}. Is it an identifier?")
    if not declared:
        usual = column.counts.groupby(text).sum().sort_values(ascending=False, kind="stable").index
        message = "differs from another category only in letter case. Spell them alike, or list it under 'categorical'."
        column.refuse(text.isin(usual[usual.str.casefold().duplicated()]), message)
    return kind


def categories(column: RawColumn, *, declared: bool) -> pd.Series:
    return read(column, _settle_categories(column, declared=declared))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _refuse_dotted_codes(column: RawColumn) -> None:
    if sign := codes.why_dotted_codes(column):
        column.refuse_all(
            f"decimals with {sign}, as codes have. If they are codes, list the column under 'categorical'. If they are"
            f" numbers, say so under 'derive': {column.name}: CAST({_quoted(column.name)} AS DOUBLE)"
        )


def _refuse_what_needs_deriving(column: RawColumn) -> None:
    """Refuse dates and compound numbers such as 120/80, which as categories would tell a model nothing."""
    if len(column.values) <= FEW_CATEGORIES:
        return
    name = _quoted(column.name)
    if dates.looks_like_dates(column):
        column.refuse_all(f"dates. Make a number of them under 'derive', such as month({name}) or date_diff(...).")
    for mark in "/:x'":
        if column.share(column.text.str.fullmatch(rf"[\d.,]+( ?{mark} ?[\d.,]+)+ ?[^\d]{{0,6}}")) > 0.5:
            quoted = mark.replace("'", "''")
            parts = ", ".join(f"part_{at}: split_part({name}, '{quoted}', {at})" for at in (1, 2))
            column.refuse_all(f"several numbers in one cell. Split them under 'derive': {parts}")


def settle(column: RawColumn, *, categorical: bool = False) -> ColumnType:
    """Return the type of a predictor: a number, a duration or a category."""
    if not categorical and numbers.is_duration(column):
        return ColumnType(kind="duration")
    if not categorical and numbers.looks_numeric(column):
        _refuse_dotted_codes(column)
        is_tick_box = len(column.values) == 1 and numbers.coerce_numbers(column)[0] == 1 and (column.codes < 0).any()
        return numbers.settle(column).model_copy(update={"blank_is_zero": bool(is_tick_box)})
    if not categorical:
        _refuse_what_needs_deriving(column)
    return _settle_categories(column, declared=categorical)


def read(column: RawColumn, kind: ColumnType) -> pd.Series:
    """Read a predictor by its type. A duration becomes hours."""
    if kind.kind == "category":
        return column.by_row(_levels(column, kind))
    if kind.kind == "duration" or numbers.is_duration(column):
        return numbers.hours(column)
    values = numbers.numbers(column, NUMBER_HINT, bounds=True, kind=kind)
    return values.fillna(0) if kind.blank_is_zero else values


def settle_text(column: RawColumn, literals: Sequence[str] = ()) -> ColumnType:
    """Return the type of text that expressions compare with `literals`, in which letter case counts."""
    text = column.text
    lower = column.text.str.lower()
    spellings = [each for each in literals if set(text[lower == each.lower()]) == {each}]
    is_lower = text.equals(lower)
    is_upper = text.equals(text.str.upper())
    case: Any = None if is_lower == is_upper else "lower" if is_lower else "upper"
    return ColumnType(kind="text", dash=_keeps_dash(column), letter_case=case, spellings=spellings)


def settle_input(
    column: RawColumn, day_first: bool | None = None, years: dates.Years | None = None, literals: Sequence[str] = ()
) -> ColumnType:
    """Return the type in which SQL sees a column: a date, a duration, a number or text."""
    if dates.looks_like_dates(column):
        return dates.settle(column, day_first, years)
    if numbers.is_duration(column):
        return ColumnType(kind="duration")
    if not (column.is_numeric or numbers.looks_numeric(column)):
        return settle_text(column, literals)
    kind = numbers.settle(column).model_copy(update={"whole": True})
    return kind.model_copy(update={"whole": read_input(column, kind).dtype == "Int64"})


def read_input(column: RawColumn, kind: ColumnType) -> pd.Series:
    """Read a column for SQL by its type. Whole numbers are exact integers, unless one has decimals after all."""
    if kind.kind == "date":
        instants = dates.dates(column, kind)
        if dates.has_zone(instants) != kind.has_zone:
            column.refuse_all(f"the column was settled as times {'with' if kind.has_zone else 'without'} a time zone.")
            return instants.dt.tz_localize("UTC" if kind.has_zone else None)
        return instants
    if kind.kind == "identifier":
        text = identifiers.id_text(column)
        column.refuse(~text.str.fullmatch(identifiers.PLAIN) & kind.whole, "the ids were settled as whole numbers.")
        return column.by_row(text.astype("int64").astype("Int64") if kind.whole else text)
    if kind.kind == "text":
        text = getattr(column.text.str, kind.letter_case)() if kind.letter_case else column.text
        return column.by_row(
            text.str.lower().map({each.lower(): each for each in kind.spellings}).astype("str").fillna(text)
        )
    if kind.kind == "duration":
        return numbers.hours(column)
    if kind.whole and column.text.str.fullmatch(r"-?(\d{1,18}|[0-8]\d{18}|9[01]\d{17})").all():
        return column.by_row(column.text.astype("int64").astype("Int64"))
    hint = "If it means unknown, list it under 'missing'. Under 'categorical', expressions see the column as text."
    values = numbers.numbers(column, hint, bounds=True, kind=kind)
    is_whole = kind.whole and (values.dropna().abs() < 2**53).all() and not (values % 1).any()
    return values.astype("Int64") if is_whole else values


def yes_or_no(column: RawColumn, positive: str | None = None) -> tuple[pd.Series, pd.Series]:
    """Return, for each distinct value, whether it is positive and whether it is negative. It may be neither."""
    words = folded(column.text)
    yes = words.isin(YES)
    no = words.isin(NO)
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
