"""A user's class runs, and is stored, as the code that the run began with."""

import sys

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.learners.import_scan import capture
from rankshift_assets.pipeline.graph import graph_of_run
from rankshift_assets.pipeline.running import worker
from rankshift_assets_tests.helpers import Local, auroc_of, write_study

MODEL = '''
"""By age alone."""
import numpy as np
from rankshift_assets import Learner


class Mine(Learner):
    def fit(self, train, validation):
        import my_helpers

        self.sign = SIGN * my_helpers.SIGN

    def predict(self, inputs):
        return 1 / (1 + np.exp(-self.sign * inputs.numeric[:, 0]))


SIGN = 1
'''
FIT = "fit/mine/temporal"


def study(folder, model=MODEL, helpers="SIGN = 1"):
    mine = {"name": "mine", "class": "my_models.Mine", "reads": []}
    path = write_study(folder, algorithms=["logistic_regression", mine])
    (folder / "my_models.py").write_text(model)
    (folder / "my_helpers.py").write_text(helpers)
    return path


def knows_that_age_is_a_risk(entry):
    assert abs(auroc_of(entry) - 0.5) > 0.15
    return auroc_of(entry) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("edit", [{"model": MODEL.replace("SIGN = 1", "SIGN = -1")}, {"helpers": "SIGN = -1"}])
def test_an_edit_during_a_run_belongs_to_the_next_run(tmp_path, edit):
    project = Local(study(tmp_path)).project
    snapshot = project.snapshot_of_run("first")
    study(tmp_path, **edit)
    first = Local(tmp_path / "study.yaml", graph=graph_of_run(snapshot)).make(FIT, "first")
    second = Local(tmp_path / "study.yaml").make(FIT, "second")
    assert (knows_that_age_is_a_risk(first), knows_that_age_is_a_risk(second)) == (True, False)
    assert Local(study(tmp_path)).make(FIT, "third").run_id == "first"


def test_a_worker_that_has_imported_the_class_runs_the_next_runs_code(tmp_path):
    found = []
    for run, sign in enumerate((1, -1)):
        local = Local(study(tmp_path, helpers=f"SIGN = {sign}"))
        local.make("summary_features"), local.make("splits")
        snapshot = local.project.snapshot_of_run(str(run))
        for step in [*local.graph.assets["tuning/mine/temporal"], local.graph.assets[FIT][0]]:
            worker.make_step(snapshot, local.store.root, step.asset, step.identity, str(run))
        found.append(knows_that_age_is_a_risk(local.store.get(step)))
    assert found == [True, False]


def test_two_studies_in_one_process_each_get_their_own_modules(tmp_path):
    path = list(sys.path)
    one, other = Local(study(tmp_path / "a")), Local(study(tmp_path / "b", helpers="SIGN = -1"))
    assert [knows_that_age_is_a_risk(local.make(FIT)) for local in (one, other)] == [True, False]
    assert (sys.path, {"my_models", "my_helpers"} & set(sys.modules)) == (path, set())


def test_wording_another_file_and_another_folder_refit_nothing(tmp_path):
    before = Local(study(tmp_path / "a")).graph.assets[FIT][0].identity
    path = study(tmp_path / "b", MODEL.replace("By age alone.", "Age."), "SIGN = (1)  # up")
    (tmp_path / "b/notes.py").write_text("x = 1")
    assert Local(path).graph.assets[FIT][0].identity == before


@pytest.mark.parametrize(
    ("statement", "file"),
    [
        ("from pack.inner import X", "pack/inner.py"),
        ("from pack import inner", "pack/inner.py"),
        ("import pack.inner", "pack/__init__.py"),
        ("import pack.outer", "pack/inner.py"),
        ("import loose.part", "loose/part.py"),
        ("import importlib; importlib.import_module('pack.' + 'inner')", "pack/inner.py"),
        ("import os, sys; sys.path.insert(0, os.path.dirname(__file__) + '/loose'); import part", "loose/part.py"),
    ],
)
def test_every_way_of_importing_is_followed(tmp_path, statement, file):
    texts = {"pack/__init__.py": "", "pack/inner.py": "X = 1", "pack/outer.py": "from .inner import *"}
    for name, text in (texts | {"loose/part.py": "", "my_models.py": f"{statement}\nclass Mine: ..."}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    before = capture("my_models.Mine", tmp_path)
    (tmp_path / file).write_text("X = 2")
    assert capture("my_models.Mine", tmp_path).digest != before.digest
    assert str(tmp_path / file) in before.files


def test_the_packages_that_a_class_imports_count_by_version(tmp_path):
    import lightgbm

    study(tmp_path, helpers="import lightgbm")
    numpy = ".".join(np.__version__.split(".")[:2])
    assert capture("my_models.Mine", tmp_path).packages == {"lightgbm": lightgbm.__version__, "numpy": numpy}


def test_a_module_that_does_not_parse_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"cannot import 'my_models.Mine'.*my_models.py, line 1"):
        Local(study(tmp_path, "class Mine("))


def test_a_learner_that_writes_to_its_input_spoils_no_later_fit(tmp_path):
    spoiler = MODEL.replace("import my_helpers", "import my_helpers; train.inputs.numeric[:] += 1")
    spoiler = spoiler.replace("SIGN * my_helpers.SIGN", "train.inputs.numeric.mean() + np.random.rand()")
    spoiler = spoiler.replace("        return 1 /", "        inputs.numeric[:] *= 2\n        return 1 /")
    path, other = study(tmp_path, spoiler), "fit/logistic_regression/temporal"
    unbroken, resumed = Local(path, tmp_path / "unbroken"), Local(path, tmp_path / "resumed")
    after_the_spoiler = [unbroken.make(asset).frame("predictions") for asset in (FIT, other)]
    before_it = resumed.make(other).frame("predictions")
    resumed.make("tuning/mine/temporal")
    alone = resumed.store.make(resumed.graph.assets[FIT][-1], "test", None).frame("predictions")
    pd.testing.assert_frame_equal(pd.concat(after_the_spoiler), pd.concat([alone, before_it]), check_exact=True)
