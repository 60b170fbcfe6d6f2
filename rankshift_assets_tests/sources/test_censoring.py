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


def followed(time, status, horizon):
    """A status is 0 for censored, 1 for the event and 2 for a competing one."""
    time, status = np.array(time, float), np.array(status)
    cases = pd.DataFrame({"follow_up": time.clip(max=horizon), "censored": (status == 0) & (time < horizon)})
    return cases.assign(outcome=((status == 1) & (time <= horizon)) * 1, weight=censoring_weights(cases))


def kaplan_meier(time, event, horizon):
    return float(stats.ecdf(stats.CensoredData.right_censored(time, event == 0)).cdf.evaluate(horizon))


def test_weights_worked_by_hand():
    cases = followed([1, 2, 2, 3, 4, 6], [1, 1, 0, 0, 1, 0], 5)
    assert cases["weight"].to_list() == pytest.approx([1, 1, 0, 0, 2, 2])
    assert (prevalence(cases), share_followed(cases)) == pytest.approx((2 / 3, 0.5))


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 2)), min_size=1, max_size=40))
def test_the_weighted_risk_is_aalen_johansens_with_ties(rows):
    time, status = np.array(rows).T
    cases = followed(time, status, 5)
    assume(share_followed(cases) > 0)
    free, risk = 1.0, 0.0
    for now in np.unique(time[time <= 5]):
        at_risk = (time >= now).sum()
        risk += free * ((time == now) & (status == 1)).sum() / at_risk
        free *= 1 - ((time == now) & (status > 0)).sum() / at_risk
    assert (prevalence(cases), cases["weight"].mean()) == pytest.approx((risk, 1), abs=1e-12)


def test_the_censored_count_among_the_expected_and_the_cases():
    cases = followed([1, 2, 2, 3, 4, 6], [1, 1, 0, 0, 1, 0], 5).assign(risk=[0.9, 0.4, 0.5, 0.2, 0.6, 0.5])
    found = score(cases, MetricSettings(0.5, [0.5]))
    assert found["observed_over_expected"] == pytest.approx(4 / 3.1)
    assert found["brier"] == pytest.approx((0.01 + 0.36 + 2 * 0.16 + 2 * 0.25) / 6)
    assert found["net_benefit_0.5"] == pytest.approx((1 + 2 - 2) / 6)
    assert found["auroc"] == pytest.approx(3 / 4)


def cohort(folder, cases, **outcome):
    return Local(write_study(folder, cases, {"outcome": OUTCOME | outcome})).make("cohort").frame("cohort")


def test_a_competing_event_is_a_negative_and_not_censored(tmp_path):
    cases = made_up_cases(6).assign(year=2010, died=[1, 0, 0, 1, 0, 0], months=[5, 6, 7, 13, 12, 20])
    found = cohort(tmp_path, cases.assign(moved=["no", "yes", "no", "no", "no", "yes"]), competing="moved")
    assert found["outcome"].to_list() == [1, 0, 0, 0, 0, 0]
    assert found["weight"].to_list() == pytest.approx([1, 1, 0, 4 / 3, 4 / 3, 4 / 3])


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


@pytest.mark.slow
def test_a_study_finds_the_true_risk_where_half_of_the_test_era_is_censored(tmp_path):
    cases = draw(np.random.default_rng(0), 12_000).rename_axis("id").reset_index()
    # One ward is lost to follow-up far more often than the other.
    cases["ward"] = np.where((cases["id"] % 2 == 0), "kept", "lost")
    end = np.where(cases["ward"] == "lost", np.random.default_rng(1).exponential(6, len(cases)), np.inf)
    cases = cases.assign(event=cases["event"] * (cases["years"] <= end), years=np.minimum(cases["years"], end))
    source = {"outcome": {"event": "event", "follow_up": "years", "horizon": HORIZON}, "predictors": PREDICTORS}
    unweighted = {"name": "qda", "class": "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"}
    study = write_study(
        tmp_path,
        cases,
        source | {"subgroups": ["ward"], "site": "ward"},
        eras={"train": [1, 6], "validation": [7, 8], "test": [9, 10]},
        algorithms=["logistic_regression", unweighted],
        designs={"sites": 2},
        budget={"preset": "quick", "trials": 1, "seeds": 1},
        analysis={"resamples": 100, "outcome_delay": 0},
    )
    results = load_results(Local(study).publish())
    found, rows = results.summary, results.predictions.query("split == 'test'")
    truth = cases.set_index("id")["risk"]
    for (design, algorithm), own in rows.groupby(["design", "algorithm"]):
        assert own["risk"].mean() == pytest.approx(truth[own["case_id"]].mean(), abs=0.025), (design, algorithm)
    for design in ("forward_1", "temporal"):
        period = cases.set_index("id").loc[(own := rows[rows["design"] == design])["case_id"]]
        # Censoring is independent of risk here, so allowing for the risk changes next to nothing.
        assert prevalence(own) == pytest.approx(kaplan_meier(period["years"], period["event"], HORIZON), abs=0.01)
    ratios = [
        *(row["observed_over_expected"] for row in found["clinical"]),
        *(row["scores"]["qda"]["observed_over_expected"] for row in found["subgroups"] if row["design"] == "temporal"),
        *(row["scores"]["qda"]["observed_over_expected"] for row in found["sites"]["by_site"]),
        *(row["observed_over_expected"] for row in [*found["shift"]["periods"], *found["updating"]["strategies"]]),
    ]
    assert [ratio["estimate"] for ratio in ratios] == pytest.approx([1] * len(ratios), abs=0.17)
    assert all(row["slope"]["low"] < 1.05 and row["slope"]["high"] > 0.95 for row in found["clinical"])
    # Under a thousand outcomes of the test era are known.
    assert [warning["kind"] for warning in found["answer"]["warnings"]] == ["too_few_cases"]
    assert found["updating"]["recommended"] == "never"
    assert "a Cox model of censoring" in found["methods"]
    blank = results.predictions.assign(outcome=lambda rows: rows["outcome"].mask(rows["weight"] == 0))
    again = compare(blank, resamples=100, reference_prevalence=found["reference_prevalence"])
    pd.testing.assert_series_equal(again.scores["mean"], results.scores["mean"])


def test_rotterdams_prevalence_without_a_shared_risk_is_kaplan_meiers(real_data, tmp_path):
    cases = pd.read_csv(path := real_data / "rotterdam/rotterdam.csv.gz")
    source = {"cases": str(path), "id": "pid", "outcome": {"event": "death", "follow_up": "dtime", "horizon": 2557}}
    eras = {"train": [1978, 1989], "validation": [1990, 1991], "test": [1992, 1993]}
    for era in Local(write_study(tmp_path, source=source, eras=eras)).make("cohort_as_read").result.eras:
        own = cases[cases["year"].between(*eras[era.era])]
        assert (era.cases, era.prevalence) == pytest.approx((len(own), kaplan_meier(own["dtime"], own["death"], 2557)))
