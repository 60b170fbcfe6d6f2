"""The exports for a paper, as pdflatex sets them and as Word reads them."""

import re
import shutil
import subprocess

import docx
import numpy as np
import pandas as pd
import pytest
from matplotlib.font_manager import findfont
from PIL import ImageFont

from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.paper import write_for_paper
from rankshift_assets.report.rows import Rows
from rankshift_assets.report.style import render
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study

LAYOUTS = ["onecolumn", "twocolumn", "12pt,a4paper"]
SPECIAL = r"\input{x} 5% & $x^2$ #1 a_b ~ <b> | -- end"
NAMES = [
    *(SPECIAL, "[18, 65)", "*star", "(bracket)", 'say "no" `x`', "β ≥ 2 µg/m² ± 1°", "Łódź, Straße, naïve", "Wąs"),
    *("Москва", "男", "南", "قسم", "🙂", "line\nbreak\x00", "W" * 120, "a_very_long_name_" * 12, "many words " * 40),
]
ALGORITHMS = [f"gradient_boosted_trees_with_a_long_name_{number:02}" for number in range(25)]
METHODS = [f"It was tuned with the 'quick' preset. {' '.join(NAMES)}", f"Then {', '.join(ALGORITHMS)} were fitted."]


def score(number):
    return Number(-number / 1000, ".3f", -0.999, 0.999)


TABLES = {
    "table_one": Table("Table 1. The cohort", [{"Who": "all", "Cases": 1234}], "Counts under 10 are masked."),
    "names": Table(f"Of {SPECIAL}", [{"Name": name, "Again": name, "β": score(1)} for name in NAMES], SPECIAL),
    "wide": Table("Wide", [{"Period": "2020"} | {name: score(at) for at, name in enumerate(ALGORITHMS)}], "Wide note."),
    "long": Table(
        "Long",
        [
            {"Group": group, "Algorithm": name} | {f"Measure {at}": score(100 * at + row) for at in range(1, 8)}
            for group in ("young", "old")
            for row, name in enumerate(ALGORITHMS)
        ],
        "Long note.",
    ),
    # Around the length at which a table no longer fits one page.
    **{f"rows_{count}": Table("Rows", [{"Row": row} for row in range(count)]) for count in range(36, 52, 3)},
}


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    write_for_paper(folder := tmp_path_factory.mktemp("paper"), TABLES, METHODS, synthetic=True)
    return folder


