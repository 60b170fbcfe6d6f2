"""One list of sections serves a study that trains, a study that only validates, and a study that does both."""

import contextlib
import json
import re

import pytest
from scipy.special import expit

from rankshift_assets.report import contents, writing
from rankshift_assets.report.file_formats import COPIES_FOR_PAPERS
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study

METHODS = "The models were counted by hand."
CAVEAT = "Counting by hand can go wrong."
EXISTING = {"existing_models": {"old": {"column": "risk"}}}
STUDIES = {"trains": {}, "validates": EXISTING, "both": EXISTING}


def new_section(model):
    finding = f"The new section saw {model.algorithm}."
    return Section("A new question?", finding, methods=METHODS, caveats=[CAVEAT])


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The folder of each kind of study's report, written with one more section in the list, and without figures."""
    cases = made_up_cases()
    cases["risk"] = expit(-1 + (cases["age"] - 60) / 9).round(4)
    folder = tmp_path_factory.mktemp("contents")
    folders = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contents, "SECTIONS", [*contents.SECTIONS, contents.OfEachModel(new_section)])
        patch.setattr(writing, "subset_font", contextlib.nullcontext)
        patch.setattr(writing, "render", lambda _draw, *forms, **_: dict.fromkeys(forms, b""))
        for kind, keys in STUDIES.items():
            if kind == "validates":
                study = write_study(folder, cases, eras=None, designs=None, budget=None, algorithms=None, **keys)
                study.write_text(study.read_text() + "algorithms: []\n")
            else:
                study = write_study(folder, cases, **CHEAPEST, **keys)
            folders[kind] = Local(study).make("report").path
    return folders


def stored_in(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("kind", STUDIES)
def test_a_new_section_brings_its_finding_methods_and_caveat_to_every_kind_of_report(reports, kind):
    stored = stored_in(reports[kind])
    page = (reports[kind] / "report.html").read_text(encoding="utf-8")
    models = list(stored.get("validation", {}))
    if kind != "validates":
        models.append(stored["answer"]["recommended"])
    assert len(models) == (2 if kind == "both" else 1)
    for model in models:
        assert page.count(f"The new section saw {model}.") == 1
    assert stored["methods"].split("\n\n").count(METHODS) == 1
    assert stored["caveats"].count(CAVEAT) == 1
    assert METHODS in page
    assert CAVEAT in page
    assert METHODS in (reports[kind] / "shareable" / "methods.tex").read_text()


@pytest.mark.parametrize("kind", STUDIES)
def test_results_json_is_read_back_whole_and_an_unknown_key_is_refused(reports, kind):
    stored = stored_in(reports[kind])
    results = StudyResults.from_json(stored)
    assert results.as_json() == stored
    assert (results.comparison is None) == (kind == "validates")
    assert (results.validation is None) == (kind == "trains")
    with pytest.raises(ValueError, match="surprise"):
        StudyResults.from_json(stored | {"surprise": 1})


def test_only_a_report_that_is_never_pruned_links_to_the_files_that_pruning_deletes(reports):
    links = {}
    for kind, folder in reports.items():
        page = (folder / "report.html").read_text(encoding="utf-8")
        links[kind] = re.findall(r'href="([^"#][^"]*)', page)
    assert links["validates"]
    assert [link for link in links["validates"] if link.endswith(COPIES_FOR_PAPERS)] == []
    assert "shareable/figures/answer.png" in links["both"]
