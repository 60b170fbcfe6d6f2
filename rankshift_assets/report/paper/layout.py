"""The choice of font size and column widths with which a table fits a printed page. Lengths are in points."""

import functools
import itertools
import re
from dataclasses import dataclass

from rankshift_assets.report.paper.text_table import FIXED_SPACE, TextTable
from rankshift_assets.report.text_width import on_paper, width_of

PADDING = 3
"""The space on each side of a column's text, in points."""
LEADING = 1.25
"""The height of a line, as a multiple of the font size."""
LONGEST_WORD = 20
"""A word with more characters than this may be broken across lines."""
LONGEST_PIECE = 15
"""The most characters of a long word that are kept together on one line."""
MOST_KEY_COLUMNS = 3
"""The most leading columns that are repeated in each part of a table that is too wide for the page."""
EM = {9: 9.5, 8: 8.7, 7: 8.1}
"""The width of an em in points, for each font size that a table may use, the largest first.

These suit Computer Modern, which is wider than most typefaces, and whose letters get relatively wider at small sizes.
"""


def pieces(word: str) -> list[str]:
    """Split a word into the pieces between which a line may end. Only a long word has several pieces."""
    if len(word) <= LONGEST_WORD or FIXED_SPACE in word:
        return [word]
    parts = re.split(r"(?<=[_/=-])", word)
    return [part[start : start + LONGEST_PIECE] for part in parts for start in range(0, len(part), LONGEST_PIECE)]


def _ems(text: str) -> float:
    return width_of(text, on_paper)


@functools.lru_cache(maxsize=2**14)
def _least_ems(text: str) -> float:
    """Return the width, in ems, of the widest word or piece of `text` that cannot be broken across lines."""
    return max(_ems(piece) for word in text.split(" ") for piece in pieces(word))


def lines(text: str, width: float, size: int) -> int:
    """Count the lines that `text` takes in a column of `width` points, at the font size `size`."""
    room = width / EM[size] + 1e-6
    if _ems(text) <= room:
        return 1
    count = 1
    used = 0.0
    for word in text.split(" "):
        for piece in pieces(word):
            if used + _ems(piece) > room:
                count += 1
                used = 0.0
            used += _ems(piece)
        used += _ems(" ")
    return count


@dataclass(frozen=True)
class ColumnWidths:
    """The widths, in ems, that one column of a table needs with more or with fewer line breaks."""

    index: int
    least: float
    """The width if every line is broken wherever it may be."""
    body: float
    """The width if only the header's line is broken."""
    whole: float
    """The width if no line is broken."""


@dataclass(frozen=True)
class Panel:
    """A set of a table's columns that fit side by side on a page. A wide table is printed as several panels."""

    size: int
    """The font size, in points."""
    widths: dict[int, float]
    """The width of each column's text in points, by the column's index in the table."""

    def height(self, rows: list[list[str]]) -> float:
        """Return the height, in points, that `rows` take in this panel."""
        line_count = 0
        for row in rows:
            line_count += max(lines(row[index], width, self.size) for index, width in self.widths.items())
        return line_count * self.size * LEADING


def _columns(table: TextTable) -> list[ColumnWidths]:
    """Return the widths that each of a table's columns needs."""
    columns = []
    for index, (heading, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        least = max(1, *map(_least_ems, [heading, *cells]))
        body = max([least, *map(_ems, cells)])
        columns.append(ColumnWidths(index, least, body, max(body, _ems(heading))))
    return columns


def _room(columns: list[ColumnWidths], page: float, size: int) -> float:
    """Return the width in ems that a page of `page` points has left for text, once the columns are padded."""
    return (page - 2 * PADDING * len(columns)) / EM[size]


def _fit(columns: list[ColumnWidths], page: float, size: int) -> bool:
    """Return whether the columns fit side by side in `page` points, if every line is broken wherever it may be."""
    return sum(column.least for column in columns) <= _room(columns, page, size)


def _panel(columns: list[ColumnWidths], page: float, size: int) -> Panel:
    """Return a panel in which the columns share the page's whole width.

    Each column starts at its least width. Spare room goes first to unwrapping the cells, starting with the column that
    needs least, and then to unwrapping the headers. What is left is shared equally.
    """
    widths = {column.index: column.least for column in columns}
    spare = _room(columns, page, size) - sum(widths.values())
    unwrapped_cells = {column.index: column.body for column in columns}
    unwrapped_headers = {column.index: column.whole for column in columns}
    for wanted in (unwrapped_cells, unwrapped_headers):
        shortfalls = sorted((wanted[index] - width, index) for index, width in widths.items())
        for served, (shortfall, index) in enumerate(shortfalls):
            extra = min(shortfall, max(spare, 0) / (len(columns) - served))
            widths[index] += extra
            spare -= extra
    return Panel(size, {index: (width + spare / len(columns)) * EM[size] for index, width in widths.items()})


def _key_columns(table: TextTable) -> int:
    """Return how many leading columns it takes to identify each row of a table, up to `MOST_KEY_COLUMNS`."""
    for count in range(1, MOST_KEY_COLUMNS):
        if len({tuple(row[:count]) for row in table.rows}) == len(table.rows):
            return count
    return MOST_KEY_COLUMNS


def fits_unbroken(table: TextTable, page: float) -> bool:
    """Return whether a table fits a width of `page` points in the largest font, with only its header wrapped."""
    columns = _columns(table)
    return sum(column.body for column in columns) <= _room(columns, page, max(EM))


def lay_out(table: TextTable, page: float) -> list[Panel]:
    """Lay a table out for a width of `page` points: as one panel, or as several that each repeat the row labels."""
    columns = _columns(table)
    large, usual, small = EM
    if fits_unbroken(table, page):
        return [_panel(columns, page, large)]
    for size in (usual, small):
        if _fit(columns, page, size):
            return [_panel(columns, page, size)]
    count = min(_key_columns(table), len(columns) - 1)
    while count and not all(_fit([*columns[:count], other], page, usual) for other in columns[count:]):
        count -= 1
    key_columns = columns[:count]
    others = columns[count:]
    for parts in range(2, len(others) + 1):
        ends = [round(part * len(others) / parts) for part in range(parts + 1)]
        groups = [key_columns + others[start:end] for start, end in itertools.pairwise(ends)]
        if all(_fit(group, page, usual) for group in groups):
            return [_panel(group, page, usual) for group in groups]
    return [_panel([*key_columns, other], page, small) for other in others]
