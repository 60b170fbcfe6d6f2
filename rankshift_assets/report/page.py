"""Writes report.html, and the folder of what may be shared."""

import base64
import functools
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2

from rankshift_assets.report import clinical_figures, figures
from rankshift_assets.report.methods import SYNTHETIC
from rankshift_assets.report.paper import write_for_paper
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.sections import sections
from rankshift_assets.report.sentences import HEADLINES
from rankshift_assets.report.style import render
from rankshift_assets.report.tables import all_tables

FIGURES = (
    *(figures.slope_chart, figures.prevalence, figures.compute, figures.rank_over_time),
    *(clinical_figures.calibration, clinical_figures.decision_curves, clinical_figures.risk_by_outcome),
    *(clinical_figures.subgroups, clinical_figures.cohort_flow),
)


def write_report(results: StudyResults, folder: Path) -> None:
    shareable, synthetic = folder / "shareable", results.source.synthetic
    for name in ("figures", "tables"):
        (shareable / name).mkdir(parents=True)
    images, tables, further = {}, all_tables(results), sections(results)
    drawings: dict[str, Callable[[], Any]] = {draw.__name__: functools.partial(draw, results) for draw in FIGURES}
    for section in further:
        drawings |= {name: drawing.draw for name, drawing in section.figures.items()}
        tables |= {name: table for name, table in section.tables.items() if table.rows}
    for name, draw in drawings.items():
        for form, content in render(draw, "pdf", "svg", synthetic=synthetic).items():
            (shareable / "figures" / f"{name}.{form}").write_bytes(content)
            if form == "svg":
                images[name] = f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"
    for name, table in tables.items():
        table.write_csv(shareable / "tables" / f"{name}.csv", synthetic=synthetic)
    write_for_paper(shareable, tables, results.methods.split("\n\n"), synthetic=synthetic)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("report.html.jinja").render(
        results=results,
        tables=tables,
        images=images,
        sections=further,
        headline=HEADLINES[results.verdict.result],
        banner=SYNTHETIC if synthetic else "",
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    shutil.copyfile(folder / "report.html", shareable / "report.html")
