import pytest

from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study


@pytest.fixture(scope="session")
def exported_model(tmp_path_factory):
    """The folder of a logistic regression that learnt from `made_up_cases` up to 2017."""
    folder = tmp_path_factory.mktemp("existing")
    keys = CHEAPEST | {"analysis": CHEAPEST["analysis"] | {"alert": {"sensitivity": 0.8}}}
    study = Local(write_study(folder, made_up_cases(3000), {"include": {"adults": "age >= 30"}}, **keys))
    study.make("report")
    export(study.project, folder / "model", "logistic_regression", tested=True)
    return folder / "model"
