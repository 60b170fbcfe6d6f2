import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.censoring import HORIZON, PREDICTORS, draw
from rankshift_assets import compare, load_results
from rankshift_assets.analysis.metrics.scores import MetricSettings, score
from rankshift_assets.errors import InputError
from rankshift_assets.sources.censoring import censoring_weights, prevalence, share_followed
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

OUTCOME = {"event": "died", "follow_up": "months", "horizon": 12}


SAME_CASES_TOLERANCE = 0.02
"""How far a reported observed/expected ratio may lie from the one that Kaplan-Meier gives on the same cases.

The two share the luck of the outcomes, which has a standard error of 0.02 to 0.08. They differ only because the study
weights by era and by risk. A wrong weighting moves a ratio by 0.1 or more.
"""


def followed(time, status, horizon):
    """A status is 0 for censored, 1 for the event and 2 for a competing one."""
    time = np.array(time, float)
    status = np.array(status)
    cases = pd.DataFrame({"follow_up": time.clip(max=horizon), "censored": (status == 0) & (time < horizon)})
    return cases.assign(outcome=((status == 1) & (time <= horizon)).astype(int), weight=censoring_weights(cases))


def kaplan_meier_curve(time, event):
    return stats.ecdf(stats.CensoredData.right_censored(time, event == 0)).cdf


def kaplan_meier(time, event, horizon):
    return float(kaplan_meier_curve(time, event).evaluate(horizon))


def test_weights_worked_by_hand():
    cases = followed([1, 2, 2, 3, 4, 6], [1, 1, 0, 0, 1, 0], 5)
    assert cases["weight"].to_list() == pytest.approx([1, 1, 0, 0, 2, 2])
    assert (prevalence(cases), share_followed(cases)) == pytest.approx((2 / 3, 0.5))


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 2)), min_size=1, max_size=40))
def test_the_weighted_risk_is_aalen_johansens_with_ties(rows):
    time, status = np.array(rows).T
    cases = followed(time, status, 5)
    assume(share_followed(cases) > 0)
    free = 1.0
    risk = 0.0
    for now in np.unique(time[time <= 5]):
        at_risk = (time >= now).sum()
        risk += free * ((time == now) & (status == 1)).sum() / at_risk
        free *= 1 - ((time == now) & (status > 0)).sum() / at_risk
    assert (prevalence(cases), cases["weight"].mean()) == pytest.approx((risk, 1), abs=1e-12)


def test_the_censored_count_among_the_expected_and_the_cases():
    cases = followed([1, 2, 2, 3, 4, 6], [1, 1, 0, 0, 1, 0], 5).assign(risk=[0.9, 0.4, 0.5, 0.2, 0.6, 0.5])
    scores = score(cases, MetricSettings(0.5, [0.5]))
    assert scores["observed_over_expected"] == pytest.approx(4 / 3.1)
    assert scores["brier"] == pytest.approx((0.01 + 0.36 + 2 * 0.16 + 2 * 0.25) / 6)
    assert scores["net_benefit_0.5"] == pytest.approx((1 + 2 - 2) / 6)
    assert scores["auroc"] == pytest.approx(3 / 4)


def cohort(folder, cases, **outcome):
    return Local(write_study(folder, cases, {"outcome": OUTCOME | outcome})).make("cohort").frame("cohort")


def test_a_competing_event_is_a_negative_and_not_censored(tmp_path):
    cases = made_up_cases(6).assign(year=2010, died=[1, 0, 0, 1, 0, 0], months=[5, 6, 7, 13, 12, 20])
    read = cohort(tmp_path, cases.assign(moved=["no", "yes", "no", "no", "no", "yes"]), competing="moved")
    assert read["outcome"].to_list() == [1, 0, 0, 0, 0, 0]
    assert read["weight"].to_list() == pytest.approx([1, 1, 0, 4 / 3, 4 / 3, 4 / 3])


def test_a_horizon_that_hardly_anyone_reaches_is_refused(tmp_path):
    cases = made_up_cases().assign(months=lambda cases: np.where(cases["year"] > 2017, 10, 20))
    with pytest.raises(InputError, match="in the test era only 0% of the cases would be followed"):
        cohort(tmp_path, cases)


@pytest.mark.parametrize(("died", "look"), [(1, "rarer"), (0, "more common")])
def test_a_follow_up_that_is_blank_for_one_outcome_is_refused(tmp_path, died, look):
    cases = made_up_cases().assign(months=12.0)
    with pytest.raises(InputError, match=f"look {look} than it is.*'include' rule.*months IS NOT NULL"):
        cohort(tmp_path, cases.assign(months=cases["months"].mask((cases["died"] == died) & (cases.index % 2 == 0))))
    assert len(cohort(tmp_path, cases.assign(months=cases["months"].mask(cases.index % 10 == 0)))) == 810


@pytest.fixture(scope="module")
def cases():
    """Censoring is independent of risk. Half of the test era is censored, and one ward far more than the other."""
    cases = draw(np.random.default_rng(0), 12_000).rename_axis("id").reset_index()
    cases["ward"] = np.where((cases["id"] % 2 == 0), "kept", "lost")
    end = np.where(cases["ward"] == "lost", np.random.default_rng(1).exponential(6, len(cases)), np.inf)
    return cases.assign(event=cases["event"].where(cases["years"] <= end, 0), years=np.minimum(cases["years"], end))


