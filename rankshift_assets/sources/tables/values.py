"""Columns of text as numbers, dates, outcomes, identifiers and categories. What is ambiguous is refused."""

import re

import numpy as np
import pandas as pd

from rankshift_assets.sources.tables.reading import TextTable

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", ".", "-", "?", "\\n")
YES, NO = ("1", "1.0", "1,0", "true", "t", "yes", "y"), ("0", "0.0", "0,0", "false", "f", "no", "n")
MAX_CATEGORIES = 1000
GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"


def known(table: TextTable, column: str) -> pd.Series:
    text = table.cells[column]
    return text.mask(text.str.lower().isin(MISSING))


def _as_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """The numbers that `text` spells with this decimal mark. The other mark, or a space, may group thousands."""
    codes, spellings = pd.factorize(text)
    spelt = pd.Series(spellings, dtype="str").str.replace("\N{MINUS SIGN}", "-")
    group = "[" + ("," if decimal == "." else ".") + GAPS + "]"
    mark = re.escape(decimal)
    valid = spelt.str.fullmatch(
        rf"[+-]?(([1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[0-9]+)({mark}[0-9]*)?|{mark}[0-9]+)([eE][+-]?[0-9]+)?"
    )
    parsed = spelt.where(valid).str.replace(group, "", regex=True).str.replace(decimal, ".").astype(float)
    return pd.Series(np.append(parsed.where(np.isfinite(parsed)), np.nan)[codes], text.index)


def _spellings(table: TextTable, column: str) -> dict[str, pd.Series]:
    """The column as numbers, under each decimal mark that can read all of it."""
    text = known(table, column)
    readings = {decimal: _as_numbers(text, decimal) for decimal in ".,"}
    return {decimal: read for decimal, read in readings.items() if read.count() == text.count()}


def _not_numbers(table: TextTable, column: str) -> pd.Series:
    text = known(table, column)
    return min((text.notna() & _as_numbers(text, decimal).isna() for decimal in ".,"), key=pd.Series.sum)


def numbers(table: TextTable, column: str, cure: str = "Empty the cell or correct it.") -> pd.Series:
    readings = _spellings(table, column)
    if not readings:
        table.refuse(column, _not_numbers(table, column), f"not a number. {cure}")
    if len(readings) == 2 and not readings["."].equals(readings[","]):
        # 1,234 reads both ways. Another column may show which decimal mark the file uses.
        marks = {next(iter(other)) for name in table.cells if len(other := _spellings(table, name)) == 1}
        text = table.cells[column]
        # Decimals are written all with their trailing zeros or all without, so 950 beside 1.250 may be grouped.
        mixed = text.str.fullmatch(r"[+-]?[0-9]+").any() and text.str.contains(r"\.[0-9]{2}0$").any()
        if not marks and not mixed and not text.str.contains(",").any():
            marks = {"."}
        if len(marks) != 1:
            fault = "the mark may be a decimal point or group thousands. Save the numbers without grouping, with '.'."
            table.refuse(column, readings["."].notna() & (readings["."] != readings[","]), fault)
        return readings[marks.pop()]
    return next(iter(readings.values()))


def holds_numbers(table: TextTable, column: str) -> bool:
    """Whether the column is meant as numbers, stray words or not: most values are, or start like, numbers."""
    text = known(table, column).dropna()
    like_numbers = text.str.fullmatch(f"[<>]?=? ?[-+\N{MINUS SIGN}]?[0-9.,{GAPS}]*[0-9][.,]?([eE][+-]?[0-9]+)? ?%?")
    # A few values such as 2a and 2b are categories. Many, such as 61.3 kg or $40, are numbers with a unit.
    with_unit = like_numbers | text.str.fullmatch("[$£€¥]? ?-?[0-9][0-9.,]* ?[^0-9]{0,12}[23]?")
    return bool(like_numbers.sum() * 2 >= len(text) or text[with_unit].nunique() >= max(10, text.nunique() / 2))


