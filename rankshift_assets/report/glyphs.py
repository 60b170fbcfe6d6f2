"""Text in a script that the figures' font lacks, such as Chinese, in formats that must carry their own glyphs."""

import functools

from anyascii import anyascii
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

PLACEHOLDERS = "Last Resort"
"""A font that has a box for every character."""


@functools.cache
def _characters_of(file: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(file).get_charmap()))
    except (OSError, RuntimeError):
        return frozenset()


def _font_with(characters: set[str]) -> str | None:
    fonts = sorted((font for font in fontManager.ttflist if font.style == "normal"), key=lambda font: font.name)
    usable = (font for font in fonts if not font.name.replace("LastResort", PLACEHOLDERS).startswith(PLACEHOLDERS))
    return next((font.name for font in usable if characters <= _characters_of(font.fname)), None)


def make_drawable(figure: Figure) -> bool:
    """Give each text an installed font that has its characters, or else spell those in Latin letters.

    Return whether any text has changed.
    """
    usual = _characters_of(str(findfont("DejaVu Sans"))) | {"\n"}
    changed = False
    for text in figure.findobj(Text):
        if lacking := set(text.get_text()) - usual:
            changed = True
            if font := _font_with(lacking):
                text.set_fontfamily([*text.get_fontfamily(), font])
            else:
                text.set_text("".join(anyascii(each) if each in lacking else each for each in text.get_text()))
    return changed
