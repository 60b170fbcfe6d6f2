"""Text that fits its place in a figure. Widths are in inches."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from os.path import commonprefix

from matplotlib.font_manager import findfont
from matplotlib.ft2font import FT2Font, LoadFlags

POINTS = 8
LONGEST = 120
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


@functools.cache
def _advance(character: str) -> float:
    """Return a character's width. The font lacks some scripts, which a browser draws as wide as they are high."""
    font = FT2Font(findfont("DejaVu Sans"))
    font.set_size(POINTS, 72)
    if unicodedata.east_asian_width(character) in "WF" or not font.get_char_index(ord(character)):
        return POINTS / 72
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 72


def width_of(text: str) -> float:
    """Return the width of the longest line."""
    return max(sum(map(_advance, line)) for line in text.split("\n"))


def wrapped(text: str, width: float) -> str:
    """Wrap text by its drawn width, which `textwrap` cannot: at a space, `_`, `/` or `-`, or else inside a word."""
    lines = [""]
    for word in re.findall(r"[^ _/-]*[ _/-]?", " ".join(text.split())):
        for piece in [word] if width_of(word.rstrip()) <= width else word:
            if lines[-1] and width_of((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


@functools.lru_cache(1024)
def fitted(text: str, width: float, lines: int = 2) -> str:
    """Wrap text, and cut out its middle if it needs more than `lines`."""
    shown = text
    keep = min(len(text), LONGEST)
    while keep > 2 and (len(shown) > LONGEST or wrapped(shown, width).count("\n") >= lines):
        keep -= 1
        shown = f"{text[: keep - keep // 3]}{ELLIPSIS}{text[len(text) - keep // 3 :]}"
    return wrapped(shown, width)


def distinct(texts: Sequence[str], width: float, lines: int = 2) -> list[str]:
    """Fit each text. Those that would then look the same keep the part where they differ, or else get a number."""
    first_try = [fitted(text, width, lines) for text in texts]
    labels = []
    for text, label in zip(texts, first_try, strict=True):
        alike = [other for other, its in zip(texts, first_try, strict=True) if its == label]
        shared = len(commonprefix(alike)) if len(alike) > 1 else 0  # noqa: RUF071 (these are not paths)
        labels.append(fitted(f"{text[:3]}{ELLIPSIS}{text[shared - 3 :]}", width, lines) if shared > 8 else label)
    return [
        fitted(f"({number}) {text}", width, lines) if labels.count(label) > 1 else label
        for number, (text, label) in enumerate(zip(texts, labels, strict=True), 1)
    ]
