"""A table as the page shows it. One that would not fit the screen or the paper is stacked, so no column is hidden."""

import re
from dataclasses import dataclass

from rankshift_assets.report.cells import Named, Table

# In characters.
WIDTHS = (32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 1000)
LONGEST_WORD, PROSE, GAP = 18, 14, 1.2
INTERVAL = re.compile(r"(\S+) (\([-+.,%\de]+(?: to [-+.,%\de]+)?\))")


@dataclass(frozen=True)
class Cell:
    """`bounds` never break, but may go under the text."""

    text: str
    bounds: str = ""
    marked: bool = False

    @classmethod
    def of(cls, text: str, *, marked: bool = False) -> "Cell":
        found = INTERVAL.fullmatch(text)
        return cls(found[1], found[2]) if found else cls(text, marked=marked)

    @property
    def longest_word(self) -> int:
        """A letter outside the Latin, Greek and Cyrillic scripts counts twice."""
        return max((len(word) + sum(ord(letter) > 0x52F for letter in word) for word in self.text.split()), default=0)

    @property
    def breaks_anywhere(self) -> bool:
        return self.longest_word > LONGEST_WORD

    @property
    def least_width(self) -> float:
        """Brackets, points and spaces are narrower than a digit; a star and bold letters are wider."""
        word = min(self.longest_word, LONGEST_WORD)
        return max(0.85 * len(self.bounds), word + 2 if self.marked else word, PROSE if len(self.text) > 30 else 0)


@dataclass(frozen=True)
class ShownTable:
    header: list[Cell]
    rows: list[list[Cell]]

    @classmethod
    def of(cls, table: Table) -> "ShownTable":
        header = table.header
        rows = [
            [
                Cell.of(text, marked=isinstance(cell := row.get(column), Named) and cell.marked)
                for column, text in zip(header, texts, strict=True)
            ]
            for row, texts in zip(table.rows, table.text, strict=True)
        ]
        return cls([Cell(column) for column in header], rows)

    @property
    def needs(self) -> int:
        """The first of WIDTHS in which its columns stand side by side."""
        columns = zip(self.header, *self.rows, strict=True)
        total = sum(GAP + max(cell.least_width for cell in column) for column in columns)
        return next((width for width in WIDTHS if width >= total), WIDTHS[-1])
