"""Finds the table in a text file or a worksheet: its header, and its rows without titles, blanks or footers."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.sheet import Batch

HEADER_WITHIN = 30
"""The header must be among this many rows at the top of a file."""
LINES_SEEN = 60
"""The number of rows at the top of a file that are examined to find the header."""
FOOTER = re.compile(
    r"\(\d[\d,]* rows?(\(s\))?( affected)?\)|\d[\d,]* rows? (selected|in set|returned)\b.*|completion time: .*|\x1a?",
    re.IGNORECASE,
)
"""Matches a blank line, or a line that a SQL client prints below its results, such as "(25 rows)"."""
TOTAL = r"(?i)\s*((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average)\s*:?\s*"
"""Matches the word that begins a spreadsheet's summary row, such as "Total" or "Average"."""
Rows = Sequence[Sequence[str]]


def names_found(row: Iterable[str], wanted: Sequence[str]) -> int:
    """Return how many of the `wanted` column names occur among the row's cells."""
    return len({column_key(cell) for cell in row} & {column_key(name) for name in wanted})


def _shape(cell: str) -> str:
    """Return a cell with each number replaced by 9, so that 2020-01-05 and 2021-12-31 compare equal."""
    return re.sub(r"[\d.,]*\d", "9", cell.strip())


def looks_like_header(rows: Rows, position: int) -> bool:
    """Return whether the row at `position` looks like column names, and not like a patient's data.

    A row looks like data if a cell recurs in its column, if a third of its cells have numbers in the same pattern
    as their column, or if most of its cells have no letter.
    """
    row = rows[position]
    others = [other for other in rows if len(other) == len(row) and other != row]
    if not others:
        return False
    filled = 0
    like_data = 0
    without_letters = 0
    for cell, *column in zip(row, *others, strict=True):
        if not cell.strip():
            continue
        if cell in column:
            return False
        filled += 1
        has_number = _shape(cell) != cell.strip()
        if has_number and _shape(cell) in map(_shape, column):
            like_data += 1
        if not any(map(str.isalpha, cell)):
            without_letters += 1
    return 3 * like_data < filled and 2 * without_letters <= filled


class HeaderScore(NamedTuple):
    """The evidence that a row is a table's header. Scores compare field by field, and the higher one is better."""

    wanted_names: int
    filled_cells: int
    """The number of the row's cells that are not blank, or 0 if most rows below it have another width."""


def header_score(rows: Rows, position: int, wanted: Sequence[str]) -> HeaderScore:
    row = rows[position]
    below = [other for other in rows[position + 1 :] if any(other)]
    same_width = [other for other in below if len(other) == len(row)]
    filled = [cell for cell in row if cell.strip()]
    fits_rows_below = 2 * len(same_width) >= len(below)
    return HeaderScore(names_found(row, wanted), len(filled) if fits_rows_below else 0)


def find_header(parses: Sequence[Rows], wanted: Sequence[str]) -> tuple[int, int]:
    """Find a table's header row, and return (index into `parses`, index of the row within that parse).

    Each of `parses` is one candidate reading of the file's first rows: as split by one separator, or from one
    worksheet. A row that holds the `wanted` column names is preferred.
    """
    scores = {}
    for parse, rows in enumerate(parses):
        for row in range(min(len(rows), HEADER_WITHIN)):
            scores[parse, row] = header_score(rows, row, wanted)
    best_parse, best_row = max(scores, key=scores.__getitem__)
    best = scores[best_parse, best_row]
    if best.wanted_names:
        return best_parse, best_row
    # The fullest row need not be the header: R leaves the column of row names unnamed, and decimal commas can split
    # a row as well as the true separator does. So take the first nearly full row that looks like a header.
    nearly_full = [
        (parse, row) for (parse, row), score in scores.items() if 4 * score.filled_cells >= 3 * best.filled_cells
    ]
    nearly_full.sort(key=lambda candidate: (candidate[1], candidate[0] != best_parse))
    for parse, row in nearly_full:
        if looks_like_header(parses[parse], row):
            return parse, row
    return best_parse, best_row


def _rows_matching(pattern: str, columns: Sequence[pa.Array], rows: np.ndarray) -> np.ndarray:
    """Return the positions in `rows` at which every one of the columns matches the pattern."""
    for column in columns:
        if len(rows):
            rows = rows[pc.match_substring_regex(column.take(rows), pattern).to_numpy(zero_copy_only=False)]
    return rows


def _is_total(columns: Sequence[pa.Array], rows: np.ndarray) -> bool:
    """Return whether the last of `rows` is a spreadsheet's total: its first filled cell says so, below numbers."""
    first = next((column for column in columns if column[rows[-1]].as_py().strip()), None)
    if first is None or not re.fullmatch(TOTAL, first[rows[-1]].as_py()):
        return False
    return bool(pc.all(pc.match_substring_regex(first.take(rows[:-1]), r"\d")).as_py())


def drop_filler_rows(batch: Batch, positions: list[int], *, first: bool) -> Batch:
    """Return the batch's columns at `positions`, without blank rows, footers and a closing total.

    The file's `first` batch also loses the row of dashes that a SQL client prints under the header.
    """
    row_numbers, columns = batch
    all_rows = np.arange(len(row_numbers))
    # A blank row or a footer has text in its first cell at most. Testing the last cell first rules out most rows.
    candidates = all_rows
    if len(columns) > 1:
        candidates = np.flatnonzero(pc.equal(pc.utf8_trim_whitespace(columns[-1]), ""))
    candidates = _rows_matching(r"^\s*$", columns[1:], candidates)
    first_cells = columns[0].take(candidates).to_pylist()
    filler = [row for row, cell in zip(candidates, first_cells, strict=True) if FOOTER.fullmatch(cell.strip())]
    if first and len(all_rows):
        filler += list(_rows_matching(r"^\s*--+\s*$", columns, np.array([0])))
    kept = np.delete(all_rows, filler)
    if len(kept) and _is_total(columns, kept):
        kept = kept[:-1]
    wanted = [columns[position] for position in positions]
    if len(kept) < len(all_rows):
        wanted = [column.take(kept) for column in wanted]
    return row_numbers[kept], wanted
