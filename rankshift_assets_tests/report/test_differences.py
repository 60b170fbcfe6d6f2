import re

from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.regret import Regret, decide
from rankshift_assets.report import differences

NEAR_A_LIMIT = st.builds(
    lambda limit, offset: round(max(limit + offset, 0), 9), st.sampled_from([0, 0.02]), st.floats(-0.001, 0.001)
)


def regret_between(lower, upper):
    return Regret(estimate=lower, lower=lower, upper=upper, se_of_top_gap=0, smallest_detectable_gap=0)


def ends_of(text):
    return map(float, re.search(r"interval (\S+) to (\S+)\)", text).groups())


@given(st.floats(0, 1))
def test_a_bound_is_never_rounded_to_a_stronger_claim(difference):
    assert difference <= float(differences.at_most(difference)) + 1e-8


def test_no_gap_is_rounded_to_nothing():
    assert differences.rounded(0.000034) == "0.00003"
    assert differences.at_most(0.000034) == "0.00004"
    assert differences.exactly(1e-6) == "0.000001"


@given(NEAR_A_LIMIT, NEAR_A_LIMIT)
def test_a_printed_gap_leads_to_the_decision_of_the_true_one(one, other):
    regret = regret_between(*sorted([one, other]))
    printed = regret_between(*ends_of(differences.gap(regret, 0.02)))
    assert decide(printed, 0.02) == decide(regret, 0.02)
    assert (printed.lower > 0) == (regret.lower > 0)


@given(st.floats(-0.001, 0.001).map(lambda end: round(end, 9)))
def test_a_printed_interval_leaves_out_zero_only_if_the_true_one_does(high):
    _, printed_high = ends_of(differences.signed(Interval(estimate=-0.05, low=-0.1, high=high)))
    assert (printed_high < 0) == (high < 0)
