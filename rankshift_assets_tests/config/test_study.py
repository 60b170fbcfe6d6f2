import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from rankshift_assets.config.loading import load_study
from rankshift_assets.config.study import AlertConfig, Study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets_tests.helpers import ERAS, write_study

MIMIC = "name: m\nsource: {kind: mimic-iv, path: data}\n"


def load(folder, text):
    (folder / "study.yaml").write_text(text)
    return load_study(folder / "study.yaml")


def test_defaults_are_the_protocol_and_paths_lie_beside_the_file(tmp_path):
    study = load(tmp_path, MIMIC)
    assert (study.budget.trials, study.budget.seeds, study.budget.placebos, study.budget.threads) == (30, 5, 19, 1)
    assert (study.eras.train, study.eras.test) == ((2008, 2016), (2020, 2022))
    assert study.source.path == tmp_path / "data"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budgte": "quick"}, "unknown key 'budgte'. Did you mean 'budget'"),
        ({"source": {"outcom": "x"}}, "source: unknown key 'outcom'. Did you mean 'outcome'"),
        ({"name": "../up"}, "name: use up to 64 letters"),
        ({"source": {"predictors": ["age", "Died"]}}, "'died' is the outcome column"),
        ({"source": {"predictors": ["year"]}}, "'year' is the time column"),
        ({"source": {"predictors": ["id"]}}, "'id' is the id column"),
        ({"source": {"predictors": None}}, "predictors' is missing or empty"),
        ({"eras": ERAS | {"validation": [2015, 2017]}}, "'validation' overlaps"),
        ({"eras": None}, "'eras' is missing"),
        ({"budget": {"seeds": 10**9}}, "budget.seeds: .* 100"),
        ({"budget": {"placebos": 5}}, "never give p <= 0.05"),
        ({"algorithms": ["xgbost", "mlp"]}, "Did you mean 'xgboost'"),
        ({"algorithms": ["lstm", "mlp"]}, "lstm cannot run without 'source.measurements'"),
        ({"algorithms": ["xgboost", {"name": "mlp", "space": {"dropot": 0}}]}, "Did you mean 'dropout'"),
        ({"algorithms": ["mlp", {"name": "own", "class": "no.Such"}]}, "cannot import 'no.Such'"),
    ],
)
def test_refusals(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        Graph(Snapshot(study=load_study(write_study(tmp_path, **keys))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MIMIC + "name: again\n", "line 3: not valid YAML: 'name' stands twice"),
        ("a: " + "[" * 5000, "nested at most"),
        ("#" * 1_000_001, "at most 1,000,000 bytes"),
        ("- 1\n", "a YAML mapping"),
    ],
    ids=["twice", "deep", "large", "list"],
)
def test_files_that_are_no_study(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "preset", "train", 1]), inner),
    max_leaves=6,
)


@pytest.mark.slow
@given(key=st.sampled_from(list(Study.model_fields)), value=ANYTHING)
def test_any_value_is_refused_in_words_or_survives_being_pinned(tmp_path_factory, key, value):
    with contextlib.suppress(InputError):
        study = load(
            tmp_path_factory.mktemp("any"), yaml.safe_dump(yaml.safe_load(MIMIC) | {key: value}, sort_keys=False)
        )
        assert Study.model_validate_json(study.model_dump_json()) == study


def test_a_pinned_study_has_the_fingerprints_of_the_file(tmp_path):
    space = {"learning_rate": {"low": 0.01, "high": 1}, "num_leaves": [4, 8], "lambda_l2": 1.0}
    path = write_study(tmp_path, algorithms=["mlp", {"name": "lightgbm", "space": space}], compute={"memory": "2GB"})
    pin = Snapshot(study=load_study(path))
    assert Graph(Snapshot.model_validate_json(pin.model_dump_json())).report.identity == Graph(pin).report.identity


@pytest.mark.parametrize("keys", [{}, {"threshold": 0.1, "sensitivity": 0.8}])
def test_an_alert_has_one_aim(keys):
    with pytest.raises(ValidationError, match="exactly one"):
        AlertConfig(**keys)
