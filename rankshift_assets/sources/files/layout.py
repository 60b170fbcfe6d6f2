"""Which lines of a text file or a worksheet are the table: not the title, the blank rows or a client's row count."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.sheet import Batch

HEADER_WITHIN = 30
LINES_SEEN = 60
FOOTER = re.compile(
    r"\(\d[\d,]* rows?(\(s\))?( affected)?\)|\d[\d,]* rows? (selected|in set|returned)\b.*|completion time: .*|\x1a?",
    re.IGNORECASE,
)
TOTAL = r"(?i)\s*((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average)\s*:?\s*"
Rows = Sequence[Sequence[str]]


def names_found(row: Iterable[str], wanted: Sequence[str]) -> int:
    return len({column_key(cell) for cell in row} & {column_key(name) for name in wanted})


def _shape(cell: str) -> str:
    return re.sub(r"[\d.,]*\d", "9", cell.strip())


def looks_like_header(rows: Rows, at: int) -> bool:
    """Return whether a row may be the header. A data row shares a value with its column, or has numbers as it does."""
    row = rows[at]
    others = [other for other in rows if len(other) == len(row) and other != row]
    filled = [(cell, [other[place] for other in others]) for place, cell in enumerate(row) if cell.strip()]
    if not others or any(cell in column for cell, column in filled):
        return False
    like_data = sum(_shape(cell) != cell.strip() and _shape(cell) in map(_shape, column) for cell, column in filled)
    wordless = sum(not any(map(str.isalpha, cell)) for cell, _ in filled)
    return 3 * like_data < len(filled) and 2 * wordless <= len(filled)


def header_score(rows: Rows, at: int, wanted: Sequence[str]) -> tuple[int, int]:
    """Score a row as the header: by the wanted names in it, then by its filled cells if it is as wide as most below."""
    row = rows[at]
    below = [other for other in rows[at + 1 :] if any(other)]
    fits = 2 * sum(len(other) == len(row) for other in below) >= len(below)
    return names_found(row, wanted), fits * sum(bool(cell.strip()) for cell in row)


def find_header(readings: Sequence[Rows], wanted: Sequence[str]) -> tuple[int, int]:
    """Return which of several parses of a file's first lines has the header, and the header's line in it."""
    places = [(which, at) for which, rows in enumerate(readings) for at in range(min(len(rows), HEADER_WITHIN))]
    scores = {(which, at): header_score(readings[which], at, wanted) for which, at in places}
    best = max(places, key=scores.__getitem__)
    if scores[best][0]:
        return best
    # Data may be fuller than their header, as where R leaves the column of row names unnamed.
    # Decimal commas can also split the rows of a file as well as its own separator does.
    wide = [place for place in places if 4 * scores[place][1] >= 3 * scores[best][1]]
    wide.sort(key=lambda place: (place[1], place[0] != best[0]))
    return next((place for place in wide if looks_like_header(readings[place[0]], place[1])), best)


def _only(pattern: str, columns: Sequence[pa.Array], rows: np.ndarray) -> np.ndarray:
    """Return those of `rows` whose every cell matches the pattern."""
    for column in columns:
        if len(rows):
            rows = rows[pc.match_substring_regex(column.take(rows), pattern).to_numpy(zero_copy_only=False)]
    return rows


def _is_total(columns: Sequence[pa.Array], rows: np.ndarray) -> bool:
    """Return whether the last of the rows is a spreadsheet's total: it opens with that word, below figures."""
    first = next((column for column in columns if column[rows[-1]].as_py().strip()), None)
    if first is None or not re.fullmatch(TOTAL, first[rows[-1]].as_py()):
        return False
    return bool(pc.all(pc.match_substring_regex(first.take(rows[:-1]), r"\d")).as_py())


def drop_filler_rows(batch: Batch, positions: list[int], *, first: bool) -> Batch:
    """Return the wanted columns without blank rows, a footer, a total, and a SQL client's dashes under the header."""
    numbers, columns = batch
    bare = (
        np.flatnonzero(pc.equal(pc.utf8_trim_whitespace(columns[-1]), "")) if columns[1:] else np.arange(len(numbers))
    )
    bare = _only(r"^\s*$", columns[1:], bare)
    filler = [
        at for at, cell in zip(bare, columns[0].take(bare).to_pylist(), strict=True) if FOOTER.fullmatch(cell.strip())
    ]
    if first and len(numbers):
        filler += list(_only(r"^\s*--+\s*$", columns, np.array([0])))
    kept = np.delete(np.arange(len(numbers)), filler)
    if len(kept) and _is_total(columns, kept):
        kept = kept[:-1]
    return numbers[kept], [columns[at].take(kept) if len(kept) < len(numbers) else columns[at] for at in positions]
