"""Any text, as ASCII that pdflatex sets with its default fonts and no package."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from anyascii import anyascii

from rankshift_assets.report.paper.layout import pieces
from rankshift_assets.report.paper.printed import FIXED_SPACE, MINUS

GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon"
    " varphi chi psi omega"
)
CAPITAL_GREEK = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P - Sigma T Upsilon Phi X Psi Omega"
MATHS = {
    **{"≥": r"\geq", "≤": r"\leq", "≠": r"\neq", "≈": r"\approx", "±": r"\pm", "÷": r"\div", "∞": r"\infty"},
    **{"→": r"\rightarrow", "←": r"\leftarrow", "↑": r"\uparrow", "↓": r"\downarrow", "·": r"\cdot", "µ": r"\mu"},
    **{"°": r"{}^\circ", "\N{MULTIPLICATION SIGN}": r"\times", MINUS: "-", "<": "<", ">": ">", "|": "|"},
    **{raised: f"{{}}^{plain}" for raised, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
    **{lowered: f"{{}}_{plain}" for plain, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{
        chr(first + at): rf"\{name}" if len(name) > 1 else rf"\mathrm{{{name}}}"
        for first, names in ((0x3B1, GREEK), (0x391, CAPITAL_GREEK))
        for at, name in enumerate(names.split())
        if name != "-"
    },
}
COMMANDS = {
    **{"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "`": "textasciigrave"},
    **{"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"},
    **{"\N{LATIN SMALL LETTER DOTLESS I}": "i", "\N{EN DASH}": "textendash", "\N{EM DASH}": "textemdash"},
    **{"\N{LEFT SINGLE QUOTATION MARK}": "textquoteleft", "\N{RIGHT SINGLE QUOTATION MARK}": "textquoteright"},
    **{"“": "textquotedblleft", "”": "textquotedblright", "…": "dots", "†": "dag", "‡": "ddag", "§": "S"},
    **{"£": "pounds", "€": "texteuro"},
}
SPECIAL = {
    **{sign: f"${command}$" for sign, command in MATHS.items()},
    **{sign: rf"\{command}{{}}" for sign, command in COMMANDS.items()},
    **{sign: rf"\{sign}" for sign in "#$%&_{}"},
    # Only the typewriter font has straight double quotes.
    **{'"': r"\texttt{\char34}", FIXED_SPACE: "~"},
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
# Two hyphens or apostrophes would become one sign, and an opening quote would be set as a closing one.
LIGATURE, OPENING_QUOTE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')"), re.compile(r"(?<![^\s(])'(?=\w)")


@functools.cache
def _character(sign: str) -> str | None:
    """None where the fonts lack it."""
    if sign in SPECIAL or sign.isascii():
        return SPECIAL.get(sign, sign)
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{letter}}}"
    return None


def latin_spellings(texts: Iterable[str]) -> dict[str, str]:
    """For the words that cannot be set as they are. Words that differ keep different spellings."""
    words = dict.fromkeys(word for text in texts for word in text.split(" "))
    taken, spellings = set(words), {}
    for word in words:
        if not word.isascii() and None in map(_character, word):
            spelling = plain = "".join(anyascii(word).split()) or "?"
            count = 1
            while spelling in taken:
                count += 1
                spelling = f"{plain}({count})"
            taken.add(spelling)
            spellings[word] = spelling
    return spellings


def respelt(text: str, spellings: dict[str, str]) -> str:
    return " ".join(spellings.get(word, word) for word in text.split(" "))


@functools.lru_cache(maxsize=2**14)
def escaped(text: str) -> str:
    """`text` has been respelt."""
    words = (
        r"\allowbreak{}".join("".join(_character(sign) or "?" for sign in piece) for piece in pieces(word))
        for word in text.split(" ")
    )
    return OPENING_QUOTE.sub("`", LIGATURE.sub("{}", " ".join(words)))
