"""The size of type and the widths of columns with which a table fits a page. Lengths are in points."""

import functools
import itertools
import re
import unicodedata
from dataclasses import dataclass

from rankshift_assets.report.paper.printed import FIXED_SPACE, MINUS, Printed

PADDING = 3
"""On each side of a column."""
LEADING = 1.25
LONGEST_WORD, LONGEST_PIECE, MOST_KEY_COLUMNS = 20, 15, 3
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
    """A line may end after each. A long word is cut at its punctuation, and failing that anywhere."""
    if len(word) <= LONGEST_WORD or FIXED_SPACE in word:
        return [word]
    parts = filter(None, re.split(r"(?<=[_/=-])", word))
    return [part[at : at + LONGEST_PIECE] for part in parts for at in range(0, len(part), LONGEST_PIECE)]


@functools.lru_cache(maxsize=2**14)
def ems(text: str) -> float:
    return sum(
        WIDTHS.get(each, WIDEST) for each in unicodedata.normalize("NFD", text) if not unicodedata.combining(each)
    )


@functools.lru_cache(maxsize=2**14)
def _least_ems(text: str) -> float:
    return max(ems(piece) for word in text.split(" ") for piece in pieces(word))


def lines(text: str, width: float, size: int) -> int:
    room = width / EM[size] + 1e-6
    if ems(text) <= room:
        return 1
    count, used = 1, 0.0
    for word in text.split(" "):
        for piece in map(ems, pieces(word)):
            count, used = (count + 1, piece) if used + piece > room else (count, used + piece)
        used += WIDTHS[" "]
    return count


@dataclass(frozen=True)
class Column:
    """Its widths are in ems."""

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
        tallest = (max(lines(row[at], width, self.size) for at, width in self.widths.items()) for row in rows)
        return sum(tallest) * self.size * LEADING


def _columns(table: Printed) -> list[Column]:
    found = []
    for index, (head, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        least = max(1, *map(_least_ems, [head, *cells]))
        body = max([least, *map(ems, cells)])
        found.append(Column(index, least, body, max(body, ems(head))))
    return found


def _room(columns: list[Column], page: float, size: int) -> float:
    return (page - 2 * PADDING * len(columns)) / EM[size]


def _fit(columns: list[Column], page: float, size: int) -> bool:
    return sum(column.least for column in columns) <= _room(columns, page, size)


def _panel(columns: list[Column], page: float, size: int) -> Panel:
    """Spare room goes to the cells that are nearest to one line, then to the headers, then to all alike."""
    widths = {column.index: column.least for column in columns}
    spare = _room(columns, page, size) - sum(widths.values())
    for goals in ({each.index: each.body for each in columns}, {each.index: each.whole for each in columns}):
        for served, (lack, index) in enumerate(sorted((goals[at] - width, at) for at, width in widths.items())):
            given = min(lack, max(spare, 0) / (len(columns) - served))
            widths[index], spare = widths[index] + given, spare - given
    return Panel(size, {index: (width + spare / len(columns)) * EM[size] for index, width in widths.items()})


def _key_columns(table: Printed) -> int:
    """How many of the first columns it takes to tell the rows apart."""
    counts = range(1, MOST_KEY_COLUMNS)
    distinct = (count for count in counts if len({tuple(row[:count]) for row in table.rows}) == len(table.rows))
    return next(distinct, MOST_KEY_COLUMNS)


def fits_unbroken(table: Printed, page: float) -> bool:
    columns = _columns(table)
    return sum(column.body for column in columns) <= _room(columns, page, max(EM))


def breakable_if_needed(table: Printed, page: float) -> Printed:
    """Lets a line end inside an interval, if only that keeps all columns side by side."""
    if _fit(_columns(table), page, min(EM)):
        return table
    breakable = table.with_each(lambda text: text.replace(f"to{FIXED_SPACE}", "to "))
    return breakable if _fit(_columns(breakable), page, min(EM)) else table


def lay_out(table: Printed, page: float) -> list[Panel]:
    """One panel where the columns fit. Otherwise several, each of which repeats the columns that name a row."""
    columns, (large, usual, small) = _columns(table), EM
    if fits_unbroken(table, page):
        return [_panel(columns, page, large)]
    for size in (usual, small):
        if _fit(columns, page, size):
            return [_panel(columns, page, size)]
    count = min(_key_columns(table), len(columns) - 1)
    while count and not all(_fit([*columns[:count], other], page, usual) for other in columns[count:]):
        count -= 1
    keys, others = columns[:count], columns[count:]
    for parts in range(2, len(others) + 1):
        ends = [round(part * len(others) / parts) for part in range(parts + 1)]
        groups = [keys + others[start:end] for start, end in itertools.pairwise(ends)]
        if all(_fit(group, page, usual) for group in groups):
            return [_panel(group, page, usual) for group in groups]
    return [_panel([*keys, other], page, small) for other in others]