@pytest.fixture(scope="module")
def results(cases, tmp_path_factory):
    source = {"outcome": {"event": "event", "follow_up": "years", "horizon": HORIZON}, "predictors": PREDICTORS}
    unweighted = {"name": "qda", "class": "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"}
    study = write_study(
        tmp_path_factory.mktemp("censored"),
        cases,
        source | {"subgroups": ["ward"], "site": "ward"},
        eras={"train": [1, 6], "validation": [7, 8], "test": [9, 10]},
        algorithms=["logistic_regression", unweighted],
        designs={"sites": 2},
        budget={"preset": "quick", "trials": 1, "seeds": 1},
        analysis={"resamples": 100, "outcome_delay": 0},
    )
    return load_results(Local(study).publish())


@pytest.fixture(scope="module")
def tested(cases, results):
    """The predictions for test cases, with each case's ward, follow-up and true risk."""
    details = cases.set_index("id")[["ward", "years", "event"]].assign(true_risk=cases["risk"])
    return results.predictions.query("split == 'test'").join(details, "case_id")


def kaplan_meier_ratio(rows):
    return kaplan_meier(rows["years"], rows["event"], HORIZON) / rows["risk"].mean()


@pytest.mark.slow
def test_a_study_finds_the_true_risk_where_half_of_the_test_era_is_censored(results, tested):
    for model, rows in tested.groupby(["design", "algorithm"]):
        assert rows["risk"].mean() == pytest.approx(rows["true_risk"].mean(), abs=0.025), model
    for design in ("forward_1", "temporal"):
        rows = tested[tested["design"] == design]
        assert prevalence(rows) == pytest.approx(kaplan_meier(rows["years"], rows["event"], HORIZON), abs=0.01)
    summary = results.summary
    assert all(row["slope"]["low"] < 1.05 and row["slope"]["high"] > 0.95 for row in summary["clinical"])
    # Under a thousand outcomes of the test era are known.
    assert [warning["kind"] for warning in summary["answer"]["warnings"]] == ["too_few_cases"]
    assert summary["updating"]["recommended"] == "never"
    assert "a Cox model of censoring" in summary["methods"]


@pytest.mark.slow
def test_observed_over_expected_is_kaplan_meiers_on_the_same_cases(cases, results, tested):
    summary = results.summary
    by_model = dict(list(tested.groupby(["design", "algorithm"])))
    pairs = []
    for row in summary["clinical"]:
        pairs.append((row, kaplan_meier_ratio(by_model[row["design"], row["algorithm"]])))
    for row in summary["subgroups"]:
        rows = by_model[row["design"], "qda"]
        pairs.append((row["scores"]["qda"], kaplan_meier_ratio(rows[rows["ward"] == row["level"]])))
    for row in summary["sites"]["by_site"]:
        pairs.append((row["scores"]["qda"], kaplan_meier_ratio(by_model[row["design"], "qda"])))
    for row in summary["shift"]["periods"]:
        if row["era"] != "train":
            year = cases[cases["year"] == int(row["period"])]
            pairs.append((row, kaplan_meier_ratio(year.assign(risk=row["mean_risk"]))))
    assert len(pairs) == 14
    for scores, expected in pairs:
        assert scores["observed_over_expected"]["estimate"] == pytest.approx(expected, abs=SAME_CASES_TOLERANCE)


@pytest.mark.slow
def test_wrong_weightings_lie_far_outside_that_tolerance(tested):
    era = tested.query("design == 'temporal' and algorithm == 'qda'")
    wrongly_weighted = {
        "the censored count as negatives": era.assign(weight=1.0),
        "the censored are left out": era.assign(weight=np.where(era["weight"] > 0, 1.0, 0.0)),
        "a ward keeps the weights of both wards": era[era["ward"] == "kept"],
    }
    for fault, rows in wrongly_weighted.items():
        error = prevalence(rows) / rows["risk"].mean() - kaplan_meier_ratio(rows)
        assert abs(error) > 4 * SAME_CASES_TOLERANCE, fault


@pytest.mark.slow
def test_the_models_are_calibrated_to_within_three_standard_errors(cases, results):
    era = cases[cases["year"] >= 9]
    curve = kaplan_meier_curve(era["years"], era["event"])
    three_standard_errors = curve.confidence_interval(0.9973).high.evaluate(HORIZON) - curve.evaluate(HORIZON)
    tolerance = three_standard_errors / era["risk"].mean()
    assert tolerance < 0.15
    summary = results.summary
    training_era = summary["shift"]["periods"][0]
    for row in [*summary["clinical"], training_era, *summary["updating"]["strategies"]]:
        assert row["observed_over_expected"]["estimate"] == pytest.approx(1, abs=tolerance)


@pytest.mark.slow
def test_compare_gives_the_studys_scores_without_the_outcomes_of_the_censored(results):
    blank = results.predictions.assign(outcome=lambda rows: rows["outcome"].mask(rows["weight"] == 0))
    again = compare(blank, resamples=100, reference_prevalence=results.summary["reference_prevalence"])
    pd.testing.assert_series_equal(again.scores["mean"], results.scores["mean"])


def test_rotterdams_prevalence_without_a_shared_risk_is_kaplan_meiers(real_data, tmp_path):
    path = real_data / "rotterdam/rotterdam.csv.gz"
    cases = pd.read_csv(path)
    source = {"cases": str(path), "id": "pid", "outcome": {"event": "death", "follow_up": "dtime", "horizon": 2557}}
    eras = {"train": [1978, 1989], "validation": [1990, 1991], "test": [1992, 1993]}
    for era in Local(write_study(tmp_path, source=source, eras=eras)).make("cohort_as_read").result.eras:
        era_cases = cases[cases["year"].between(*eras[era.era])]
        assert (era.cases, era.prevalence) == pytest.approx(
            (len(era_cases), kaplan_meier(era_cases["dtime"], era_cases["death"], 2557))
        )
