"""The title of a report, and the study's own words in it."""

import datetime as dt
from types import SimpleNamespace

import pytest

import rankshift_assets as rankshift
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.engine.step import ancestry
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.results import StudyResults, StudySummary
from rankshift_assets.report.title import with_title
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study


def test_the_studys_own_words_reach_the_report_and_change_no_other_step(tmp_path):
    def graph(**keys):
        return Local(write_study(tmp_path, made_up_cases(), **keys)).graph

    plain = graph().report
    named = graph(title={"outcome": "death within 14 days", "population": "patients"}).report
    assert (plain.study.outcome, plain.study.population, plain.study.period) == (
        "'died'",
        "cases in cases.csv",
        "2010 to 2019",
    )
    assert (named.study.outcome, named.study.population) == ("death within 14 days", "patients")
    assert "death within 14 days" in named.study.source_methods.outcome
    wording = {"outcome", "population", "source_methods"}
    assert named.study.model_dump(exclude=wording) == plain.study.model_dump(exclude=wording)
    assert [step.identity for step in ancestry([named])[:-1]] == [step.identity for step in ancestry([plain])[:-1]]
    assert named.identity != plain.identity


def test_the_default_title_names_the_first_inclusion_rules(tmp_path):
    rules = {"first": "age > 0", "second": "age > 0", "third": "age > 0"}
    study = Local(write_study(tmp_path, made_up_cases(), source={"include": rules})).graph.report.study
    assert study.population == "cases in cases.csv (first; second; 1 more)"


@pytest.mark.parametrize(
    ("model", "cases", "expected"),
    [
        (ModelFacts(column="risk"), 1200, "the model 'risk' for predicting death: 1,200 stays, 2017 to 2020"),
        (ModelFacts(column="risk"), None, "the model 'risk' for predicting death: stays"),
        (
            ModelFacts(column="news", is_probability=False, live_version="2"),
            1200,
            "version '2' of the score 'news' for predicting death: 1,200 stays, 2017 to 2020",
        ),
        (
            ModelFacts(is_export=True, id="b" * 24, parent="a" * 24, years_per_time=3),
            1200,
            "a recalibrated model for predicting death: 1,200 stays, 2017 to 2022",
        ),
    ],
)
def test_a_validation_names_its_model_in_words_and_gives_no_dates_of_a_few_cases(model, cases, expected):
    validation = SimpleNamespace(model=model, cases=cases, encounters=None, judged_from=2017.0, judged_until=2020.0)
    results = StudyResults.model_construct(
        study=StudySummary(name="ward", kind="tables", description="", outcome="death", population="stays"),
        source=SimpleNamespace(synthetic=True, synthetic_model=False),
        answer=Answer(headline="So.", parts=[], terms="", warnings=[]),
        validation={"model": validation},
    )
    answer = with_title(results, dt.date(2025, 3, 1)).answer
    assert (answer.title, answer.dateline) == (f"Validating {expected}", "Report made on 2025-03-01.")
    assert answer.notices[0].startswith("Synthetic data")


def test_a_validation_takes_the_users_words_for_its_title():
    cases = made_up_cases().assign(risk=lambda table: table["age"].clip(1, 99) / 200)
    words = {"outcome": "death in hospital", "population": "admissions"}
    results = rankshift.validate(cases, risk="risk", outcome="died", title=words)
    assert results.answer["title"] == "Validating the model 'risk' for predicting death in hospital: 900 admissions"
