"""Text that fits its place in a figure. Widths are in inches."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.font_manager import findfont
from matplotlib.ft2font import FT2Font, LoadFlags

POINTS = 8
LONGEST = 120
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


@functools.cache
def _font() -> FT2Font:
    font = FT2Font(findfont("DejaVu Sans"))
    font.set_size(POINTS, 72)
    return font


@functools.cache
def _advance(character: str) -> float:
    """The font lacks some scripts, which a browser draws as wide as they are high."""
    if unicodedata.east_asian_width(character) in "WF" or not _font().get_char_index(ord(character)):
        return POINTS / 72
    return _font().load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 72


def width_of(text: str) -> float:
    return max(sum(map(_advance, line)) for line in text.split("\n"))


def wrapped(text: str, width: float) -> str:
    """Lines break after a space, a hyphen or an underscore, and inside a word only if it is too long for one."""
    lines = [""]
    for word in re.findall(r"[^ _/-]*[ _/-]?", " ".join(text.split())):
        for piece in [word] if width_of(word.rstrip()) <= width else word:
            if lines[-1] and width_of((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


@functools.lru_cache(1024)
def fitted(text: str, width: float, lines: int = 2) -> str:
    """What is too long loses its middle."""
    shown, keep = text, min(len(text), LONGEST)
    while keep > 2 and (len(shown) > LONGEST or wrapped(shown, width).count("\n") >= lines):
        keep -= 1
        shown = f"{text[: keep - keep // 3]}{ELLIPSIS}{text[len(text) - keep // 3 :]}"
    return wrapped(shown, width)


def _alike(labels: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for at, label in enumerate(labels):
        places[label].append(at)
    return [group for group in places.values() if len(group) > 1]


def _shared(texts: list[str]) -> int:
    """How many characters all begin with."""
    differing = (at for at, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1)
    return next(differing, min(map(len, texts)))


def distinct(texts: Sequence[str], width: float, lines: int = 2) -> list[str]:
    """Texts that would look the same keep the part where they differ, or failing that get a number."""
    labels = [fitted(text, width, lines) for text in texts]
    for group in _alike(labels):
        shared = _shared([texts[at] for at in group])
        for at in group if shared > 8 else ():
            labels[at] = fitted(f"{texts[at][:3]}{ELLIPSIS}{texts[at][shared - 3 :]}", width, lines)
    for group in _alike(labels):
        for at in group:
            labels[at] = fitted(f"({at + 1}) {texts[at]}", width, lines)
    return labels
