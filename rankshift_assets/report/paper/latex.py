r"""Tables and running text as LaTeX, to `\input` in an article that has one column or two."""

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

PAGE = 345
"""The text width, in points, of LaTeX's `article` class at 10 pt, which is among the narrowest in use."""
ONE_OF_TWO_COLUMNS = 229
"""The width, in points, of one column of a two-column article."""
TALLEST_FLOAT = 500
"""A table that is taller than this many points is set as a longtable. An article's text is 550 points high."""
RULES = 25
"""The height, in points, that a table's horizontal rules and the space around them take."""
CAPTION_SIZE = 9
RESPELT = "Words in other scripts are spelt in Latin letters."
# pdflatex can set these characters with its default fonts. Most others would need a further package.
SETTABLE = re.compile(
    rf"[ -~ßæÆœŒøØłŁ\u0131\u0391-\u03a1\u03a3-\u03a9\u03b1-\u03c9{FIXED_SPACE}"
    r"≥≤≠≈±÷∞→←↑↓·⁰⁴-⁻₀-₉\u2013\u2014\u2018\u2019“”…†‡§£€]"
)
# For these characters pylatexenc gives the wrong sign, or one that a small TeX installation has only as a bitmap.
OVERRIDES = {
    **{"|": "$|$", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}", MINUS: "$-$", "\xd7": r"$\times$"},
    **{"µ": r"$\mu$", "°": r"${}^\circ$", "¹": "${}^1$", "²": "${}^2$", "³": "${}^3$"},
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
# LaTeX would merge two hyphens or apostrophes into one sign, and would set an opening quote as a closing quote.
LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')")
OPENING_QUOTE = re.compile(r"(?<![^\s(])'(?=\w)")


def _transliterations(texts: Iterable[str]) -> dict[str, str]:
    """Return a Latin spelling of each word that pdflatex cannot set. Words that differ keep different spellings."""
    words = dict.fromkeys(word for text in texts for word in text.split(" "))
    taken = set(words)
    spellings = {}
    for word in words:
        if None in map(_character, word):
            plain = "".join(anyascii(word).split()) or "?"
            spelling = plain
            count = 1
            while spelling in taken:
                count += 1
                spelling = f"{plain}({count})"
            taken.add(spelling)
            spellings[word] = spelling
    return spellings


def _transliterate(text: str, spellings: dict[str, str]) -> str:
    """Return `text` with each word that is a key of `spellings` replaced by its Latin spelling."""
    return " ".join(spellings.get(word, word) for word in text.split(" "))


def _originals(spellings: dict[str, str]) -> list[str]:
    """Return a LaTeX comment for each respelt word, which gives the word in its original script."""
    return [f"% {spelling} stands for {word}" for word, spelling in spellings.items()]


@functools.cache
def _character(sign: str) -> str | None:
    """Return the LaTeX for one character, or None if pdflatex cannot set it."""
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{letter}}}"
    return OVERRIDES.get(sign) or (unicode_to_latex(sign) if SETTABLE.match(sign) else None)


def _escape(text: str) -> str:
    """Return LaTeX that prints `text` literally, and lets long words break. A character that cannot be set prints ?."""
    words = []
    for word in text.split(" "):
        pieces = ["".join(_character(sign) or "?" for sign in piece) for piece in layout.pieces(word)]
        words.append(r"\allowbreak{}".join(pieces))
    return OPENING_QUOTE.sub("`", LIGATURE.sub("{}", " ".join(words)))


def _row(cells: list[str], panel: Panel) -> str:
    """Return the LaTeX of one table row, with only the columns that `panel` holds."""
    escaped = []
    for index, width in panel.widths.items():
        cell = _escape(cells[index])
        if layout.lines(cells[index], width, panel.size) > 1:
            # Without the array package, each cell that wraps must turn off justification for itself.
            cell = rf"\raggedright {cell}"
        escaped.append(cell)
    # LaTeX would read a bracket or a star at the start of a row as an argument of the previous line's command.
    return re.sub(r"^(?=[\[*(])", "{}", " & ".join(escaped)) + r" \tabularnewline"


def _column_spec(panel: Panel) -> str:
    """Return a panel's LaTeX column specification. Widths are shares of the line, so they grow on a wider page."""
    padded = [width + 2 * PADDING for width in panel.widths.values()]
    shares = (int(1000 * width / sum(padded)) / 1000 for width in padded)
    return "{" + "".join(rf"p{{\dimexpr{share:.3f}\linewidth-2\tabcolsep}}" for share in shares) + "}"


