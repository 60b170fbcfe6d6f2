"""A table's cells as report.html shows them, and the width that the table needs.

On a screen or a printed page that is narrower than that, the style sheet stacks each row's cells, so none is hidden.
"""

import re
from dataclasses import dataclass

from rankshift_assets.report.cells import Named, Table
from rankshift_assets.report.text_width import on_screen, width_of

WIDTHS = (32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 1000)
"""The minimum widths that a table in report.html can be given, counted in widths of one digit. Where the page is
narrower than a table's minimum, the style sheet shows each row's cells one under another."""
LONGEST_WORD = 18
"""A word that is wider than this many digits may be broken across lines."""
PROSE_WIDTH = 14
"""The least width, in digits, of a column that holds running text."""
GAP = 1.2
"""The space between two columns, in digits."""
ESTIMATE_AND_INTERVAL = re.compile(r"(\S+) (\([-+.,%\de]+(?: to [-+.,%\de]+)?\))")


@dataclass(frozen=True)
class HtmlCell:
    """The content of one cell of a table in report.html."""

    text: str
    bounds: str = ""
    """The confidence interval in brackets that follows the text. It may move to a new line, but is never broken."""
    marked: bool = False
    """Whether the cell names the recommended algorithm, which the page shows in bold with a star."""

    @classmethod
    def of(cls, text: str, *, marked: bool = False) -> "HtmlCell":
        """Return the cell for `text`. A text such as "0.81 (0.79 to 0.83)" is split into estimate and interval."""
        if match := ESTIMATE_AND_INTERVAL.fullmatch(text):
            return cls(match[1], match[2])
        return cls(text, marked=marked)

    @property
    def longest_word(self) -> float:
        """The width of the cell's widest word, in digits."""
        return max((width_of(word, on_screen) for word in self.text.split()), default=0)

    @property
    def breaks_anywhere(self) -> bool:
        """Whether the cell has a word so long that a line may end inside the word."""
        return self.longest_word > LONGEST_WORD

    @property
    def least_width(self) -> float:
        """The narrowest column that the cell fits, in digits."""
        word_width = min(self.longest_word, LONGEST_WORD)
        if self.marked:
            # The star and the bold letters take extra room.
            word_width += 2
        # An interval is set in smaller type, and its brackets, decimal points and spaces are narrower than digits.
        bounds_width = 0.76 * width_of(self.bounds, on_screen)
        prose_width = PROSE_WIDTH if len(self.text) > 30 else 0
        return max(word_width, bounds_width, prose_width)


@dataclass(frozen=True)
class HtmlTable:
    """The header and the rows of a table in report.html."""

    header: list[HtmlCell]
    rows: list[list[HtmlCell]]

    @classmethod
    def of(cls, table: Table) -> "HtmlTable":
        """Format every cell of `table`, and mark the cells that name the recommended algorithm."""
        header = table.header
        rows = []
        for row, texts in zip(table.rows, table.text, strict=True):
            cells = []
            for column, text in zip(header, texts, strict=True):
                value = row.get(column)
                cells.append(HtmlCell.of(text, marked=isinstance(value, Named) and value.marked))
            rows.append(cells)
        return cls([HtmlCell(column) for column in header], rows)

    @property
    def min_width(self) -> int:
        """The smallest of `WIDTHS` in which all of the table's columns fit side by side."""
        columns = zip(self.header, *self.rows, strict=True)
        total = sum(GAP + max(cell.least_width for cell in column) for column in columns)
        return next((width for width in WIDTHS if width >= total), WIDTHS[-1])
