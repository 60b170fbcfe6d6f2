"""Functions that wrap and shorten text so that it fits its place in a figure. All widths are in inches."""

import functools
import re
from collections.abc import Sequence
from os.path import commonprefix

from rankshift_assets.report.text_width import width_of

LONGEST = 120
"""The most characters that a label may have."""
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def wrapped(text: str, width: float) -> str:
    """Wrap text into lines that are drawn no wider than `width`.

    A line ends at a space, `_`, `/` or `-`. Only a word that is too wide for a line of its own is broken elsewhere.
    """
    lines = [""]
    for word in re.findall(r"[^ _/-]*[ _/-]?", " ".join(text.split())):
        pieces = [word] if width_of(word.rstrip()) <= width else list(word)
        for piece in pieces:
            if lines[-1] and width_of((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


@functools.lru_cache(1024)
def fitted(text: str, width: float, lines: int = 2) -> str:
    """Wrap text to `width`, and replace its middle with an ellipsis if it would take more than `lines` lines."""
    shortened = text
    kept = min(len(text), LONGEST)
    while kept > 2 and (len(shortened) > LONGEST or wrapped(shortened, width).count("\n") >= lines):
        kept -= 1
        kept_at_end = kept // 3
        shortened = f"{text[: kept - kept_at_end]}{ELLIPSIS}{text[len(text) - kept_at_end :]}"
    return wrapped(shortened, width)


def distinct(texts: Sequence[str], width: float, lines: int = 2) -> list[str]:
    """Return a label for each text that fits `width` and `lines`, such that no two labels look the same.

    Texts that shortening would make identical keep the part where they differ. If that fails too, they are numbered.
    """
    first_labels = [fitted(text, width, lines) for text in texts]
    labels = []
    for text, label in zip(texts, first_labels, strict=True):
        alike = [other for other, other_label in zip(texts, first_labels, strict=True) if other_label == label]
        shared_length = len(commonprefix(alike)) if len(alike) > 1 else 0  # noqa: RUF071 (these are not paths)
        if shared_length > 8:
            label = fitted(f"{text[:3]}{ELLIPSIS}{text[shared_length - 3 :]}", width, lines)
        labels.append(label)
    return [
        fitted(f"({number}) {text}", width, lines) if labels.count(label) > 1 else label
        for number, (text, label) in enumerate(zip(texts, labels, strict=True), 1)
    ]
