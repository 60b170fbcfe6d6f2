"""The manual's notebook runs, and the Python functions plan, export and recalibrate do what the commands do."""

import json
import re
import shutil

import pytest

import rankshift_assets as rankshift
from rankshift_assets.orchestration.exports import recorded_exports
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.garbage_collection import usage
from rankshift_assets_tests.helpers import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """The variables of the manual's notebook, after all its cells have run in order."""
    cells = json.loads((ROOT / "docs/frame_to_model.ipynb").read_text())["cells"]
    variables = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("notebook"))
        for cell in cells:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), variables)
    return variables


def test_the_notebook_goes_from_a_frame_to_a_validated_model(notebook):
    cases = notebook["cases"]
    before = notebook["before"].validation["model"]
    after = notebook["after"].validation["model"]
    assert (before["result"], after["result"]) == ("does_not_hold", "holds")
    assert before["observed_over_expected"]["low"] > 1.2
    assert (before["cases"], after["cases"]) == (cases["year"].between(2020, 2021).sum(), (cases["year"] > 2021).sum())
    assert notebook["risks"]["risk"].between(0, 1).all()
    assert "has not been validated" in notebook["model"].card


def test_a_plan_has_the_commands_text_and_its_tables_as_frames(notebook):
    plan = notebook["plan"]
    test_cases = plan.splits.query("design == 'temporal' and split == 'test'")["cases"].item()
    assert test_cases == notebook["cases"]["year"].between(2018, 2019).sum()
    assert plan.training["algorithm"].to_list() == ["logistic_regression", "lightgbm"]
    assert re.search(r"(?s)What would be trained.*lightgbm.*Roughly", repr(plan))


def test_clean_keeps_the_results_of_a_python_export(notebook):
    results = notebook["results"]
    project = Project(*results.run_of)
    current = project.folder.path / "current"
    newer = shutil.copytree(results.path, results.path.with_name("f" * 24))
    current.unlink()
    current.symlink_to(newer)
    with open_instance(project.out) as instance:
        exports = recorded_exports(project, instance)
    assert usage(project, 0, exports).exported == {results.path: notebook["model"].path}
    assert results.path in usage(project).earlier_results.files


def test_refusals_name_keywords_and_frames(notebook, tmp_path):
    results = notebook["results"]
    model = notebook["model"]
    later = notebook["cases"]
    refusals = {
        "Choose another 'to'": lambda: rankshift.export(results, model),
        "'algorithm': the study has no 'lgbm'": lambda: rankshift.export(results, tmp_path, algorithm="lgbm"),
        "call `run` again": lambda: rankshift.export(rankshift.load_results(results.path), tmp_path),
        "Give one of 'model'": lambda: rankshift.validate(later),
        "^The data frame 'cases'": lambda: rankshift.recalibrate(model, later.drop(columns="age"), tmp_path),
        "pass accept_drift=True": lambda: rankshift.recalibrate(model, later.eval("age = age * 12"), tmp_path),
    }
    for message, call in refusals.items():
        with pytest.raises(rankshift.InputError, match=message) as refusal:
            call()
        assert " --" not in str(refusal.value)
