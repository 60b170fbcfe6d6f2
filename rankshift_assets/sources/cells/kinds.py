"""Infers ("settles") a column's type from its cells, and parses a column as a given type."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from rankshift_assets.sources.cells import codes, dates, identifiers, numbers
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.words import NO, YES, folded, has_grades, is_listed

MAX_CATEGORIES = 1000
FEW_CATEGORIES = 20
"""A column with more categories than this is checked for holding dates, compound numbers or free text."""
NUMBER_HINT = "If it means unknown, list it under 'missing'; a column of codes belongs under 'categorical'."


def _levels(column: RawColumn, column_type: ColumnType) -> pd.Series:
    """Return the distinct values as category names. Among numeric codes, 1.0 becomes 1 but 01 stays apart."""
    return column.words.str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True) if column_type.decimal else column.words


def _dash_is_value(column: RawColumn) -> bool:
    return has_grades(column) or bool((column.text == "-").any())


def _settle_categories(column: RawColumn, *, declared: bool) -> ColumnType:
    marks = [] if codes.why_dotted_codes(column) else numbers.possible_marks(column.text)
    column_type = ColumnType(kind="category", decimal=marks[0] if marks else None, dash=_dash_is_value(column))
    levels = _levels(column, column_type)
    count = levels.nunique()
    if count > MAX_CATEGORIES:
        column.refuse_all(f"{count:,} categories, past the limit of {MAX_CATEGORIES:,}. Is it an identifier?")
    if not declared:
        by_frequency = column.counts.groupby(levels).sum().sort_values(ascending=False, kind="stable").index
        message = (
            "differs from another category only in letter case. If the two differ in meaning, list the column under"
            f" 'categorical'. If not, merge them under 'derive': {column.name}: upper({_quoted(column.name)})"
        )
        column.refuse(levels.isin(by_frequency[by_frequency.str.casefold().duplicated()]), message)
    return column_type


def categories(column: RawColumn, *, declared: bool) -> pd.Series:
    """Return each row's category. Unless the column is `declared` categorical, "Male" beside "male" is refused."""
    return read(column, _settle_categories(column, declared=declared))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _refuse_dotted_codes(column: RawColumn) -> None:
    if evidence := codes.why_dotted_codes(column):
        column.refuse_all(
            f"decimals with {evidence}, as codes have. If they are codes, list the column under 'categorical'. If they"
            f" are numbers, say so under 'derive': {column.name}: CAST({_quoted(column.name)} AS DOUBLE)"
        )


def _refuse_what_needs_deriving(column: RawColumn) -> None:
    """Refuse dates and compound numbers such as 120/80, which as categories would tell a model nothing."""
    if len(column.values) <= FEW_CATEGORIES:
        return
    name = _quoted(column.name)
    if dates.looks_like_dates(column):
        column.refuse_all(f"dates. Make a number of them under 'derive', such as month({name}) or date_diff(...).")
    for separator in "/:x'":
        if column.share(column.text.str.fullmatch(rf"[\d.,]+( ?{separator} ?[\d.,]+)+ ?[^\d]{{0,6}}")) > 0.5:
            escaped = separator.replace("'", "''")
            parts = ", ".join(f"part_{part}: split_part({name}, '{escaped}', {part})" for part in (1, 2))
            column.refuse_all(f"several numbers in one cell. Split them under 'derive': {parts}")


def settle(column: RawColumn, *, categorical: bool = False) -> ColumnType:
    """Infer the type of a predictor: a number, a duration or a category. `categorical` forces a category."""
    if categorical:
        return _settle_categories(column, declared=True)
    if numbers.is_duration(column):
        return ColumnType(kind="duration")
    if numbers.looks_numeric(column):
        _refuse_dotted_codes(column)
        is_tick_box = len(column.values) == 1 and numbers.coerce_numbers(column)[0] == 1 and (column.codes < 0).any()
        return numbers.settle(column).model_copy(update={"blank_is_zero": bool(is_tick_box)})
    _refuse_what_needs_deriving(column)
    return _settle_categories(column, declared=False)


def read(column: RawColumn, column_type: ColumnType) -> pd.Series:
    """Return each row's value of a predictor, parsed as the given type. A duration becomes a number of hours."""
    if column_type.kind == "category":
        return column.by_row(_levels(column, column_type))
    if column_type.kind == "duration" or numbers.is_duration(column):
        return numbers.hours(column)
    values = numbers.numbers(column, NUMBER_HINT, bounds=True, column_type=column_type)
    return values.fillna(0) if column_type.blank_is_zero else values


def _letter_case(text: pd.Series) -> Literal["upper", "lower"] | None:
    """Return the letter case that all the text is in, or None if the case is mixed or there are no letters."""
    is_lower = text.equals(text.str.lower())
    is_upper = text.equals(text.str.upper())
    if is_lower == is_upper:
        return None
    return "lower" if is_lower else "upper"