def categories(table: TextTable, column: str, *, declared: bool) -> pd.Series:
    text = known(table, column)
    if spelt := _spellings(table, column):
        # Codes: 1 and 1.0 are one, but 01 may be another.
        text = text.str.replace(rf"{re.escape(next(iter(spelt)))}0$", "", regex=True)
    if (count := text.nunique()) > MAX_CATEGORIES:
        table.refuse(
            column, text.notna(), f"{count:,} categories, past the limit of {MAX_CATEGORIES:,}. Is it an identifier?"
        )
    if not declared:
        usual = text.value_counts().index.to_series()
        twins = usual[usual.str.casefold().duplicated()]
        fault = "differs from another category only in letter case. Spell them alike, or list it under 'categorical'."
        table.refuse(column, text.isin(twins), fault)
    return text


def predictor(table: TextTable, column: str, *, categorical: bool) -> pd.Series:
    if categorical or not holds_numbers(table, column):
        return categories(table, column, declared=categorical)
    return numbers(table, column, "Empty the cell or correct it; a column of codes belongs under 'categorical'.")


def outcomes(
    table: TextTable, column: str, positive: str | None = None, cure: str = "For other words, set 'positive'."
) -> pd.Series:
    words = known(table, column).str.casefold()
    if positive is None or (positive.casefold() in (*YES, *NO) and words.dropna().isin([*YES, *NO]).all()):
        fault = f"an outcome is 1 or 0, yes or no, true or false. {cure}".strip()
        table.refuse(column, words.notna() & ~words.isin([*YES, *NO]), fault)
        return words.isin(NO if positive and positive.casefold() in NO else YES).astype(float).where(words.notna())
    happened = words == positive.strip().casefold()
    if not happened.any():
        table.refuse(column, words.notna(), f"no outcome is '{positive}', the word that 'positive' names.")
    others = words[words.notna() & ~happened]
    if others.nunique() > 1:
        table.refuse(
            column, others != others.mode()[0], "a third outcome. Two are allowed; empty the cell if it is unknown."
        )
    return happened.astype(float).where(words.notna())


def identifiers(table: TextTable, column: str) -> pd.Series:
    """Text, so that 007 and 7 stay apart. A whole number that was saved as 7.0 is 7."""
    text = table.cells[column]
    table.refuse(column, known(table, column).isna(), "the identifier is missing.")
    return text.str.replace(r"\.0$", "", regex=True) if text.str.fullmatch(r"[0-9]+\.0").all() else text


def as_integers_if_plain(identifier: pd.Series) -> pd.Series:
    return identifier.astype("int64") if identifier.str.fullmatch(r"0|[1-9][0-9]{0,17}").all() else identifier


def dates(table: TextTable, column: str, day_first: bool | None) -> pd.Series:
    """Instants. Those with a time zone are moved to UTC."""
    text = known(table, column).str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    parts = text.str.extract(r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4})(.*)$")
    if parts[0].notna().any():
        day_leads, month_leads = (bool((parts[at].astype(float) > 12).any()) for at in (0, 1))
        if day_first is None and day_leads == month_leads:
            fault = (
                "the file does not settle whether the day or the month comes first. Set 'day_first' to true or false."
            )
            table.refuse(column, parts[0].notna(), fault)
        day, month = (0, 1) if (day_leads if day_first is None else day_first) else (1, 0)
        text = (parts[2] + "-" + parts[month] + "-" + parts[day] + parts[3]).fillna(text)
    spelt = text.str.contains(r"^\d{4}[-/.]\d{1,2}") | (
        text.str.contains(MONTHS, case=False) & text.str.contains(r"\d{4}")
    )
    instants = pd.to_datetime(text.where(spelt), format="mixed", yearfirst=True, errors="coerce", utc=True)
    # Left to itself the parser would read 2020-13-01 as 13 January.
    no_such_month = text.str.extract(r"^\d{4}[-/.](\d{1,2})")[0].astype(float) > 12
    fault = "not a date with a four-digit year, such as 2020-12-31, 31/12/2020 or 31 Dec 2020."
    table.refuse(column, text.notna() & (instants.isna() | no_such_month), fault)
    return instants.dt.tz_localize(None).dt.as_unit("us")
