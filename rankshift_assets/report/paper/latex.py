r"""Tables and prose to `\input` in an article of one column or two."""

import re
from dataclasses import replace

from rankshift_assets.report.paper.layout import (
    LEADING,
    PADDING,
    Panel,
    breakable_if_needed,
    fits_unbroken,
    lay_out,
    lines,
)
from rankshift_assets.report.paper.printed import Printed
from rankshift_assets.report.paper.tex_text import escaped, latin_spellings, respelt

# In points, of the class `article` at 10 pt, whose text block is among the smallest. Its height is 550.
PAGE, ONE_OF_TWO_COLUMNS, TALLEST_FLOAT = 345, 229, 500
RULES, CAPTION_SIZE = 25, 9
RESPELT = "Words in other scripts are spelt in Latin letters."


def _originals(spellings: dict[str, str]) -> list[str]:
    return [f"% {spelling} stands for {word}" for word, spelling in spellings.items()]


def _row(cells: list[str], panel: Panel) -> str:
    # With no package, each cell that wraps must itself ask not to be justified.
    shown = [
        (r"\raggedright " if lines(cells[at], width, panel.size) > 1 else "") + escaped(cells[at])
        for at, width in panel.widths.items()
    ]
    # A bracket or a star would be read as an argument of the command before it.
    return re.sub(r"^(?=[\[*(])", "{}", " & ".join(shown)) + r" \tabularnewline"


def _columns(panel: Panel) -> str:
    """Shares of the line, so that a wider page gives each column more. They are rounded down."""
    padded = [width + 2 * PADDING for width in panel.widths.values()]
    shares = (int(1000 * width / sum(padded)) / 1000 for width in padded)
    return "{" + "".join(rf"p{{\dimexpr{share:.3f}\linewidth-2\tabcolsep}}" for share in shares) + "}"


def _type(panel: Panel) -> str:
    return rf"\fontsize{{{panel.size}}}{{{panel.size * LEADING:g}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}"


def _head(table: Printed, panel: Panel) -> list[str]:
    return [r"\toprule", _row(table.header, panel), r"\midrule"]


def _note(table: Printed) -> list[str]:
    return [rf"{{\raggedright\noindent {escaped(table.note)}\par}}"] if table.note else []


def _floating(table: Printed, label: str, panels: list[Panel], environment: str) -> list[str]:
    text = [rf"\begin{{{environment}}}[tp]", rf"\caption{{{escaped(table.title)}}}{label}", _type(panels[0])]
    for panel in panels:
        text += [rf"\smallskip\noindent\begin{{tabular}}{_columns(panel)}", *_head(table, panel)]
        text += [*(_row(row, panel) for row in table.rows), r"\bottomrule", r"\end{tabular}\par\smallskip"]
    return [*text, *_note(table), rf"\end{{{environment}}}"]


def _over_pages(table: Printed, label: str, panels: list[Panel]) -> list[str]:
    """A longtable cannot stand in two columns, nor safely beside floats, so it starts a page of one column."""
    title = escaped(table.title)
    continued = rf"\caption[]{{{title} (continued)}}\tabularnewline"
    text = [
        r"\begingroup",
        r"\ifdim\columnwidth<\textwidth \onecolumn\aftergroup\twocolumn \else \clearpage \fi",
        _type(panels[0]) + r"\setlength{\LTcapwidth}{\linewidth}\setlength{\LTpost}{\smallskipamount}",
    ]
    for panel in panels:
        is_first = panel is panels[0]
        text += [] if is_first else [r"\addtocounter{table}{-1}"]
        text += [rf"\begin{{longtable}}{_columns(panel)}"]
        text += [rf"\caption{{{title}}}{label}\tabularnewline" if is_first else continued]
        text += [*_head(table, panel), r"\endfirsthead", continued, *_head(table, panel), r"\endhead"]
        # Without the spare line, a last row that just fits is moved to a page with no header.
        text += [r"\bottomrule\addlinespace[1em]\endfoot", r"\bottomrule\endlastfoot"]
        text += [*(_row(row, panel) for row in table.rows), r"\end{longtable}"]
    return [*text, *_note(table), r"\endgroup"]


def _height(table: Printed, panels: list[Panel], page: float) -> float:
    size = panels[0].size
    # The caption is set in the paper's own type, which may be half as large again.
    caption = 1.5 * lines(table.title, page / 1.5, CAPTION_SIZE) * CAPTION_SIZE * LEADING
    note = lines(table.note, page, size) * size * LEADING
    return caption + note + sum(RULES + panel.height([table.header, *table.rows]) for panel in panels)


def table(name: str, printed: Printed) -> str:
    """Its label is `tab:<name>`."""
    if spellings := latin_spellings(printed.texts):
        printed = printed.with_each(lambda text: respelt(text, spellings))
        printed = replace(printed, note=f"{printed.note} {RESPELT}".strip())
    printed = breakable_if_needed(printed, PAGE)
    label = rf"\label{{tab:{re.sub('[^A-Za-z0-9_-]', '-', name)}}}"
    is_narrow = fits_unbroken(printed, ONE_OF_TWO_COLUMNS)
    page = ONE_OF_TWO_COLUMNS if is_narrow else PAGE
    panels = lay_out(printed, page)
    if _height(printed, panels, page) > TALLEST_FLOAT:
        body = _over_pages(printed, label, lay_out(printed, PAGE))
    else:
        body = _floating(printed, label, panels, "table" if is_narrow else "table*")
    return "\n".join([r"% Needs \usepackage{booktabs,longtable}", *_originals(spellings), *body, ""])


def prose(paragraphs: list[str]) -> str:
    spellings = latin_spellings(paragraphs)
    body = "\n\n".join(escaped(respelt(text, spellings)) for text in paragraphs)
    return "\n".join([*_originals(spellings), r"\begin{sloppypar}", body, r"\end{sloppypar}", ""])
