"""A study is taken for the published protocol only if it is that protocol."""

import pytest
import yaml

from rankshift_assets.config.protocol import comparable_study, departures
from rankshift_assets.config.study import Study
from rankshift_assets.sources.kinds import replication
from rankshift_assets.sources.release import Release

REAL = Release(label="3.1")
SYNTHETIC = Release(label="synthetic", synthetic=True)
DEFAULTS = {"name": "mimic", "source": {"kind": "mimic-iv", "path": "."}}


@pytest.fixture(scope="module")
def study_files(synthetic_release):
    return {given: replication(synthetic_release, published_params=given) for given in (False, True)}


def beside(keys, release):
    study = Study.model_validate(keys)
    return comparable_study(study, study.source.describe(release).published)


@pytest.mark.parametrize("published_params", [False, True])
def test_both_starters_are_the_protocol(study_files, published_params):
    keys = yaml.safe_load(study_files[published_params])
    assert (beside(keys, REAL).departures, beside(keys, REAL).is_preview) == ([], False)
    assert beside(keys, SYNTHETIC).is_preview
    assert beside(keys, Release(label="3.0")) is None


def test_our_defaults_are_not_the_protocol():
    expected = {"source.comorbidities", "preprocessing.scaling", "analysis.seed_scoring", "algorithms (our defaults)"}
    assert set(beside(DEFAULTS, REAL).departures) >= expected
    assert beside(DEFAULTS, SYNTHETIC) is None


def test_another_question_is_not_set_beside_the_published_figures():
    assert beside(DEFAULTS | {"source": DEFAULTS["source"] | {"window_hours": 12}}, REAL) is None
    assert beside(DEFAULTS | {"eras": {"train": [2008, 2019], "test": [2020, 2022]}}, REAL) is None


def test_each_changed_key_is_named(study_files):
    keys = yaml.safe_load(study_files[True])
    keys["budget"] |= {"seeds": 3, "trials": 2, "placebos": 19}
    regression, forest, *_ = keys["algorithms"]
    del regression["class_weights"]
    forest["params"]["random"]["max_depth"] = 3
    keys["algorithms"].pop()
    assert departures(Study.model_validate(keys)) == [
        "budget.seeds",
        "class_weights (of logistic_regression)",
        "params (of random_forest)",
        "algorithms (without tft)",
    ]
    keys["algorithms"].append("tabm")
    assert {"budget.trials", "algorithms (with tabm)"} <= set(departures(Study.model_validate(keys)))
