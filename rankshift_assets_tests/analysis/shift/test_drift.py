import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.description import most_drifted
from rankshift_assets.analysis.shift.drift import drift_between_eras, predictor_drift


def test_predictors_that_vanish():
    era, rng = pd.Series(np.repeat(["train", "validation", "test"], 300)), np.random.default_rng(0)
    number, code, late = pd.Series(rng.normal(size=900)), pd.Series(rng.choice(["x", "y"], 900)), era == "test"
    flag = (number > 0.8) * 1.0
    gone = {"blank": number.mask(late), "recoded": code.mask(late, code + "2"), "stuck": flag.mask(late, 0)}
    kept = {"steady": number, "thinner": number.mask(late & (code == "x")), "code": code, "flag": flag, "one": 1.0}
    drift = drift_between_eras(pd.DataFrame(gone | kept | {"new": number.where(late)}), era)
    assert [name for name in drift if drift[name].vanished] == list(gone)


def test_drift_is_the_share_that_would_have_to_move():
    features = pd.DataFrame(
        {
            "flag": np.repeat([0.0, 1, 0, 1], [90, 10, 60, 40]),
            "lost": np.where(np.arange(200) < 150, 1.0, np.nan),
            "code": np.repeat(["a", "b", "a", "new"], 50),
            "still": np.tile(np.arange(100.0), 2),
            "empty": np.nan,
        }
    )
    found = predictor_drift(features, np.arange(200) >= 100).values()
    assert [each.distance for each in found] == pytest.approx([0.3, 0.5, 0.5, 0, 0])
    assert [each.is_clear for each in found] == [True, True, True, False, False]


def test_a_rare_flag_that_all_but_went_has_drifted_in_the_cohorts_table_too():
    era = pd.Series(np.repeat(["train", "validation", "test"], [10_000, 1000, 3000]))
    flag = np.repeat([1.0, 0, 1, 0], [240, 10_760, 9, 2991])
    features = pd.DataFrame({"rare": flag, "steady": era.index % 50 == 0}, dtype=float)
    rare, steady = drift_between_eras(features, era).values()
    assert rare.effect_size == pytest.approx(2 * np.arcsin(0.024**0.5) - 2 * np.arcsin(0.003**0.5))
    assert (rare.drifted, steady.drifted) == (True, False)
    assert [row.predictor for row in most_drifted(features, era)] == ["rare"]


def test_a_sure_but_tiny_shift_is_no_drift():
    later = np.arange(400_000) % 2 == 1
    values = np.random.default_rng(0).normal(0.05 * later)
    (found,) = predictor_drift(pd.DataFrame({"a": values}), later).values()
    assert (found.is_clear, found.drifted, found.effect_size) == (True, False, pytest.approx(0.05, abs=0.01))
