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
    """How a column is read. With it, a cell's value depends on that cell alone."""

    kind: Literal["number", "duration", "date", "category", "text", "identifier"]
    decimal: Literal[".", ","] | None = None
    """The decimal mark: of numbers, or of categories that are all numbers."""
    grouped: bool = False
    """Whether the other mark groups thousands."""
    whole: bool = False
    blank_is_zero: bool = False
    """Whether it is a tick box: a 1, or nothing."""
    order: Literal["day-month-year", "month-day-year", "year-month-day"] | None = None
    years: tuple[int, int] | None = None
    """The eras' first and last year, which give a year of two digits its century."""
    has_zone: bool = False
    dash_before_clock: bool | None = omitted_if_none()
    """Whether 2020-01-05-05:00 is five o'clock, as other values showed, and not a date with a zone."""
    dash: bool | None = False
    """Whether a dash is a value, and not a missing one. With None, each file shows that."""
    letter_case: Literal["upper", "lower"] | None = None
    spellings: list[str] = []
    """The texts in the study's expressions that the column has in this letter case only."""


def _normalise_type(values: pa.Array) -> pa.Array:
    """Cast an array to integers, floats, timestamps, durations or text."""
    kind = values.type
    if pa.types.is_decimal(kind):
        text = pc.replace_substring_regex(values.cast(pa.string()), r"^0E-\d+$|(\d)\.0*$", r"\1")
        text = pc.if_else(pc.equal(text, ""), "0", text)
        if not pc.all(pc.match_substring_regex(text, r"^-?\d+$"), min_count=0).as_py():
            return text.cast(pa.float64())
        return text if pc.any(pc.greater(pc.utf8_length(text), 18)).as_py() else text.cast(pa.int64())
    if pa.types.is_float32(kind):
        # By way of its shortest spelling, 7.4 stays 7.4.
        return values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_date(kind):
        return values.cast(pa.timestamp("us"))
    if pa.types.is_timestamp(kind):
        return values.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return values
    text = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    return text if pc.all(pc.string_is_ascii(text)).as_py() else pa.array(text.to_pandas().str.normalize("NFC"))


@dataclass(frozen=True)
class RawColumn:
    """A dictionary-encoded column. `codes` has each row's position in `values` or -1, by the file's row numbers."""

    place: str
    name: str
    values: pd.Series
    codes: pd.Series
    labels: Mapping[object, str] = field(default_factory=dict)
    marks: str = ""
    """The decimal marks that its file may have, if its first lines say."""
    declared_mark: Literal[".", ","] | None = None
    date_format: str | None = None
    time_zone: str | None = None
    """The hospital's zone, if the study names it."""

    @classmethod
    def of(cls, place: str, name: str, cells: pa.Array | pa.ChunkedArray, rows: pd.Index) -> "RawColumn":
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
        return "," if self.marks == "," else "."

    @property
    def is_text(self) -> bool:
        return pd.api.types.is_string_dtype(self.values)

    @property
    def is_numeric(self) -> bool:
        return pd.api.types.is_numeric_dtype(self.values)

    @functools.cached_property
    def text(self) -> pd.Series:
        """Return the values as text. A whole number has no decimals, whatever its type."""
        text = self.values.astype("str")
        return text.str.removesuffix(".0") if self.is_numeric else text

    @functools.cached_property
    def words(self) -> pd.Series:
        """Return the file's own labels where it has them, and else the text."""
        return self.values.map(self.labels).astype("str").fillna(self.text) if self.labels else self.text

    @functools.cached_property
    def counts(self) -> pd.Series:
        """Return the number of rows that have each value."""
        return pd.Series(np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:])

    def share(self, which: pd.Series) -> float:
        """Return the share of the non-missing rows whose value is among `which`."""
        return self.counts[which].sum() / max(self.counts.sum(), 1)

    def by_row(self, by_value: pd.Series, fill: Any = None) -> pd.Series:
        taken = by_value.array.take(self.codes.to_numpy(), allow_fill=True, fill_value=fill)
        return pd.Series(taken, self.codes.index)

    def without(self, gone: pd.Series) -> "RawColumn":
        """Return the column with these values set to missing."""
        if not gone.any():
            return self
        moved = np.append(np.where(gone, -1, np.cumsum(~gone) - 1), -1).astype(np.int32)
        codes = pd.Series(moved[self.codes], self.codes.index)
        return replace(self, values=self.values[~gone].reset_index(drop=True), codes=codes)

    def take(self, positions: np.ndarray) -> "RawColumn":
        taken = replace(self, codes=self.codes.iloc[positions])
        return taken.without(taken.counts == 0)

    def refuse_rows(self, invalid: pd.Series, message: str) -> None:
        """Raise an InputError if any row is invalid. It names the row and never the value, which is a patient's."""
        if count := int(invalid.sum()):
            others = f" and {count - 1:,} more" if count > 1 else ""
            raise InputError(f"{self.place}, column '{self.name}', row {invalid.idxmax()}{others}: {message}")

    def refuse(self, invalid_values: pd.Series, message: str) -> None:
        if invalid_values.any():
            self.refuse_rows(self.by_row(invalid_values.astype(bool), False), message)

    def refuse_all(self, message: str) -> None:
        self.refuse_rows(self.codes >= 0, message)