def typeset(shareable, layout, folder):
    """The PDF of an article with every export. Any error, overfull box or lost character fails the test."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is absent")
    inputs = "".join(f"Some text.\n\n\\input{{{path}}}\n" for path in sorted(shareable.rglob("*.tex")))
    preamble = rf"\documentclass[{layout}]{{article}}\usepackage{{booktabs,longtable}}"
    ending = r"\typeout{TABLES \thetable, \ifdim\columnwidth<\textwidth two\else one\fi column}"
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}{inputs}{ending}\end{{document}}")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    log = (folder / "paper.log").read_text(errors="replace")
    assert done.returncode == 0, log[-2000:]
    assert re.findall(r"(?:Overfull|Missing character|.*Float too large).*", log) == []
    columns = "two" if layout == "twocolumn" else "one"
    assert f"TABLES {len(list(shareable.glob('tables/*.tex')))}, {columns}column" in log
    return folder / "paper.pdf"


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_awkward_tables_fit_the_page_and_lose_nothing(exports, layout, tmp_path):
    pdf = typeset(exports, layout, tmp_path)
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is absent")
    read = subprocess.run(["pdftotext", "-raw", pdf, "-"], capture_output=True, text=True, check=True).stdout
    text = " ".join(read.replace("\N{MINUS SIGN}", "-").split())
    assert re.search(r"Table \d+: The cohort \(synthetic data\)", text)
    notes = ["Counts under 10 are masked.", "Wide note.", "Long note.", "made-up patients", "spelt in Latin letters"]
    for shown in [*notes, r"\input{x} 5% &", "<b> | -- end", "[18, 65)", "*star", "β ≥ 2", "Moskva", "Nan(2)"]:
        assert shown in text
    numbers = {cell for name in ("wide", "long") for row in TABLES[name].text for cell in row if "(" in cell}
    assert {cell for cell in numbers if cell not in text} == set()


@pytest.mark.slow
def test_every_character_is_set_or_transliterated(tmp_path):
    characters = [chr(code) for code in (*range(0x21, 0x500), *range(0x1E00, 0x2300))]
    write_for_paper(tmp_path / "shareable", {}, [" ".join(f"a{each}b" for each in characters)], synthetic=False)
    typeset(tmp_path / "shareable", "onecolumn", tmp_path)
    transliterated = "".join(re.findall(r"stands for a(.)b", (tmp_path / "shareable/methods.tex").read_text("utf-8")))
    assert set("жą") <= set(transliterated)
    assert set("éñüǎṣßŁőβΩ≥±°²₂€").isdisjoint(transliterated)


@pytest.mark.slow
def test_every_export_of_a_study_fits_both_layouts(tmp_path):
    study = write_study(tmp_path, source={"subgroups": ["ward", "age"]}, designs={"forward": True})
    shareable = Local(study).publish() / "shareable"
    assert {path.stem for path in shareable.glob("tables/*.tex")} == {p.stem for p in shareable.glob("tables/*.csv")}
    for layout in ("onecolumn", "twocolumn"):
        typeset(shareable, layout, tmp_path)


def plain(text):
    return " ".join(text.replace("\N{MINUS SIGN}", "-").replace("\x00", "").split())


def test_word_holds_every_cell_beside_the_name_of_its_row(exports):
    document = docx.Document(exports / "tables.docx")
    found = set()
    for table in document.tables:
        header, *rows = ([plain(cell.text) for cell in row.cells] for row in table.rows)
        found |= {(row[0], column, cell) for row in rows for column, cell in zip(header, row, strict=True)}
        page = document.sections[0]
        assert sum(column.width for column in table.columns) <= page.page_width - page.left_margin - page.right_margin
    assert found == {
        (plain(row[0]), column, plain(cell))
        for table in TABLES.values()
        for row in table.text
        for column, cell in zip(table.header, row, strict=True)
    }
    paragraphs = ["".join(each._p.xpath(".//w:t/text()")) for each in document.paragraphs]
    assert paragraphs[:4] == [
        "Table 1. The cohort (synthetic data)",
        "Counts under 10 are masked.",
        f"Table 2. Of {SPECIAL} (synthetic data)",
        SPECIAL,
    ]


def test_the_methods_in_word_say_whether_the_data_are_synthetic(exports, tmp_path):
    write_for_paper(tmp_path, {}, METHODS, synthetic=False)
    real, synthetic = (
        [p.text for p in docx.Document(each / "methods.docx").paragraphs] for each in (tmp_path, exports)
    )
    assert real == ["Methods", *map(plain, METHODS)]
    assert synthetic.pop(1).startswith("Synthetic data")
    assert synthetic == real


def too_wide_in_word(folder, millimetres):
    """Return the numbers and intervals that would not fit their cells if each table were that many millimetres wide."""
    times = ImageFont.truetype(findfont("STIXGeneral"), 1000)  # It has the widths of Times.
    too_wide = []
    for table in docx.Document(folder / "tables.docx").tables:
        shares = np.array([column.width for column in table.columns]) / sum(column.width for column in table.columns)
        size = table.rows[0].cells[0].paragraphs[0].style.font.size.pt
        for row in table.rows:
            for cell, room in zip(row.cells, shares * millimetres / 25.4 * 72 - 6, strict=True):
                words = [word for word in cell.text.split(" ") if re.fullmatch(r"([^a-zA-Z]|to)*\d[\d.,%)]*", word)]
                too_wide += [word for word in words if times.getlength(word) * size / 1000 > room]
    return too_wide


def test_no_interval_is_wider_than_its_cell_on_the_page_nor_a_narrow_tables_in_a_journals_column(exports, tmp_path):
    assert too_wide_in_word(exports, 160) == []
    narrow = Table("Narrow", [{"Name": "a rather long name of a group", "One": score(1), "Two": score(2)}])
    write_for_paper(tmp_path, {"narrow": narrow}, METHODS, synthetic=False)
    assert too_wide_in_word(tmp_path, 84) == []


@pytest.mark.parametrize("n_columns", range(1, 12))
def test_no_line_may_end_inside_an_interval(n_columns, tmp_path):
    row = {"Name": "a"} | {f"M{number}": Number(0.5, ".1%", -0.25, 0.75) for number in range(n_columns)}
    prose = "It was 0.70 (0.61 to 0.79), or 0.1 to 0.3."
    write_for_paper(tmp_path, {"t": Table("T", [row], prose)}, [prose], synthetic=False)
    texts = [(tmp_path / name).read_text() for name in ("tables/t.tex", "methods.tex")]
    texts += [docx.Document(tmp_path / name).element.xml for name in ("tables.docx", "methods.docx")]
    assert [len(re.findall("[~\xa0]to[~\xa0]", text)) for text in texts] == [n_columns + 2, 2] * 2


def test_names_in_chinese_differ_in_a_png_and_stay_in_an_svg():
    def drawn(name):
        return render(lambda: Rows.of([name], ["AUROC"]).figure, "png", "svg", synthetic=False)

    first, second = drawn("内科"), drawn("外科")
    assert first["png"] != second["png"]
    assert "内科" in first["svg"].decode()


@pytest.mark.slow
def test_the_checklist_claims_only_what_the_report_holds(tmp_path):
    def items(name, **source):
        published = Local(write_study(tmp_path / name, made_up_cases(3000), source, **CHEAPEST)).publish()
        return set(pd.read_csv(published / "shareable/tables/tripod.csv", dtype=str)["Item"])

    plain, with_groups = items("plain"), items("groups", subgroups=["ward"])
    assert with_groups - plain == {"14"}
    assert {"10", "20a", "20b", "20c"} <= plain
    assert "12d, 23b" not in with_groups
