"""The interface that every file format is opened as: a header, and batches of Arrow columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import pyarrow as pa

Opener = Callable[[], IO[bytes]]
"""A function that opens a file for reading bytes, afresh at each call."""
Batch = tuple[np.ndarray, list[pa.Array]]
"""Some rows of a table: their row numbers, as a spreadsheet or an editor shows them, and their columns."""


@dataclass(frozen=True)
class Sheet:
    """An open table of any file format: its column names, and a function that streams its rows."""

    header: list[str]
    batches: Callable[[list[int]], Iterator[Batch]]
    """A function that takes positions in the header and yields batches of rows with those columns."""
    rows: int | None = None
    """The number of rows, if the file's metadata give it."""
    has_names: bool = True
    """False if the row taken as the header may be a patient's data, and so must not appear in a message."""
    labels: dict[int, dict[object, str]] = field(default_factory=dict)
    """The value labels of a Stata, SPSS or SAS file, such as "female" for 2, by the column's position."""
    marks: str = ""
    """The decimal marks that the file may use: ".", "," or both. Empty if its first lines give no evidence."""


def numbered(tables: Iterator[pa.Table | pa.RecordBatch]) -> Iterator[Batch]:
    """Yield each table's columns with their row numbers, which start at 1 and run on from table to table."""
    rows_before = 0
    for table in tables:
        yield np.arange(rows_before + 1, rows_before + 1 + len(table)), table.columns
        rows_before += len(table)
