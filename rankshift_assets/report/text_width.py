"""The width of a text, in each of the three typefaces that a report is set in: for figures, papers and screens."""

import functools
import unicodedata
from collections.abc import Callable

from matplotlib.font_manager import findfont
from matplotlib.ft2font import FT2Font, LoadFlags

Typeface = Callable[[str], float]
"""A function that returns the width of one character. Each typeface has its own unit."""

FIGURE_FONT = "DejaVu Sans"
FIGURE_FONT_SIZE = 8
"""The size of all text in figures, in points."""
PAPER_WIDTHS = {
    **dict.fromkeys("il.,:;", 0.28),
    **dict.fromkeys("'![]- \N{NO-BREAK SPACE}", 0.34),
    **dict.fromkeys("fjrst()I_", 0.4),
    **dict.fromkeys("acegoz0123456789/*?$", 0.5),
    **dict.fromkeys("bdhknpquvxy", 0.56),
    **dict.fromkeys("EFJLPSTZ", 0.7),
    **dict.fromkeys("ABCDGHKNOQRUVXYw+=<>&\N{MINUS SIGN}", 0.78),
    **dict.fromkeys("m%", 0.84),
}
"""The width of common characters in ems. No character is wider than this in Computer Modern or in Times."""
WIDEST_ON_PAPER = 1.03
"""The width in ems that is assumed for any character that `PAPER_WIDTHS` does not list."""
LAST_NARROW_CHARACTER = 0x52F
"""The last Unicode code point of the Latin, Greek and Cyrillic scripts."""


@functools.cache
def in_figure(character: str) -> float:
    """Return a character's width in a figure, in inches. One that the font lacks is taken to be square."""
    font = FT2Font(findfont(FIGURE_FONT))
    font.set_size(FIGURE_FONT_SIZE, 72)
    if unicodedata.east_asian_width(character) in "WF" or not font.get_char_index(ord(character)):
        return FIGURE_FONT_SIZE / 72
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 72


@functools.cache
def on_paper(character: str) -> float:
    """Return an upper bound of a character's width in a LaTeX or Word document, in ems. Accents take no room."""
    letters = [part for part in unicodedata.normalize("NFD", character) if not unicodedata.combining(part)]
    return sum(PAPER_WIDTHS.get(letter, WIDEST_ON_PAPER) for letter in letters)


def on_screen(character: str) -> float:
    """Return a character's rough width in a browser, in digits. One of a script such as Chinese counts as two."""
    return 2 if ord(character) > LAST_NARROW_CHARACTER else 1


@functools.lru_cache(maxsize=2**14)
def width_of(text: str, typeface: Typeface = in_figure) -> float:
    """Return the width of the longest line of `text`, in the unit of `typeface`. By default that is inches."""
    return max(sum(map(typeface, line)) for line in text.split("\n"))
