"""A dictionary-encoded column of raw cells, so that each distinct value is parsed only once."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.errors import InputError


class ColumnType(Result):
    """How to parse a column of a user's table: its kind, such as number or date, and details such as the decimal mark.

    It is inferred once from the training data and then reused, so that a new case is parsed alike in any batch.
    """

    kind: Literal["number", "duration", "date", "category", "text", "identifier"]
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a column of numbers, or of a column of categories that are all numbers."""
    grouped: bool = False
    """Whether the numbers have thousands separators: commas beside a decimal point, or points beside a decimal comma.
    """
    whole: bool = False
    """Whether SQL expressions see the numbers or identifiers as integers."""
    blank_is_zero: bool = False
    """Whether the column is a tick box, whose cells are 1 or blank, so that a blank is read as 0."""
    order: Literal["day-month-year", "month-day-year", "year-month-day"] | None = None
    """The order of the fields in dates such as 01/02/2020, or None if the order is unknown."""
    years: tuple[int, int] | None = None
    """The first and last year that the study covers, or None.

    A date's two-digit year gets the century nearest to them.
    """
    has_zone: bool = False
    dash_before_clock: bool | None = omitted_if_none()
    """True if a value such as 2020-01-05-05:00 means five o'clock, and not a date with a UTC offset."""
    dash: bool | None = False
    """Whether a cell that holds only "-" is a real value, such as a negative test, and not a missing one.

    With None, a dash is a real value only if the column being read also has grades such as "++".
    """
    letter_case: Literal["upper", "lower"] | None = None
    """The letter case that all the text had in training. The text of new cases is converted to that case."""
    spellings: list[str] = []
    """The quoted texts, such as 'Male', with which the study's SQL expressions may compare this column.

    A cell that differs from one of them only in letter case, such as "MALE", is read as that text.
    """


def _normalise_type(values: pa.Array) -> pa.Array:
    """Cast an array to integers, floats, timestamps, durations or text."""
    arrow_type = values.type
    if pa.types.is_decimal(arrow_type):
        text = pc.replace_substring_regex(values.cast(pa.string()), r"^0E-\d+$|(\d)\.0*$", r"\1")
        text = pc.if_else(pc.equal(text, ""), "0", text)
        if not pc.all(pc.match_substring_regex(text, r"^-?\d+$"), min_count=0).as_py():
            return text.cast(pa.float64())
        may_overflow = pc.any(pc.greater(pc.utf8_length(text), 18)).as_py()
        return text if may_overflow else text.cast(pa.int64())
    if pa.types.is_float32(arrow_type):
        # Casting through text keeps 7.4 as 7.4, where a direct cast would give 7.400000095.
        return values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_date(arrow_type):
        return values.cast(pa.timestamp("us"))
    if pa.types.is_timestamp(arrow_type):
        return values.cast(pa.timestamp("us", arrow_type.tz), safe=False)
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type) or pa.types.is_duration(arrow_type):
        return values
    text = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pa.array(text.to_pandas().str.normalize("NFC"))


