"""What each column of a table holds, for `init`. It keeps counts and kinds, and shows no patient's value."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import dates, kinds, numbers
from rankshift_assets.sources.cells.column import RawColumn

Kind = Literal["yes or no", "number", "date", "category", "text", "empty", "unreadable"]
FEWEST_TO_NAME = 10
"""A value that this many cases share is no one patient's."""


@dataclass(frozen=True)
class ColumnProfile:
    column: RawColumn
    kind: Kind
    values: pd.Series
    fault: str = ""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def words(self) -> str:
        """Its name in lower case, with spaces for underscores and between camelCase words."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.name).lower()

    @property
    def is_unique(self) -> bool:
        return len(self.column.values) == len(self.column.codes)

    @property
    def levels(self) -> pd.Series:
        """The count of each value that may be named."""
        counts = self.column.counts.groupby(self.column.text).sum()
        return counts[counts >= FEWEST_TO_NAME]


def _read(column: RawColumn, day_first: bool | None) -> ColumnProfile:
    if column.values.empty:
        return ColumnProfile(column, "empty", pd.Series())
    yes, no = kinds.yes_or_no(column)
    if yes.any() and no.any() and (yes | no).all():
        return ColumnProfile(column, "yes or no", column.by_row(yes.astype(float)))
    if (first_years := dates.first_years(column)) is not None:
        return ColumnProfile(column, "date", first_years)
    if dates.is_dated(column) or (column.is_text and column.text.str.fullmatch(dates.PERIOD, case=False).all()):
        this_year = dt.date.today().year
        return ColumnProfile(
            column, "date", dates.dates(column, day_first, (this_year - 30, this_year)).dt.tz_localize(None)
        )
    values = kinds.predictor(column, categorical=False)
    if pd.api.types.is_numeric_dtype(values):
        return ColumnProfile(column, "number", values)
    is_free = len(column.values) > kinds.FEW_CATEGORIES and 2 * len(column.values) > values.count()
    return ColumnProfile(column, "text" if is_free else "category", values)


def survey(column: RawColumn) -> ColumnProfile:
    try:
        return _read(column, None)
    except InputError as error:
        kind: Kind = "date" if dates.is_dated(column) else "unreadable" if numbers.holds_numbers(column) else "text"
        return ColumnProfile(
            column, kind, pd.Series(), " ".join(str(error).removeprefix(column.place).split(": ", 1)[1:])
        )
