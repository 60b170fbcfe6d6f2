"""The keys of a sensitivity analysis: how they are merged, which are refused, and how they are put in words."""

from pathlib import Path

import pytest

from rankshift_assets.config.loading import validated
from rankshift_assets.config.study import Study
from rankshift_assets.config.variants import changes_in_words, inherited
from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import ERAS

FOLDER = Path("/studies")
SOURCE = {
    "kind": "tables",
    "cases": "cases.csv",
    "outcome": "died",
    "time": "year",
    "predictors": ["age", "pressure", "ward"],
    "include": {"Adults": "age >= 18", "North": "ward = 'north'"},
}
MAIN = {"name": "small", "source": SOURCE, "eras": ERAS, "budget": "quick", "analysis": {"margin": 0.05}}
MIMIC = {"name": "mimic", "source": {"kind": "mimic-iv", "path": "release"}}


def with_variant(changes, main=MAIN, name="other"):
    return validated(main | {"sensitivity_analyses": {name: changes}}, FOLDER)


@pytest.mark.parametrize(
    ("main", "changes", "written_out"),
    [
        (MAIN, {"source": {"predictors": ["age"]}}, {"source": SOURCE | {"predictors": ["age"]}}),
        (MAIN, {"source": {"cases": "more/cases.csv"}}, {"source": SOURCE | {"cases": "more/cases.csv"}}),
        (MAIN, {"source": {"include": None}}, {"source": SOURCE | {"include": {}}}),
        (MAIN, {"source": {"include": {"North": None}}}, {"source": SOURCE | {"include": {"Adults": "age >= 18"}}}),
        (MAIN, {"analysis": {"metric": "AUROC"}}, {"analysis": {"margin": 0.05, "metric": "auroc"}}),
        (MAIN, {"analysis": {"margin": None}}, {"analysis": {}}),
        (
            MAIN,
            {"analysis": {"alert": {"threshold": 0.1}}},
            {"analysis": {"margin": 0.05, "alert": {"threshold": 0.1}}},
        ),
        (MAIN, {"budget": {"trials": 7}}, {"budget": {"preset": "quick", "trials": 7}}),
        (MAIN, {"budget": {"preset": "paper", "seeds": 3}}, {"budget": {"preset": "paper", "seeds": 3}}),
        (MAIN, {"algorithms": ["mlp", {"name": "lightgbm"}]}, {"algorithms": ["mlp", "lightgbm"]}),
        (
            MAIN,
            {"source": {"outcome": {"event": "died", "follow_up": "days", "horizon": 30}}},
            {"source": SOURCE | {"outcome": {"event": "died", "follow_up": "days", "horizon": 30}}},
        ),
        (
            MIMIC,
            {"eras": {"train": [2008, 2019], "validation": None}},
            {"eras": {"train": [2008, 2019], "test": [2020, 2022]}},
        ),
        (MAIN, {}, {}),
    ],
)
def test_a_variant_equals_the_study_written_out_even_after_a_dump(main, changes, written_out):
    study = with_variant(changes, main)
    expected = validated(main | written_out, FOLDER)
    assert study.variant("other") == expected
    read_again = Study.model_validate_json(study.model_dump_json())
    assert read_again == study
    assert read_again.variant("other") == expected


def test_a_variant_has_no_existing_models():
    study = with_variant({"analysis": {"margin": 0.01}}, MAIN | {"existing_models": {"old": {"column": "risk"}}})
    assert list(study.existing_models) == ["old"]
    assert study.variant("other").existing_models == {}


def test_a_study_without_variants_dumps_no_key_for_them():
    assert "sensitivity_analyses" not in validated(MAIN, FOLDER).model_dump()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sorce": {}}, "unknown key 'sorce'. Did you mean 'source'"),
        ({"source": {"predicters": ["age"]}}, "source: unknown key 'predicters'"),
        ({"source": {"inclued": None}}, "no key 'inclued' to restore. Did you mean 'include'"),
        ({"source": {"include": {"Adult": None}}}, "Did you mean 'Adults'"),
        ({"source": {"predictors": ["age", "died"]}}, "'died' is the outcome column"),
        ({"eras": {"train": [2010, 2017]}}, "'validation' overlaps"),
        ({"name": "another"}, "'name' cannot vary"),
        ({"compute": {"cores": 1}}, "'compute' cannot vary"),
        ({"sensitivity_analyses": {"inner": {}}}, "only the main study can have 'sensitivity_analyses'"),
        ({"budget": "paper"}, "'budget.seeds' cannot vary"),
        ({"algorithms": []}, "at least 2"),
        (None, "valid dictionary"),
    ],
)
def test_a_faulty_variant_is_refused_by_its_name(changes, message):
    with pytest.raises(InputError, match=rf"sensitivity_analyses\.other.*{message}"):
        with_variant(changes)


@pytest.mark.parametrize("name", ["../up", "two words", "a/b", "", ".", "x" * 41, "Main"])
def test_a_name_that_is_no_safe_folder_is_refused(name):
    with pytest.raises(InputError, match=r"up to 40 letters|is taken"):
        with_variant({}, name=name)


def test_names_that_differ_only_in_capitals_are_refused():
    with pytest.raises(InputError, match=r"sensitivity_analyses\.Short: that name is taken"):
        validated(MAIN | {"sensitivity_analyses": {"short": {}, "Short": {}}}, FOLDER)


def test_the_changes_in_words_name_no_folder():
    source = {"cases": "private/other.csv", "predictors": ["age", "ward", "sex"], "include": {"North": None}}
    study = with_variant({"source": source, "eras": {"train": [2012, 2015]}, "analysis": {"shift": False}})
    assert changes_in_words(inherited(study.model_dump()), inherited(study.variant("other").model_dump())) == {
        "source.cases": "other.csv in place of cases.csv",
        "source.predictors": "without pressure; with sex",
        "source.include.North": "none in place of ward = 'north'",
        "eras.train": "2012 to 2015 in place of 2010 to 2015",
        "analysis.shift": "false in place of true",
    }
