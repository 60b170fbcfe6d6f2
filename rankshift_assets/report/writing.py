"""The code that writes a report to disk: report.html, and the folder of figures and tables that may be shared."""

import base64
import functools
import re
from dataclasses import dataclass
from pathlib import Path

import jinja2

from rankshift_assets.report.cells import Table
from rankshift_assets.report.file_formats import COPIES_FOR_PAPERS, FORMATS
from rankshift_assets.report.font_subset import subset_font
from rankshift_assets.report.html_table import WIDTHS, HtmlTable
from rankshift_assets.report.page import Page
from rankshift_assets.report.paper import write_for_paper
from rankshift_assets.report.section import Drawing
from rankshift_assets.report.style import render

DPI = 300


@dataclass(frozen=True)
class HtmlFigure:
    """A numbered figure as report.html embeds it. `image` is a data URL that holds the figure's SVG."""

    number: int
    caption: str
    image: str


def _write_figures(drawings: dict[str, Drawing], folder: Path, *, synthetic: bool) -> dict[str, HtmlFigure]:
    """Write each drawing to `folder` as PNG, PDF and SVG, and return the numbered figures for report.html by name."""
    figures = {}
    for number, (name, drawing) in enumerate(drawings.items(), 1):
        files = render(drawing.draw, "png", "pdf", "svg", synthetic=synthetic, dpi=DPI)
        for file_format, content in files.items():
            (folder / f"{name}.{file_format}").write_bytes(content)
        image = f"data:image/svg+xml;base64,{base64.b64encode(files['svg']).decode()}"
        figures[name] = HtmlFigure(number, drawing.caption, image)
    return figures


def _links(shareable: Path, stem: str, *, may_be_pruned: bool) -> dict[str, str]:
    """Return the files in `shareable` whose path without its suffix is `stem`, by the name of their format.

    In results that `may_be_pruned`, the files that pruning deletes are left out, so that no link goes dead.
    """
    links = {}
    for suffix, format_name in FORMATS.items():
        is_lasting = not (may_be_pruned and suffix in COPIES_FOR_PAPERS)
        if is_lasting and (shareable / (stem + suffix)).exists():
            links[format_name] = stem + suffix
    return links


@functools.cache
def _template() -> jinja2.Template:
    """Load the template of report.html, with HTML escaping turned on."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["anchor"] = lambda title: re.sub(r"\W+", "-", title.lower()).strip("-")
    return templates.get_template("report.html.jinja", globals={"widths": WIDTHS})


def write_report(page: Page, folder: Path) -> None:
    """Write `report.html` into `folder`, and the report's figures, tables and methods into `folder/shareable`."""
    drawings = {"answer": page.figure} if page.figure else {}
    key_figures = page.results.answer.table
    tables_on_page = {"key_figures": key_figures} if key_figures.rows else {}
    linked_tables: dict[str, Table] = {}
    for section in page.sections:
        drawings |= section.open_figures | section.folded_figures
        tables_on_page |= section.open_tables | section.folded_tables
        linked_tables |= section.linked_tables
    tables = tables_on_page | linked_tables

    shareable = folder / "shareable"
    synthetic = page.results.source.synthetic
    for name in ("figures", "tables"):
        (shareable / name).mkdir(parents=True)
    with subset_font():
        figures = _write_figures(drawings, shareable / "figures", synthetic=synthetic)
    for name, table in tables.items():
        table.write_csv(shareable / "tables" / f"{name}.csv", synthetic=synthetic)
    write_for_paper(shareable, tables, page.results.methods.split("\n\n"), synthetic=synthetic)

    numbered_tables = enumerate(tables_on_page.items(), 1)
    content = {
        "page": page,
        "results": page.results,
        "sections": page.sections,
        "figures": figures,
        "tables": {name: (number, HtmlTable.of(table)) for number, (name, table) in numbered_tables},
        "files": functools.cache(functools.partial(_links, shareable, may_be_pruned=not page.results.comparison)),
    }
    # The shareable folder gets its own copy of the page, which differs only in the paths of its links.
    for target, prefix in ((folder, "shareable/"), (shareable, "")):
        (target / "report.html").write_text(_template().render(content, prefix=prefix), encoding="utf-8")
