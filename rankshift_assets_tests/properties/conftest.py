from pathlib import Path

import pytest
import yaml

from rankshift_assets_tests.properties.examples import cases_between, measurements_of, predictions_of, study_keys
from rankshift_assets_tests.properties.in_process import leave_out_the_slow_parts, reply_to

MEASUREMENTS = {"path": "measurements.csv", "signal": "signal", "value": "value", "hour": "hour", "window_hours": 24}
BOTH = ("validation", "test")
DESIGNS = {
    "random": BOTH,
    "temporal": BOTH,
    "forward_latest": ("test",),
    "random_1": BOTH,
    "rolling_1": BOTH,
    "subsample_1_of_random": ("test",),
    "subsample_2_of_random_1": ("test",),
}


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    leave_out_the_slow_parts(monkeypatch)


@pytest.fixture(scope="session")
def sound(tmp_path_factory):
    """A folder with every command's input: a study with its results and its model, later cases, and predictions."""
    folder = tmp_path_factory.mktemp("sound")
    with pytest.MonkeyPatch.context() as patch:
        leave_out_the_slow_parts(patch)
        patch.chdir(folder)
        cases = cases_between(2010, 2019, 300)
        cases.to_csv("cases.csv", index=False)
        measurements_of(cases).to_csv("measurements.csv", index=False)
        cases_between(2020, 2020, 150, seed=1).to_csv("new.csv", index=False)
        predictions_of(DESIGNS, {"a": 1, "b": 2}, 40).to_csv("predictions.csv", index=False)
        Path("study.yaml").write_text(yaml.safe_dump(study_keys()))
        measured = study_keys()
        measured["source"]["measurements"] = MEASUREMENTS
        Path("measured.yaml").write_text(yaml.safe_dump(measured))
        for reply in (reply_to("run", "study.yaml"), reply_to("export", "study.yaml", "--to", "model")):
            assert not reply.is_refusal, reply.text
    return folder
