"""The size of type and the widths of columns with which a table fits a page. Lengths are in points."""

import functools
import itertools
import re
import unicodedata
from dataclasses import dataclass

from rankshift_assets.report.paper.text_table import FIXED_SPACE, MINUS, TextTable

PADDING = 3
"""On each side of a column."""
LEADING = 1.25
LONGEST_WORD = 20
LONGEST_PIECE = 15
MOST_KEY_COLUMNS = 3
# An em by size of type. Computer Modern, which is wider than most faces, gets wider as it gets smaller.
EM = {9: 9.5, 8: 8.7, 7: 8.1}
# In ems, no less than in Computer Modern or Times.
WIDTHS = {
    **dict.fromkeys("abcdeghknopquvxyz0123456789", 0.56),
    **dict.fromkeys("acegoz0123456789/*?$", 0.5),
    **dict.fromkeys("fjrst()I_", 0.4),
    **dict.fromkeys(f"il.,:;'![]- {FIXED_SPACE}", 0.34),
    **dict.fromkeys("il.,:;", 0.28),
    **dict.fromkeys(f"ABCDGHKNOQRUVXYw+=<>&{MINUS}", 0.78),
    **dict.fromkeys("EFJLPSTZ", 0.7),
    **dict.fromkeys("m%", 0.84),
}
WIDEST = 1.03


def pieces(word: str) -> list[str]:
    """Split a long word where a line may end: at its punctuation, or else anywhere."""
    if len(word) <= LONGEST_WORD or FIXED_SPACE in word:
        return [word]
    parts = filter(None, re.split(r"(?<=[_/=-])", word))
    return [part[at : at + LONGEST_PIECE] for part in parts for at in range(0, len(part), LONGEST_PIECE)]


@functools.lru_cache(maxsize=2**14)
def ems(text: str) -> float:
    """Return an upper bound of the text's width, in ems."""
    return sum(
        WIDTHS.get(each, WIDEST) for each in unicodedata.normalize("NFD", text) if not unicodedata.combining(each)
    )


@functools.lru_cache(maxsize=2**14)
def _least_ems(text: str) -> float:
    """Return the width of the widest piece that cannot be broken."""
    return max(ems(piece) for word in text.split(" ") for piece in pieces(word))


def lines(text: str, width: float, size: int) -> int:
    """Count the lines that the text takes in a column of this width."""
    room = width / EM[size] + 1e-6
    if ems(text) <= room:
        return 1
    count = 1
    used = 0.0
    for word in text.split(" "):
        for piece in map(ems, pieces(word)):
            count, used = (count + 1, piece) if used + piece > room else (count, used + piece)
        used += WIDTHS[" "]
    return count


@dataclass(frozen=True)
class ColumnWidths:
    """The widths that a column could have, in ems."""

    index: int
    least: float
    """With every line broken that can be."""
    body: float
    """With no line broken below the header."""
    whole: float


@dataclass(frozen=True)
class Panel:
    """Columns that stand side by side."""

    size: int
    widths: dict[int, float]
    """Of the text in each column, by the column's index."""

    def height(self, rows: list[list[str]]) -> float:
        """Return the height of these rows."""
        tallest = (max(lines(row[at], width, self.size) for at, width in self.widths.items()) for row in rows)
        return sum(tallest) * self.size * LEADING


def _columns(table: TextTable) -> list[ColumnWidths]:
    """Measure every column."""
    found = []
    for index, (head, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        least = max(1, *map(_least_ems, [head, *cells]))
        body = max([least, *map(ems, cells)])
        found.append(ColumnWidths(index, least, body, max(body, ems(head))))
    return found


def _room(columns: list[ColumnWidths], page: float, size: int) -> float:
    """Return the ems left for text once the columns are padded."""
    return (page - 2 * PADDING * len(columns)) / EM[size]


def _fit(columns: list[ColumnWidths], page: float, size: int) -> bool:
    """Return whether the columns fit the page with every line broken that can be."""
    return sum(column.least for column in columns) <= _room(columns, page, size)


def _panel(columns: list[ColumnWidths], page: float, size: int) -> Panel:
    """Share out the page: spare room goes to the cells nearest to one line, then to the headers, then to all alike."""
    widths = {column.index: column.least for column in columns}
    spare = _room(columns, page, size) - sum(widths.values())
    for goals in ({each.index: each.body for each in columns}, {each.index: each.whole for each in columns}):
        for served, (lack, index) in enumerate(sorted((goals[at] - width, at) for at, width in widths.items())):
            given = min(lack, max(spare, 0) / (len(columns) - served))
            widths[index] = widths[index] + given
            spare = spare - given
    return Panel(size, {index: (width + spare / len(columns)) * EM[size] for index, width in widths.items()})


def _key_columns(table: TextTable) -> int:
    """Count the leading columns that it takes to tell the rows apart."""
    counts = range(1, MOST_KEY_COLUMNS)
    distinct = (count for count in counts if len({tuple(row[:count]) for row in table.rows}) == len(table.rows))
    return next(distinct, MOST_KEY_COLUMNS)


def fits_unbroken(table: TextTable, page: float) -> bool:
    """Return whether the table fits in the largest font, with no line broken below the header."""
    columns = _columns(table)
    return sum(column.body for column in columns) <= _room(columns, page, max(EM))


def breakable_if_needed(table: TextTable, page: float) -> TextTable:
    """Let a line end inside an interval, if only that keeps all columns side by side."""
    if _fit(_columns(table), page, min(EM)):
        return table
    breakable = table.map_text(lambda text: text.replace(f"to{FIXED_SPACE}", "to "))
    return breakable if _fit(_columns(breakable), page, min(EM)) else table


def lay_out(table: TextTable, page: float) -> list[Panel]:
    """Return one panel if the columns fit, or else several that each repeat the columns that name a row."""
    columns = _columns(table)
    (large, usual, small) = EM
    if fits_unbroken(table, page):
        return [_panel(columns, page, large)]
    for size in (usual, small):
        if _fit(columns, page, size):
            return [_panel(columns, page, size)]
    count = min(_key_columns(table), len(columns) - 1)
    while count and not all(_fit([*columns[:count], other], page, usual) for other in columns[count:]):
        count -= 1
    keys = columns[:count]
    others = columns[count:]
    for parts in range(2, len(others) + 1):
        ends = [round(part * len(others) / parts) for part in range(parts + 1)]
        groups = [keys + others[start:end] for start, end in itertools.pairwise(ends)]
        if all(_fit(group, page, usual) for group in groups):
            return [_panel(group, page, usual) for group in groups]
    return [_panel([*keys, other], page, small) for other in others]
