"""What a validation says of a model whose truth is planted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.batch_drift import InputDrift
from rankshift_assets.analysis.validation.calendar import periods_by
from rankshift_assets.analysis.validation.check_findings import alarm_or_blind_spot, why_not_passed
from rankshift_assets.analysis.validation.figures import ValidationSettings, as_predictions, measure
from rankshift_assets.analysis.validation.judging import TableFacts, validation_of, watch
from rankshift_assets.analysis.validation.lacking import LackingInput
from rankshift_assets.analysis.validation.late_outcomes import LateOutcomes
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.analysis.validation.versions import VersionFigures
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.report.sections import calibration, subgroups
from rankshift_assets.report.validation import encounters, headline, sections
from rankshift_assets.report.validation.answer import answer_of
from rankshift_assets.report.validation.plot import period_drawing
from rankshift_assets_tests.analysis.monitoring.streams import case_number, cases_of


def validated(cases, model=None, groups=(), share_lost=0.0):
    model = model or ModelFacts(column="risk")
    rows = as_predictions(cases.assign(period=periods_by(cases["time"], None, 200)), "risk")
    watched = watch(rows, model, MonitorConfig(), share_lost)
    settings = ValidationSettings(thresholds=None, alert=None, resamples=100)
    figures = measure(rows, rows[["case_id", *groups]], rows[["case_id"]], settings, model, watched.current_since)
    table = TableFacts(rows=len(cases), pending=0, share_lost=share_lost)
    return validation_of(watched, figures, model, table, MonitorConfig())


def text_of(validation):
    """Return the whole answer, and the sections on whether the model holds, on time and on calibration, as one text."""
    answer = answer_of({"risk": validation})
    sentences = [*answer.paragraphs, answer.terms, *(" ".join(row) for row in answer.table.text)]
    sentences += [warning.in_full for warning in answer.warnings]
    for section in (sections.overall("risk", validation), sections.over_time("risk", validation)):
        sentences += [section.answer, *section.sentences]
    if model := sections.evaluated_model("risk", validation):
        section = calibration.section(model)
        sentences += [section.answer, *section.sentences]
    return " ".join(sentences)


def test_a_fall_of_the_auroc_has_its_date_and_is_never_answered_by_recalibrating():
    cases = cases_of((7320, 1), (2000, 1, 0.3))
    validation = validated(cases)
    (change,) = validation.changes
    assert (validation.result, validation.advice) == ("does_not_hold", "retrain")
    assert (validation.alarm.time, validation.alarm.direction) == (change.detected, "ranks_worse")
    assert abs(pd.Timestamp(change.since) - pd.Timestamp("2021-01-01")).days <= 14
    text = text_of(validation)
    assert text.startswith(f"The model does not hold: it has ranked patients worse since about {change.since}. Retrain")
    assert "on the cases up to 2021-04-10." in text
    assert "Recalibrate" not in text
    later = cases[case_number(change.since) :]
    assert f"AUROC {roc_auc_score(later['outcome'], later['risk']):.3f}" in text
    assert validation.auroc.estimate == pytest.approx(roc_auc_score(cases["outcome"], cases["risk"]))
    assert validation.checks.auroc == validation.current.auroc


def test_a_model_that_was_off_for_six_months_and_right_for_four_years_holds():
    validation = validated(cases_of((3600, 2), (29_000, 1)))
    assert (validation.result, validation.advice, validation.alarm) == ("holds", "keep", None)
    assert alarm_or_blind_spot(validation) is None
    assert "Its risks were too low from the start to about 2020-0" in text_of(validation)


def test_the_headline_gives_the_present_direction():
    validation = validated(cases_of((2000, 1), (3000, 2.2), (4000, 0.4)))
    states = [(change.kind, change.state) for change in validation.changes]
    assert states == [("too_low", "recovered"), ("too_high", "active")]
    words = headline.headline("risk", validation)
    assert "too high since about" in words
    assert "too low" not in words
    assert f"Recalibrate it on the cases since about {validation.changes[-1].since}." in words
    assert "gives risks that are too high" in text_of(validation)
    calibration_axes, auroc_axes = period_drawing(validation).draw().axes
    assert (len(calibration_axes.patches), len(auroc_axes.patches)) == (2, 0)


def test_a_coin_at_one_site_fails_the_model():
    cases = cases_of((6000, 1)).assign(site=list("abcde") * 1200)
    at_e = cases["site"] == "e"
    cases.loc[at_e, "risk"] = np.random.default_rng(0).permutation(cases["risk"][at_e])
    validation = validated(cases, groups=["site"])
    assert (validation.result, validation.advice) == ("does_not_hold", "retrain")
    assert "in 'site: e' it ranks patients hardly better than chance" in headline.headline("risk", validation)


def test_nearly_constant_risks_are_given_no_slope():
    cases = cases_of((6000, 1)).assign(site=list("ab") * 3000)
    flat = cases.assign(risk=expit(logit(0.1) + (logit(cases["risk"]) + 2.89) / 1000))
    validation = validated(flat, groups=["site"])
    assert "slope is" not in text_of(validation)
    assert "too close together" in headline.headline("risk", validation)
    assert np.isnan(validation.slope.estimate)
    assert not any(period.slope for period in validation.periods)
    assert not any("slope" in group.scores["risk"] for group in validation.details.subgroups)


def test_points_are_never_called_risks():
    cases = cases_of((4000, 1), (2000, 1, 0.2))
    points = cases.assign(risk=logit(cases["risk"]).round() + 9)
    validation = validated(points, ModelFacts(column="news2", is_probability=False))
    text = text_of(validation)
    assert "has ranked patients worse" in text
    assert not any(word in text for word in ("risk", "O/E", "calibrat"))
    assert len(period_drawing(validation).draw().axes) == 1


def test_an_export_and_its_parent_are_named_in_their_section_and_not_on_the_first_screen():
    model = ModelFacts(is_export=True, id="child", parent="mother", learnt_until="2019-12-31")
    validation = validated(cases_of((4000, 1)), model)
    assert headline.headline("model", validation) == "The model holds on these patients. Keep it."
    assert sections.overall("model", validation).sentences[0] == (
        "This judges the export child, recalibrated from mother, on the cases up to 2020-07-18."
    )


def test_late_outcomes_raise_no_alarm_and_pass_nothing():
    model = ModelFacts(late_outcomes=LateOutcomes(since="2020-07-19", length=50))
    validation = validated(cases_of((4000, 1), (1000, 0.1)), model)
    assert (validation.result, validation.advice, validation.changes) == ("incomplete", "check_data", [])
    assert validation.judged_until == "2020-07-18"
    assert "could go unseen" in alarm_or_blind_spot(validation)


def test_blank_survivals_alone_raise_no_alarm():
    cases = cases_of((10_000, 1))
    known = cases[(cases["outcome"] == 1) | (cases.index % 5 > 1)]
    validation = validated(known, share_lost=1 - len(known) / len(cases))
    assert (validation.result, validation.advice, validation.alarm) == ("incomplete", "check_data", None)


def test_a_right_model_holds_on_a_log_whose_stays_are_longer_with_the_event():
    stays = cases_of((4000, 1)).assign(site=list("ab") * 2000)
    log = stays.loc[stays.index.repeat(np.where(stays["outcome"], 8, 2))].reset_index(drop=True)
    log = log.assign(encounter_id=log["case_id"], case_id=log.index, encounter_is_open=False, lead_hours=np.nan)
    validation = validated(log, groups=["site"])
    assert validation.observed_over_expected.estimate > 1.5
    assert validation.current.cases == len(stays)
    assert headline.finding("risk", validation) == "The model holds on these patients."


def log_of(stays, **columns):
    """Return a log in which each of the `stays` is scored twice alike."""
    log = stays.loc[stays.index.repeat(2)].reset_index(drop=True)
    return log.assign(encounter_id=log["case_id"], case_id=log.index, encounter_is_open=False, **columns)


def test_without_event_times_no_alert_is_said_to_come_first():
    validation = validated(log_of(cases_of((2000, 1))))
    text = f"{text_of(validation)} {encounters.section('risk', validation)}"
    assert not any(words in text for words in ("beforehand", "in time", "caught"))
    (warning,) = answer_of({"risk": validation}).warnings
    assert "--event-time and --horizon-hours" in warning.detail


def test_counts_of_a_log_say_of_which_time_and_versions_they_are():
    versions = [VersionFigures(version="1"), VersionFigures(version="2")]
    model = ModelFacts(has_event_times=True, scores_after_event=40, live_version="2", versions=versions)
    log = log_of(cases_of((2000, 1), (2000, 1, 0.2)), lead_hours=lambda log: np.where(log["outcome"], 5, np.nan))
    validation = validated(log, model).model_copy(update={"pending": 17})
    text = text_of(validation)
    since = validation.current_since
    assert f"of {len(log[log['time'] >= since]) // 2:,} encounters since {since} " in text
    assert "have an alert beforehand" in text
    assert "40 scores of all versions were made at or after the event" in text
    assert "Another 17 scores of all versions are left out, because their outcomes are blank or" in text
    assert "--event-time" not in text


def test_an_unclear_result_shows_the_interval_on_its_true_side_of_the_limit():
    validation = validated(cases_of((4000, 1)))
    ratio = Interval(estimate=0.87, low=0.7996, high=0.96)
    current = validation.current.model_copy(update={"observed_over_expected": ratio})
    unclear = validation.model_copy(
        update={"result": "unclear", "doubts": ["observed_over_expected"], "current": current}
    )
    answer = answer_of({"risk": unclear})
    assert "whether the model holds: its risks may be too high. Keep it for now" in answer.headline
    assert answer.certainty.endswith("reaches past the accepted 0.8 to 1.25.")
    assert dict(answer.table.text)["Observed/expected outcomes"] == "0.8700 (0.7996 to 0.9600)"


def test_stuck_scores_are_a_problem_of_the_data():
    validation = validated(cases_of((4000, 1)), ModelFacts(scores_stuck="2020-07-19"))
    assert (validation.result, validation.advice) == ("incomplete", "check_data")
    assert "Nearly every case has had the same score since 2020-07-19" in headline.finding("risk", validation)


def test_risks_of_zero_are_not_taken_for_a_lack_of_outcomes():
    cases = cases_of((2000, 1))
    validation = validated(cases.assign(risk=cases["risk"].where(cases.index < 1000, 0)))
    (too_low,) = (change for change in validation.changes if change.kind == "too_low")
    after = too_low.after.model_copy(update={"observed_over_expected": None})
    validation = validation.model_copy(update={"changes": [too_low.model_copy(update={"after": after})]})
    assert "under 10 cases" not in text_of(validation)


def test_a_model_that_was_not_judged_is_not_said_to_be_kept():
    validation = validated(cases_of((30, 1)))
    assert "keep" not in f"{text_of(validation)} {why_not_passed(validation)}".lower()


def test_a_few_censored_cases_cannot_be_counted_by_subtraction():
    cases = cases_of((2000, 1), (2000, 3))
    cases.loc[cases.index[cases["outcome"] == 0][:3], "weight"] = 0
    account = watch(cases, ModelFacts(), MonitorConfig(), 0).account
    (change,) = account.changes
    assert (account.current.cases, change.before.cases, change.after.cases) == (None, None, None)


def test_the_advice_says_that_lacking_inputs_may_explain_a_failure():
    lacking = [LackingInput(name="po2", importance=0.2), LackingInput(name="pt", importance=0.044)]
    model = ModelFacts(column="risk", lacking=lacking)
    answer = answer_of({"risk": validated(cases_of((4000, 2)), model)})
    assert answer.headline.endswith(
        "Recalibrate it. That advice is only for use without the inputs that these data lack."
    )
    assert answer.main_warnings[0] == "These data lack 2 of its inputs, with 24.4% of its importance."
    assert "lack" not in headline.advice(validated(cases_of((4000, 1)), model))


@pytest.mark.parametrize(
    ("stretch", "result"),
    [((4000, 1), "incomplete"), ((1200, 1.1), "unclear"), ((300, 1), "too_few"), ((2000, 3), "does_not_hold")],
)
def test_a_category_that_training_did_not_see_is_in_the_headline(stretch, result):
    ward = InputDrift(predictor="ward", known_before=1, known=1, unusual_before=0, unusual=0.15, finding="new_category")
    validation = validated(cases_of(stretch), ModelFacts(is_export=True, drift=[ward]))
    assert (validation.result, validation.advice) == (result, "check_data")
    answer = answer_of({"model": validation})
    assert answer.headline.startswith("Many cases have a category of 'ward' that the model never saw in training.")
    assert answer.headline.endswith("restore its old name in the file or under 'derive'.")
    assert "The model holds" not in answer.headline
    assert "never saw" not in " ".join(answer.main_warnings)
    assert "could hide" not in text_of(validation)
    assert "No fault" not in answer.certainty


def test_the_stated_day_selects_the_very_cases_of_the_figures_and_of_the_cases_needed():
    cases = cases_of((2000, 1), (1200, 0.25))
    cases["time"] += pd.to_timedelta(cases.index % 20, "h")
    validation = validated(cases)
    current = cases[cases["time"] >= validation.current_since]
    assert validation.current.cases == len(current) < len(cases)
    assert validation.current.auroc.estimate == pytest.approx(roc_auc_score(current["outcome"], current["risk"]))
    events = current["outcome"].sum()
    assert events < 100 < cases["outcome"].sum()
    assert validation.more_cases_needed == pytest.approx((100 - events) * len(current) / events, rel=0.05)
    text = text_of(validation)
    assert f"since its last change, which takes about {validation.more_cases_needed:,} more cases." in text
    assert f"{len(current):,} cases with a known outcome since" in text
    assert not any("prevent" in caveat for caveat in sections.overall("risk", validation).caveats)


def test_the_headline_says_that_the_model_learnt_from_the_cases():
    model = ModelFacts(is_export=True, learnt_from=3000, learnt_until="2019-12-31")
    assert headline.headline("model", validated(cases_of((30, 1)), model)) == (
        "These data cannot say whether the model holds: it learnt from the cases up to 2019-12-31, and too few later"
        " cases have a known outcome. Validate it on cases that it has not learnt from."
    )


@pytest.mark.parametrize("odds_in_b", [0.45, 0.08])
def test_a_general_fault_is_not_blamed_on_the_groups_that_only_share_it(odds_in_b):
    cases = cases_of((6000, 0.45), (3000, odds_in_b)).assign(ward=["a"] * 6000 + ["b"] * 3000)
    cases["time"] = np.random.default_rng(0).permutation(cases["time"])
    answer = subgroups.section(sections.evaluated_model("risk", validated(cases, groups=["ward"]))).answer
    assert "too high in general" in answer
    assert "'ward: a'" not in answer
    assert ("'ward: b'" in answer) == (odds_in_b < 0.45)


def test_risks_that_are_too_high_bring_one_warning_with_both_other_causes():
    warnings = answer_of({"risk": validated(cases_of((6000, 0.45)))}).main_warnings
    (warning,) = (text for text in warnings if "look too high" in text)
    assert "outcomes are still fully recorded" in warning
    assert "alerts prevent" in warning


@pytest.mark.parametrize(
    ("findings", "reason"),
    [
        ({"early_signs": ["too_high"], "faults": ["too_high"], "result": "does_not_hold"}, "whether that is new"),
        ({"early_signs": ["ranks_worse"], "doubts": ["early_sign"], "result": "unclear"}, "only hint at a change"),
        ({"data_problems": ["outcomes_missing"], "result": "incomplete"}, "faulty data could hide one"),
        ({}, "No change was found"),
    ],
)
def test_the_first_screen_and_the_section_give_one_reply_on_change_with_its_reason(findings, reason):
    validation = validated(cases_of((4000, 1))).model_copy(update=findings)
    (part,) = answer_of({"risk": validation}).parts
    assert reason in part.sentences[0]
    assert sections.over_time("risk", validation).answer.replace(" up to 2020-07-18", "") == part.sentences[0]


@pytest.mark.parametrize(
    ("finding", "may_be_harmless"), [("shifted", True), ("recoded", False), ("new_category", False)]
)
def test_a_fault_in_an_input_is_not_called_harmless(finding, may_be_harmless):
    crp = InputDrift(predictor="crp", known_before=1, known=1, unusual_before=0, unusual=0.4, finding=finding)
    section = sections.input_drift("model", validated(cases_of((1200, 1)), ModelFacts(is_export=True, drift=[crp])))
    assert ("need not harm" in " ".join(section.sentences)) == may_be_harmless
