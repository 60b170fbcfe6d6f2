"""Each kind of change from format 2 to format 3 reaches the files that it is meant for, and no others."""

import copy

import pytest

from rankshift_assets import migrations
from rankshift_assets.migrations import format_2


def mark(stored):
    stored["marked"] = True


def upgraded(kind, stored):
    before = copy.deepcopy(stored)
    new = migrations.upgrade(kind, stored, None)
    assert stored == before, "what was given is not changed"
    return new


@pytest.fixture(autouse=True)
def marking(monkeypatch):
    for name in ("STUDY_CHANGES", "VALIDATION_CHANGES", "RECIPE_CHANGES"):
        monkeypatch.setattr(format_2, name, (mark,))
    monkeypatch.setattr(format_2, "SUMMARY_CHANGES", {"verdict": (mark,)})


def test_a_study_is_changed_and_so_is_each_model_that_it_validated():
    new = upgraded("results", {"format": 2, "verdict": {}, "validation": {"ours": {}, "vendor": {}}})
    models = {"ours": {"marked": True}, "vendor": {"marked": True}}
    assert new == {"format": 3, "verdict": {}, "marked": True, "validation": models}


def test_a_validation_is_not_changed_as_a_study():
    new = upgraded("results", {"format": 2, "validation": {"risk": {}}})
    assert new == {"format": 3, "validation": {"risk": {"marked": True}}}


def test_a_lineage_is_changed_in_the_summaries_of_the_named_assets():
    steps = [
        {"format": 2, "asset": "verdict", "summary": {"periods": 1}},
        {"format": 2, "asset": "cohort", "summary": {"cases": 400}},
        {"format": 2, "asset": "verdict"},
    ]
    assert upgraded("record", {"format": 2, "steps": steps}) == {
        "format": 3,
        "steps": [
            {"format": 3, "asset": "verdict", "summary": {"periods": 1, "marked": True}},
            {"format": 3, "asset": "cohort", "summary": {"cases": 400}},
            {"format": 3, "asset": "verdict"},
        ],
    }


def test_a_recipe_is_changed():
    assert upgraded("recipe", {"format": 2}) == {"format": 3, "marked": True}


@pytest.mark.parametrize("kind", ["results", "record", "recipe"])
def test_todays_format_is_left_as_it_is(kind):
    stored = {"format": migrations.FORMAT, "verdict": {}, "asset": "verdict", "summary": {"periods": 1}}
    assert upgraded(kind, stored) == stored
