"""The interface that every file format is opened as: a header, and batches of Arrow columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import pyarrow as pa

Opener = Callable[[], IO[bytes]]
Batch = tuple[np.ndarray, list[pa.Array]]
"""The rows' numbers, as the user's program shows them, and the columns."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    batches: Callable[[list[int]], Iterator[Batch]]
    """Yields batches of the columns at the given positions."""
    rows: int | None = None
    """The number of rows, if the file's metadata give it."""
    has_names: bool = True
    """False where the supposed header may be a patient's row, and so must not be shown."""
    labels: dict[int, dict[object, str]] = field(default_factory=dict)
    """By position, the words that a statistics package shows for a column's codes."""
    marks: str = ""
    """The decimal marks that the file may have, if its first lines say."""


def numbered(tables: Iterator[pa.Table | pa.RecordBatch]) -> Iterator[Batch]:
    done = 0
    for table in tables:
        yield np.arange(done + 1, done + 1 + len(table)), table.columns
        done += len(table)
