"""Writes report.html, and the folder of what may be shared."""

import base64
import functools
import re
from dataclasses import dataclass
from pathlib import Path

import jinja2

from rankshift_assets.report.font_subset import subset_font
from rankshift_assets.report.html_table import WIDTHS, HtmlTable
from rankshift_assets.report.paper import write_for_paper
from rankshift_assets.report.section import Drawing, Page
from rankshift_assets.report.sentences import SYNTHETIC
from rankshift_assets.report.style import render

DPI = 300
FORMATS = {".png": "PNG", ".pdf": "PDF", ".svg": "SVG", ".csv": "CSV", ".tex": "LaTeX", ".docx": "Word"}


@dataclass(frozen=True)
class HtmlFigure:
    """A numbered figure, whose `image` is a data URL."""

    number: int
    caption: str
    image: str


def _write_figures(drawings: dict[str, Drawing], folder: Path, *, synthetic: bool) -> dict[str, HtmlFigure]:
    """Write each figure as PNG, PDF and SVG, and return what the page embeds."""
    shown = {}
    for number, (name, drawing) in enumerate(drawings.items(), 1):
        files = render(drawing.draw, "png", "pdf", "svg", synthetic=synthetic, dpi=DPI)
        for form, content in files.items():
            (folder / f"{name}.{form}").write_bytes(content)
        image = f"data:image/svg+xml;base64,{base64.b64encode(files['svg']).decode()}"
        shown[name] = HtmlFigure(number, drawing.caption, image)
    return shown


def _files(shareable: Path, stem: str) -> dict[str, str]:
    """Return the files that were written for `stem`, by the name of their format."""
    return {form: stem + suffix for suffix, form in FORMATS.items() if (shareable / (stem + suffix)).exists()}


@functools.cache
def _template() -> jinja2.Template:
    """Load the page's template, with HTML escaping on."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["anchor"] = lambda title: re.sub(r"\W+", "-", title.lower()).strip("-")
    return templates.get_template("report.html.jinja", globals={"widths": WIDTHS})


def write_report(page: Page, folder: Path) -> None:
    """Write `report.html` and `shareable/` into `folder`."""
    shareable = folder / "shareable"
    synthetic = page.source.synthetic
    parts = page.sections
    for name in ("figures", "tables"):
        (shareable / name).mkdir(parents=True)
    drawings = {"answer": page.figure} if page.figure else {}
    drawings |= {name: each for part in parts for name, each in part.figures.items()}
    with subset_font():
        figures = _write_figures(drawings, shareable / "figures", synthetic=synthetic)
    shown = {name: table for part in parts for name, table in part.tables.items() if table.rows}
    tables = shown | {name: table for part in parts for name, table in part.files.items() if table.rows}
    for name, table in tables.items():
        table.write_csv(shareable / "tables" / f"{name}.csv", synthetic=synthetic)
    write_for_paper(shareable, tables, page.methods.split("\n\n"), synthetic=synthetic)
    content = {
        "page": page,
        "banner": SYNTHETIC if synthetic else "",
        "sections": parts,
        "figures": figures,
        "tables": {name: (number, HtmlTable.of(table)) for number, (name, table) in enumerate(shown.items(), 1)},
        "files": functools.cache(functools.partial(_files, shareable)),
    }
    # The two copies differ only in the prefix of their links.
    for place, prefix in ((folder, "shareable/"), (shareable, "")):
        (place / "report.html").write_text(_template().render(content, prefix=prefix), encoding="utf-8")
