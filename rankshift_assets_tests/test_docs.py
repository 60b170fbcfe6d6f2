"""The manual's examples run, and its generated pages are current."""

import re
import runpy

import pytest
import yaml

from rankshift_assets.cli.commands import commands
from rankshift_assets.config.study import Study
from rankshift_assets_tests.helpers import ROOT, Local, study_keys, write_study

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text().lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    for page, write in runpy.run_path(DOCS / "generate.py")["PAGES"].items():
        assert (DOCS / page).read_text() == write(), "run docs/generate.py"


@pytest.mark.slow
def test_own_models_and_the_python_interface(tmp_path, monkeypatch, capsys):
    (model,) = blocks("own-models.md", "python")
    entries = blocks("own-models.md", "yaml")[0]
    script = blocks("python.md", "python")[-1]
    (tmp_path / "my_models.py").write_text(model)
    Local(write_study(tmp_path, name="demo", **yaml.safe_load(entries)), tmp_path / "results").publish()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(script, names)
    auroc = names["again"].scores.query("metric == 'auroc'")
    assert set(auroc["algorithm"]) == {"neighbours", "extra_trees"}
    assert auroc["mean"].min() > 0.6
    assert "temporal" in capsys.readouterr().out


@pytest.mark.parametrize(
    "page",
    [
        "own-tables.md",
        "meds.md",
        "study-file.md",
        "compute.md",
        "validating.md",
        "sensitivity.md",
        "external-validation.md",
    ],
)
def test_the_study_files_are_valid(page):
    keys = yaml.safe_load(blocks(page, "yaml")[0])
    study = Study.model_validate({"name": "x", "source": {"kind": "mimic-iv", "path": "."}} | keys)
    assert set(keys) <= study.model_fields_set


def test_the_monitoring_study_is_valid_with_messages():
    keys = yaml.safe_load(blocks("validating.md", "yaml")[-1] + blocks("being-told.md", "yaml")[0])
    study = Study.model_validate(keys)
    assert not study.trains
    assert study.notify == "RANKSHIFT_NOTIFY"


def test_every_key_and_command_is_documented_and_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *DOCS.glob("*.md")]
    reference, manual = (DOCS / "study-file.md").read_text(), "".join(page.read_text() for page in pages)
    assert {key for key in study_keys() if not re.search(rf"\b{key}\b", reference)} == set()
    assert {name for name in commands.commands if f"rankshift {name}" not in manual} == set()
    for page in [*pages, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)
