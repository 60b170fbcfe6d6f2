r"""Tables and prose to `\input` in an article of one column or two."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from anyascii import anyascii
from pylatexenc.latexencode import unicode_to_latex

from rankshift_assets.report.paper import layout
from rankshift_assets.report.paper.layout import LEADING, PADDING, Panel
from rankshift_assets.report.paper.text_table import FIXED_SPACE, MINUS, TextTable

# In points, of the class `article` at 10 pt, whose text block is among the smallest. Its height is 550.
PAGE = 345
ONE_OF_TWO_COLUMNS = 229
TALLEST_FLOAT = 500
RULES = 25
CAPTION_SIZE = 9
RESPELT = "Words in other scripts are spelt in Latin letters."
# What pdflatex sets with its default fonts. pylatexenc's commands for most other characters need a package.
SETTABLE = re.compile(
    rf"[ -~ßæÆœŒøØłŁ\u0131\u0391-\u03a1\u03a3-\u03a9\u03b1-\u03c9{FIXED_SPACE}"
    r"≥≤≠≈±÷∞→←↑↓·⁰⁴-⁻₀-₉\u2013\u2014\u2018\u2019“”…†‡§£€]"
)
# Where pylatexenc gives another sign, or one that a small installation has only as a bitmap.
OVERRIDES = {
    **{"|": "$|$", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}", MINUS: "$-$", "\xd7": r"$\times$"},
    **{"µ": r"$\mu$", "°": r"${}^\circ$", "¹": "${}^1$", "²": "${}^2$", "³": "${}^3$"},
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
# Two hyphens or apostrophes would become one sign, and an opening quote would be set as a closing one.
LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')")
OPENING_QUOTE = re.compile(r"(?<![^\s(])'(?=\w)")


def _transliterations(texts: Iterable[str]) -> dict[str, str]:
    """Return a Latin spelling of each word that pdflatex cannot set. Words that differ keep different spellings."""
    words = dict.fromkeys(word for text in texts for word in text.split(" "))
    taken = set(words)
    spellings = {}
    for word in words:
        if None in map(_character, word):
            spelling = plain = "".join(anyascii(word).split()) or "?"
            count = 1
            while spelling in taken:
                count += 1
                spelling = f"{plain}({count})"
            taken.add(spelling)
            spellings[word] = spelling
    return spellings


def _transliterate(text: str, spellings: dict[str, str]) -> str:
    """Replace each word that has a Latin spelling."""
    return " ".join(spellings.get(word, word) for word in text.split(" "))


def _originals(spellings: dict[str, str]) -> list[str]:
    """Return comment lines that list the transliterated words."""
    return [f"% {spelling} stands for {word}" for word, spelling in spellings.items()]


@functools.cache
def _character(sign: str) -> str | None:
    """Return the LaTeX for one character, or None if pdflatex cannot set it."""
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{letter}}}"
    return OVERRIDES.get(sign) or (unicode_to_latex(sign) if SETTABLE.match(sign) else None)


def _escape(text: str) -> str:
    """Return the LaTeX that prints transliterated text as it is, with places to break long words."""
    words = (
        r"\allowbreak{}".join("".join(_character(sign) or "?" for sign in piece) for piece in layout.pieces(word))
        for word in text.split(" ")
    )
    return OPENING_QUOTE.sub("`", LIGATURE.sub("{}", " ".join(words)))


def _row(cells: list[str], panel: Panel) -> str:
    """Return one row of a panel."""
    # With no package, each cell that wraps must itself ask not to be justified.
    shown = [
        (r"\raggedright " if layout.lines(cells[at], width, panel.size) > 1 else "") + _escape(cells[at])
        for at, width in panel.widths.items()
    ]
    # A bracket or a star would be read as an argument of the command before it.
    return re.sub(r"^(?=[\[*(])", "{}", " & ".join(shown)) + r" \tabularnewline"


def _column_spec(panel: Panel) -> str:
    """Return the column widths as shares of the line, rounded down, so that a wider page gives each more."""
    padded = [width + 2 * PADDING for width in panel.widths.values()]
    shares = (int(1000 * width / sum(padded)) / 1000 for width in padded)
    return "{" + "".join(rf"p{{\dimexpr{share:.3f}\linewidth-2\tabcolsep}}" for share in shares) + "}"


def _font_size(panel: Panel) -> str:
    """Return the commands that set a panel's font size and padding."""
    return rf"\fontsize{{{panel.size}}}{{{panel.size * LEADING:g}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}"


