"""Weights under censoring that depends on risk. The cohorts are simulated, and their true risks are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg

from benchmarks.censoring import INDEPENDENT, SCENARIOS, SICK, cohort_of, draw_eras, weighted_three_ways
from rankshift_assets.analysis.clinical.leavers import SickerLeavers, sicker_leavers
from rankshift_assets.sources.censoring import (
    censoring_method,
    censoring_weights,
    effective_size,
    reweighted,
    weighted_by_risk,
)
from rankshift_assets.sources.censoring_model import RiskSets, redistributed, relative_odds
from rankshift_assets.sources.shared_risk import fit_hazards, shared_risk, weighted_by_predictors

FOLLOWED = st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.floats(0.01, 100)), max_size=40)


def drawn(scenario, count):
    return draw_eras(np.random.default_rng(0), scenario, count)


def observed_over_expected(cases):
    return cases["weight"] @ cases["outcome"] / cases["risk"].sum()


def with_one_followed_to_the_end(rows):
    follow_up, censored, odds = map(np.array, zip(*rows, (6, False, 1.0), strict=True))
    return follow_up.astype(float), censored, odds


def test_weights_worked_by_hand():
    # At time 1 the first case hands 1 to claims of 1, 2, 1 and 4, which leaves 9/8, 10/8, 9/8 and 12/8.
    # The second dies at time 2. At time 3 the third hands 10/8 to claims of 9/8 and 48/8.
    sets = RiskSets.of(np.array([1.0, 2, 3, 4, 5]), np.array([True, False, True, False, False]))
    weights = redistributed(sets, np.array([3.0, 1, 2, 1, 4]))
    assert weights == pytest.approx([0, 9 / 8, 0, 9 / 8 + 10 / 8 * 9 / 57, 12 / 8 + 10 / 8 * 48 / 57])


def test_no_weight_passes_ten_times_the_mean():
    # Sixty leave and twenty stay, whose mean weight is then 4. One of them would get next to all.
    censored = np.arange(80) < 60
    weights = redistributed(RiskSets.of(np.where(censored, 1.0, 2), censored), np.append(np.ones(79), 1e9))
    assert weights[60:] == pytest.approx([40 / 19] * 19 + [40])


@given(FOLLOWED)
def test_with_equal_odds_the_weights_are_kaplan_meiers(rows):
    follow_up, censored, _ = with_one_followed_to_the_end(rows)
    expected = censoring_weights(pd.DataFrame({"follow_up": follow_up, "censored": censored}))
    assert redistributed(RiskSets.of(follow_up, censored), np.ones(len(censored))) == pytest.approx(expected.to_list())


@given(FOLLOWED)
def test_the_weights_sum_to_the_cases_and_only_the_censored_have_none(rows):
    follow_up, censored, odds = with_one_followed_to_the_end(rows)
    weights = redistributed(RiskSets.of(follow_up, censored), odds)
    assert weights.sum() == pytest.approx(len(weights))
    assert (weights[censored] == 0).all()
    assert (weights[~censored] >= 1).all()


def test_the_fit_agrees_with_a_cox_model_of_statsmodels():
    cases = cohort_of(drawn(SICK, 1500))
    log_odds = np.log(cases["risk"] / (1 - cases["risk"])).to_numpy()
    sets = RiskSets.of(cases["follow_up"].to_numpy(), cases["censored"].to_numpy())
    slope = np.polyfit(log_odds, np.log(relative_odds(sets, cases["risk"].to_numpy())), 1)[0]
    (expected,) = PHReg(cases["follow_up"], log_odds[:, None], cases["censored"]).fit().params
    assert slope == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("name", ["the sick", "the well", "the latest, while risk trends", "the sick and the well"])
def test_a_perfect_model_is_called_calibrated(name):
    ratios = {
        way: observed_over_expected(cases) for way, cases in weighted_three_ways(drawn(SCENARIOS[name], 60_000)).items()
    }
    assert abs(ratios.pop("Kaplan-Meier") - 1) > 0.035
    assert ratios == pytest.approx({"study": 1, "validate": 1}, abs=0.03)


def test_independent_censoring_costs_nothing_with_hundreds_of_untidy_predictors():
    table = drawn(replace(INDEPENDENT, useless_predictors=300), 600)
    table = table.assign(
        x_ward=(table["id"] % 7).astype("str").mask(table["id"] % 5 == 0), x_name=table["id"].astype("str")
    )
    ways = weighted_three_ways(
        table.assign(x_blank=np.nan, x_constant=1.0, x_wild=table["x0"].mask(table["id"] == 3, 1e12))
    )
    plain = ways["Kaplan-Meier"]
    ours = ways["study"]
    assert effective_size(ours["weight"]) > 0.98 * effective_size(plain["weight"])
    assert observed_over_expected(ours) == pytest.approx(observed_over_expected(plain), abs=0.03)


def test_a_predictor_that_gives_the_date_of_entry_costs_no_precision():
    ways = weighted_three_ways(drawn(SCENARIOS["the latest; the date is a predictor"], 5000))
    assert effective_size(ways["study"]["weight"]) > 0.97 * effective_size(ways["Kaplan-Meier"]["weight"])


def test_where_none_of_the_sickest_reaches_the_horizon_the_next_sickest_stand_in():
    cases = cohort_of(drawn(INDEPENDENT, 1000)).assign(era="test")
    lost = cases["risk"] > cases["risk"].quantile(0.9)
    cases.loc[lost, ["follow_up", "censored", "outcome"]] = [0.001, True, 0]
    weight = weighted_by_risk(cases, cases["risk"])["weight"]
    assert weight.sum() == pytest.approx(len(cases))
    assert weight.max() <= 10 * reweighted(cases)["weight"].max()
    assert np.average(cases["risk"], weights=weight) > 1.1 * cases["risk"][~lost].mean()


def test_few_censored_cases_or_few_events_get_kaplan_meiers_weights():
    table = drawn(SICK, 500)
    cases = cohort_of(table)
    few_censored = cases[~cases["censored"] | (cases["censored"].cumsum() <= 4)]
    few_events = cases[cases["outcome"].cumsum() * cases["outcome"] <= 19]
    for part in (few_censored, few_events):
        weighted = weighted_by_predictors(part, table.loc[part.index].filter(regex="^x"), part["era"] == "train")
        assert weighted["weight"].equals(reweighted(part)["weight"])
        assert censoring_method(weighted) == "kaplan_meier"


def test_neither_the_order_of_the_rows_nor_their_repetition_changes_a_weight():
    cases = cohort_of(drawn(SICK, 300))
    once = weighted_by_risk(cases, cases["risk"])
    thrice = reweighted(pd.concat([once] * 3).sample(frac=1, random_state=0, ignore_index=True))
    assert thrice["weight"].to_list() == pytest.approx(once["weight"][thrice["case_id"]].to_list())


def test_the_shared_risks_model_agrees_with_statsmodels_where_its_penalty_hardly_matters():
    table = drawn(SICK, 1000)
    cases = cohort_of(table)
    terms = table.filter(regex="^x").to_numpy()
    coefficients, _ = fit_hazards(terms, cases["follow_up"].to_numpy(), cases["outcome"].to_numpy())
    assert coefficients == pytest.approx(PHReg(cases["follow_up"], terms, cases["outcome"]).fit().params, abs=0.02)


def test_a_shared_risk_does_not_know_its_own_cases_outcome():
    cases = cohort_of(drawn(INDEPENDENT, 300))
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(cases), 300)))
    risk = shared_risk(cases, noise, pd.Series(True, cases.index))
    assert abs(risk.corr(cases["outcome"], method="spearman")) < 0.12


def test_leavers_are_set_against_those_who_stayed_when_they_left():
    # The hundred who die first are no longer followed when the forty leave.
    counts = [100, 40, 200]
    columns = {"follow_up": [1.0, 2, 5], "censored": [False, True, False], "shared_risk": [0.9, 0.3, 0.1]}
    cases = pd.DataFrame({name: np.repeat(values, counts) for name, values in columns.items()}).assign(era="train")
    assert sicker_leavers(cases, "era") == SickerLeavers(risk_of_leavers=0.3, risk_of_stayers=0.1, within=None)
    assert sicker_leavers(cases.drop(range(100, 121)), "era") is None, "nineteen are too few"
    ordinary = pd.DataFrame({"follow_up": [2.0, 5] * 2000, "censored": [True, False] * 2000, "shared_risk": 0.1})
    assert sicker_leavers(pd.concat([cases, ordinary.assign(era="test")], ignore_index=True), "era").within == "train"


@pytest.mark.parametrize("name", ["anyone", "the well", "the latest, while risk trends"])
def test_leavers_who_are_not_much_sicker_raise_no_question(name):
    assert sicker_leavers(weighted_three_ways(drawn(SCENARIOS[name], 5000))["validate"], "era") is None