def settle_text(column: RawColumn, literals: Sequence[str] = ()) -> ColumnType:
    """Return the type of a text column that SQL expressions compare with the strings `literals`.

    The type records the column's letter case, so that a new file in another case gives the same comparisons.
    """
    text = column.text
    lower = column.text.str.lower()
    spellings = [literal for literal in literals if set(text[lower == literal.lower()]) == {literal}]
    return ColumnType(kind="text", dash=_dash_is_value(column), letter_case=_letter_case(text), spellings=spellings)


def settle_input(
    column: RawColumn, day_first: bool | None = None, years: dates.Years | None = None, literals: Sequence[str] = ()
) -> ColumnType:
    """Infer the type in which SQL expressions see a column: a date, a duration, a number or text."""
    if dates.looks_like_dates(column):
        return dates.settle(column, day_first, years)
    if numbers.is_duration(column):
        return ColumnType(kind="duration")
    if not (column.is_numeric or numbers.looks_numeric(column)):
        return settle_text(column, literals)
    column_type = numbers.settle(column).model_copy(update={"whole": True})
    return column_type.model_copy(update={"whole": read_input(column, column_type).dtype == "Int64"})


def read_input(column: RawColumn, column_type: ColumnType) -> pd.Series:
    """Parse a column as the input of a SQL expression. Whole numbers become integers, unless any has decimals."""
    if column_type.kind == "date":
        instants = dates.dates(column, column_type)
        if dates.has_zone(instants) != column_type.has_zone:
            column.refuse_all(
                f"the column was settled as times {'with' if column_type.has_zone else 'without'} a time zone."
            )
            return instants.dt.tz_localize("UTC" if column_type.has_zone else None)
        return instants
    if column_type.kind == "identifier":
        text = identifiers.id_text(column)
        column.refuse(
            ~text.str.fullmatch(identifiers.PLAIN) & column_type.whole, "the ids were settled as whole numbers."
        )
        return column.by_row(text.astype("int64").astype("Int64") if column_type.whole else text)
    if column_type.kind == "text":
        text = column.text
        if column_type.letter_case == "upper":
            text = text.str.upper()
        elif column_type.letter_case == "lower":
            text = text.str.lower()
        spellings = {spelling.lower(): spelling for spelling in column_type.spellings}
        return column.by_row(text.str.lower().map(spellings).astype("str").fillna(text))
    if column_type.kind == "duration":
        return numbers.hours(column)
    fits_in_64_bits = r"-?(\d{1,18}|[0-8]\d{18}|9[01]\d{17})"
    if column_type.whole and column.text.str.fullmatch(fits_in_64_bits).all():
        return column.by_row(column.text.astype("int64").astype("Int64"))
    hint = "If it means unknown, list it under 'missing'. Under 'categorical', expressions see the column as text."
    values = numbers.numbers(column, hint, bounds=True, column_type=column_type)
    is_whole = (
        column_type.whole and (values.dropna().abs() < identifiers.LARGEST_EXACT).all() and not (values % 1).any()
    )
    return values.astype("Int64") if is_whole else values


def yes_or_no(column: RawColumn, positive: str | None = None) -> tuple[pd.Series, pd.Series]:
    """Return two masks over the distinct values: the positive outcomes and the negative ones. A value may be neither.

    Without `positive`, words such as 1, yes and true are positive. If `positive` is a word of the user's, such as
    "died", the commonest other value is negative.
    """
    words = folded(column.text)
    yes = words.isin(YES)
    no = words.isin(NO)
    positive_word = folded(pd.Series([positive or "yes"], dtype="str"))[0]
    if positive is None or (positive_word in (*YES, *NO) and (yes | no).all()):
        return (no, yes) if positive_word in NO else (yes, no)
    is_positive = is_listed(column, [positive])
    other_counts = column.counts[~is_positive].groupby(words).sum()
    return is_positive, words == (other_counts.idxmax() if len(other_counts) else None)


def outcomes(column: RawColumn, positive: str | None = None, hint: str = "") -> pd.Series:
    """Return each row's outcome as 1, 0 or NaN. Any other value raises an InputError, which ends with `hint`."""
    yes, no = yes_or_no(column, positive)
    if positive is None:
        column.refuse(~(yes | no), f"an outcome is 1 or 0, yes or no, true or false. {hint}".strip())
    elif not yes.any() and not folded(column.text).isin([*YES, *NO]).all():
        column.refuse_all(f"no outcome is '{positive}', the word that 'positive' names.")
    column.refuse(~(yes | no), f"a third outcome. {hint}".strip())
    return column.by_row(yes.astype(float))