def _head(table: TextTable, panel: Panel) -> list[str]:
    """Return the header between its rules."""
    return [r"\toprule", _row(table.header, panel), r"\midrule"]


def _note(table: TextTable) -> list[str]:
    """Return the paragraph under the table, if it has one."""
    return [rf"{{\raggedright\noindent {_escape(table.note)}\par}}"] if table.note else []


def _float(table: TextTable, label: str, panels: list[Panel], environment: str) -> list[str]:
    """Return the table as a float, with its panels one under another."""
    text = [rf"\begin{{{environment}}}[tp]", rf"\caption{{{_escape(table.title)}}}{label}", _font_size(panels[0])]
    for panel in panels:
        text += [rf"\smallskip\noindent\begin{{tabular}}{_column_spec(panel)}", *_head(table, panel)]
        text += [*(_row(row, panel) for row in table.rows), r"\bottomrule", r"\end{tabular}\par\smallskip"]
    return [*text, *_note(table), rf"\end{{{environment}}}"]


def _longtable(table: TextTable, label: str, panels: list[Panel]) -> list[str]:
    """Return the table on pages of one column: a longtable cannot stand in two, nor safely beside floats."""
    title = _escape(table.title)
    continued = rf"\caption[]{{{title} (continued)}}\tabularnewline"
    text = [
        r"\begingroup",
        r"\ifdim\columnwidth<\textwidth \onecolumn\aftergroup\twocolumn \else \clearpage \fi",
        _font_size(panels[0]) + r"\setlength{\LTcapwidth}{\linewidth}\setlength{\LTpost}{\smallskipamount}",
    ]
    for panel in panels:
        is_first = panel is panels[0]
        text += [] if is_first else [r"\addtocounter{table}{-1}"]
        text += [rf"\begin{{longtable}}{_column_spec(panel)}"]
        text += [rf"\caption{{{title}}}{label}\tabularnewline" if is_first else continued]
        text += [*_head(table, panel), r"\endfirsthead", continued, *_head(table, panel), r"\endhead"]
        # Without the spare line, a last row that just fits is moved to a page with no header.
        text += [r"\bottomrule\addlinespace[1em]\endfoot", r"\bottomrule\endlastfoot"]
        text += [*(_row(row, panel) for row in table.rows), r"\end{longtable}"]
    return [*text, *_note(table), r"\endgroup"]


def _height(table: TextTable, panels: list[Panel], page: float) -> float:
    """Estimate the height of the table as a float, with its caption and note."""
    size = panels[0].size
    # The caption is set in the paper's own type, which may be half as large again.
    caption = 1.5 * layout.lines(table.title, page / 1.5, CAPTION_SIZE) * CAPTION_SIZE * LEADING
    note = layout.lines(table.note, page, size) * size * LEADING
    return caption + note + sum(RULES + panel.height([table.header, *table.rows]) for panel in panels)


def table(name: str, printed: TextTable) -> str:
    """Return the LaTeX of a table, labelled `tab:<name>`."""
    if spellings := _transliterations(printed.texts):
        printed = printed.map_text(lambda text: _transliterate(text, spellings))
        printed = replace(printed, note=f"{printed.note} {RESPELT}".strip())
    printed = layout.breakable_if_needed(printed, PAGE)
    label = rf"\label{{tab:{re.sub('[^A-Za-z0-9_-]', '-', name)}}}"
    is_narrow = layout.fits_unbroken(printed, ONE_OF_TWO_COLUMNS)
    page = ONE_OF_TWO_COLUMNS if is_narrow else PAGE
    panels = layout.lay_out(printed, page)
    if _height(printed, panels, page) > TALLEST_FLOAT:
        body = _longtable(printed, label, layout.lay_out(printed, PAGE))
    else:
        body = _float(printed, label, panels, "table" if is_narrow else "table*")
    return "\n".join([r"% Needs \usepackage{booktabs,longtable}", *_originals(spellings), *body, ""])


def prose(paragraphs: list[str]) -> str:
    """Return the LaTeX of running text."""
    spellings = _transliterations(paragraphs)
    body = "\n\n".join(_escape(_transliterate(text, spellings)) for text in paragraphs)
    return "\n".join([*_originals(spellings), r"\begin{sloppypar}", body, r"\end{sloppypar}", ""])
