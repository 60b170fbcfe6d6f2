import numpy as np
import pytest

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.shift import relative_change


def normal(values, se=0.01):
    draws = np.random.default_rng(0).normal(values, se, (100_000, len(values)))
    return Estimates(list("abcd"[: len(values)]), np.array(values), draws)


def test_change_is_the_mean_of_relative_changes():
    both = {"random": normal([0.5, 0.2]), "temporal": normal([0.4, 0.3])}
    found = relative_change.relative_changes(
        {design: dict.fromkeys(relative_change.CHANGES, each) for design, each in both.items()}, {"a": "x", "b": "y"}
    )
    assert found.change["auroc"] == pytest.approx((-0.2 + 0.5) / 2)
    assert [row.estimate for row in found.change_by_family if row.metric == "auroc"] == pytest.approx([-0.2, 0.5])
