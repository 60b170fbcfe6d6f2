"""A validation of a table that changes from run to run, and the checks that follow from it."""

import numpy as np
import pytest

from rankshift_assets_tests.analysis.monitoring.streams import cases_of
from rankshift_assets_tests.pipeline.validating import COLUMNS, local, published

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def table_of(*stretches):
    return cases_of(*stretches).drop(columns=["patient_id", "weight"])


def checked(study):
    """Return the validation of a study's one model, and the names of the checks that it fails."""
    entry = study.make("validation")
    return entry.result.validation["risk"], {name for name, problems in entry.problems.items() if problems}


def test_a_false_alarm_goes_when_its_outcomes_are_filled_in_and_hides_no_true_one(tmp_path):
    cases = table_of((6000, 1), (2000, 2.2))
    unrecorded = cases[:5000].assign(outcome=cases["outcome"].mask(cases.index.isin(range(3000, 5000)), 0))
    unrecorded.loc[3000::4, "outcome"] = cases["outcome"]
    assert published(local(tmp_path, unrecorded)).validation["risk"]["alarm"]["direction"] == "too_high"
    validation, failed = checked(local(tmp_path, cases))
    assert [(change.kind, change.state) for change in validation.changes] == [("too_low", "active")]
    assert failed == {"model_holds", "no_alarm"}


def test_a_table_that_is_cut_in_half_is_not_passed(tmp_path):
    cases = table_of((4000, 1), (4000, 2))
    assert published(local(tmp_path, cases)).validation["risk"]["result"] == "does_not_hold"
    halved = published(local(tmp_path, cases[:4000]))
    assert (halved.validation["risk"]["result"], halved.validation["risk"]["advice"]) == ("incomplete", "check_data")
    assert "The table shrank from 8,000 rows to 4,000" in halved.answer["headline"]
    assert checked(local(tmp_path, cases[:4000]))[1] == {"model_holds", "no_alarm"}
    validation, failed = checked(local(tmp_path, cases[:4020]))
    assert (validation.result, validation.table.most_rows, failed) == ("holds", 8000, set())


def test_a_model_that_gave_no_risk_for_six_months_is_not_passed(tmp_path):
    cases = table_of((8000, 1))
    validation, failed = checked(local(tmp_path, cases.assign(risk=cases["risk"].where(cases.index < 4400))))
    assert (validation.result, validation.advice) == ("incomplete", "check_data")
    assert (validation.judged_until, validation.scores_stopped) == ("2020-08-07", "2020-08-08")
    assert failed == {"model_holds", "no_alarm"}


@pytest.mark.parametrize(("odds", "result"), [(1, "incomplete"), (2.8, "does_not_hold")])
def test_no_check_passes_with_many_blank_outcomes(tmp_path, odds, result):
    cases = table_of((4000, odds))
    validation, failed = checked(local(tmp_path, cases.assign(outcome=cases["outcome"].mask(cases.index % 8 == 0))))
    assert (validation.result, validation.advice, failed) == (result, "check_data", {"model_holds", "no_alarm"})


def test_a_few_censored_cases_do_not_stop_the_watch(tmp_path):
    cases = table_of((4000, 2.8))
    is_censored = cases.index % 67 == 0
    days = np.where(is_censored, 5, np.where(cases["outcome"], 10, 30))
    cases = cases.assign(days=days, outcome=cases["outcome"].mask(is_censored, 0))
    horizon = {"outcome": {"event": "outcome", "follow_up": "days", "horizon": 30}}
    validation, _ = checked(local(tmp_path, cases, horizon, **COLUMNS))
    assert (validation.result, validation.alarm.direction) == ("does_not_hold", "too_low")


def test_no_alarm_does_not_pass_without_times(tmp_path):
    validation, failed = checked(local(tmp_path, table_of((4000, 1)), risk="risk", outcome="outcome", id="case_id"))
    assert (validation.result, failed) == ("holds", {"no_alarm"})


def test_a_model_whose_outcomes_are_overdue_is_not_passed(tmp_path):
    cases = table_of((6000, 1))
    blank_of_late = cases.assign(outcome=cases["outcome"].where(cases.index < 4000))
    validation, failed = checked(local(tmp_path, blank_of_late, **COLUMNS, outcome_delay=30))
    assert (validation.data_problems, failed) == (["outcomes_stopped"], {"model_holds", "no_alarm"})
    validation, failed = checked(local(tmp_path, blank_of_late, **COLUMNS, outcome_delay=100))
    assert validation.data_problems == []
    assert "no_alarm" not in failed
