"""Parses a column of a known type in one step if its cells are clean, with the result that the full parser gives.

The full parser takes over a millisecond for each column, which would be most of the time to score a case.
"""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.sources.cells.numbers import Mark, plain_numbers
from rankshift_assets.sources.cells.words import MISSING

Values: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray
Shortcut = Callable[[pa.ChunkedArray, str], Values | None]
"""A function from a column's cells and its file's decimal marks to each row's value, or to None if any cell is odd."""
TEXT_TYPES = (pa.string(), pa.large_string())
BLANKS = pa.array(["", "NaN", *MISSING, *map(str.upper, MISSING)])
"""The usual spellings of a missing cell."""
NO_TEXT = pa.scalar(None, pa.string())


def _without_blanks(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(text, BLANKS), NO_TEXT, text)


def for_numbers(mark: Mark) -> Shortcut:
    """Return the shortcut for a column of numbers that had the decimal mark `mark` in training."""

    def parse(cells: pa.ChunkedArray, file_marks: str) -> np.ndarray | None:
        if cells.type in TEXT_TYPES:
            return plain_numbers(_without_blanks(cells), mark, file_marks)
        if cells.type != pa.float64() and not pa.types.is_integer(cells.type):
            return None
        values = cells.to_numpy().astype(float)
        return None if np.isinf(values).any() else values

    return parse


def for_categories(levels: Iterable[str]) -> Shortcut:
    """Return the shortcut for a column of text whose categories in training were `levels`."""
    # A file's value labels can give a category such as "n/a", which the full parser would not take from a cell.
    spelt_as_parsed = [level for level in levels if level == level.strip() and level.lower() not in (*MISSING, "-")]
    known = pa.array(spelt_as_parsed, pa.string())

    def parse(cells: pa.ChunkedArray, file_marks: str) -> Values | None:
        if cells.type not in TEXT_TYPES:
            return None
        text = _without_blanks(cells)
        if pc.index_in(text, known).null_count > text.null_count:
            return None
        return pd.array(text, dtype="str")

    return parse
