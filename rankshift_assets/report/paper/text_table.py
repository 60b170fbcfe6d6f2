"""A table whose cells are formatted as printable text, ready to be written as LaTeX or Word."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from rankshift_assets.report.cells import Table

MINUS = "\N{MINUS SIGN}"
FIXED_SPACE = "\N{NO-BREAK SPACE}"
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
SIGN = re.compile(r"(?<![^\s(])-(?=\d)")
BOUND = rf"[-+{MINUS}]?\d[\d.,]{{0,15}}(?:e[-+]?\d+)?%?"
RANGE = re.compile(rf"(?<![^\s(\[]){BOUND} to {BOUND}(?![-\w])")
"""Matches the two bounds of an interval, such as "0.61 to 0.70", but not a range of dates."""


def one_line(text: str) -> str:
    """Normalise text, and turn line breaks and control characters into single spaces."""
    return " ".join(UNPRINTABLE.sub(" ", unicodedata.normalize("NFC", text)).split())


def typeset(text: str) -> str:
    """Return text on one line, with no-break spaces between the bounds of each interval so that no line ends there."""
    return RANGE.sub(lambda interval: interval[0].replace(" ", FIXED_SPACE), one_line(text))


def _cell(text: str) -> str:
    """Return a cell's text with typographic minus signs, and with no-break spaces inside any interval."""
    return typeset(SIGN.sub(MINUS, one_line(text)))


@dataclass(frozen=True)
class TextTable:
    """A table of printable strings. Its title has no number, because the document that holds the table numbers it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str

    @classmethod
    def of(cls, table: Table, *, synthetic: bool) -> "TextTable":
        """Format every cell, and say in the title if the data are synthetic."""
        title = re.sub(r"^Table \d+[.:] ", "", one_line(table.title))
        if synthetic:
            title += " (synthetic data)"
        rows = [list(map(_cell, row)) for row in table.text]
        return cls(title, list(map(_cell, table.header)), rows, typeset(table.note))

    @property
    def texts(self) -> list[str]:
        """Every string in the table."""
        return [self.title, *self.header, *(cell for row in self.rows for cell in row), self.note]

    def map_text(self, change: Callable[[str], str]) -> "TextTable":
        """Return a copy with `change` applied to every string."""
        rows = [list(map(change, row)) for row in self.rows]
        return TextTable(change(self.title), list(map(change, self.header)), rows, change(self.note))
