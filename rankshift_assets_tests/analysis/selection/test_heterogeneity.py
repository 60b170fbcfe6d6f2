import numpy as np
import pytest

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.heterogeneity import pooled_score


def test_pooling_finds_a_planted_mean_and_covers_a_new_site():
    rng, covered, new, shares = np.random.default_rng(0), [], [], []
    for _ in range(200):
        seen = rng.normal(-0.2, 0.3, 12) + rng.normal(0, 0.15, 12)
        scores = [Interval(estimate=np.exp(x), low=np.exp(x - 0.294), high=np.exp(x + 0.294)) for x in seen]
        found = pooled_score(scores, "observed_over_expected")
        covered.append(found.pooled.low < np.exp(-0.2) < found.pooled.high)
        new.append(found.at_a_new_site[0] < np.exp(rng.normal(-0.2, 0.3)) < found.at_a_new_site[1])
        shares.append(found.i_squared)
    assert min(np.mean(covered), np.mean(new)) > 0.9
    assert np.median(shares) == pytest.approx(0.8, abs=0.05)
    assert pooled_score(scores[:2], "observed_over_expected") is None
    assert pooled_score(scores[:1] * 3, "observed_over_expected").i_squared == 0
