from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.report import points


@given(st.floats(0, 1))
def test_a_bound_is_never_rounded_to_a_stronger_claim(difference):
    assert float(points.at_least(difference)) - 1e-6 <= 100 * difference <= float(points.at_most(difference)) + 1e-6


def test_no_gap_is_rounded_to_nothing():
    assert points.at_least(0.000034) == "0.003"
    assert points.at_most(0.000034) == "0.004"
