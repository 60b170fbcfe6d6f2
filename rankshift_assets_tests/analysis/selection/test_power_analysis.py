import numpy as np
import pytest

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.selection.power_analysis import detectable_gaps, power_analysis


@pytest.mark.parametrize(
    ("cases", "seeds", "cause", "needs"),
    [
        (0.003, 0.02, "seeds", (6, None)),
        (0.02, 0.003, "cases", (None, 900)),
        (0.011, 0.0225, "seeds", (40, None)),
        (0.02, 0.021, "seeds", (20, 3000)),
    ],
)
def test_what_limits_and_what_would_settle(cases, seeds, cause, needs):
    """With no gap, 1.645 SEs must fall below the margin of 0.02, so the SE below 0.01216."""
    from_cases, from_seeds = np.random.default_rng(0).normal(size=(2, 100_000, 1)) * [0, 1]
    errors = cases * from_cases + seeds * from_seeds
    found = power_analysis(Estimates(["a", "b"], np.zeros(2), errors, seeds * from_seeds), 0.02, 2, 300)
    assert (found.limited_by, found.se_from_cases, found.se_from_seeds) == (
        cause,
        *(pytest.approx(se, rel=0.02) for se in (cases, seeds)),
    )
    assert (found.seeds_needed, found.positives_needed) == needs


def test_the_gap_that_a_study_could_show_halves_with_four_times_the_cases():
    small, large = (np.array(detectable_gaps("auprc", 10 * positives, positives, 10)) for positives in (200, 800))
    np.testing.assert_allclose(small, 2 * large)
    assert 0 < large[0] < large[1]
