"""Reports of predictions with few and with many algorithms and awkward names, as a reader meets them."""

import html
import math
import re

import pandas as pd
import pytest
from PIL import Image

import rankshift_assets
from rankshift_assets.report.first_figure import draw_gaps
from rankshift_assets.report.results import read_results
from rankshift_assets.report.style import CONTRAST, MAIN, NEUTRAL
from rankshift_assets_tests.analysis.planted import binormal_predictions
from rankshift_assets_tests.report.browser import chromium_page, faults_of

pytestmark = pytest.mark.slow

ALIKE = [f"gradient_boosting_machine_with_{depth}_levels_and_early_stopping_on_loss" for depth in (3, 6, 9)]
NAMES = ["lightgbm", "gru_d", *ALIKE, "_baseline", "NA", "Mean of all", "W" * 70, "tabm"]
NAMES += [f"model {number}" for number in range(15)]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    out, found = tmp_path_factory.mktemp("compared"), {}
    for count, designs in ((2, ["external"]), (10, ["rolling_1", "rolling_2"]), (25, [])):
        strengths = {name: 1.6 - 0.04 * at for at, name in enumerate(NAMES[:count])}
        rows = binormal_predictions(dict.fromkeys(["random", "temporal", *designs], strengths), cases=150, seeds=1)
        if count == 2:
            rows = pd.concat([rows, rows.query("design == 'temporal'").assign(seed=1)])
        found[count] = rankshift_assets.compare(rows, resamples=100, out=out, name=f"of_{count}").path
    return found


@pytest.fixture(scope="module")
def page():
    with chromium_page() as page:
        yield page


def labels(folder, figure):
    svg = (folder / f"shareable/figures/{figure}.svg").read_text(encoding="utf-8")
    groups = re.findall(r'<g id="text_\d+">(.*?)</g>', svg, re.S)
    return [html.unescape("".join(re.findall(r">([^<]*)</text>", group))) for group in groups]


@pytest.mark.parametrize("count", [2, 10, 25])
def test_no_label_is_clipped_and_no_column_hidden(page, reports, count):
    assert faults_of(page, reports[count] / "report.html") == []


def test_the_first_screen_fits_a_laptop_and_the_contents_stay_in_view(page, reports):
    page.emulate_media(media="screen", color_scheme="dark")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((reports[10] / "report.html").as_uri())
    box = page.locator("header").bounding_box()
    assert box["y"] + box["height"] < 800
    assert page.locator("header img").count() == 1
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 20, 20)"
    page.evaluate("scrollTo(0, 3000)")
    assert page.evaluate("scrollY") == 3000
    box = page.locator("nav").bounding_box()
    assert 0 <= box["y"] < box["y"] + box["height"] <= 800


def test_the_main_tables_are_shown_and_folds_are_named_by_their_content_and_printed(page, reports):
    page.emulate_media(media="screen")
    page.goto((reports[10] / "report.html").as_uri())
    assert page.locator("table", has_text="Rank, by time").is_visible()
    assert page.locator("table", has_text="Gap to the best").is_visible()
    folds = page.locator("summary").all_inner_texts()
    assert folds
    assert [fold for fold in folds if re.search(r"(Table|Figure)s? \d", fold)] == []
    visible = "[...document.querySelectorAll('table, img')].map(exhibit => exhibit.checkVisibility())"
    assert set(page.evaluate(visible)) == {True, False}
    page.emulate_media(media="print")
    assert set(page.evaluate(visible)) == {True}


@pytest.mark.parametrize("copy", ["report.html", "shareable/report.html"])
def test_figures_and_tables_are_numbered_and_every_file_is_linked(reports, copy):
    report = reports[10] / copy
    text = report.read_text(encoding="utf-8")
    for kind, tag in (("Figure", "<img"), ("Table", "<table")):
        assert list(map(int, re.findall(rf"<b>{kind} (\d+)\.", text))) == list(range(1, text.count(tag) + 1))
    links = set(re.findall(r'href="([^"]*)', text))
    assert all(f'id="{link[1:]}"' in text for link in links if link.startswith("#"))
    files = {path for path in (reports[10] / "shareable").rglob("*.*") if path.name != "report.html"}
    assert {report.parent / link for link in links if not link.startswith("#")} == files