@dataclass(frozen=True)
class RawColumn:
    """One column of a file before parsing, held as its distinct values and each row's position among them."""

    place: str
    """The name of the column's file, as error messages give it."""
    name: str
    values: pd.Series
    """The column's distinct values, without the missing ones."""
    codes: pd.Series
    """Each row's position in `values`, or -1 for a missing cell. The index is the row's number in the file."""
    labels: Mapping[object, str] = field(default_factory=dict)
    """The value labels of a Stata, SPSS or SAS file, such as "female" for 2."""
    marks: str = ""
    """The decimal marks that the column's file may use, as one string: ".", "," or both characters.

    The string is empty if the file's first lines give no evidence.
    """
    declared_mark: Literal[".", ","] | None = None
    """The decimal mark that the study names under `format.decimal`, if any."""
    date_format: str | None = None
    time_zone: str | None = None
    """The hospital's time zone, if the study names one."""

    @classmethod
    def of(cls, place: str, name: str, cells: pa.Array | pa.ChunkedArray, rows: pd.Index) -> "RawColumn":
        """Dictionary-encode Arrow `cells`, whose row numbers are `rows`. Empty text and NaN count as missing."""
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if cells.type == pa.uuid():
            cells = pa.array(cells.to_pandas().astype("str"))
        if cells.type in (pa.null(), pa.string()) or isinstance(cells.type, pa.BaseExtensionType):
            cells = cells.cast(pa.large_string())
        encoded = pa.chunked_array(cells).dictionary_encode().combine_chunks()
        codes = pd.Series(encoded.indices.fill_null(-1).to_numpy(), rows)
        column = cls(place, name, _normalise_type(encoded.dictionary).to_pandas(), codes)
        return column.without(column.values == "" if column.is_text else column.values.isna())

    @property
    def usual_mark(self) -> Literal[".", ","]:
        """Return the decimal mark to assume when the column shows none: a comma only if the file uses commas alone."""
        return "," if self.marks == "," else "."

    @property
    def is_text(self) -> bool:
        return pd.api.types.is_string_dtype(self.values)

    @property
    def is_numeric(self) -> bool:
        return pd.api.types.is_numeric_dtype(self.values)

    @functools.cached_property
    def text(self) -> pd.Series:
        """Return the distinct values as text. A whole number is written without decimals, even if it is a float."""
        text = self.values.astype("str")
        return text.str.removesuffix(".0") if self.is_numeric else text

    @functools.cached_property
    def words(self) -> pd.Series:
        """Return each distinct value's label, as a Stata or SPSS file gives it, or its text if it has no label."""
        return self.values.map(self.labels).astype("str").fillna(self.text) if self.labels else self.text

    @functools.cached_property
    def counts(self) -> pd.Series:
        """Return the number of rows that have each distinct value."""
        return pd.Series(np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:])

    def share(self, is_selected: pd.Series) -> float:
        """Return the share of non-missing rows whose value is selected by a mask over the distinct values."""
        return self.counts[is_selected].sum() / max(self.counts.sum(), 1)

    def by_row(self, by_value: pd.Series, fill: Any = None) -> pd.Series:
        """Expand a series with one entry per distinct value to one entry per row. Missing cells get `fill`."""
        taken = by_value.array.take(self.codes.to_numpy(), allow_fill=True, fill_value=fill)
        return pd.Series(taken, self.codes.index)

    def without(self, is_dropped: pd.Series) -> "RawColumn":
        """Return a copy in which the distinct values that the mask `is_dropped` selects are missing."""
        if not is_dropped.any():
            return self
        new_positions = np.append(np.where(is_dropped, -1, np.cumsum(~is_dropped) - 1), -1).astype(np.int32)
        codes = pd.Series(new_positions[self.codes], self.codes.index)
        return replace(self, values=self.values[~is_dropped].reset_index(drop=True), codes=codes)

    def take(self, positions: np.ndarray) -> "RawColumn":
        """Return the rows at `positions`, keeping only the distinct values that occur in those rows."""
        taken = replace(self, codes=self.codes.iloc[positions])
        return taken.without(taken.counts == 0)

    def refuse_rows(self, invalid: pd.Series, message: str) -> None:
        """Raise an InputError if any row is invalid. The error names the first such row and never a patient's value."""
        if count := int(invalid.sum()):
            others = f" and {count - 1:,} more" if count > 1 else ""
            raise InputError(f"{self.place}, column '{self.name}', row {invalid.idxmax()}{others}: {message}")

    def refuse(self, invalid_values: pd.Series, message: str) -> None:
        """Raise an InputError, naming a row, if the mask `invalid_values` selects any of the distinct values."""
        if invalid_values.any():
            self.refuse_rows(self.by_row(invalid_values.astype(bool), False), message)

    def refuse_all(self, message: str) -> None:
        """Raise an InputError about the whole column, unless all its cells are missing."""
        self.refuse_rows(self.codes >= 0, message)
