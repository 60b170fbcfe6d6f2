"""Support for text in a script that the figures' font lacks, such as Chinese, in PNG and PDF figures."""

import functools

from anyascii import anyascii
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from rankshift_assets.report.text_width import FIGURE_FONT

PLACEHOLDERS = "Last Resort"
"""The name of a fallback font that draws a placeholder box for any character, and so is no use for real text."""


@functools.cache
def _characters_of(file: str) -> frozenset[str]:
    """Return the characters that a font file can draw. A file that cannot be read has none."""
    try:
        return frozenset(map(chr, FT2Font(file).get_charmap()))
    except (OSError, RuntimeError):
        return frozenset()


def _font_with(characters: set[str]) -> str | None:
    """Return the name of an installed font that can draw all of `characters`, or None if there is no such font."""
    fonts = sorted((font for font in fontManager.ttflist if font.style == "normal"), key=lambda font: font.name)
    usable = (font for font in fonts if not font.name.replace("LastResort", PLACEHOLDERS).startswith(PLACEHOLDERS))
    return next((font.name for font in usable if characters <= _characters_of(font.fname)), None)


def make_drawable(figure: Figure) -> bool:
    """Give each text in a figure an installed font that has its characters, or else respell them in Latin letters.

    Return whether any text has changed.
    """
    drawable = _characters_of(str(findfont(FIGURE_FONT))) | {"\n"}
    changed = False
    for text in figure.findobj(Text):
        if lacking := set(text.get_text()) - drawable:
            changed = True
            if font := _font_with(lacking):
                text.set_fontfamily([*text.get_fontfamily(), font])
            else:
                latin_spellings = {ord(character): anyascii(character) for character in lacking}
                text.set_text(text.get_text().translate(latin_spellings))
    return changed