def test_figures_suit_a_column_and_mark_the_recommended_algorithm(reports):
    for figure in (reports[10] / "shareable/figures").glob("*.svg"):
        svg, picture = figure.read_text(encoding="utf-8"), Image.open(figure.with_suffix(".png"))
        inches = float(re.search(r'width="([\d.]+)pt"', svg)[1]) / 72
        assert min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg))) * 3.1 / inches >= 7
        assert (picture.width / inches, picture.info["dpi"][0]) == pytest.approx((300, 300), abs=0.01)
        assert any(re.match("★◇? LightGBM", label) for label in labels(reports[10], figure.stem))


@pytest.mark.parametrize("figure", ["answer", "slope_chart"])
def test_each_of_25_algorithms_has_a_label_of_its_own(reports, figure):
    shown = [label.lstrip("★◇ ") for label in labels(reports[25], figure)]
    assert {"LightGBM", "GRU-D", "_baseline", "NA", "Mean of all", "TabM", *NAMES[10:]} <= set(shown)
    assert len({label for label in shown if label.startswith("gra")}) == 3


@pytest.mark.parametrize("figure", ["calibration", "decision_curves"])
def test_curves_name_the_recommended_algorithm_and_grey_the_rest(reports, figure):
    assert {"★ LightGBM", "Other algorithms"} <= set(labels(reports[10], figure))
    svg = (reports[10] / f"shareable/figures/{figure}.svg").read_text(encoding="utf-8")
    # The legend has one line of each colour too.
    assert (svg.count("stroke: #0072b2"), svg.count("stroke: #a6a6a6")) == (1 + 1, 9 + 1)


@pytest.mark.parametrize("count", [2, 10, 25])
def test_the_first_figure_has_one_scale_and_the_answers_gaps_and_advice(reports, count):
    comparison = read_results(reports[count]).comparison
    findings = comparison.recommendation
    panels = draw_gaps(findings, comparison.verdict.model_copy(update={"periods": 2})).axes
    assert panels[0].get_xlim() == panels[1].get_xlim()
    drawn = {}
    for whiskers, points in zip(panels[0].lines[::2], panels[0].lines[1::2], strict=True):
        ends = whiskers.get_xdata().reshape(-1, 3)
        for row, estimate, (low, high, _) in zip(findings.algorithms, points.get_xdata(), ends, strict=True):
            if not math.isnan(estimate):
                drawn[row.algorithm] = (points.get_color(), estimate, low, high)
    colours = {findings.recommended: MAIN["color"]} | dict.fromkeys(findings.as_good, NEUTRAL["color"])
    assert drawn == {
        row.algorithm: (
            colours.get(row.algorithm, CONTRAST["color"]),
            row.regret.estimate,
            row.regret.lower,
            row.regret.upper,
        )
        for row in findings.algorithms
    }


def test_an_algorithm_named_like_the_mean_does_not_replace_it(reports):
    table = pd.read_csv(reports[25] / "shareable/tables/changes.csv", keep_default_na=False).set_index("Algorithm")
    assert list(table.index) == ["Mean of all 25", *sorted(NAMES)]
    assert table["AUROC"].iloc[0] == pytest.approx(table["AUROC"].iloc[1:].mean())


def test_tau_is_left_out_for_two_algorithms(reports):
    told = {count: (reports[count] / "report.html").read_text(encoding="utf-8") for count in (2, 10)}
    assert ("Kendall" in told[2], "Kendall" in told[10]) == (False, True)


def test_a_design_of_the_users_own_is_shown_and_one_seed_in_it_is_owned_up_to(reports):
    results = rankshift_assets.load_results(reports[2])
    table = pd.read_csv(reports[2] / "shareable/tables/given_scores.csv")
    own = results.seed_scores.query("design == 'external' and split == 'test' and metric == 'auroc'")
    assert dict(zip(table["Algorithm"], table["AUROC"], strict=True)) == pytest.approx(
        dict(zip(own["algorithm"], own["value"], strict=True))
    )
    assert ((table["AUROC low"] < table["AUROC"]) & (table["AUROC"] < table["AUROC high"])).all()
    assert "one seed in the designs 'external' and 'random'" in " ".join(results.summary["caveats"])
    assert "between seeds under the temporal design alone" in results.summary["methods"]
    assert "between seeds" not in rankshift_assets.load_results(reports[25]).summary["methods"]
