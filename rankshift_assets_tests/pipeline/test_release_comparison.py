"""The comparison of two releases names an upgrade that came with the new files."""

import shutil

import pytest

from rankshift_assets.learners.classic import LogisticRegression
from rankshift_assets.pipeline.steps.fits import FitStep
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    algorithms = ["logistic_regression", {"name": "lightgbm", "space": {"rounds": 5}}]
    Local(write_study(folder, made_up_cases(500), algorithms=algorithms, **CHEAPEST)).publish()
    return folder


@pytest.mark.parametrize(
    ("upgraded", "cause"),
    [
        (None, "Only the files differ."),
        ("reader", "Besides the files, the code or libraries behind cohort changed"),
        (FitStep, "Besides the files, the code or libraries behind fit changed"),
        (LogisticRegression, "Besides the files, the code, libraries or data files of logistic_regression changed"),
    ],
)
def test_a_raised_version_is_named_beside_the_files(first_release, tmp_path, monkeypatch, upgraded, cause):
    folder = shutil.copytree(first_release, tmp_path / "study", symlinks=True)
    made_up_cases(500, seed=1).to_csv(folder / "cases.csv", index=False)
    if upgraded == "reader":
        upgraded = type(Local(folder / "study.yaml").graph.data.cohort.reader)
    if upgraded:
        monkeypatch.setattr(upgraded, "version", upgraded.version + 1)
    comparison = Local(folder / "study.yaml").make("release_comparison").result
    assert comparison.note.startswith(cause)
    assert comparison.changed_files == ["cases.csv"]