def _font_size(panel: Panel) -> str:
    """Return the commands that set a panel's font size and padding."""
    return rf"\fontsize{{{panel.size}}}{{{panel.size * LEADING:g}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}"


def _head(table: TextTable, panel: Panel) -> list[str]:
    """Return the LaTeX lines of a table's header row, with a rule above and a rule below."""
    return [r"\toprule", _row(table.header, panel), r"\midrule"]


def _note(table: TextTable) -> list[str]:
    """Return the LaTeX of the note under a table as a list of one line, or an empty list if there is no note."""
    return [rf"{{\raggedright\noindent {_escape(table.note)}\par}}"] if table.note else []


def _float(table: TextTable, label: str, panels: list[Panel], environment: str) -> list[str]:
    """Return the LaTeX lines of a floating table, with its panels one under another."""
    text = [rf"\begin{{{environment}}}[tp]", rf"\caption{{{_escape(table.title)}}}{label}", _font_size(panels[0])]
    for panel in panels:
        text += [rf"\smallskip\noindent\begin{{tabular}}{_column_spec(panel)}", *_head(table, panel)]
        text += [*(_row(row, panel) for row in table.rows), r"\bottomrule", r"\end{tabular}\par\smallskip"]
    return [*text, *_note(table), rf"\end{{{environment}}}"]


def _longtable(table: TextTable, label: str, panels: list[Panel]) -> list[str]:
    """Return the LaTeX lines of a table that runs over several pages.

    The table starts a new page of one column, because a longtable cannot stand in two columns, nor safely by floats.
    """
    title = _escape(table.title)
    continued = rf"\caption[]{{{title} (continued)}}\tabularnewline"
    text = [
        r"\begingroup",
        r"\ifdim\columnwidth<\textwidth \onecolumn\aftergroup\twocolumn \else \clearpage \fi",
        _font_size(panels[0]) + r"\setlength{\LTcapwidth}{\linewidth}\setlength{\LTpost}{\smallskipamount}",
    ]
    for panel in panels:
        is_first = panel is panels[0]
        if not is_first:
            text.append(r"\addtocounter{table}{-1}")
        text += [rf"\begin{{longtable}}{_column_spec(panel)}"]
        text += [rf"\caption{{{title}}}{label}\tabularnewline" if is_first else continued]
        text += [*_head(table, panel), r"\endfirsthead", continued, *_head(table, panel), r"\endhead"]
        # Without the added space, LaTeX moves a last row that only just fits to a new page that has no header.
        text += [r"\bottomrule\addlinespace[1em]\endfoot", r"\bottomrule\endlastfoot"]
        text += [*(_row(row, panel) for row in table.rows), r"\end{longtable}"]
    return [*text, *_note(table), r"\endgroup"]


def _height(table: TextTable, panels: list[Panel], page: float) -> float:
    """Estimate the height in points of a floating table, with its caption and note, at a width of `page` points."""
    size = panels[0].size
    # The caption is set in the article's own font size, which may be 1.5 times `CAPTION_SIZE`.
    caption = 1.5 * layout.lines(table.title, page / 1.5, CAPTION_SIZE) * CAPTION_SIZE * LEADING
    note = layout.lines(table.note, page, size) * size * LEADING
    return caption + note + sum(RULES + panel.height([table.header, *table.rows]) for panel in panels)


def table(name: str, text_table: TextTable) -> str:
    """Return the LaTeX of a table, labelled `tab:<name>`."""
    if spellings := _transliterations(text_table.texts):
        text_table = text_table.map_text(lambda text: _transliterate(text, spellings))
        text_table = replace(text_table, note=f"{text_table.note} {RESPELT}".strip())
    label = rf"\label{{tab:{re.sub('[^A-Za-z0-9_-]', '-', name)}}}"
    is_narrow = layout.fits_unbroken(text_table, ONE_OF_TWO_COLUMNS)
    page = ONE_OF_TWO_COLUMNS if is_narrow else PAGE
    panels = layout.lay_out(text_table, page)
    if _height(text_table, panels, page) > TALLEST_FLOAT:
        body = _longtable(text_table, label, layout.lay_out(text_table, PAGE))
    else:
        body = _float(text_table, label, panels, "table" if is_narrow else "table*")
    return "\n".join([r"% Needs \usepackage{booktabs,longtable}", *_originals(spellings), *body, ""])


def prose(paragraphs: list[str]) -> str:
    """Return the LaTeX of running text."""
    spellings = _transliterations(paragraphs)
    body = "\n\n".join(_escape(_transliterate(text, spellings)) for text in paragraphs)
    return "\n".join([*_originals(spellings), r"\begin{sloppypar}", body, r"\end{sloppypar}", ""])
