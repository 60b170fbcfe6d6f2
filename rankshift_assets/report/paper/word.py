"""Tables and running text as Word documents."""

from pathlib import Path
from xml.sax.saxutils import escape

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt, RGBColor

from rankshift_assets.report.paper.layout import EM, PADDING, Panel, lay_out
from rankshift_assets.report.paper.text_table import TextTable

FONT = "Times New Roman"
A4 = (Mm(210), Mm(297))
MARGIN = Mm(25)
PAGE = (A4[0] - 2 * MARGIN) / Pt(1)
"""The text width of the document, in points."""
COLUMN = Mm(84) / Pt(1)
"""The width of one column of a two-column journal, in points."""
TWIPS = 20
"""The number of twips in a point. Word gives the widths of table columns in twips."""
ROWS_KEPT_TOGETHER = 25
"""A table with at most this many rows is kept on one page."""


def _document(title: str) -> Document:
    """Create an empty A4 document."""
    document = docx.Document()
    properties = document.core_properties
    page = document.sections[0]
    properties.title = title
    properties.author = "rankshift"
    properties.comments = ""
    page.page_width, page.page_height = A4
    page.left_margin = MARGIN
    page.right_margin = MARGIN
    document.styles["Normal"].font.name = FONT
    return document


def _add_styles(document: Document) -> None:
    """Add the styles of captions, cells and notes."""
    caption = document.styles["Caption"]
    caption.font.size = Pt(10)
    caption.font.color.rgb = RGBColor(0, 0, 0)
    caption.paragraph_format.keep_with_next = True
    caption.paragraph_format.space_before = Pt(18)
    caption.paragraph_format.space_after = Pt(4)
    for name, size, space in [("Table Note", 8, 4), *((f"Table Text {size}", size, 1) for size in EM)]:
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name = FONT
        style.font.size = Pt(size)
        style.paragraph_format.line_spacing = 1
        style.paragraph_format.space_before = Pt(space)
        style.paragraph_format.space_after = Pt(space)


def _rule(side: str, eighths_of_a_point: int) -> str:
    """Return the Word XML of a black line on one side of a table or a cell."""
    return f'<w:{side} w:val="single" w:sz="{eighths_of_a_point}" w:color="000000"/>'


def _run(text: str, formatting: str = "") -> str:
    """Return the Word XML of a run of literal text. `formatting` is the XML of the run's properties, such as bold."""
    return f'<w:r>{formatting}<w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def _paragraph(style: str, runs: str, *, keep_with_next: bool = False) -> str:
    """Return the Word XML of a paragraph in the named `style`. `runs` is the XML of the paragraph's text."""
    keep = "<w:keepNext/>" if keep_with_next else ""
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{keep}</w:pPr>{runs}</w:p>'


def _twips(width: float) -> int:
    """Return a column's width in twips, with its padding, given the width of its text in points."""
    return int((width + 2 * PADDING) * TWIPS)


def _row(cells: list[str], panel: Panel, *, is_header: bool, keep_with_next: bool) -> str:
    """Return the Word XML of one table row, which is never split across pages. A header is repeated on each page."""
    border = ""
    bold = ""
    repeated = ""
    if is_header:
        border = f'<w:tcBorders>{_rule("bottom", 4)}</w:tcBorders><w:vAlign w:val="bottom"/>'
        bold = "<w:rPr><w:b/></w:rPr>"
        repeated = "<w:tblHeader/>"
    row = ""
    for index, width in panel.widths.items():
        text = _paragraph(f"TableText{panel.size}", _run(cells[index], bold), keep_with_next=keep_with_next)
        row += f'<w:tc><w:tcPr><w:tcW w:w="{_twips(width)}" w:type="dxa"/>{border}</w:tcPr>{text}</w:tc>'
    return f"<w:tr><w:trPr><w:cantSplit/>{repeated}</w:trPr>{row}</w:tr>"


def _table(table: TextTable, panel: Panel) -> str:
    """Return the Word XML of one panel of a table. python-docx would take seconds to fill a long table by cells."""
    grid = "".join(f'<w:gridCol w:w="{_twips(width)}"/>' for width in panel.widths.values())
    padding = "".join(f'<w:{side} w:w="{PADDING * TWIPS}" w:type="dxa"/>' for side in ("left", "right"))
    is_short = len(table.rows) <= ROWS_KEPT_TOGETHER
    rows = [_row(table.header, panel, is_header=True, keep_with_next=True)]
    for row in table.rows:
        keep_with_next = bool(table.note) if row is table.rows[-1] else is_short
        rows.append(_row(row, panel, is_header=False, keep_with_next=keep_with_next))
    return (
        f'<w:tbl><w:tblPr><w:tblW w:w="5000" w:type="pct"/><w:tblBorders>{_rule("top", 8)}{_rule("bottom", 8)}'
        f"</w:tblBorders><w:tblCellMar>{padding}</w:tblCellMar></w:tblPr>"
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


def _panels(table: TextTable) -> list[Panel]:
    """Lay a table out for the page, and if possible so that it still fits when it is pasted into a journal's column.

    Each panel holds some of the table's columns, and there are several if the table is too wide for one.
    Word breaks a number or an interval anywhere if its cell is too narrow, so no cell is narrower than those.
    """
    panels = lay_out(table, COLUMN)
    if len(panels) > 1:
        return lay_out(table, PAGE)
    widening = PAGE / COLUMN
    stretched = []
    for panel in panels:
        widths = {index: (width + 2 * PADDING) * widening - 2 * PADDING for index, width in panel.widths.items()}
        stretched.append(Panel(panel.size, widths))
    return stretched


def _captioned(table: TextTable, number: int) -> list[str]:
    """Return the Word XML of a table with its caption and note. Its number is a field, which Word can renumber."""
    blocks = []
    for position, panel in enumerate(_panels(table)):
        field = r"SEQ Table \* ARABIC"
        title = table.title
        if position > 0:
            # The switch \c makes the field repeat the previous table's number.
            field = r"SEQ Table \c"
            title += " (continued)"
        runs = f'{_run("Table ")}<w:fldSimple w:instr="{field}">{_run(str(number))}</w:fldSimple>{_run(f". {title}")}'
        blocks += [_paragraph("Caption", runs), _table(table, panel)]
    return [*blocks, _paragraph("TableNote", _run(table.note))]


def write_tables(path: Path, tables: list[TextTable]) -> None:
    """Write all of `tables`, numbered in order, into one Word document."""
    document = _document("Tables")
    _add_styles(document)
    blocks = "".join(block for number, table in enumerate(tables, 1) for block in _captioned(table, number))
    # The body is replaced whole, because lxml takes quadratic time to move an element out of its namespace's scope.
    body = parse_xml(f"<w:body {nsdecls('w')}>{blocks}</w:body>")
    body.append(document.element.body.sectPr)
    document.element.replace(document.element.body, body)
    document.save(str(path))


def write_methods(path: Path, paragraphs: list[str]) -> None:
    """Write the paragraphs of a methods text as a Word document."""
    document = _document("Methods")
    document.add_heading("Methods")
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(str(path))
