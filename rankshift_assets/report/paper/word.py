"""Tables and prose as Word documents."""

from pathlib import Path
from xml.sax.saxutils import escape

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt, RGBColor

from rankshift_assets.report.paper.layout import EM, PADDING, Panel, lay_out
from rankshift_assets.report.paper.text_table import FIXED_SPACE, TextTable

FONT = "Times New Roman"
A4 = (Mm(210), Mm(297))
MARGIN = Mm(25)
PAGE = (A4[0] - 2 * MARGIN) / Pt(1)
COLUMN = Mm(84) / Pt(1)
TWIPS = 20
"""In a point. Word measures tables in them."""
ROWS_KEPT_TOGETHER = 25


def _document(title: str) -> Document:
    """Create an empty A4 document."""
    document = docx.Document()
    about = document.core_properties
    page = document.sections[0]
    about.title = title
    about.author = "rankshift"
    about.comments = ""
    page.page_width, page.page_height = A4
    page.left_margin = page.right_margin = MARGIN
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
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(space)


def _rule(side: str, eighths_of_a_point: int) -> str:
    """Return the XML of a border."""
    return f'<w:{side} w:val="single" w:sz="{eighths_of_a_point}" w:color="000000"/>'


def _run(text: str, form: str = "") -> str:
    """Return the XML of escaped text."""
    return f'<w:r>{form}<w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def _paragraph(style: str, runs: str, *, keep_with_next: bool = False) -> str:
    """Return the XML of a paragraph."""
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{"<w:keepNext/>" if keep_with_next else ""}</w:pPr>{runs}</w:p>'


def _twips(width: float) -> int:
    """Return the width of a padded column whose text has this width in points."""
    return int((width + 2 * PADDING) * TWIPS)


def _row(cells: list[str], panel: Panel, *, is_header: bool, keep_with_next: bool) -> str:
    """Return the XML of a row that stays on one page."""
    border = f'<w:tcBorders>{_rule("bottom", 4)}</w:tcBorders><w:vAlign w:val="bottom"/>'
    form, bold, repeated = (border, "<w:rPr><w:b/></w:rPr>", "<w:tblHeader/>") if is_header else ("", "", "")
    row = ""
    for at, width in panel.widths.items():
        text = _paragraph(f"TableText{panel.size}", _run(cells[at], bold), keep_with_next=keep_with_next)
        row += f'<w:tc><w:tcPr><w:tcW w:w="{_twips(width)}" w:type="dxa"/>{form}</w:tcPr>{text}</w:tc>'
    return f"<w:tr><w:trPr><w:cantSplit/>{repeated}</w:trPr>{row}</w:tr>"


def _table(table: TextTable, panel: Panel) -> str:
    """Return a panel as XML, since python-docx takes seconds to fill a long table cell by cell."""
    grid = "".join(f'<w:gridCol w:w="{_twips(width)}"/>' for width in panel.widths.values())
    padding = "".join(f'<w:{side} w:w="{PADDING * TWIPS}" w:type="dxa"/>' for side in ("left", "right"))
    is_short = len(table.rows) <= ROWS_KEPT_TOGETHER
    rows = [_row(table.header, panel, is_header=True, keep_with_next=True)]
    for row in table.rows:
        stays = bool(table.note) if row is table.rows[-1] else is_short
        rows.append(_row(row, panel, is_header=False, keep_with_next=stays))
    return (
        f'<w:tbl><w:tblPr><w:tblW w:w="5000" w:type="pct"/><w:tblBorders>{_rule("top", 8)}{_rule("bottom", 8)}'
        f"</w:tblBorders><w:tblCellMar>{padding}</w:tblCellMar></w:tblPr>"
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


def _panels(table: TextTable) -> list[Panel]:
    """Lay the table out for a journal's column, where it may be pasted, and widen that to the page.

    Word breaks a number that is wider than its cell between any digits. Names too long for a column get the page.
    """
    panels = lay_out(table, COLUMN)
    widening = PAGE / COLUMN
    if not all(0 in panel.widths for panel in panels):
        return lay_out(table, PAGE)
    return [
        Panel(panel.size, {at: (width + 2 * PADDING) * widening - 2 * PADDING for at, width in panel.widths.items()})
        for panel in panels
    ]


def _captioned(table: TextTable, number: int) -> list[str]:
    """Return a table's captions, panels and note. The number is a field, which Word can renumber."""
    table = table.map_text(lambda text: text.replace(FIXED_SPACE, " "))
    blocks = []
    for at, panel in enumerate(_panels(table)):
        # With \c a field repeats the number before it.
        field, title = (r"SEQ Table \c", f"{table.title} (continued)") if at else (r"SEQ Table \* ARABIC", table.title)
        runs = f'{_run("Table ")}<w:fldSimple w:instr="{field}">{_run(str(number))}</w:fldSimple>{_run(f". {title}")}'
        blocks += [_paragraph("Caption", runs), _table(table, panel)]
    return [*blocks, _paragraph("TableNote", _run(table.note))]


def write_tables(path: Path, tables: list[TextTable]) -> None:
    """Write all tables into one document."""
    document = _document("Tables")
    _add_styles(document)
    blocks = "".join(block for number, table in enumerate(tables, 1) for block in _captioned(table, number))
    document.element.body[:0] = list(parse_xml(f"<w:body {nsdecls('w')}>{blocks}</w:body>"))
    document.save(str(path))


def write_methods(path: Path, paragraphs: list[str]) -> None:
    """Write the methods as a document."""
    document = _document("Methods")
    document.add_heading("Methods")
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(str(path))
