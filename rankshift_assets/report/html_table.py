"""A table as the page shows it. One that would not fit the screen or the paper is stacked, so no column is hidden."""

import re
from dataclasses import dataclass

from rankshift_assets.report.cells import Named, Table

# In characters.
WIDTHS = (32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 1000)
LONGEST_WORD = 18
PROSE = 14
GAP = 1.2
INTERVAL = re.compile(r"(\S+) (\([-+.,%\de]+(?: to [-+.,%\de]+)?\))")


@dataclass(frozen=True)
class HtmlCell:
    """A cell's text and interval. `bounds` never break, but may go under the text."""

    text: str
    bounds: str = ""
    marked: bool = False

    @classmethod
    def of(cls, text: str, *, marked: bool = False) -> "HtmlCell":
        """Split the text into an estimate and its interval, if it has one."""
        found = INTERVAL.fullmatch(text)
        return cls(found[1], found[2]) if found else cls(text, marked=marked)

    @property
    def longest_word(self) -> int:
        """The length of the longest word. A letter beyond the Latin, Greek and Cyrillic scripts counts twice."""
        return max((len(word) + sum(ord(letter) > 0x52F for letter in word) for word in self.text.split()), default=0)

    @property
    def breaks_anywhere(self) -> bool:
        """Whether a line may end inside a word."""
        return self.longest_word > LONGEST_WORD

    @property
    def least_width(self) -> float:
        """The least width in digits. Brackets, points and spaces are narrower; a star and bold letters are wider."""
        word = min(self.longest_word, LONGEST_WORD)
        return max(0.85 * len(self.bounds), word + 2 if self.marked else word, PROSE if len(self.text) > 30 else 0)


@dataclass(frozen=True)
class HtmlTable:
    """The cells of a table in `report.html`."""

    header: list[HtmlCell]
    rows: list[list[HtmlCell]]

    @classmethod
    def of(cls, table: Table) -> "HtmlTable":
        """Format every cell, and mark the recommended algorithm."""
        header = table.header
        rows = [
            [
                HtmlCell.of(text, marked=isinstance(cell := row.get(column), Named) and cell.marked)
                for column, text in zip(header, texts, strict=True)
            ]
            for row, texts in zip(table.rows, table.text, strict=True)
        ]
        return cls([HtmlCell(column) for column in header], rows)

    @property
    def min_width(self) -> int:
        """The first of WIDTHS in which its columns stand side by side."""
        columns = zip(self.header, *self.rows, strict=True)
        total = sum(GAP + max(cell.least_width for cell in column) for column in columns)
        return next((width for width in WIDTHS if width >= total), WIDTHS[-1])
